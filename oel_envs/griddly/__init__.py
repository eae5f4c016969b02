"""Any single-agent game of the Griddly engine (Bamford et al., 2020) as a level environment."""

from oel_envs.griddly.level import GriddlyLevel
from oel_envs.griddly.space import GriddlySpace

__all__ = ["GriddlyLevel", "GriddlySpace"]
