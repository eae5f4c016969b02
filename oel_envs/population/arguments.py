"""The flags of POET's solvers."""

import copy
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from gymnasium.utils.env_checker import data_equivalence

from oel_envs.agents import MLP, Policy
from oel_envs.errors import InputError
from oel_envs.levels import make_env
from oel_envs.runs import Range, RunArgs, StudentArgs, When, also, steps_per_second
from oel_envs.runs.migrations import poet

_ES, _PPO = When(solver="es"), When(solver="ppo")
_OF_PPO = StudentArgs.__dataclass_fields__.keys() - {*RunArgs.__dataclass_fields__, "learning_rate", "validate_every"}


@dataclass(kw_only=True)
class SolverArgs(StudentArgs):
    """The solver, which trains one agent on one level. Both kinds take --learning-rate."""

    solver: Literal["es", "ppo"] = "ppo"
    """OpenAI's evolution strategy, as in POET's papers; or PPO, as in Watts."""
    solver_steps: Annotated[int, Range(1, 2**14)] = 1
    """Steps of the solver in each iteration, before the pair is scored."""
    hidden_size: Annotated[int | None, Range(1, 2**12)] = None
    """Width of all hidden layers; by default 40 for ES, and the student's own widths for PPO."""
    action_noise: Annotated[float, Range(0, 1e6)] = 0.0
    """Noise on a policy's outputs. It is 0.3 by default where nothing else would make two episodes differ. PPO learns
    with noise of its own, and always samples discrete actions."""
    population: Annotated[int, Range(2, 2**20), _ES] = 256
    """Episodes in a step: half as many directions, each tried both ways."""
    noise: Annotated[float, Range(1e-6, 1e6), _ES] = 0.1
    """The standard deviation of the weights. It decays by 0.1% a step, and the learning rate by 0.01%, to a tenth."""
    weight_penalty: Annotated[float, Range(0, 1e6), _ES] = 0.1
    """The L2 term."""
    ppo_envs: Annotated[int, Range(1, 2**14), _PPO, also("--num-envs")] = 128
    """Copies of the level that are played at once."""
    ppo_rollouts: Annotated[int, Range(1, 2**14), _PPO] = 20
    """Rollouts in a step. Episodes start afresh at each step, so by default the rollouts span the time limit."""
    anneal_share: Annotated[float, Range(0, 1), _PPO] = 0.25
    """The last fraction of each step, over which the learning rate falls to 0."""
    band: Annotated[float, Range(0, 1), _PPO] = 0.5
    """The fraction of the copies that play a mutation of the level."""
    careful: Annotated[bool, _PPO] = False
    """Fine-tune on true rewards, on a learnable child or after --parent-score. The default with a --reward-floor."""

    def episodes_that_fit(self, env: Any) -> float:
        """Episodes of full length in a twentieth of the budget, which is what an iteration should take."""
        steps = self.total_steps or (60 * self.minutes * steps_per_second(self) if self.minutes else 2**40)
        return 2 ** round(math.log2(steps / 20)) / env.max_steps  # Rounded, or no two runs would have equal settings.

    def defaults(self, env: Any) -> dict[str, Any]:
        turns = max(4, 2 + getattr(self, "lead", 0))  # A few pairs learn at once, and a leader several times.
        episodes = self.episodes_that_fit(env) / (turns * self.solver_steps)
        steps = min(episodes * env.max_steps / self.ppo_envs, max(env.max_steps, 1280))
        sizes = {"population": min(max(int(episodes / 2) * 2, 4), 256), "ppo_envs": min(max(int(episodes), 2), 128)}
        sizes["ppo_rollouts"] = math.ceil(steps / self.rollout_steps)
        is_open = "action_noise" not in self.given and (self.solver == "es" or env.agent_action_space.dtype.kind == "f")
        # Otherwise a level is either always solved or never, and no child lies between too easy and too hard.
        noise = {"action_noise": 0.3} if is_open and self._ignores_its_seed() else {}
        return super().defaults(env) | sizes | noise | {"careful": self.reward_floor is not None}

    def _ignores_its_seed(self) -> bool:
        """Whether two episodes on the first level begin alike, as far as their first step shows."""
        if "ignores_seed" not in self._memo:
            with make_env(self.env_id, **self.training_arguments()) as env:
                task: Any = env.unwrapped
                level, seen = task.level or task.level_space.simplest(), []
                env.action_space.seed(0)
                action = env.action_space.sample()
                for seed in range(4):
                    env.reset(seed=seed, options={"level": level})
                    seen.append(copy.deepcopy(env.step(action)[0]))
            self._memo["ignores_seed"] = all(data_equivalence(seen[0], other, exact=True) for other in seen)
        return bool(self._memo["ignores_seed"])

    def recommended(self, env: Any) -> dict[str, Any]:
        widths = dict.fromkeys(["memory_size", "encoder_size", "head_size"], self.hidden_size)
        return (super().recommended(env) | (widths if self.hidden_size else {})) if self.solver == "ppo" else {}

    def inherited(self, policy: Policy) -> dict[str, Any]:
        if isinstance(policy.network, MLP):
            return {"solver": "es", "hidden_size": policy.network.config.hidden_size}
        return super().inherited(policy) | {"hidden_size": None}

    def unused(self, env: Any) -> dict[str, str]:
        if self.solver == "es":
            return dict.fromkeys([*_OF_PPO, "device"], "with --solver es")
        is_discrete = env.agent_action_space.dtype.kind != "f"
        return super().unused(env) | ({"action_noise": "on PPO's discrete actions"} if is_discrete else {})

    def check(self, env: Any) -> None:
        super().check(env)
        if self.population % 2:
            raise InputError(f"--population must be even, as each direction is tried both ways; got {self.population}")
        if self.solver == "es" and not self.compiled:
            raise InputError("--no-compiled needs --solver ppo: the policy of ES has only a compiled form")
        if self.ppo_envs * self.update_every > 2**22:
            raise InputError(f"--ppo-envs times --update-every must be at most {2**22:,}")

    @property
    def method(self) -> str:
        return poet.method(self.as_json())
