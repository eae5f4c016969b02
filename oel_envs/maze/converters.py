"""Converting mazes to and from Minigrid, which must be installed only for `to_minigrid`."""

import warnings
from typing import Any

import gymnasium
import numpy as np

from oel_envs.errors import LevelError
from oel_envs.grids.gridworld import AGENTS
from oel_envs.maze.cells import FLOOR, GOAL, WALL
from oel_envs.maze.level import MazeLevel


def from_minigrid(env: gymnasium.Env) -> MazeLevel:
    """The present grid and agent of a Minigrid environment that holds only walls and a goal."""
    source: Any = env.unwrapped
    if getattr(source, "agent_pos", None) is None:
        raise LevelError("expected a Minigrid environment that has been reset")
    cells = np.full((source.grid.height, source.grid.width), FLOOR, np.uint8)
    for y, x in np.ndindex(cells.shape):
        if (thing := source.grid.get(x, y)) is not None:
            if thing.type not in ("wall", "goal"):
                raise LevelError(f"row {y + 1}, column {x + 1}: a maze cannot hold Minigrid's {thing.type}")
            cells[y, x] = WALL if thing.type == "wall" else GOAL
    cells[source.agent_pos[1], source.agent_pos[0]] = ord(AGENTS[source.agent_dir])
    level = MazeLevel.from_cells(cells)
    if not source.see_through_walls:
        warnings.warn(
            "walls block sight in this environment, but a level does not record that: for the same view, make "
            f"oel/Maze-v0 with see_through_walls=False and view_size={source.agent_view_size}",
            stacklevel=2,
        )
    return level


def to_minigrid(level: MazeLevel, view_size: int = 5, max_steps: int = 250, **kwargs: Any) -> gymnasium.Env:
    """A Minigrid environment that plays `level` as `oel/Maze-v0` does. Other keywords go to `MiniGridEnv`."""
    from oel_envs.maze.minigrid_env import FixedMaze

    return FixedMaze(level, max_steps=max_steps, **{"agent_view_size": view_size, "see_through_walls": True, **kwargs})
