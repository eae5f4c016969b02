"""The flags of POET's solvers, which train one agent on one level by ES or by PPO."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import NoneType
from typing import Annotated, Any, Literal, get_args

from gymnasium.spaces import Box

from oel_envs.agents import PPOConfig
from oel_envs.errors import InputError, check_float, check_int
from oel_envs.levels import LevelEnv
from oel_envs.runs.arguments import also
from oel_envs.runs.ppo_arguments import NetworkArgs

MAX_COUNT = 2**14
_OF_ES = "population noise weight_penalty patience"
_OF_CARE = "discount entropy reward_floor"
_OF_WARM_UP = f"{_OF_CARE} gae_lambda careful"
_OF_PPO = f"""{_OF_WARM_UP} ppo_learning_rate ppo_envs update_every ppo_rollouts ppo_epochs minibatches ppo_weight_decay
    value_weight clip_range max_grad_norm warm_up band action_repeat memory encoder network device"""


@dataclass(kw_only=True)
class SolverArgs(NetworkArgs):
    solver: Literal["es", "ppo"] = "ppo"
    """How agents learn."""
    solver_steps: int | None = None
    """Steps of learning in each iteration, before the pair is scored; by default 2 of PPO, or 5 of ES."""
    hidden_size: int | None = None
    """Width of the policy's hidden layers; by default 64, 64 and 32 for PPO, and 40 for ES."""
    learning_rate: float = 0.04
    """The step size of ES. It decays by 0.01% a step, to a tenth. Under PPO this flag sets --ppo-learning-rate."""
    population: int = 256
    """Episodes in a step of ES: half as many directions, each tried both ways."""
    noise: float = 0.1
    """The spread of the population's weights. It decays by 0.1% a step, to a tenth."""
    weight_penalty: float = 0.1
    """The L2 term of ES. With less, the outputs saturate and the gait wastes torque."""
    action_noise: float = 0.0
    """Noise on a policy's outputs; with 0 it is deterministic. PPO learns with noise of its own, and always samples
    discrete actions."""
    patience: int = 100
    """In a step of ES, cut an episode short after this many steps without a new high in its return; 0 for never.
    Raise it for sparse rewards."""
    ppo_learning_rate: float = 0.002
    """PPO's learning rate. It falls to 0 at the end of each step."""
    ppo_envs: Annotated[int, also("--num-envs")] = 128
    """Copies of the level that PPO plays at once."""
    update_every: Annotated[int, also("--num-steps")] = 32
    """Steps of each copy in a rollout, between updates."""
    ppo_rollouts: int = 40
    """Rollouts in a step of PPO. Episodes start afresh at each step, so together they should span a good one."""
    ppo_epochs: Annotated[int, also("--update-epochs")] = 2
    """Passes over each rollout."""
    minibatches: Annotated[int, also("--num-minibatches")] = 4
    """Gradient steps in each pass."""
    ppo_weight_decay: float = 0.03
    """PPO's decoupled weight decay."""
    discount: Annotated[float, also("--gamma")] = 0.99
    """PPO's discount."""
    gae_lambda: float = 0.92
    """PPO's GAE lambda."""
    entropy: Annotated[float, also("--ent-coef")] = 0.004
    """PPO's entropy bonus."""
    value_weight: Annotated[float, also("--vf-coef")] = 8.0
    """Weight of PPO's value loss."""
    clip_range: Annotated[float, also("--clip-coef")] = 0.2
    """PPO's clip on the ratio of probabilities."""
    max_grad_norm: float = 0.5
    """PPO's gradients are scaled down to this norm."""
    reward_floor: float | None = -15.0
    """PPO learns as if no reward were lower, or a fall's -100 teaches the walker to stand still. Scores are true."""
    warm_up: int = 5
    """PPO's first steps in a lineage are short-sighted and fearless. A walker then learns to run, not to kneel."""
    band: float = 0.0
    """The share of PPO's copies that play mutations of the level, and not the level itself."""
    careful: bool = False
    """Once a pair has had a parent's score, PPO is far-sighted, fears a fall in full, takes small steps and has
    no band. Otherwise a walker trades falls for speed."""
    memory: Literal["none", "gru", "lstm"] = "none"
    """The recurrent layer of PPO's policy."""

    def ppo_config(self) -> PPOConfig:
        return PPOConfig(
            learning_rate=self.ppo_learning_rate,
            weight_decay=self.ppo_weight_decay,
            discount=self.discount,
            gae_lambda=self.gae_lambda,
            entropy_weight=self.entropy,
            value_weight=self.value_weight,
            clip=self.clip_range,
            max_gradient_norm=self.max_grad_norm,
            epochs=self.ppo_epochs,
            minibatches=self.minibatches,
            reward_floor=self.reward_floor,
        )

    def check_each(self, names: str, check: Callable[..., Any], low: float, high: float = math.inf) -> None:
        """Check the arguments that `names` lists. One that may be `None` passes as that."""
        for name in names.split():
            if getattr(self, name) is not None or NoneType not in get_args(self.__dataclass_fields__[name].type):
                check(*self.flag(name), low, high)

    def resolve_solver(self) -> None:
        """Refuse what is out of range, and pass --learning-rate on to PPO."""
        self.check_each("solver_steps ppo_envs update_every ppo_rollouts", check_int, 1, MAX_COUNT)
        self.check_each("ppo_epochs minibatches", check_int, 1, MAX_COUNT)
        self.update_every = self.whole_actions(self.update_every)
        check_int("--num-envs times --num-steps", self.ppo_envs * self.update_every, 1, 2**22)
        self.check_each("hidden_size", check_int, 1, 2**12)
        self.check_each("patience warm_up", check_int, 0)
        self.check_each("learning_rate weight_penalty action_noise ppo_learning_rate", check_float, 0, 1e6)
        self.check_each("ppo_weight_decay entropy value_weight clip_range max_grad_norm", check_float, 0)
        self.check_each("discount gae_lambda band", check_float, 0, 1)
        self.check_each("noise", check_float, 1e-6, 1e6)
        self.check_each("reward_floor", check_float, -math.inf)
        if check_int(*self.flag("population"), 2, 2**20) % 2:
            raise InputError(f"--population must be even, as each direction is tried both ways; got {self.population}")
        if self.solver == "ppo" and "learning_rate" in (self.given or ()):
            self.suggest(ppo_learning_rate=self.learning_rate)

    def fit_solver(self, steps: int, max_steps: int) -> None:
        """Size what nobody chose, so that a step of the solver takes about `steps`, unless its default is less."""
        episodes, spanning = steps // max_steps, max(math.ceil(max_steps / self.update_every), SolverArgs.ppo_rollouts)
        self.suggest(population=min(max(episodes // 2 * 2, 4), SolverArgs.population))
        self.suggest(ppo_envs=min(max(episodes, 4), SolverArgs.ppo_envs))
        self.suggest(ppo_rollouts=min(max(steps // (self.ppo_envs * self.update_every), 1), spanning))

    def warn_unused_by_solver(self, task: LevelEnv) -> None:
        self.warn_unused(f"with --solver {self.solver}", *(_OF_PPO if self.solver == "es" else _OF_ES).split())
        if self.solver == "es":
            return
        if self.learning_rate != self.ppo_learning_rate:
            self.warn_unused("with --solver ppo, whose rate is --ppo-learning-rate", "learning_rate")
        if not isinstance(task.action_space, Box):
            self.warn_unused("with --solver ppo, which always samples discrete actions", "action_noise")
        if self.careful:
            self.warn_unused("while PPO is careful (--careful)", *_OF_CARE.split())
        if self.warm_up:
            self.warn_unused(f"in a lineage's first {self.warm_up} steps of PPO (--warm-up)", *_OF_WARM_UP.split())
