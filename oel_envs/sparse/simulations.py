"""MuJoCo's batch for a task that may be wrapped in `DelayedReward`."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np

from oel_envs.mujoco_batch.simulations import Simulations, Step, task_of
from oel_envs.sparse.delayed import DelayedReward


class DelayedSimulations(Simulations):
    def __init__(self, env: gymnasium.Env, count: int, varied: Sequence[str] = ()) -> None:
        super().__init__(env, count, varied)
        self._owed = self._memory["owed"] = np.zeros(count)

    def reset(self, index: int, rng: np.random.Generator) -> tuple[np.ndarray, dict[str, Any]]:
        self._owed[index] = 0
        return super().reset(index, rng)

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Step:
        observations, rewards, terminated, truncated, info = super().step(actions, playing)
        np.add(self._owed, rewards, out=self._owed, where=playing)
        paid = np.where(terminated | truncated, self._owed, 0)
        return observations, paid, terminated, truncated, info | {"dense_reward": rewards}


def simulations_of(env: gymnasium.Env, count: int) -> Simulations | None:
    """A batch that stands in for `count` copies of this environment with all its wrappers, if there is one."""
    if type(env) is DelayedReward and env.every is None:
        return task_of(env.env) and DelayedSimulations(env.env, count)
    return task_of(env) and Simulations(env, count)
