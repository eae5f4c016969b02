"""The base of native batches, which step all members in one call."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError, check_choice, check_int
from oel_envs.levels.batches.base import VECTOR_OPTIONS, LevelVectorEnv, as_autoreset_mode
from oel_envs.levels.env import LevelEnv, level_stream
from oel_envs.levels.level import Level
from oel_envs.levels.observations import check_batch_size
from oel_envs.levels.rendering import fit_frame, warn_of_no_mode
from oel_envs.levels.settings import check_options

_NO_MEMBERS = 'this batch steps its members as one. Use set_levels, or gym.make_vec(..., vectorization_mode="sync")'


class BatchedLevelEnv(LevelVectorEnv):
    """Behaves as copies of the environment `template`. A subclass writes `start`, `advance`, `observe` and `draw`."""

    sampled_at_once = 1
    """Levels that an unpinned member samples in one go. It plays the same ones, but tiny jobs run faster in a row."""

    def __init__(
        self,
        template: LevelEnv,
        num_envs: int,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
    ) -> None:
        self.num_envs = num_envs = check_batch_size("num_envs", num_envs, self.max_envs, template.observation_space)
        self.template = template
        modes = [mode for mode in template.metadata["render_modes"] if mode != "human"]
        self.metadata = {**template.metadata, "render_modes": modes}
        self.autoreset_mode = autoreset_mode
        self.render_mode = template.render_mode
        self._check_render_mode()
        self.single_observation_space = template.observation_space
        self.single_action_space = template.action_space
        self.observation_space = batch_space(template.observation_space, num_envs)
        self.action_space = batch_space(template.action_space, num_envs)
        no_limit = max_episode_steps in (None, -1)  # -1 is how `gym.make` is told to add no TimeLimit.
        self._user_limit = None if no_limit else check_int("max_episode_steps", max_episode_steps, 1)
        self._pinned: list[Any] = [template.level] * num_envs
        self._levels: list[Any] = [None] * num_envs
        self._level_ids = np.full(num_envs, None, object)
        self._episode_rngs: list[Any] = [None] * num_envs
        self._level_rngs: list[Any] = [None] * num_envs
        self._upcoming: list[list[Level]] = [[] for _ in range(num_envs)]
        self._steps_taken = np.zeros(num_envs, np.int64)
        self._seeded_by: np.random.Generator | None = None
        self._take_in([template])

    @abstractmethod
    def start(self, index: int, level: Any, rng: np.random.Generator) -> None:
        """Begin one member's episode. `rng` is what the single environment has as `np_random`."""

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        """Step the `moving` members. Return rewards, terminated, truncated and `is_success`, zero for the others."""
        raise NotImplementedError(f"{type(self).__name__} needs advance(actions, moving)")

    def draw(self, index: int) -> Any:
        """What one member renders."""
        raise NotImplementedError(f"{type(self).__name__} cannot draw its members")

    def hold(self, actions: np.ndarray, moving: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        rewards, terminated, truncated, successes = self._advance_within_limit(actions, moving)
        for _ in range(steps - 1):
            if not np.count_nonzero(moving := moving & ~(terminated | truncated)):
                break
            paid, ended, timed_out, won = self._advance_within_limit(actions, moving)
            rewards, terminated, truncated = rewards + paid, terminated | ended, truncated | timed_out
            successes = np.where(moving, won, successes)
        return rewards, terminated, truncated, successes

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(self._levels if self._started else self._pinned)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self.metadata["autoreset_mode"]

    @autoreset_mode.setter
    def autoreset_mode(self, mode: AutoresetMode | str) -> None:
        self.metadata = {**self.metadata, "autoreset_mode": as_autoreset_mode(mode)}

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Each member's `level`, or a setting that all share."""
        if name == "level":
            return self.levels
        if name in ("observation_space", "action_space"):
            return (getattr(self.template, name),) * self.num_envs
        if name in ("render_mode", "metadata", "spec") or self._is_assignable(name):
            return (getattr(self, name),) * self.num_envs
        if name in inspect.signature(type(self.template)).parameters:
            return (getattr(self.template, name),) * self.num_envs
        raise AttributeError(f"cannot read each member's {name}: {_NO_MEMBERS}")

    def set_attr(self, name: str, values: Any) -> None:
        """Give all members one value of a setting, as an assignment to the batch does."""
        values = values if isinstance(values, list | tuple) else [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"got {len(values)} values of {name} for {self.num_envs} environments")
        if not (name == "render_mode" or self._is_assignable(name)) or any(value != values[0] for value in values):
            raise AttributeError(f"cannot set each member's {name}: {_NO_MEMBERS}")
        setattr(self, name, values[0])

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call each member's `set_level` or `render`, or else read an attribute."""
        if name == "set_level":
            (level,) = (*args, *kwargs.values())
            self._pin_from({"level": level}, self._everyone)
            return (None,) * self.num_envs
        return (self.render() or (None,) * self.num_envs) if name == "render" else self.get_attr(name)

    def share(self, name: str, value: Any) -> None:
        super().share(name, value)
        if name == "level_space":
            self._upcoming = [[] for _ in range(self.num_envs)]

    def render(self) -> tuple[Any, ...] | None:
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        self._check_render_mode()
        if self.render_mode is None:
            warn_of_no_mode()
            return None
        size = self.template.frame_size if self.render_mode == "rgb_array" else None
        pictures = map(self.draw, range(self.num_envs))
        return tuple(pictures if size is None else (fit_frame(picture, size) for picture in pictures))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "template"):  # Older Gymnasiums also close a batch whose arguments were refused.
            self.template.close()

    def _is_assignable(self, name: str) -> bool:
        is_the_members = hasattr(self.template, name) and not name.startswith("np_random")
        return is_the_members and getattr(getattr(type(self), name, None), "fset", None) is not None

    def _check_render_mode(self) -> None:
        check_choice("a vector environment's render_mode", self.render_mode, [None, *self.metadata["render_modes"]])

    def _advance_within_limit(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, truncated, is_success = self.advance(actions, moving)
        if self._user_limit is not None:
            self._steps_taken += moving
            truncated |= moving & (self._steps_taken >= self._user_limit)
        return rewards, terminated, truncated, is_success

    def _pin(self, index: int, level: Level | None) -> None:
        self._pinned[index] = level

    def _begin(self, mask: np.ndarray, seeds: Sequence[int | None] | None, options: Mapping[str, Any]) -> None:
        if options:
            check_options(options, VECTOR_OPTIONS)
        members = mask.nonzero()[0].tolist()
        if seeds is not None or self._seeded_by is not self.np_random:
            self._seed(members, seeds or self.member_seeds(None))
        pinned, levels, ids, rngs, start = self._pinned, self._levels, self._level_ids, self._episode_rngs, self.start
        for index in members:
            if (level := pinned[index]) is None:
                level = (self._upcoming[index] or self._sample_ahead(index, members)).pop()
            levels[index], ids[index] = level, level.id
            start(index, level, rngs[index])
        self._steps_taken[mask] = 0

    def _seed(self, members: list[int], seeds: Sequence[int | None]) -> None:
        if isinstance(seeds, range):
            self._np_random, self._np_random_seed = seeding.np_random(seeds[0])
        elif self._seeded_by is not self.np_random:  # There has been no seed yet, or the user gave a generator.
            first = self.np_random_seed if self.np_random_seed != -1 else self.np_random.integers(2**62)
            seeds = [own if own is not None else new for own, new in zip(seeds, self.member_seeds(first), strict=True)]
        for index in members:
            if seeds[index] is not None:
                self._episode_rngs[index], self._level_rngs[index] = seeding.np_random(seeds[index])[0], None
                self._upcoming[index].clear()
        self._seeded_by = self.np_random

    def _sample_ahead(self, index: int, starting: list[int]) -> list[Level]:
        """Fill a member's queue of levels. A space with `from_seeds` fills every empty queue in one call."""
        space, rngs, upcoming = self.level_space, self._level_rngs, self._upcoming
        is_first = rngs[index] is None  # Then nothing is made ahead, since a new seed may come before a second episode.
        if (from_seeds := getattr(space, "from_seeds", None)) is None:
            rng = rngs[index] or self._level_rng(index)
            upcoming[index] = [space.sample(rng) for _ in range(1 if is_first else self.sampled_at_once)][::-1]
        else:
            wanting = starting if is_first else range(self.num_envs)
            members = [member for member in wanting if not upcoming[member] and self._pinned[member] is None]
            seeds = [(rngs[member] or self._level_rng(member)).bit_generator.random_raw() for member in members]
            for member, level in zip(members, from_seeds(np.array(seeds, np.uint64)), strict=True):
                upcoming[member].append(level)
        return upcoming[index]

    def _level_rng(self, index: int) -> np.random.Generator:
        self._level_rngs[index] = level_stream(self._episode_rngs[index])
        return self._level_rngs[index]

    def _info(self, mask: np.ndarray, stepped: np.ndarray | None = None, successes: Any = None) -> dict[str, Any]:
        ids = self._level_ids.copy()
        if mask is not self._everyone:
            ids[~mask] = None
        info = {"level_id": ids, "_level_id": mask.copy()}
        if stepped is not None:
            info["is_success"], info["_is_success"] = successes, stepped
        return info
