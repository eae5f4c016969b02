"""The maze's native vector environment."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.levels.batched import BatchedLevelEnv
from oel_envs.levels.space import LevelLike
from oel_envs.maze.env import MazeEnv
from oel_envs.maze.level import MazeLevel


class MazeVectorEnv(BatchedLevelEnv):
    """Many mazes, of any mix of sizes, stepped in one compiled call. Other keywords are those of `MazeEnv`."""

    template: MazeEnv

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        template = MazeEnv(**kwargs)
        template.refuse_mission_in_batch()
        super().__init__(template, num_envs, autoreset_mode, max_episode_steps)
        self._mazes = template.new_batch(self.num_envs)
        usual = template.level or template.level_space.simplest()
        self._mazes.check_room(usual.width * usual.height)
        self.sampled_at_once = 8 if template.size <= 30 else 1

    @property
    def see_through_walls(self) -> bool:
        return self._mazes.see_through_walls

    @see_through_walls.setter
    def see_through_walls(self, is_on: bool) -> None:
        self._share("see_through_walls", is_on)

    def _share(self, name: str, value: Any) -> None:
        super()._share(name, value)
        self.template.configure(self._mazes)

    def _coerce(self, level: LevelLike) -> MazeLevel:
        maze = self.level_space.coerce(level)
        self._mazes.check_room(maze.width * maze.height)
        return maze

    def _start(self, index: int, level: MazeLevel, rng: np.random.Generator) -> None:
        self._mazes.start(index, level)

    def _advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        rewards, terminated, truncated = self._mazes.step(actions, moving)
        return rewards, terminated, truncated, terminated.copy()

    def _observe(self) -> dict[str, np.ndarray]:
        return self._mazes.observe()

    def _render(self, index: int) -> Any:
        return self._mazes.render(index, self.render_mode)
