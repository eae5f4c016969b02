"""The maze's native vector environment."""

from typing import Any

import numpy as np

from oel_envs.grids.vector import MinigridBatch
from oel_envs.maze.batch import MAX_CELLS
from oel_envs.maze.env import MazeEnv


class MazeVectorEnv(MinigridBatch):
    env_type, max_cells = MazeEnv, MAX_CELLS

    def share(self, name: str, value: Any) -> None:
        super().share(name, value)
        self._grids.set_limit(self.template.fixed_limit)

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._grids.step(actions, moving)
