"""The partially observed maze. The environments live in submodules, since they load Numba."""

from oel_envs.maze.converters import from_minigrid, to_minigrid
from oel_envs.maze.level import MazeLevel
from oel_envs.maze.space import MazeSpace

__all__ = ["MazeLevel", "MazeSpace", "from_minigrid", "to_minigrid"]
