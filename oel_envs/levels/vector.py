"""What every batch of level environments offers, and the batch that works for any of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from oel_envs.errors import InputError, check_int
from oel_envs.levels.actions import check_actions
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.level import Level
from oel_envs.levels.observations import check_observation
from oel_envs.levels.settings import Fixed, Shell, as_options
from oel_envs.levels.sizes import MAX_BATCH, check_batch_size
from oel_envs.levels.space import LevelLike, LevelSpace
from oel_envs.levels.specs import JsonSpec

VECTOR_OPTIONS = ("levels", "reset_mask")
RESET_THE_ENDED = 'an episode has ended: call reset(options={"reset_mask": ended})'


class LevelVectorEnv(Shell, VectorEnv, ABC):
    """A Gymnasium vector environment in which each member can be pinned to a level of its own."""

    max_envs = MAX_BATCH
    """The most members that a batch of this class may have."""
    spec: Any = JsonSpec()
    _members: list[LevelEnv]  # The environments that hold the settings.
    team_size, recommended = Fixed("_first.team_size"), Fixed("_first.recommended")

    @property
    def _first(self) -> LevelEnv:
        return self._members[0]

    @property
    def agent_observation_space(self) -> gymnasium.Space:
        return self.single_observation_space if self.team_size is None else self._first.agent_observation_space

    @property
    def agent_action_space(self) -> gymnasium.Space:
        return self.single_action_space if self.team_size is None else self._first.agent_action_space

    @property
    def level_space(self) -> LevelSpace:
        return self._members[0].level_space

    @level_space.setter
    def level_space(self, space: LevelSpace) -> None:
        self._share("level_space", space)

    @property
    def max_steps(self) -> int:
        """Every member's time limit. A new one holds at once."""
        return self._members[0].max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self._share("max_steps", limit)

    @property
    def level(self) -> NoReturn:
        raise AttributeError("a batch has no single level: read levels")

    @level.setter
    def level(self, _: Any) -> NoReturn:
        raise AttributeError("call set_levels(levels), which takes effect at each member's next reset")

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

    def step_held(self, actions: Any, steps: int) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Hold each action for `steps` steps, or until its episode ends, with no autoreset.

        Return the last observations, the sums of the rewards, terminated, truncated and `is_success`.
        """
        raise InputError(f"a {type(self).__name__} cannot repeat actions: it has no step_held")

    def set_levels(self, levels: Iterable[LevelLike | None], indices: Iterable[int] | None = None) -> None:
        """Pin one level to each member, or to those in `indices`, from its next reset on. `None` unpins."""
        if isinstance(levels, str | Mapping) or not isinstance(levels, Iterable):
            raise InputError(f"levels must be a list with a level for each environment, got a {type(levels).__name__}")
        checked = [None if level is None else self._coerce(level) for level in levels]
        members: Sequence[int] = range(self.num_envs)
        if indices is not None:
            members = [check_int("an index", index, 0, self.num_envs - 1) for index in indices]
        if len(checked) != len(members):
            raise InputError(f"got {len(checked)} levels for {len(members)} environments")
        for index, level in zip(members, checked, strict=True):
            self._pin(index, level)

    def _coerce(self, level: LevelLike) -> Level:
        return self.level_space.coerce(level)

    def _share(self, name: str, value: Any) -> None:
        for member in self._members:
            setattr(member, name, value)

    def _member_seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not hasattr(seed, "__len__"):
            first = check_int("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"got {len(seed)} seeds for {self.num_envs} environments")
        return [None if one is None else check_int("a seed", one, 0) for one in seed]

    def _apply_reset_options(self, options: Mapping[str, Any]) -> np.ndarray:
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

    max_envs = 2**16

    def __init__(self, env_fns: Sequence[Callable[[], gymnasium.Env]], *args: Any, **kwargs: Any) -> None:
        first = env_fns[0]()
        check_batch_size("num_envs", len(env_fns), self.max_envs, first.observation_space)
        super().__init__([lambda: first, *env_fns[1:]], *args, **kwargs)
        self.env_fns = env_fns
        self._members = [cast(LevelEnv, env.unwrapped) for env in self.envs]
        self._guard_settings(self._members[0])

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(member.level for member in self._members)

    def _pin(self, index: int, level: Level | None) -> None:
        self._members[index].set_level(level)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seeds, given = self._member_seeds(seed), as_options(options)
        mask = self._apply_reset_options(given)
        passed_on = {name: value for name, value in given.items() if name not in ("level", *VECTOR_OPTIONS)}
        if not mask.all():
            passed_on["reset_mask"] = mask
        with self._naming_bad_observations():
            return super().reset(seed=list(seeds), options=passed_on)

    def step(self, actions: Any) -> Any:
        if self.single_action_space.shape is not None:  # Refuse before any member has moved.
            actions = check_actions(self.single_action_space, actions, self.num_envs)
        if self.autoreset_mode is AutoresetMode.DISABLED and self._autoreset_envs.any():
            raise gymnasium.error.ResetNeeded(RESET_THE_ENDED)
        with self._naming_bad_observations():
            return super().step(actions)

    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        rewards, terminated, truncated, is_success = self._hold(actions, 1, moving)
        return self._stacked_observations(), rewards, terminated | truncated, is_success

    def step_held(self, actions: Any, steps: int) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        if self._autoreset_envs.any():
            raise gymnasium.error.ResetNeeded(RESET_THE_ENDED)
        results = self._hold(actions, check_int("steps", steps, 1), ~self._autoreset_envs)
        return self._stacked_observations(), *results

    def _hold(
        self, actions: Any, steps: int, moving: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        rewards, (terminated, truncated, is_success) = np.zeros(self.num_envs), np.zeros((3, self.num_envs), bool)
        for index in moving.nonzero()[0].tolist():
            for _ in range(steps):
                result = self.envs[index].step(actions[index])
                self._env_obs[index], reward, terminated[index], truncated[index], info = result
                rewards[index], is_success[index] = rewards[index] + reward, info["is_success"]
                if terminated[index] or truncated[index]:
                    break
        self._autoreset_envs |= terminated | truncated
        return rewards, terminated, truncated, is_success

    def _stacked_observations(self) -> Any:
        batch: Any = create_empty_array(self.single_observation_space, self.num_envs)
        with self._naming_bad_observations():
            return concatenate(self.single_observation_space, self._env_obs, batch)

    @contextmanager
    def _naming_bad_observations(self) -> Iterator[None]:
        """For members that do not check their own, since a wrapper or a `step` of their own has the last word."""
        try:
            yield
        except (ValueError, LookupError, TypeError):
            for env, observation in zip(self.envs, self._env_obs, strict=True):
                if observation is not None:
                    check_observation(env, observation)
            raise


def as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        choices = ", ".join(repr(choice.value) for choice in AutoresetMode)
        raise InputError(f"autoreset_mode must be an AutoresetMode or one of {choices}, got {mode!r}") from None
