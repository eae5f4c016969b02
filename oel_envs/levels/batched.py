"""The bookkeeping of a native vector environment: pins, seeds, autoreset and `info`."""

from abc import abstractmethod
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError, check_choice, check_int
from oel_envs.levels.actions import check_actions
from oel_envs.levels.env import LevelEnv, level_stream
from oel_envs.levels.level import Level
from oel_envs.levels.vector import LevelVectorEnv, as_autoreset_mode


class BatchedLevelEnv(LevelVectorEnv):
    """Behaves as a `SyncVectorEnv` of copies of `template`, while a subclass steps all members in one call."""

    sampled_at_once = 1
    """Levels that an unpinned member samples in one go. It plays the same ones, but tiny jobs run faster in a row."""

    def __init__(
        self, template: LevelEnv, num_envs: int, autoreset_mode: AutoresetMode | str, max_episode_steps: int | None
    ) -> None:
        self.num_envs = check_int("num_envs", num_envs, 1)
        self.autoreset_mode = as_autoreset_mode(autoreset_mode)
        modes = [mode for mode in template.metadata["render_modes"] if mode != "human"]
        check_choice("a vector environment's render_mode", template.render_mode, [None, *modes])
        self.metadata = {**template.metadata, "render_modes": modes, "autoreset_mode": self.autoreset_mode}
        self.render_mode = template.render_mode
        self.level_space = template.level_space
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

    def _pin(self, index: int, level: Level | None) -> None:
        self._pinned[index] = level

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if isinstance(seed, int | np.integer):
            seed = range(seed, seed + self.num_envs)
        if seed is not None and len(seed) != self.num_envs:
            raise InputError(f"got {len(seed)} seeds for {self.num_envs} environments")
        mask = self._apply_reset_options(options or {})
        if not self._started and not mask.all():
            raise gymnasium.error.ResetNeeded("the first reset() must reset every environment")
        if seed is not None or not self._started:
            for index in np.flatnonzero(mask).tolist():
                member_seed = None if seed is None or seed[index] is None else int(seed[index])
                if member_seed is not None or not self._started:
                    self._episode_rngs[index], self._level_rngs[index] = seeding.np_random(member_seed)[0], None
                    self._upcoming[index].clear()
        self._restart(mask)
        self._started = True
        return self._observe(), {"level_id": np.where(mask, self._level_ids, np.array(None)), "_level_id": mask.copy()}

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        waiting = self._ended
        moving = ~waiting
        if np.count_nonzero(waiting):
            if self.autoreset_mode is AutoresetMode.DISABLED:
                raise gymnasium.error.ResetNeeded('an episode has ended: call reset(options={"reset_mask": ended})')
            self._restart(waiting)
        rewards, terminated, truncated, is_success = self._advance_within_limit(actions, moving)
        self._ended = terminated | truncated
        info: dict[str, Any] = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and np.count_nonzero(self._ended):
            ended = self._ended.copy()
            info = self._final_info(ended, is_success)
            self._restart(ended)
            moving, is_success = ~ended, is_success & ~ended
        info["level_id"], info["_level_id"] = self._level_ids.copy(), self._everyone.copy()
        info["is_success"], info["_is_success"] = is_success, moving
        return self._observe(), rewards, terminated, truncated, info

    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        if not self._started or moving.shape != self._ended.shape or np.count_nonzero(moving & self._ended):
            raise gymnasium.error.ResetNeeded("`moving` must be a mask of environments whose episodes are under way")
        rewards, terminated, truncated, is_success = self._advance_within_limit(actions, moving)
        self._ended |= (ended := terminated | truncated)
        return self._observe(), rewards, ended, is_success

    def render(self) -> tuple[Any, ...] | None:
        if not self._started:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        return None if self.render_mode is None else tuple(self._render(index) for index in range(self.num_envs))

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
            self._levels[index], self._level_ids[index] = level, level.id
            self._steps_taken[index], self._ended[index] = 0, False
            self._start(index, level, self._episode_rngs[index])

    def _sample_ahead(self, index: int) -> list[Level]:
        rng = self._level_rngs[index] = self._level_rngs[index] or level_stream(self._episode_rngs[index])
        self._upcoming[index] = [self.level_space.sample(rng) for _ in range(self.sampled_at_once)][::-1]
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
