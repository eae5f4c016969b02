"""Sokoban under Boxoban's rules. It is written on public names alone, as a domain of yours would be."""

from oel_envs.sokoban.level import SokobanLevel
from oel_envs.sokoban.space import SokobanSpace

__all__ = ["SokobanLevel", "SokobanSpace"]
