"""Robots with lidar, under the rules of JaxNav."""

from oel_envs.navigation.level import NavigationLevel
from oel_envs.navigation.space import NavigationSpace

__all__ = ["NavigationLevel", "NavigationSpace"]
