"""The Hard tasks as native vector environments."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from oel_envs.errors import InputError, check_int
from oel_envs.levels import as_autoreset_mode
from oel_envs.sparse.delayed import HARD_TASKS
from oel_envs.sparse.simulations import simulations_of

MAX_ENVS = 65_536


class HardVectorEnv(gymnasium.vector.VectorEnv):
    """Equal, step for step, to a `SyncVectorEnv` of the task. Other arguments are those of `gym.make`."""

    def __init__(
        self, task: str, num_envs: int = 1, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP, **kwargs: Any
    ) -> None:
        self.num_envs = check_int("num_envs", num_envs, 1, MAX_ENVS)
        self.autoreset_mode = as_autoreset_mode(autoreset_mode)
        self._env = gymnasium.make(f"oel/Hard{task}-v0", **kwargs)
        if self._env.render_mode == "human" or (simulations := simulations_of(self._env, num_envs)) is None:
            raise InputError(
                'the native batch needs MuJoCo 4.2, and renders only arrays: pass vectorization_mode="sync"'
            )
        self._simulations = simulations
        self.metadata = self._env.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = self._env.render_mode
        self.single_observation_space, self.single_action_space = self._env.observation_space, self._env.action_space
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._rngs = [seeding.np_random()[0] for _ in range(num_envs)]
        self._observations: np.ndarray | None = None
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is None or isinstance(seed, int):
            super().reset(seed=seed)
            seed = [None if seed is None else seed + index for index in range(self.num_envs)]
        if unknown := (options or {}).keys() - {"reset_mask"}:
            raise InputError(f"the only option of reset is 'reset_mask', got {min(unknown)!r}")
        mask = np.asarray((options or {}).get("reset_mask", [True] * self.num_envs))
        if len(seed) != self.num_envs or mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"seeds and reset_mask, which is boolean, need an entry for each of {self.num_envs} envs")
        if self._observations is None:
            if not mask.all():
                raise gymnasium.error.ResetNeeded("the first reset must be of all environments")
            self._observations = np.zeros(self.observation_space.shape or ())
        for index in mask.nonzero()[0].tolist():
            if seed[index] is not None:
                self._rngs[index] = seeding.np_random(seed[index])[0]
        self._ended[mask] = False
        info = self._restart(self._observations, mask, {})
        return self._observations.copy(), info

    def step(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if self._observations is None or (self.autoreset_mode == AutoresetMode.DISABLED and self._ended.any()):
            raise gymnasium.error.ResetNeeded("call reset() first, and without autoreset after each episode")
        playing = ~self._ended
        observations, rewards, terminated, truncated, values = self._simulations.step(np.asarray(actions), playing)
        rewards, terminated, truncated = np.where(playing, rewards, 0), terminated & playing, truncated & playing
        ended = terminated | truncated
        if self.autoreset_mode == AutoresetMode.SAME_STEP and ended.any():
            last = np.full(self.num_envs, None, object)
            for index in ended.nonzero()[0]:
                last[index] = observations[index].copy()
            final = {"final_obs": last, "_final_obs": ended, "final_info": _masked(values, ended), "_final_info": ended}
            info = self._restart(observations, ended, _masked(values, ~ended) | final)
        else:
            info = self._restart(observations, self._ended, _masked(values, playing))
            self._ended = ended
        self._observations = observations
        return observations.copy(), rewards, terminated, truncated, info

    def _restart(self, observations: np.ndarray, mask: np.ndarray, info: dict[str, Any]) -> dict[str, Any]:
        for index in mask.nonzero()[0].tolist():
            observations[index], own = self._simulations.reset(index, self._rngs[index])
            info = self._add_info(info, own, index)
        return info

    def render(self) -> tuple[Any, ...]:
        return tuple(self._simulations.render(index) for index in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if hasattr(self, "_env"):
            self._env.close()


def _masked(values: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, Any]:
    """As Gymnasium batches infos: zeros where an environment gave none, and a mask under `_name`."""
    if not mask.all():
        values = {name: (rows.T * mask).T for name, rows in values.items()} if mask.any() else {}
    return values | {f"_{name}": mask.copy() for name in values}


# A vector entry point is not told the id that it serves.
globals().update({f"Hard{task}VectorEnv": partial(HardVectorEnv, task) for task in HARD_TASKS})
