"""The builder alone, as a single-agent environment."""

import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium

from oel_envs.errors import InputError, check_float
from oel_envs.levels.actions import check_action
from oel_envs.levels.level import Level
from oel_envs.levels.making import inspect_env
from oel_envs.levels.observations import part_of
from oel_envs.levels.rendering import Screen
from oel_envs.levels.settings import Fixed, JsonSpec, Shell, check_options
from oel_envs.levels.space import LevelSpace


class BuilderEnv(Shell, gymnasium.Env):
    """Build a level, and be paid a function of it.

    ## Actions and observations
    Those of the domain's rules, `level_space.builder(builder)`.
    ## Rewards and episode end
    The episode terminates after the rules' fixed number of steps. The last step pays `score(level)`, or 0 if what
    was built is no valid level; its `info` has `level_id`, and `env.unwrapped.level` is the level or `None`.
    ## Arguments
    `score` defaults to the level space's `default_score`. Gymnasium deep-copies arguments, so give a function that
    must share state with you to `set_score`. Other keywords go to the level environment `env_id`.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 10}  # noqa: RUF012
    spec: Any = JsonSpec()
    level = Fixed("_level", "the agent builds it")
    level_space = Fixed(advice="pass its arguments when you make the environment")

    def __init__(
        self,
        env_id: str,
        builder: str = "fixed",
        score: Callable[[Any], float] | None = None,
        render_mode: str | None = None,
        **env_kwargs: Any,
    ) -> None:
        level_env = inspect_env(env_id, **env_kwargs)
        self.level_space = level_env.level_space
        _warn_of_idle_arguments(env_id, env_kwargs, self.level_space)
        self.rules = self.level_space.builder(builder)
        self.observation_space = self.rules.observation_space
        self.action_space = self.rules.action_space
        self.render_mode = render_mode
        self._level: Level | None = None
        self._screen = Screen(self)
        self.set_score(score)
        self._guard_settings(level_env, ["env_id", "builder", *env_kwargs])

    def set_score(self, score: Callable[[Any], float] | None) -> None:
        """Pay `score(level)` from now on. `None` restores the default."""
        if score is not None and not callable(score):
            raise InputError(f"score must be a function of a level, got {score!r}")
        self.score = self.level_space.default_score if score is None else score

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        check_options(options, ())
        super().reset(seed=seed)
        self._level = None
        observation = part_of(self.rules.reset(1, self.np_random), 0)
        if self.render_mode == "human":
            self.render()
        return observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation = part_of(self.rules.step([check_action(self.action_space, action)]), 0)
        reward, info = 0.0, {}
        if self.rules.done:
            (self._level,) = self.rules.levels()
            info["level_id"] = "" if self.level is None else self.level.id
            if self.level is not None:
                reward = check_float("the level's score", float(self.score(self.level)), -math.inf)
        if self.render_mode == "human":
            self.render()
        return observation, reward, self.rules.done, False, info

    def render(self) -> Any:
        if not self.rules.count:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        return self._screen.render(self, self.rules.draw)

    def close(self) -> None:
        self._screen.close()


def _warn_of_idle_arguments(env_id: str, env_kwargs: dict[str, Any], space: LevelSpace) -> None:
    """Nothing is played here, so an argument has an effect only if it changes the level space."""
    for name in sorted(env_kwargs.keys() - inspect.signature(type(space)).parameters.keys()):
        others = {other: value for other, value in env_kwargs.items() if other != name}
        with suppress(InputError, TypeError):  # The environment cannot do without it.
            if name in ("level", "max_steps") or inspect_env(env_id, **others).level_space == space:
                warnings.warn(f"{name} has no effect on a builder, which makes levels and plays none", stacklevel=3)
