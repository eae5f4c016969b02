"""Making a base environment, and giving it a level's numbers."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import OrderEnforcing, TimeLimit

from oel_envs.wrapped.physics import Physics
from oel_envs.wrapped.wrappers import Wrappers, wrap


@dataclass
class Knobs:
    """What each number of a level means to the base. Arguments and attributes come with the type of their values."""

    arguments: dict[str, type] = field(default_factory=dict)
    attributes: dict[str, type] = field(default_factory=dict)
    factors: dict[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class Recipe:
    """How to make the base."""

    spec: EnvSpec
    kwargs: Mapping[str, Any]
    wrappers: Wrappers
    knobs: Knobs
    is_single_use: bool = False
    """Whether a reset leaves something of the episode before."""

    def with_kwargs(self, **kwargs: Any) -> "Recipe":
        return replace(self, kwargs={**self.kwargs, **kwargs})

    def make(self) -> gymnasium.Env:
        env = gymnasium.make(self.spec, **{"disable_env_checker": True, **self.kwargs})
        limit = self.kwargs.get("max_episode_steps") or self.spec.max_episode_steps
        if limit and env.has_wrapper_attr("expect_time_limit"):
            env.get_wrapper_attr("expect_time_limit")(limit)
        # `LevelEnv` does the work of these two. Beneath a wrapper they stay, since it may rely on them.
        if self.wrappers:
            return wrap(env, self.wrappers)
        env = env.env if limit and isinstance(env, TimeLimit) else env
        return env.env if isinstance(env, OrderEnforcing) else env


class Base:
    """Holds the base environment, and makes it anew only when an episode needs that."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._knobs = recipe, recipe.knobs
        self.env: Any = None
        self._arguments: dict[str, Any] = {}
        self._physics: Physics | None = None
        self._is_spent = False

    def prepare(self, numbers: Mapping[str, float]) -> None:
        """Have `env` ready for an episode with these numbers."""
        arguments = {name: kind(numbers[name]) for name, kind in self._knobs.arguments.items()}
        if self.env is None or self._is_spent or arguments != self._arguments:
            env = self.recipe.with_kwargs(**arguments).make()
            self.close()
            self.env, self._arguments, self._is_spent = env, arguments, False
            self._physics = Physics(env.unwrapped, self._knobs.factors) if self._knobs.factors else None
        if self._physics is not None:
            self._physics.scale(numbers)
        self._set_attributes(numbers)

    def change(self, **kwargs: Any) -> None:
        """Make the base with these arguments too, from the next episode on."""
        self.recipe, self._is_spent = self.recipe.with_kwargs(**kwargs), True

    def reset(self, numbers: Mapping[str, float], seed: int) -> tuple[Any, dict[str, Any]]:
        self.prepare(numbers)
        world = _box2d_world(self.env.unwrapped)
        first = self.env.reset(seed=int(numbers.get("seed", seed)))
        self._set_attributes(numbers)  # Again, in case the reset has overwritten them.
        # A Box2D world remembers its earlier bodies, which changes the order of contacts and so the episode.
        self._is_spent = self.recipe.is_single_use or (world is not None and world is _box2d_world(self.env.unwrapped))
        return first

    def close(self) -> None:
        if self.env is not None:
            self.env.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Base, (self.recipe,)  # Engines such as Box2D cannot be copied.

    def _set_attributes(self, numbers: Mapping[str, float]) -> None:
        if not self._knobs.attributes:
            return
        env = self.env.unwrapped
        given = {name: kind(numbers[name]) for name, kind in self._knobs.attributes.items()}
        for name, value in given.items():
            setattr(env, name, value)
        for name, value in _derived_attributes(env).items():
            if name not in given:
                setattr(env, name, value)


def own_limit(env: gymnasium.Env) -> int:
    """The present episode's limit, if the base counts its own steps. Otherwise 0."""
    limit = getattr(env.unwrapped, "max_steps", 0)
    return int(limit) if isinstance(limit, Integral) else 0


def _box2d_world(env: Any) -> Any:
    box2d, world = sys.modules.get("Box2D"), getattr(env, "world", None)
    return world if box2d is not None and isinstance(world, box2d.b2World) else None


def _derived_attributes(env: Any) -> dict[str, float]:
    """CartPole's constructor takes none of its physics, and its steps read two values that it works out once."""
    cartpole = sys.modules.get("gymnasium.envs.classic_control.cartpole")
    if cartpole is None or not isinstance(env, cartpole.CartPoleEnv):
        return {}
    return {"total_mass": env.masspole + env.masscart, "polemass_length": env.masspole * env.length}
