"""The native vector environment of `oel/Minigrid-v0`."""

import numpy as np

from oel_envs.grids.vector import MinigridBatch
from oel_envs.minigrid.env import MinigridEnv


class MinigridVectorEnv(MinigridBatch):
    env_type, max_cells = MinigridEnv, 2**28

    def advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._grids.step(actions, moving, self.template.max_steps)
