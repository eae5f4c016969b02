"""Domains whose rules are a few plain functions, which are compiled. Numba loads only when one is made."""

from oel_envs.levels.world.env import World
from oel_envs.levels.world.registration import register

__all__ = ["World", "register"]
