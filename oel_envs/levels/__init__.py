"""Levels as values, the spaces that make them and the environments that play them. No domain is known here."""

from oel_envs.levels.actions import check_action
from oel_envs.levels.batches.base import LevelVectorEnv, as_autoreset_mode
from oel_envs.levels.batches.copies import SyncLevelVectorEnv
from oel_envs.levels.batches.native import BatchedLevelEnv
from oel_envs.levels.builder import Builder, NumberBuilder
from oel_envs.levels.checks.environments import check_level_env
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.files import load_levels, load_named_levels, save_levels
from oel_envs.levels.level import Level, level_from_dict
from oel_envs.levels.making import inspect_env, make_env, make_level_env, make_vec
from oel_envs.levels.observations import part_of
from oel_envs.levels.parameters import ParameterLevel, ParameterSpace
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelSpace, mutations_of
from oel_envs.levels.teams.agents import Agents
from oel_envs.levels.teams.faces import TeamParallelEnv, team_aec_env
from oel_envs.levels.world import World, register

__all__ = [
    "Agents",
    "BatchedLevelEnv",
    "Builder",
    "Fixed",
    "Level",
    "LevelEnv",
    "LevelSpace",
    "LevelVectorEnv",
    "NumberBuilder",
    "ParameterLevel",
    "ParameterSpace",
    "SyncLevelVectorEnv",
    "TeamParallelEnv",
    "World",
    "as_autoreset_mode",
    "check_action",
    "check_level_env",
    "inspect_env",
    "level_from_dict",
    "load_levels",
    "load_named_levels",
    "make_env",
    "make_level_env",
    "make_vec",
    "mutations_of",
    "part_of",
    "register",
    "save_levels",
    "team_aec_env",
]
