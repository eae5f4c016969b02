"""The flags of a teacher that builds levels and learns by PPO."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from oel_envs.agents import PPO, NetworkConfig, make_network
from oel_envs.agents.features import Features
from oel_envs.agents.network import MAX_WIDTH
from oel_envs.levels import Builder
from oel_envs.runs.settings.fields import Range
from oel_envs.runs.settings.student_arguments import MAX_COUNT, Memory, PPOArgs


@dataclass(kw_only=True)
class BuilderArgs(PPOArgs):
    """The builder: its rules, its network, and PPO. Its other settings are the student's."""

    builder: Literal["fixed", "relaxed"] = "fixed"
    """The builder's rules: objects in a fixed order, or a free choice at each step."""
    builder_learning_rate: Annotated[float, Range(0)] = 0.01
    """Its learning rate."""
    builder_discount: Annotated[float, Range(0, 1)] = 1.0
    """Its discount."""
    builder_gae_lambda: Annotated[float, Range(0, 1)] = 1.0
    """Its GAE lambda."""
    builder_entropy: Annotated[float, Range(0)] = 0.002
    """Its entropy bonus. Without one it soon builds a single level."""
    builder_minibatches: Annotated[int, Range(1, MAX_COUNT)] = 4
    """Gradient steps in each of its passes."""
    builder_memory: Memory = "none"
    """Its recurrent layer. It sees the whole level, so it needs none."""
    builder_memory_size: Annotated[int, Range(1, MAX_WIDTH)] = 32
    """That layer's width."""
    builder_encoder_size: Annotated[int, Range(0, MAX_WIDTH)] = 32
    """Width of its dense layer before the memory; 0 for none."""
    builder_conv_filters: Annotated[int, Range(0, MAX_WIDTH)] = 0
    """Filters of its 3x3 convolution; 0 for none."""

    def defaults(self, env: Any) -> dict[str, Any]:
        """Half as many levels as elsewhere, since the builder learns only once from each batch."""
        values = super().defaults(env)
        return values | {"levels": min(values["levels"], 256)}

    def unused(self, env: Any) -> dict[str, str]:
        reasons = super().unused(env) | dict.fromkeys(["candidates", "prefer"], "on levels that a builder makes")
        if not self.solvable_only:
            reasons["planner"] = "on a builder's levels with --no-solvable-only"
        if not Features(env.level_space.builder(self.builder).observation_space).images:
            reasons["builder_conv_filters"] = "where the builder sees no image"
        if not self.builder_learns:
            return reasons | {name: "on a random builder" for name in vars(self) if name.startswith("builder_")}
        return {
            name: why for name, why in reasons.items() if name != "sequence_length" or self.builder_memory == "none"
        }

    @property
    def builder_learns(self) -> bool:
        return True

    def make_builder(self, rules: Builder, seed: int) -> PPO:
        layers = NetworkConfig(
            memory=self.builder_memory,
            memory_size=self.builder_memory_size,
            encoder_size=self.builder_encoder_size,
            conv_filters=self.builder_conv_filters,
            sees_last_action=False,
            compiled=self.compiled,
        )
        learning = replace(
            self.ppo_config(),
            learning_rate=self.builder_learning_rate,
            discount=self.builder_discount,
            gae_lambda=self.builder_gae_lambda,
            entropy_weight=self.builder_entropy,
            minibatches=self.builder_minibatches,
            value_weight=0.5,
            reward_floor=None,
        )
        return PPO(make_network(rules.observation_space, rules.action_space, layers, seed).to(self.device), learning)
