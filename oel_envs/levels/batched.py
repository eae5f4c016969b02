"""The bookkeeping of a native vector environment: pins, seeds, autoreset and `info`."""

import inspect
from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError, check_choice, check_int
from oel_envs.levels.actions import check_actions
from oel_envs.levels.callers import resetting_wrapper
from oel_envs.levels.env import LevelEnv, level_stream
from oel_envs.levels.level import Level
from oel_envs.levels.level_id import LevelId
from oel_envs.levels.rendering import fit_frame, warn_of_no_mode
from oel_envs.levels.settings import check_options
from oel_envs.levels.sizes import check_batch_size
from oel_envs.levels.torchrl_info import FinalParts
from oel_envs.levels.vector import RESET_THE_ENDED, VECTOR_OPTIONS, LevelVectorEnv, as_autoreset_mode

_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # Looking up an enum's member is slow.
_NO_MEMBERS = 'this batch steps its members as one. Use set_levels, or gym.make_vec(..., vectorization_mode="sync")'


class BatchedLevelEnv(LevelVectorEnv):
    """Behaves as a `SyncVectorEnv` of copies of `template`, while a subclass steps all members in one call."""

    sampled_at_once = 1
    """Levels that an unpinned member samples in one go. It plays the same ones, but tiny jobs run faster in a row."""

    def __init__(
        self, template: LevelEnv, num_envs: int, autoreset_mode: AutoresetMode | str, max_episode_steps: int | None
    ) -> None:
        self.num_envs = num_envs = check_batch_size("num_envs", num_envs, self.max_envs, template.observation_space)
        self.template, self._members = template, [template]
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
        self._ended = np.zeros(num_envs, bool)
        self._everyone = np.ones(num_envs, bool)
        self._started = False
        self._seeded_by: np.random.Generator | None = None
        self._for_torchrl: FinalParts | None = None
        self._guard_settings(template, ["max_episode_steps"])

    @abstractmethod
    def _start(self, index: int, level: Any, rng: np.random.Generator) -> None:
        """Begin one member's episode."""

    @abstractmethod
    def _advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        """Step the `moving` members. Return rewards, terminated, truncated and is_success, zero for the others."""

    @abstractmethod
    def _observe(self) -> Any:
        """The batch of observations, in new arrays."""

    @abstractmethod
    def _render(self, index: int) -> Any: ...

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(self._levels if self._started else self._pinned)

    @property
    def autoreset_mode(self) -> AutoresetMode:
        return self.metadata["autoreset_mode"]

    @autoreset_mode.setter
    def autoreset_mode(self, mode: AutoresetMode | str) -> None:
        self.metadata["autoreset_mode"] = as_autoreset_mode(mode)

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
            self._apply_reset_options({"level": level})
            return (None,) * self.num_envs
        return (self.render() or (None,) * self.num_envs) if name == "render" else self.get_attr(name)

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "template"):  # Older Gymnasiums also close a batch whose arguments were refused.
            self.template.close()

    def _is_assignable(self, name: str) -> bool:
        is_the_members = hasattr(self.template, name) and not name.startswith("np_random")
        return is_the_members and getattr(getattr(type(self), name, None), "fset", None) is not None

    def _share(self, name: str, value: Any) -> None:
        super()._share(name, value)
        if name == "level_space":
            for upcoming in self._upcoming:
                upcoming.clear()

    def _pin(self, index: int, level: Level | None) -> None:
        self._pinned[index] = level

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        seeds = self._member_seeds(seed)
        mask = self._apply_reset_options(check_options(options, ("level", *VECTOR_OPTIONS)))
        if not self._started and not mask.all():
            raise gymnasium.error.ResetNeeded("the first reset() must reset every environment")
        if isinstance(seeds, range):
            self._np_random, self._np_random_seed = seeding.np_random(seeds[0])
        elif self._seeded_by is not self.np_random:  # There has been no seed yet, or the user gave a generator.
            first = self.np_random_seed if self.np_random_seed != -1 else self.np_random.integers(2**62)
            seeds = [own if own is not None else new for own, new in zip(seeds, self._member_seeds(first), strict=True)]
        if seed is not None or self._seeded_by is not self.np_random:
            for index in np.flatnonzero(mask).tolist():
                if seeds[index] is not None:
                    self._episode_rngs[index], self._level_rngs[index] = seeding.np_random(seeds[index])[0], None
                    self._upcoming[index].clear()
        self._seeded_by = self.np_random
        self._restart(mask)
        self._started = True
        torchrl = resetting_wrapper("torchrl.envs", "GymLikeEnv")
        if torchrl is not None and isinstance(self.single_observation_space, gymnasium.spaces.Dict):
            self._for_torchrl = FinalParts(self.single_observation_space, torchrl.observation_spec)
        observations = self._observe()
        info = {"level_id": np.where(mask, self._level_ids, np.array(None)), "_level_id": mask.copy()}
        if self._for_torchrl is not None:
            self._for_torchrl.add_to(info, observations)
        return observations, info

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        waiting = self._ended
        moving = ~waiting
        if np.count_nonzero(waiting):
            if self.metadata["autoreset_mode"] is _DISABLED:
                raise gymnasium.error.ResetNeeded(RESET_THE_ENDED)
            self._restart(waiting)
        rewards, terminated, truncated, is_success = self._advance_within_limit(actions, moving)
        np.logical_or(terminated, truncated, out=self._ended)  # An assignment would pay for `__setattr__`.
        info: dict[str, Any] = {}
        if self.metadata["autoreset_mode"] is _SAME_STEP and np.count_nonzero(self._ended):
            ended = self._ended.copy()
            info = self._final_info(ended, is_success)
            self._restart(ended)
            moving, is_success = ~ended, is_success & ~ended
        info["level_id"], info["_level_id"] = self._level_ids.copy(), self._everyone.copy()
        info["is_success"], info["_is_success"] = is_success, moving
        observations = self._observe()
        if self._for_torchrl is not None:
            self._for_torchrl.add_to(info, observations)
        return observations, rewards, terminated, truncated, info

    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        if not self._started or moving.shape != self._ended.shape or np.count_nonzero(moving & self._ended):
            raise gymnasium.error.ResetNeeded("`moving` must be a mask of environments whose episodes are under way")
        rewards, terminated, truncated, is_success = self._advance_within_limit(actions, moving)
        np.logical_or(self._ended, ended := terminated | truncated, out=self._ended)
        return self._observe(), rewards, ended, is_success

    def step_held(self, actions: Any, steps: int) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        actions, steps = check_actions(self.single_action_space, actions, self.num_envs), check_int("steps", steps, 1)
        if not self._started or np.count_nonzero(self._ended):
            raise gymnasium.error.ResetNeeded(RESET_THE_ENDED if self._started else "call reset() before step_held()")
        rewards, (terminated, truncated, is_success) = np.zeros(self.num_envs), np.zeros((3, self.num_envs), bool)
        for _ in range(steps):
            parts = self._advance_within_limit(actions, ~self._ended)
            for total, part in zip((rewards, terminated, truncated, is_success), parts, strict=True):
                total += part
            np.logical_or(terminated, truncated, out=self._ended)
        return self._observe(), rewards, terminated, truncated, is_success

    def render(self) -> tuple[Any, ...] | None:
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        self._check_render_mode()
        if self.render_mode is None:
            warn_of_no_mode()
            return None
        size = self.template.frame_size if self.render_mode == "rgb_array" else None
        pictures = map(self._render, range(self.num_envs))
        return tuple(pictures if size is None else (fit_frame(picture, size) for picture in pictures))

    def _check_render_mode(self) -> None:
        check_choice("a vector environment's render_mode", self.render_mode, [None, *self.metadata["render_modes"]])

    def _advance_within_limit(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, truncated, is_success = self._advance(actions, moving)
        if self._user_limit is not None:
            self._steps_taken += moving
            truncated |= moving & (self._steps_taken >= self._user_limit)
        return rewards, terminated, truncated, is_success

    def _restart(self, mask: np.ndarray) -> None:
        for index in mask.nonzero()[0].tolist():
            level = self._pinned[index]
            if level is None:
                level = (self._upcoming[index] or self._sample_ahead(index)).pop()
            self._levels[index], self._level_ids[index] = level, LevelId(level.id)
            self._steps_taken[index], self._ended[index] = 0, False
            self._start(index, level, self._episode_rngs[index])

    def _sample_ahead(self, index: int) -> list[Level]:
        count = 1 if self._level_rngs[index] is None else self.sampled_at_once  # A new seed may come before a second.
        rng = self._level_rngs[index] = self._level_rngs[index] or level_stream(self._episode_rngs[index])
        sample = self.template.level_space.sample
        self._upcoming[index] = [sample(rng) for _ in range(count)][::-1]
        return self._upcoming[index]

    def _final_info(self, ended: np.ndarray, is_success: np.ndarray) -> dict[str, Any]:
        batch = self._observe()
        final_obs = np.full(self.num_envs, None, object)
        for index in ended.nonzero()[0].tolist():
            final_obs[index] = {k: v[index] for k, v in batch.items()} if isinstance(batch, dict) else batch[index]
        final_info = {
            "level_id": np.where(ended, self._level_ids, np.array(None)),
            "_level_id": ended.copy(),
            "is_success": is_success & ended,
            "_is_success": ended.copy(),
        }
        return {"final_obs": final_obs, "_final_obs": ended, "final_info": final_info, "_final_info": ended.copy()}
