"""What every batch of level environments offers, and the batch that works for any of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from oel_envs.errors import InputError, check_int
from oel_envs.levels.actions import check_actions
from oel_envs.levels.level import Level
from oel_envs.levels.space import LevelLike, LevelSpace


class LevelVectorEnv(VectorEnv, ABC):
    """A Gymnasium vector environment in which each member can be pinned to a level of its own."""

    level_space: LevelSpace

    @property
    @abstractmethod
    def levels(self) -> tuple[Any, ...]:
        """The levels in play."""

    @abstractmethod
    def _pin(self, index: int, level: Level | None) -> None: ...

    @abstractmethod
    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` may be a list with one for each member. The options are "level", "levels" and "reset_mask"."""

    @abstractmethod
    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Step the members in the mask `moving`, with no autoreset, while the others wait at no cost.

        Return observations, rewards, whether each episode ended on this step, and `is_success`.
        """

    def set_levels(self, levels: Iterable[LevelLike | None], indices: Iterable[int] | None = None) -> None:
        """Pin one level to each member, or to those in `indices`, from its next reset on. `None` unpins."""
        if isinstance(levels, str | Mapping) or not isinstance(levels, Iterable):
            raise InputError(f"levels must be a list with a level for each environment, got a {type(levels).__name__}")
        checked = [None if level is None else self.level_space.coerce(level) for level in levels]
        members: Sequence[int] = range(self.num_envs)
        if indices is not None:
            members = [check_int("an index", index, 0, self.num_envs - 1) for index in indices]
        if len(checked) != len(members):
            raise InputError(f"got {len(checked)} levels for {len(members)} environments")
        for index, level in zip(members, checked, strict=True):
            self._pin(index, level)

    def _apply_reset_options(self, options: dict[str, Any]) -> np.ndarray:
        """Pin the levels that the options give, and return the mask of members to reset."""
        mask = options.get("reset_mask")
        if mask is None:
            mask = np.ones(self.num_envs, bool)
        elif not (isinstance(mask, np.ndarray) and mask.dtype == bool and mask.shape == (self.num_envs,)):
            raise InputError(f"reset_mask must be a boolean array of shape ({self.num_envs},), got {mask!r}")
        if "level" in options and "levels" in options:
            raise InputError('give the option "level" or "levels", not both')
        if options.get("levels") is not None:
            self.set_levels(options["levels"])
        elif "level" in options or "levels" in options:
            level = None if options.get("level") is None else self.level_space.coerce(options["level"])
            self.set_levels([level] * int(mask.sum()), np.flatnonzero(mask))
        return mask


class SyncLevelVectorEnv(SyncVectorEnv, LevelVectorEnv):
    """Steps ordinary `LevelEnv`s one after another."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._members: list[Any] = [env.unwrapped for env in self.envs]
        self.level_space = self._members[0].level_space

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(member.level for member in self._members)

    def _pin(self, index: int, level: Level | None) -> None:
        self._members[index].set_level(level)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        options = options or {}
        self._apply_reset_options(options)
        return super().reset(seed=seed, options={k: v for k, v in options.items() if k not in ("level", "levels")})

    def step(self, actions: Any) -> Any:
        if self.single_action_space.shape is not None:  # Refuse before any member has moved.
            actions = check_actions(self.single_action_space, actions, self.num_envs)
        return super().step(actions)

    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        rewards, ended, is_success = np.zeros(self.num_envs), np.zeros_like(moving), np.zeros_like(moving)
        for index in moving.nonzero()[0].tolist():
            self._env_obs[index], rewards[index], terminated, truncated, info = self.envs[index].step(actions[index])
            ended[index], is_success[index] = terminated or truncated, info["is_success"]
        self._autoreset_envs |= ended
        batch: Any = create_empty_array(self.single_observation_space, self.num_envs)
        return concatenate(self.single_observation_space, self._env_obs, batch), rewards, ended, is_success


def as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        choices = ", ".join(repr(choice.value) for choice in AutoresetMode)
        raise InputError(f"autoreset_mode must be an AutoresetMode or one of {choices}, got {mode!r}") from None
