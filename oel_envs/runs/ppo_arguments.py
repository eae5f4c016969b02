"""The flags of trainers that learn by PPO."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from torch import nn

from oel_envs.agents import PPO, ActorCritic, NetworkConfig, PPOConfig, make_network
from oel_envs.agents.features import Features
from oel_envs.agents.network import MAX_REPEAT, MAX_WIDTH
from oel_envs.agents.references import class_named, name_of
from oel_envs.errors import InputError, check_choice, check_float, check_int, warn
from oel_envs.levels import LevelEnv
from oel_envs.runs.arguments import RunArgs, also

Memory = Literal["gru", "lstm", "none"]
MAX_LEVELS, MAX_STEPS_PER_VISIT = 2**16, 2**28
FEWEST_ITERATIONS, FEWEST_LEVELS, SHORTEST_VISIT = 20, 16, 128
FOR_VECTORS: dict[str, Any] = {
    "levels": 64,
    "update_every": 64,
    "learning_rate": 0.003,
    "weight_decay": 0.03,
    "discount": 0.995,
    "gae_lambda": 0.95,
    "entropy": 0.002,
    "epochs": 3,
    "minibatches": 4,
    "memory": "none",
    "memory_size": 64,
    "encoder_size": 64,
    "sees_last_action": False,
}
"""The defaults where observations hold no picture or grid. Such tasks tend to be slower, with denser rewards."""


@dataclass(kw_only=True)
class NetworkArgs(RunArgs):
    encoder: str | None = None
    """`my_module:MyEncoder`: an `nn.Module`, made from the observation space, that maps observations to features."""
    network: str | None = None
    """`my_module:MyNetwork`: a subclass of `ActorCritic` to use in its place."""
    action_repeat: int = 1
    """A PPO agent holds each action for this many steps. Budgets count steps, but the discount counts actions."""

    def __setattr__(self, name: str, value: Any) -> None:
        """In Python, the class itself will do."""
        is_class = name in ("encoder", "network") and isinstance(value, type)
        super().__setattr__(name, name_of(value) if is_class else value)

    def imports(self) -> list[str]:
        """A class that cannot be found is refused here, before any worker starts."""
        for name, base in (("encoder", nn.Module), ("network", ActorCritic)):
            if reference := getattr(self, name):
                class_named(reference, base, f"the {name}")
        return [*super().imports(), *filter(None, (self.encoder, self.network))]

    def whole_actions(self, update_every: int) -> int:
        """The steps in a rollout. Of them and --action-repeat, the one that the user did not choose gives way."""
        repeat, given = check_int(*self.flag("action_repeat"), 1, MAX_REPEAT), self.given or ()
        if update_every % repeat and "update_every" in given:
            if "action_repeat" in given:
                raise InputError(f"--update-every must be a multiple of --action-repeat ({repeat}); got {update_every}")
            warn(f"--update-every {update_every} is no multiple of the preset's --action-repeat {repeat}, so that is 1")
            self.action_repeat = repeat = 1
        return math.ceil(update_every / repeat) * repeat


@dataclass(kw_only=True)
class PPOArgs(NetworkArgs):
    levels: Annotated[int, also("--num-envs")] = 512
    """Levels in each iteration. By default there are fewer if the budget would give under 20 iterations."""
    steps_per_level: int | None = None
    """How long a student plays each level, restarting it when an episode ends; by default the time limit."""
    update_every: Annotated[int, also("--num-steps")] = 64
    """Steps on each level in a rollout, between updates. --steps-per-level is rounded up to a multiple."""
    optimiser: Literal["muon", "adam"] = "muon"
    """Muon orthogonalises the steps of weight matrices, and leaves the other weights to Adam."""
    learning_rate: float = 0.01
    """A student's step size."""
    anneal_share: float = 0.5
    """The last share of the budget, over which step sizes fall to 0."""
    weight_decay: float = 0.1
    """Decoupled weight decay. Without it, policies freeze in long runs."""
    value_weight: Annotated[float, also("--vf-coef")] = 8.0
    """Weight of a student's value loss."""
    discount: Annotated[float, also("--gamma")] = 0.995
    """A student's discount."""
    gae_lambda: float = 0.97
    """A student's GAE lambda."""
    entropy: Annotated[float | None, also("--ent-coef")] = None
    """A student's entropy bonus; by default the trainer's own for this kind of environment."""
    clip_range: Annotated[float, also("--clip-coef")] = 0.2
    """PPO's clip on the ratio of probabilities."""
    max_grad_norm: float = 0.5
    """Gradients are scaled down to this norm."""
    reward_floor: float | None = None
    """Students learn as if no reward were lower. Logged returns and regret are the true ones."""
    epochs: Annotated[int, also("--update-epochs")] = 1
    """Passes over each rollout."""
    minibatches: Annotated[int, also("--num-minibatches")] = 8
    """Gradient steps in each of a student's passes."""
    sequence_length: int = 32
    """Steps that gradients flow back through a memory."""
    clip_values: bool = False
    """Clip the value loss as PPO clips the policy's."""
    memory: Memory = "gru"
    """A student's recurrent layer; with none, a dense layer takes its place."""
    memory_size: int = 32
    """Its width."""
    encoder_size: int = 48
    """Width of a student's dense layer before the memory; 0 for none."""
    head_size: int = 32
    """Width of the policy's and the critic's own layers."""
    conv_filters: int = 0
    """Filters of a student's 3x3 convolution over images; 0 for none."""
    one_hot: bool = False
    """Read the numbers of a grid such as Minigrid's as categories, not as amounts."""
    sees_last_action: bool = True
    """Give a student its previous action as an input."""
    trail: bool = False
    """On the maze: a student also reads a record of the cells that it has entered, kept by dead reckoning."""
    validate_every: int = 40
    """Iterations between scores on the validation suite; 0 for never. These steps are not counted or learned from."""

    @property
    def steps_played(self) -> int:
        """On each level: a whole number of rollouts."""
        assert self.steps_per_level is not None
        return math.ceil(self.steps_per_level / self.update_every) * self.update_every

    def fit(self, task: LevelEnv, students: int = 1) -> None:
        """Check these arguments, and suit those that nobody chose to the environment and the budget."""
        if "level" in self.env_arguments():
            raise InputError("--env-kwargs cannot pin a level here: the teacher chooses the levels")
        if not (has_images := sees_images(task)):
            self.suggest(**FOR_VECTORS)
            self.warn_unused("where observations hold no image", *["conv_filters"] * bool(self.conv_filters))
        if self.encoder:
            self.warn_unused("with --encoder", "encoder_size", *["conv_filters"] * has_images)
        has_codes = len(Features(task.observation_space, one_hot=True).first_columns) > 1
        self.warn_unless(one_hot=has_codes and not self.encoder)
        if self.one_hot and has_codes and self.conv_filters:
            raise InputError("--one-hot leaves no image for --conv-filters: add --no-one-hot")
        self._check_ranges()
        self.update_every = self.whole_actions(self.update_every)
        steps = task.max_steps if self.steps_per_level is None else self.steps_per_level
        if self.total_steps is not None and "levels" not in self.chosen():
            room = self.total_steps // (FEWEST_ITERATIONS * students)
            self.levels = min(self.levels, max(room // steps, FEWEST_LEVELS))
            if self.steps_per_level is None:
                steps = min(steps, max(room // self.levels, SHORTEST_VISIT))
        self.steps_per_level = steps
        if self.levels * self.steps_played > MAX_STEPS_PER_VISIT:
            raise InputError(
                f"--levels times --steps-per-level is {self.levels * self.steps_played:,}, "
                f"beyond the limit of {MAX_STEPS_PER_VISIT:,} steps in an iteration"
            )

    def _check_ranges(self) -> None:
        check_choice("--memory", self.memory, ["gru", "lstm", "none"])
        check_int(*self.flag("levels"), 1, MAX_LEVELS)
        check_int(*self.flag("validate_every"), 0)
        for name in ("update_every", "epochs", "minibatches", "sequence_length"):
            check_int(*self.flag(name), 1, 2**20)
        for name, low in (("memory_size", 1), ("encoder_size", 0), ("head_size", 1), ("conv_filters", 0)):
            check_int(*self.flag(name), low, MAX_WIDTH)
        for name in ("anneal_share", "discount", "gae_lambda"):
            check_float(*self.flag(name), 0, 1)
        for name in ("learning_rate", "weight_decay", "value_weight", "clip_range", "max_grad_norm"):
            check_float(*self.flag(name), 0)
        if self.entropy is not None:
            check_float(*self.flag("entropy"), 0)
        if self.steps_per_level is not None:
            check_int(*self.flag("steps_per_level"), 1)

    def ppo_config(self) -> PPOConfig:
        assert self.entropy is not None
        return PPOConfig(
            learning_rate=self.learning_rate,
            optimiser=self.optimiser,
            weight_decay=self.weight_decay,
            discount=self.discount,
            gae_lambda=self.gae_lambda,
            entropy_weight=self.entropy,
            value_weight=self.value_weight,
            clip=self.clip_range,
            clip_values=self.clip_values,
            max_gradient_norm=self.max_grad_norm,
            epochs=self.epochs,
            minibatches=self.minibatches,
            sequence_length=self.sequence_length,
            reward_floor=self.reward_floor,
        )

    def make_student(self, task: LevelEnv, seed: int) -> PPO:
        sizes = self.memory_size, self.encoder_size, self.head_size, self.conv_filters
        layers = NetworkConfig(self.memory, *sizes, self.sees_last_action, 0.01, self.trail, self.encoder, self.one_hot)
        layers = replace(layers, action_repeat=self.action_repeat)
        network = make_network(task.observation_space, task.action_space, layers, seed, self.network)
        return PPO(network.to(self.device), self.ppo_config())


def sees_images(task: LevelEnv) -> bool:
    return bool(Features(task.observation_space).images)


DCD_STUDENT: dict[str, Any] = {
    "levels": 32,
    "update_every": 256,
    "optimiser": "adam",
    "learning_rate": 1e-4,
    "anneal_share": 0.0,
    "weight_decay": 0.0,
    "value_weight": 0.5,
    "discount": 0.995,
    "gae_lambda": 0.95,
    "entropy": 0.0,
    "clip_range": 0.2,
    "max_grad_norm": 0.5,
    "epochs": 5,
    "minibatches": 1,
    "sequence_length": 256,
    "clip_values": True,
    "memory": "lstm",
    "memory_size": 256,
    "encoder_size": 0,
    "head_size": 32,
    "conv_filters": 16,
    "sees_last_action": False,
    "trail": False,
}
"""The maze student and its PPO as published in facebookresearch/dcd, on which the `paper` presets build."""
