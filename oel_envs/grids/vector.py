"""What the native batches of the maze and Minigrid share."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError
from oel_envs.levels import BatchedLevelEnv, Level


class MinigridBatch(BatchedLevelEnv):
    """Many grids, of any mix of sizes, stepped in one compiled call. Other keywords are the single environment's."""

    env_type: type
    max_cells: int
    template: Any

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        if kwargs.get("mission"):
            raise InputError('a native batch has no mission: use gym.make_vec(..., vectorization_mode="sync")')
        template = self.env_type(**kwargs)
        super().__init__(template, num_envs, autoreset_mode, max_episode_steps)
        level, side = template.level, template.largest_sample
        self._check_room(*((level.width, level.height) if level else (side, side)))
        self.sampled_at_once = 8 if side <= 32 else 1
        self._grids = template.new_batch(self.num_envs)

    @property
    def see_through_walls(self) -> bool:
        return self.template.see_through_walls

    @see_through_walls.setter
    def see_through_walls(self, is_on: bool) -> None:
        self.share("see_through_walls", is_on)

    def coerce(self, level: Any) -> Level:
        grid = self.level_space.coerce(level)
        self._check_room(grid.width, grid.height)
        return grid

    def start(self, index: int, level: Any, rng: np.random.Generator) -> None:
        self._grids.start(index, level)

    def observe(self) -> dict[str, np.ndarray]:
        return self._grids.observe(self.template.see_through_walls)

    def draw(self, index: int) -> Any:
        return self._grids.render(index, self.render_mode, self.template.see_through_walls)

    def _check_room(self, width: int, height: int) -> None:
        """Every member takes the room of the largest grid."""
        if self.num_envs * width * height > self.max_cells:
            raise InputError(
                f"{self.num_envs:,} grids of {width}x{height} are beyond a batch's limit of {self.max_cells:,} cells"
            )
