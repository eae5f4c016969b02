"""Worlds of square cells: a ready level space, its levels, and views for an agent."""

from oel_envs.grids.space import GridSpace
from oel_envs.grids.tile_level import TileLevel
from oel_envs.grids.tiles import draw_tiles
from oel_envs.grids.views import centred_view, code_table, view_ahead

__all__ = ["GridSpace", "TileLevel", "centred_view", "code_table", "draw_tiles", "view_ahead"]
