"""A maze as a real Minigrid environment. Importing this needs Minigrid."""

from typing import Any

import numpy as np
from minigrid.core.grid import Grid
from minigrid.core.mission import MissionSpace
from minigrid.core.world_object import Goal, Wall
from minigrid.minigrid_env import MiniGridEnv

from oel_envs.maze.cells import MISSION
from oel_envs.maze.level import MazeLevel


class FixedMaze(MiniGridEnv):
    def __init__(self, level: MazeLevel, **kwargs: Any) -> None:
        super().__init__(MissionSpace(mission_func=_mission), width=level.width, height=level.height, **kwargs)
        self._maze = level

    def _gen_grid(self, width: int, height: int) -> None:
        self.grid = Grid(width, height)
        for y, x in np.argwhere(self._maze.walls).tolist():
            self.grid.set(x, y, Wall())
        self.grid.set(*self._maze.goal, Goal())
        self.agent_pos, self.agent_dir = self._maze.start, self._maze.direction


def _mission() -> str:
    return MISSION
