"""An environment as evaluation makes it, and the levels that it is asked to play."""

import inspect
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from oel_envs.errors import InputError, LevelError, check_int
from oel_envs.levels import Level, LevelEnv, LevelSpace, load_named_levels, make_env
from oel_envs.levels.space import LevelLike

Levels = Iterable[LevelLike | None] | Mapping[str, Level | None] | LevelLike | None
NamedLevels = Mapping[str, Level | None]
MAX_DRAWN_LEVELS, MAX_UNSOLVABLE_IN_A_ROW = 10**6, 2000


class Task:
    """An environment under its rules for evaluation, such as the walker's reference physics. Given arguments win.

    The rules may lift the time limit for hand-made levels. Levels that are `drawn` from the environment keep it.
    """

    def __init__(self, env_id: str, env_kwargs: Mapping[str, Any] | None = None, *, drawn: bool = False) -> None:
        self.env_id, self.given, self.env_kwargs = env_id, dict(env_kwargs or {}), dict(env_kwargs or {})
        self.level_space: LevelSpace | None = None
        self.team_size: int | None = None
        self.is_judged_by_return = True
        """Whether returns say more than solve rates do."""
        self._pinned: Level | None = None
        with make_env(env_id, **self.env_kwargs) as env:
            self.observation_space, self.action_space = env.observation_space, env.action_space
            if isinstance(inner := env.unwrapped, LevelEnv):
                self.level_space, self._pinned = inner.level_space, inner.level
                if inner.team_size is not None:
                    self.team_size = inner.team_size
                    self.observation_space, self.action_space = inner.agent_observation_space, inner.agent_action_space
                self.is_judged_by_return = inner.solved_return is not None
                rules = {k: v for k, v in inner.evaluation_kwargs.items() if not (drawn and k == "max_steps")}
                self.env_kwargs = rules | self.env_kwargs
            assert env.spec is not None
            registered = env.spec.kwargs | {"max_episode_steps": env.spec.max_episode_steps}
        self.generator_settings = {} if self.level_space is None else _defaults(self.level_space)
        """The arguments that the level space takes too. They say which levels it makes, and not how they are played."""
        self.settings = self.generator_settings | _defaults(inner) | registered | self.env_kwargs
        """All arguments, those left at their defaults too."""

    def levels(self, levels: Levels = None, suite: str | None = None) -> NamedLevels:
        """Levels by name, from a list, a path or a suite's name. An environment without levels has just itself."""
        if levels is None and suite is not None:
            return self.suite(suite)
        if self.level_space is None:
            return self._itself(levels)
        if levels is None:
            levels = self._pinned or self.level_space.default_suite
        elif self._pinned is not None:
            raise InputError("give the levels to play or the environment's argument 'level', not both")
        if isinstance(levels, str) and levels in self.level_space.suite_names:
            return self.level_space.suite(levels)
        if isinstance(levels, str | PathLike):
            return self._read(Path(levels), self.level_space)
        named = {name: None if level is None else self.level_space.coerce(level) for name, level in _named(levels)}
        if not named:
            raise InputError("there are no levels to evaluate on")
        return named

    def suite(self, name: str) -> NamedLevels:
        return self._itself(None) if self.level_space is None else self.level_space.suite(name)

    def solvable_levels(self, count: int, rng: np.random.Generator) -> NamedLevels:
        """Random levels, less those that the space knows to be impossible."""
        if (space := self.level_space) is None:
            raise InputError(f"{self.env_id} has no levels, so it has no worst ones")

        def draw() -> Level:
            for _ in range(MAX_UNSOLVABLE_IN_A_ROW):
                if space.is_solvable(level := space.sample(rng)) is not False:
                    return level
            raise InputError(f"{MAX_UNSOLVABLE_IN_A_ROW:,} random levels of {self.env_id} in a row were unsolvable")

        return {f"random/{n + 1}": draw() for n in range(check_int("the number of levels", count, 1, MAX_DRAWN_LEVELS))}

    def _itself(self, levels: Levels) -> NamedLevels:
        if levels is None:
            return {self.env_id.rpartition("/")[2]: None}
        named = dict(_named(levels))
        if not named or any(level is not None for level in named.values()):
            raise InputError(f"{self.env_id} has no levels, so it cannot play {levels!s:.80}")
        return named

    @staticmethod
    def _read(path: Path, space: LevelSpace) -> NamedLevels:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder, and the suites are {', '.join(space.suite_names)}")
        named = load_named_levels(path, space.level_type)
        try:
            return {name: space.coerce(level) for name, level in named.items()}
        except LevelError as error:
            raise LevelError(f"{path}: {error}") from None


def without_training_arguments(env_id: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of training, less any pinned level and all that the rules for evaluation decide."""
    env_kwargs = {name: value for name, value in env_kwargs.items() if name != "render_mode"}
    arguments = {name: value for name, value in env_kwargs.items() if name not in ("level", "max_episode_steps")}
    with make_env(env_id, **arguments) as env:
        inner = env.unwrapped
    if not isinstance(inner, LevelEnv):
        return env_kwargs
    return {name: value for name, value in arguments.items() if name not in inner.evaluation_kwargs}


def _defaults(instance: object) -> dict[str, Any]:
    parameters = inspect.signature(type(instance).__init__).parameters.items()
    return {name: None if own.default is own.empty else own.default for name, own in parameters}


def _named(levels: Any) -> Iterable[tuple[str, Any]]:
    if isinstance(levels, Mapping) and all(level is None or isinstance(level, Level) for level in levels.values()):
        return levels.items()
    is_single = isinstance(levels, Mapping | str) or not isinstance(levels, Iterable)
    return ((f"level/{number}", level) for number, level in enumerate([levels] if is_single else levels, 1))
