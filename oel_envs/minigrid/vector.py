"""The native vector environment of `oel/Minigrid-v0`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from oel_envs.levels.batched import BatchedLevelEnv
from oel_envs.levels.space import LevelLike
from oel_envs.minigrid.batch import Grids
from oel_envs.minigrid.env import MinigridEnv
from oel_envs.minigrid.level import MinigridLevel


class MinigridVectorEnv(BatchedLevelEnv):
    """Many grids, of any mix of sizes, stepped in one compiled call. Other keywords are those of `MinigridEnv`."""

    template: MinigridEnv

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **kwargs: Any,
    ) -> None:
        template = MinigridEnv(**kwargs)
        template.refuse_mission_in_batch()
        super().__init__(template, num_envs, autoreset_mode, max_episode_steps)
        self._grids = Grids(self.num_envs, template.view_size)
        level = template.level
        self._grids.check_room(*((level.width, level.height) if level else (template.max_size, template.max_size)))
        self.sampled_at_once = 8 if template.max_size <= 32 else 1

    @property
    def see_through_walls(self) -> bool:
        return self.template.see_through_walls

    @see_through_walls.setter
    def see_through_walls(self, is_on: bool) -> None:
        self._share("see_through_walls", is_on)

    def _coerce(self, level: LevelLike) -> MinigridLevel:
        grid = self.level_space.coerce(level)
        self._grids.check_room(grid.width, grid.height)
        return grid

    def _start(self, index: int, level: MinigridLevel, rng: np.random.Generator) -> None:
        self._grids.start(index, level.scene)

    def _advance(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        return self._grids.step(actions, moving, self.template.max_steps)

    def _observe(self) -> dict[str, np.ndarray]:
        return self._grids.observe(self.see_through_walls)

    def _render(self, index: int) -> Any:
        return self._grids.render(index, self.render_mode, self.see_through_walls)
