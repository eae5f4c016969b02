"""Pictures of mazes."""

from functools import cache

import numpy as np

from oel_envs.maze.cells import AGENTS, FLOOR, GOAL, STEP_X, STEP_Y, WALL

_FLOOR_COLOUR, _WALL_COLOUR = (238, 236, 228), (62, 68, 82)
_GOAL_COLOUR, _AGENT_COLOUR, _VIEW_COLOUR = (46, 170, 96), (222, 66, 52), (255, 214, 92)
_LARGEST_TILE, _TARGET_PIXELS = 24, 1024


def draw_cells(cells: np.ndarray, view: tuple[int, int, int, int] | None = None) -> np.ndarray:
    """Draw cell bytes indexed [y, x]. `view` (x, y, direction, view size) tints what the agent sees."""
    height, width = cells.shape
    tile = int(np.clip(_TARGET_PIXELS // max(height, width), 1, _LARGEST_TILE))
    picture = _tiles(tile)[cells].transpose(0, 2, 1, 3, 4).reshape(height * tile, width * tile, 3)
    if view is not None:
        x, y, direction, size = view
        half = size // 2
        left, top = x + (STEP_X[direction] - 1) * half, y + (STEP_Y[direction] - 1) * half
        seen = picture[max(top, 0) * tile : (top + size) * tile, max(left, 0) * tile : (left + size) * tile]
        seen[:] = 0.75 * seen + 0.25 * np.array(_VIEW_COLOUR)
    return picture


@cache
def _tiles(side: int) -> np.ndarray:
    tiles = np.full((128, side, side, 3), _FLOOR_COLOUR, np.uint8)
    tiles[WALL], tiles[GOAL] = _WALL_COLOUR, _GOAL_COLOUR
    y, x = (np.mgrid[:side, :side] + 0.5) / side
    arrow = (x > 0.15) & (np.abs(y - 0.5) < 0.5 * (0.9 - x)) if side >= 6 else np.ones((side, side), bool)
    for direction, character in enumerate(AGENTS):
        tiles[ord(character), np.rot90(arrow, -direction)] = _AGENT_COLOUR
    if side >= 6:
        tiles[FLOOR, 0] = tiles[FLOOR, :, 0] = np.array(_FLOOR_COLOUR) - 14
    return tiles
