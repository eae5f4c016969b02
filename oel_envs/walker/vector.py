"""The walkers' native vector environments."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.levels import BatchedLevelEnv
from oel_envs.walker.course import Course
from oel_envs.walker.env import WalkerCppnEnv, WalkerEnv
from oel_envs.walker.episodes import Episodes, EpisodeSettings


class WalkerVectorEnv(EpisodeSettings, BatchedLevelEnv):
    """Many walkers: on Box2D, or with `backend="batched"` on the compiled kernel. Keywords are those of `WalkerEnv`."""

    single_type = WalkerEnv
    max_envs = 2**16  # A walker takes 37 kB, or 200 kB on Box2D.

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        template = self.single_type(**kwargs)
        super().__init__(template, num_envs, autoreset_mode, max_episode_steps)
        self.episodes = Episodes(num_envs, template.backend, template.start_jitter)

    def start(self, index: int, level: Course, rng: np.random.Generator) -> None:
        self.episodes.start(index, level, rng)

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, is_success = self.episodes.step(actions, moving)
        return rewards, terminated, moving & (self.episodes.steps_taken >= self.template.max_steps), is_success

    def observe(self) -> np.ndarray:
        return self.episodes.physics.observe()

    def draw(self, index: int) -> np.ndarray:
        return self.episodes.draw(index)


class WalkerCppnVectorEnv(WalkerVectorEnv):
    single_type = WalkerCppnEnv
