"""A wrapped MuJoCo task as a native batch, in which each simulation has model values of its own."""

from typing import Any, NoReturn

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError
from oel_envs.levels import BatchedLevelEnv, ParameterLevel
from oel_envs.mujoco_batch.simulations import Simulations


class WrappedMujocoBatch(BatchedLevelEnv):
    """`template`, a `WrappedEnv`, starts each episode, and the batch goes on from a copy of its base."""

    max_envs = 2**16

    def __init__(self, template: Any, num_envs: int, autoreset_mode: AutoresetMode, varied: tuple[str, ...]) -> None:
        super().__init__(template, num_envs, autoreset_mode, None)
        self._wrapped, self._simulations = template, Simulations(template.base, num_envs, varied)
        self._observations = np.zeros(self.observation_space.shape or ())
        self._returns, self._lengths = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self._seeds: list[int | None] = [None] * num_envs

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._seeds[:] = self.member_seeds(seed)  # A base gets its member's seed, as it does alone.
        first = super().reset(seed=seed, options=options)
        self._seeds[:] = [None] * self.num_envs
        return first

    def start(self, index: int, level: ParameterLevel, rng: np.random.Generator) -> None:
        seed = int(rng.integers(2**32)) if self._seeds[index] is None else self._seeds[index]
        self._observations[index], _ = self._wrapped.reset(seed=seed, options={"level": level})
        self._simulations.take_over(index, self._wrapped.base)
        self._returns[index] = self._lengths[index] = 0

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        observations, rewards, terminated, _, _ = self._simulations.step(actions, moving)
        self._observations[moving], rewards = observations[moving], np.where(moving, rewards, 0)
        self._returns[:] += rewards
        self._lengths[:] += moving
        terminated, truncated = terminated & moving, moving & (self._lengths >= self.max_steps)
        goal = self.template.solved_return
        is_success = (terminated | truncated) & (self._returns >= (np.inf if goal is None else goal))
        return rewards, terminated, truncated, is_success

    def observe(self) -> np.ndarray:
        return self._observations.copy()

    def draw(self, index: int) -> NoReturn:
        raise InputError("this batch was made for speed and cannot draw: give make_vec the render_mode")
