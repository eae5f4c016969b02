"""Pictures of mazes."""

from functools import cache

import numpy as np

from oel_envs.grids import tiles
from oel_envs.grids.gridworld import AGENTS
from oel_envs.maze.cells import FLOOR, GOAL, WALL


def draw_cells(cells: np.ndarray, view: tuple[int, int, int, int] | None = None) -> np.ndarray:
    """Draw cell bytes indexed [y, x]. `view` (x, y, direction, view size) tints what the agent sees."""
    side = tiles.tile_side(*cells.shape)
    picture = tiles.join_tiles(_tile_set(side)[cells])
    if view is not None:
        tiles.tint_view(picture, side, *view)
    return picture


@cache
def _tile_set(side: int) -> np.ndarray:
    by_byte = np.full((128, side, side, 3), tiles.FLOOR_COLOUR, np.uint8)
    by_byte[FLOOR], by_byte[WALL], by_byte[GOAL] = tiles.floor_tile(side), tiles.WALL_COLOUR, tiles.GOAL_COLOUR
    for direction, character in enumerate(AGENTS):
        by_byte[ord(character), tiles.arrow_mask(side, direction)] = tiles.AGENT_COLOUR
    return by_byte
