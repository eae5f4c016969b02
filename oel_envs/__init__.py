"""Environments for open-ended learning. Importing the package registers their ids."""

import importlib
from types import ModuleType

import gymnasium
import pettingzoo

from oel_envs.errors import InputError, LevelError
from oel_envs.evaluation import evaluate, worst_case
from oel_envs.griddly import GriddlyLevel, GriddlySpace
from oel_envs.grids import GridSpace, TileLevel
from oel_envs.levels import (
    BatchedLevelEnv,
    Builder,
    Level,
    LevelEnv,
    LevelSpace,
    LevelVectorEnv,
    ParameterLevel,
    ParameterSpace,
    TeamParallelEnv,
    World,
    check_level_env,
    level_from_dict,
    make_vec,
    register,
    save_levels,
    team_aec_env,
)
from oel_envs.levels.trails import register_trail
from oel_envs.maze import MazeLevel, MazeSpace
from oel_envs.minigrid import MinigridLevel, MinigridSpace
from oel_envs.navigation import NavigationLevel, NavigationSpace
from oel_envs.pretrained import load_levels, load_metrics, load_policy
from oel_envs.sokoban import SokobanLevel, SokobanSpace
from oel_envs.sparse import DelayedReward, DistanceReward, register_hard_tasks
from oel_envs.walker import CppnLevel, CppnSpace, WalkerLevel, WalkerSpace

__version__ = "0.1.0"
__all__ = [
    "BatchedLevelEnv",
    "Builder",
    "CppnLevel",
    "CppnSpace",
    "DelayedReward",
    "DistanceReward",
    "GridSpace",
    "GriddlyLevel",
    "GriddlySpace",
    "InputError",
    "Level",
    "LevelEnv",
    "LevelError",
    "LevelSpace",
    "LevelVectorEnv",
    "MazeLevel",
    "MazeSpace",
    "MinigridLevel",
    "MinigridSpace",
    "NavigationLevel",
    "NavigationSpace",
    "ParameterLevel",
    "ParameterSpace",
    "SokobanLevel",
    "SokobanSpace",
    "TeamParallelEnv",
    "TileLevel",
    "WalkerLevel",
    "WalkerSpace",
    "World",
    "check_level_env",
    "evaluate",
    "level_from_dict",
    "load_levels",
    "load_metrics",
    "load_policy",
    "make_vec",
    "navigation_v0",
    "paired_v0",
    "register",
    "save_levels",
    "team_aec_env",
    "worst_case",
]

gymnasium.register(
    "oel/Maze-v0",
    entry_point="oel_envs.maze.env:MazeEnv",
    vector_entry_point="oel_envs.maze.vector:MazeVectorEnv",
)
register_trail("oel_envs.maze.trail:Trail")
gymnasium.register(
    "oel/MazeBuilder-v0",
    entry_point="oel_envs.levels.builder_env:BuilderEnv",
    kwargs={"env_id": "oel/Maze-v0"},
)
gymnasium.register(
    "oel/Minigrid-v0",
    entry_point="oel_envs.minigrid.env:MinigridEnv",
    vector_entry_point="oel_envs.minigrid.vector:MinigridVectorEnv",
)
gymnasium.register(
    "oel/MinigridBuilder-v0",
    entry_point="oel_envs.levels.builder_env:BuilderEnv",
    kwargs={"env_id": "oel/Minigrid-v0"},
)
gymnasium.register(
    "oel/Walker-v0",
    entry_point="oel_envs.walker.env:WalkerEnv",
    vector_entry_point="oel_envs.walker.vector:WalkerVectorEnv",
)
gymnasium.register(
    "oel/WalkerCppn-v0",
    entry_point="oel_envs.walker.env:WalkerCppnEnv",
    vector_entry_point="oel_envs.walker.vector:WalkerCppnVectorEnv",
)
gymnasium.register(
    "oel/WalkerBuilder-v0",
    entry_point="oel_envs.levels.builder_env:BuilderEnv",
    kwargs={"env_id": "oel/Walker-v0"},
)
for _name, _kwargs in {"Griddly": {}, "GriddlyMaze": {"game": "oel-maze", "reward": "watts"}}.items():
    gymnasium.register(
        f"oel/{_name}-v0",
        entry_point="oel_envs.griddly.env:GriddlyEnv",
        vector_entry_point="oel_envs.griddly.vector:GriddlyVectorEnv",
        kwargs=_kwargs,
    )
gymnasium.register(
    "oel/GriddlyBuilder-v0",
    entry_point="oel_envs.levels.builder_env:BuilderEnv",
    kwargs={"env_id": "oel/Griddly-v0"},
)
register("oel/Sokoban-v0", "oel_envs.sokoban.env:SokobanEnv")
register("oel/Navigation-v0", "oel_envs.navigation.env:NavigationEnv")
register("oel/NavigationTeam-v0", "oel_envs.navigation.env:NavigationTeamEnv")
gymnasium.register("oel/Wrapped-v0", entry_point="oel_envs.wrapped.env:WrappedEnv")
register_hard_tasks()
for _name in ("Paired", "Navigation"):
    pettingzoo.register("aec", f"oel/{_name}-v0", entry_point=f"oel_envs.{_name.lower()}_v0:env")
    pettingzoo.register("parallel", f"oel/{_name}-v0", entry_point=f"oel_envs.{_name.lower()}_v0:parallel_env")


def __getattr__(name: str) -> ModuleType:
    if name in ("curricula", "navigation_v0", "paired_v0"):
        return importlib.import_module(f"oel_envs.{name}")
    raise AttributeError(f"module 'oel_envs' has no attribute {name!r}")
