"""The flags of trainers that learn by PPO."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from torch import nn

from oel_envs.agents import (
    PPO,
    TRAINING_ON_RATE,
    ActorCritic,
    NetworkConfig,
    Policy,
    PPOConfig,
    make_network,
    student_from,
    suited_settings,
)
from oel_envs.agents.convolution import pictures_of
from oel_envs.agents.features import Features
from oel_envs.agents.network import MAX_REPEAT, MAX_WIDTH
from oel_envs.agents.references import class_named, name_of
from oel_envs.curricula import Planner
from oel_envs.errors import InputError
from oel_envs.levels import LevelEnv, LevelSpace
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.runs.settings.fields import Range, When, also
from oel_envs.runs.settings.speed import has_native_batch, steps_per_second

Memory = Literal["gru", "lstm", "none"]
MAX_LEVELS, MAX_STEPS_PER_ITERATION, MAX_COUNT = 2**16, 2**28, 2**20
FEWEST_ITERATIONS = 20
_MOST_INPUTS = 2**25  # Numbers in a rollout of the default size.
_LEAST_LOG_STD = -3.0  # POET publishes agents that act without noise, from which PPO could not learn.
_OWN_ENCODER = When(lambda args: not args.encoder, "without --encoder")
_PLANNER = When(planner=True)


@dataclass(kw_only=True)
class StudentArgs(RunArgs):
    """The student: its network, and PPO. An environment may recommend any of these."""

    memory: Memory = "gru"
    """The recurrent layer; with none, a dense layer takes its place."""
    memory_size: Annotated[int, Range(1, MAX_WIDTH)] = 32
    """Its width."""
    encoder_size: Annotated[int, Range(0, MAX_WIDTH), _OWN_ENCODER] = 48
    """Width of the dense layer before the memory; 0 for none."""
    head_size: Annotated[int, Range(1, MAX_WIDTH)] = 32
    """Width of the policy's and the critic's own layers."""
    conv_filters: Annotated[int, Range(0, MAX_WIDTH), _OWN_ENCODER] = 0
    """Filters of a convolution over images; 0 for none."""
    conv_strides: Annotated[bool, _OWN_ENCODER, When(lambda args: args.conv_filters, "with --conv-filters")] = False
    """Convolve pictures of 32x32 or more, channels first or last, by a few layers with strides."""
    one_hot: Annotated[bool, _OWN_ENCODER] = False
    """Read the numbers of a grid such as Minigrid's as categories, not as amounts."""
    sees_last_action: bool = True
    """Give the student its previous action as an input."""
    action_repeat: Annotated[int, Range(1, MAX_REPEAT)] = 1
    """Hold each action for this many steps. Budgets count steps, but the discount counts actions."""
    encoder: str | None = None
    """`my_module:MyEncoder`: an `nn.Module`, made from the observation space, that maps observations to features."""
    network: str | None = None
    """`my_module:MyNetwork`: a subclass of `ActorCritic` to use in its place."""

    update_every: Annotated[int, Range(1, MAX_COUNT), also("--num-steps")] = 64
    """Steps on each level in a rollout, between updates."""
    optimiser: Literal["muon", "adam"] = "muon"
    """Muon orthogonalises the steps of weight matrices, and leaves the other weights to Adam."""
    learning_rate: Annotated[float, Range(0), also("--ppo-learning-rate")] = 0.01
    """The learning rate."""
    anneal_share: Annotated[float, Range(0, 1)] = 0.5
    """The last fraction of the budget, over which learning rates fall to 0."""
    weight_decay: Annotated[float, Range(0), also("--ppo-weight-decay")] = 0.1
    """Decoupled weight decay. Without it, policies freeze in long runs."""
    value_weight: Annotated[float, Range(0), also("--vf-coef")] = 8.0
    """Weight of the value loss."""
    discount: Annotated[float, Range(0, 1), also("--gamma")] = 0.995
    """The discount."""
    gae_lambda: Annotated[float, Range(0, 1)] = 0.97
    """GAE's lambda."""
    entropy: Annotated[float, Range(0), also("--ent-coef")] = 0.01
    """The entropy bonus."""
    clip_range: Annotated[float, Range(0), also("--clip-coef")] = 0.2
    """PPO's clip on the ratio of probabilities."""
    clip_values: bool = False
    """Clip the value loss as PPO clips the policy's."""
    max_grad_norm: Annotated[float, Range(0)] = 0.5
    """Gradients are scaled down to this norm."""
    reward_floor: Annotated[float | None, Range()] = None
    """Learn as if no reward were lower. Logged returns and regret are the true ones."""
    epochs: Annotated[int, Range(1, MAX_COUNT), also("--update-epochs", "--ppo-epochs")] = 1
    """Passes over each rollout."""
    minibatches: Annotated[int, Range(1, MAX_COUNT), also("--num-minibatches")] = 8
    """Gradient steps in each pass."""
    sequence_length: Annotated[int, Range(1, MAX_COUNT)] = 32
    """Steps that gradients flow back through a memory."""
    validate_every: Annotated[int | None, Range(0)] = None
    """Iterations between scores on the validation suite; 0 for never. By default up to 20 in a run, and at its end."""

    def recommended(self, env: Any) -> dict[str, Any]:
        if not isinstance(env, LevelEnv):
            raise InputError(f"{self.env_id} is not a LevelEnv, so it has no levels to choose")
        own = {field.name for field in dataclasses.fields(StudentArgs)} - RunArgs.__dataclass_fields__.keys()
        if strays := env.recommended.keys() - own - {"levels", "steps_per_level"}:
            raise InputError(f"{self.env_id} recommends {min(strays)!r}, which is not one of the student's settings")
        values = suited_settings(env.agent_observation_space, env.max_steps) | dict(env.recommended)
        if self.conv_filters and self.layers["conv_filters"] != "environment" and not values.get("conv_filters"):
            values["one_hot"] = False
        return {name: value for name, value in values.items() if name in own}

    def inherited(self, policy: Policy) -> dict[str, Any]:
        if not isinstance(network := policy.network, ActorCritic):
            raise InputError(f"--init-from {self.init_from}: that agent was not trained by PPO")
        shape = {name: value for name, value in vars(network.config).items() if name in self.__dataclass_fields__}
        del shape["compiled"]
        if "learning_rate" not in self.given:
            shape["learning_rate"] = TRAINING_ON_RATE * self.learning_rate
        return shape | {"network": None if type(network) is ActorCritic else name_of(type(network))}

    def unused(self, env: Any) -> dict[str, str]:
        reasons = super().unused(env)
        if not pictures_of(Features(env.agent_observation_space, self.one_hot), self.conv_strides):
            reasons["conv_filters"] = "where observations hold no image, or only one that is read --one-hot"
        if len(Features(env.agent_observation_space, one_hot=True).first_columns) == 1:
            reasons["one_hot"] = "where observations hold no grid of codes"
        return reasons | ({"sequence_length": "with --memory none"} if self.memory == "none" else {})

    def check(self, env: Any) -> None:
        super().check(env)
        if self.update_every % self.action_repeat and {"update_every", "action_repeat"} <= self.given:
            raise InputError(f"--update-every must be a multiple of --action-repeat, got {self.update_every}")

    def imports(self) -> list[str]:
        """A class that cannot be found is refused here, before any worker starts."""
        for name, base in (("encoder", nn.Module), ("network", ActorCritic)):
            if reference := getattr(self, name):
                class_named(reference, base, f"the {name}")
        return [*super().imports(), *filter(None, (self.encoder, self.network))]

    @property
    def rollout_steps(self) -> int:
        """--update-every, rounded up to whole actions."""
        return math.ceil(self.update_every / self.action_repeat) * self.action_repeat

    def ppo_config(self) -> PPOConfig:
        renamed = {"entropy_weight": "entropy", "clip": "clip_range", "max_gradient_norm": "max_grad_norm"}
        names = [field.name for field in dataclasses.fields(PPOConfig)]
        return PPOConfig(**{name: getattr(self, renamed.get(name, name)) for name in names})

    def network_config(self, env: LevelEnv) -> NetworkConfig:
        names = [field.name for field in dataclasses.fields(NetworkConfig) if hasattr(self, field.name)]
        return NetworkConfig(
            **{name: getattr(self, name) for name in names}, least_variance=0.01, team=env.team_size is not None
        )

    def make_student(self, env: LevelEnv, seed: int) -> PPO:
        """A new student, or the agent of --init-from."""
        if (policy := self.initial_policy()) is None:
            spaces = env.agent_observation_space, env.agent_action_space
            network = make_network(*spaces, self.network_config(env), seed, self.network)
        else:
            network = student_from(policy, env, self.ppo_config(), self.compiled).network
            if (log_std := getattr(network.distribution, "log_std", None)) is not None:
                log_std.data.clamp_(min=_LEAST_LOG_STD)
        return PPO(network.to(self.device), self.ppo_config())


@dataclass(kw_only=True)
class PPOArgs(StudentArgs):
    """The levels of an iteration, and help that no default has."""

    levels: Annotated[int, Range(1, MAX_LEVELS), also("--num-envs")] = 512
    """Levels in each iteration; 64 without a native batch, and fewer if the budget would give under 20 iterations."""
    steps_per_level: Annotated[int | None, Range(1)] = None
    """How long a student plays each level, restarting it when an episode ends; by default the time limit."""
    planner: bool = False
    """Help: let the level space's path search filter new levels. The run is labelled `+planner`."""
    solvable_only: Annotated[bool, _PLANNER] = True
    """With --planner: pass over new levels that are unsolvable."""
    candidates: Annotated[int, Range(1, 10_000), _PLANNER] = 12
    """With --planner: each new level is the highest in --prefer of 1 to this many."""
    prefer: Annotated[str, _PLANNER] = "shortest_path"
    """With --planner: a number in the description of levels."""
    trail: bool = False
    """Help, on the maze: a hand-written memory of the cells that were entered. The run is labelled `+trail`."""

    def defaults(self, env: Any) -> dict[str, Any]:
        """An iteration takes at most a twentieth of the budget, be that steps or the steps that fit the minutes."""
        levels = env.recommended.get("levels", 512 if has_native_batch(self.env_id) else 64)
        inputs = (
            Features(env.agent_observation_space).size * (env.team_size or 1) * self.update_every // self.action_repeat
        )
        levels = min(levels, max(_MOST_INPUTS // max(inputs, 1), 4))
        steps = env.recommended.get("steps_per_level", env.max_steps)
        if self.total_steps is not None:
            room, fewest, shortest = self.total_steps // (FEWEST_ITERATIONS * self.students_playing), 16, 128
        else:
            room = 2 ** int(math.log2(1 + 60 * (self.minutes or 1e9) * steps_per_second(self) / FEWEST_ITERATIONS))
            room, fewest, shortest = room // self.students_playing, 2, 1
        if self.layers["levels"] == "default":
            levels = min(levels, max(room // (self.steps_per_level or steps), fewest))
        if self.layers["levels"] == "default" or self.total_steps is None:
            steps = min(steps, max(room // (fewest if self.total_steps else min(fewest, self.levels)), shortest))
        return super().defaults(env) | {"levels": levels, "steps_per_level": steps}

    def recommended(self, env: Any) -> dict[str, Any]:
        # Without a trail, only chance breaks a loop. With one, a high bonus loses the large mazes.
        return super().recommended(env) | ({"entropy": 0.003} if self.trail else {})

    def unused(self, env: Any) -> dict[str, str]:
        reasons, space = super().unused(env), env.level_space
        if self.planner:
            can_tell = space.is_solvable(space.simplest()) is not None
            can_prefer = self.prefer in space.describe(space.simplest())
            if not can_prefer:
                reasons |= dict.fromkeys(["prefer", "candidates"], f"where levels have no number {self.prefer!r}")
            if not can_tell:
                reasons["solvable_only"] = "where the level space cannot tell what is solvable"
            if not ((can_tell and self.solvable_only) or (can_prefer and self.candidates > 1)):
                reasons["planner"] = "here, since it has nothing to filter levels by"
        return reasons

    def check(self, env: Any) -> None:
        super().check(env)
        if "level" in self.env_arguments():
            raise InputError("--env-kwargs cannot pin a level here: the teacher chooses the levels")
        if self.levels * self.steps_played > MAX_STEPS_PER_ITERATION:
            raise InputError(
                f"--levels times --steps-per-level is {self.levels * self.steps_played:,}, "
                f"beyond the limit of {MAX_STEPS_PER_ITERATION:,} steps in an iteration"
            )

    @property
    def help(self) -> str:
        """The end of the method's name."""
        return "+planner" * self.planner + "+trail" * self.trail

    @property
    def students_playing(self) -> int:
        """How many students play each level."""
        return 1

    @property
    def steps_played(self) -> int:
        """On each level: a whole number of rollouts."""
        assert self.steps_per_level is not None
        return math.ceil(self.steps_per_level / self.rollout_steps) * self.rollout_steps

    def levels_in(self, iterations: int) -> int:
        """Those of so many iterations, or of a third of the run if that is less: a buffer must fill in time."""
        if self.total_steps is not None and self.steps_per_level is not None:
            iterations = min(
                iterations, self.total_steps // (3 * self.levels * self.steps_played * self.students_playing)
            )
        return self.levels * max(iterations, 1)

    def level_space(self, env: LevelEnv) -> LevelSpace:
        """The environment's own, or with --planner that space behind the filter."""
        if not self.planner:
            return env.level_space
        return Planner(
            env.level_space, solvable_only=self.solvable_only, candidates=self.candidates, prefer=self.prefer
        )
