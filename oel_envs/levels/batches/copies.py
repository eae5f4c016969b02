"""The batch that works for any level environment."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from gymnasium.vector.utils import iterate

from oel_envs.levels.batches.base import LevelVectorEnv
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.level import Level
from oel_envs.levels.observations import check_batch_size, check_observation, stacked


class SyncLevelVectorEnv(LevelVectorEnv, SyncVectorEnv):
    """Steps ordinary `LevelEnv`s one after another. Gymnasium's class lends its `envs`, `call` and `render`."""

    max_envs = 2**16

    def __init__(self, env_fns: Sequence[Callable[[], gymnasium.Env]], first: Any = None, **kwargs: Any) -> None:
        first = env_fns[0]() if first is None else first
        check_batch_size("num_envs", len(env_fns), self.max_envs, first.observation_space)
        super().__init__([lambda: first, *env_fns[1:]], **kwargs)
        self.env_fns = env_fns
        self._seen: list[Any] = [None] * self.num_envs
        self._infos: list[Any] = [None] * self.num_envs
        self._take_in([cast(LevelEnv, env.unwrapped) for env in self.envs])

    @property
    def levels(self) -> tuple[Any, ...]:
        return tuple(member.level for member in self._members)

    def hold(self, actions: Any, moving: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        each = actions if isinstance(actions, np.ndarray) else list(iterate(self.action_space, actions))
        rewards, (terminated, truncated, successes) = np.zeros(self.num_envs), np.zeros((3, self.num_envs), bool)
        if is_team := self.team_size is not None:
            self.agents = self.agents.waiting()
        for index in moving.nonzero()[0].tolist():
            for _ in range(steps):
                outcome = self.envs[index].step(each[index])
                self._seen[index], reward, terminated[index], truncated[index], self._infos[index] = outcome
                rewards[index] += reward
                successes[index] = self._infos[index].get("is_success", False)
                if is_team:
                    self._add_agents(index, truncated[index])
                if terminated[index] or truncated[index]:
                    break
        return rewards, terminated, truncated, successes

    def observe(self) -> Any:
        try:
            return stacked(self.single_observation_space, self._seen)
        except (ValueError, LookupError, TypeError):  # A wrapper, or a member's own `step`, had the last word.
            for env, observation in zip(self.envs, self._seen, strict=True):
                check_observation(env, observation)
            raise

    def _add_agents(self, index: int, is_truncated: bool) -> None:
        own = self._members[index].agents
        *results, playing = own.timed_out() if is_truncated else own  # A wrapper may have a shorter limit.
        for total, part in zip(self.agents, results, strict=False):
            total[index] += part
        self.agents.playing[index] = playing

    def _pin(self, index: int, level: Level | None) -> None:
        self._members[index].set_level(level)

    def _begin(self, mask: np.ndarray, seeds: Sequence[int | None] | None, options: Mapping[str, Any]) -> None:
        for index in mask.nonzero()[0].tolist():
            seed = None if seeds is None else seeds[index]
            self._seen[index], self._infos[index] = self.envs[index].reset(seed=seed, options=dict(options) or None)

    def _info(self, mask: np.ndarray, stepped: np.ndarray | None = None, successes: Any = None) -> dict[str, Any]:
        info: dict[str, Any] = {}
        for index in mask.nonzero()[0].tolist():
            info = self._add_info(info, self._infos[index], index)
        return info

    def _last_observations(self, ended: np.ndarray) -> np.ndarray:
        last = np.full(self.num_envs, None, object)
        for index in ended.nonzero()[0].tolist():
            last[index] = deepcopy(self._seen[index])
        return last
