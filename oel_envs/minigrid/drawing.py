"""Pictures of Minigrid levels."""

from functools import lru_cache

import numpy as np

from oel_envs.grids import tiles
from oel_envs.grids.gridworld import Thing, view_corner
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.scene import Scene

_PAINTS = (214, 48, 49), tiles.GOAL_COLOUR, (45, 108, 223), (142, 68, 200), (226, 176, 0), (130, 134, 142)
_LAVA_COLOUR, _INK = (250, 128, 34), (20, 20, 24)
_MARK_COLOURS = {c.WINS: (0, 230, 120), c.LOSES: (255, 0, 60), c.COMES_FIRST: (255, 255, 255)}


def draw_scene(scene: Scene, view: np.ndarray | None = None) -> np.ndarray:
    """Draw a scene, marks and contents included. `view` is the agent's `image`, and tints the cells that it shows."""
    (x, y, direction), (height, width) = scene.pose, scene.cells.shape
    side = tiles.tile_side(height, width)
    different, indices = np.unique(scene.cells, return_inverse=True)
    grid = np.stack([_tile(cell, side) for cell in different.tolist()])[indices.reshape(height, width)]
    if view is not None:
        left, top = view_corner(x, y, direction, len(view))
        ys, xs = np.rot90(view[:, :, 0].T != Thing.UNSEEN, 3 - direction).nonzero() + np.array([[top], [left]])
        inside = (xs >= 0) & (xs < width) & (ys >= 0) & (ys < height)
        grid[ys[inside], xs[inside]] = tiles.tint(grid[ys[inside], xs[inside]])
    if x >= 0:  # A builder's scene may have no agent yet.
        grid[y, x, tiles.arrow_mask(side, direction)] = tiles.AGENT_COLOUR
        if scene.carried:
            _inset(grid[y, x], scene.carried, 0)
    return tiles.join_tiles(grid)


@lru_cache(maxsize=1024)
def _tile(cell: int, side: int) -> np.ndarray:
    kind, paint = cell & c.KIND, np.array(_PAINTS[(cell & c.COLOUR) >> c.COLOUR_SHIFT])
    tile = tiles.floor_tile(side)
    y, x = (np.mgrid[:side, :side] + 0.5) / side - 0.5
    square = np.maximum(abs(x), abs(y))
    match kind:
        case c.WALL:
            tile[:] = tiles.WALL_COLOUR if cell == c.GREY_WALL else paint // 2
        case c.FLOOR:
            tile[:] = (paint + 3 * tile.astype(int)) // 4
        case c.GOAL:
            tile[:] = paint
        case c.LAVA:
            tile[:] = _LAVA_COLOUR
            tile[(y + 0.05 * np.sin(12 * x)) % 0.33 < 0.07] = 190, 60, 20
        case c.OPEN_DOOR:
            tile[square > 0.4] = paint
        case c.CLOSED_DOOR:
            tile[:] = (paint + tile) // 2
            tile[(square > 0.38) | (np.hypot(x - 0.18, y) < 0.09)] = paint
        case c.LOCKED_DOOR:
            tile[:] = paint
            tile[(np.hypot(x, y + 0.08) < 0.13) | (abs(x) < 0.06) & (abs(y - 0.1) < 0.16)] = _INK
        case c.KEY:
            teeth = (abs(x - 0.1) < 0.12) & (abs(abs(y - 0.27) - 0.09) < 0.045)
            tile[(abs(np.hypot(x, y + 0.22) - 0.15) < 0.07) | (abs(x) < 0.06) & (abs(y - 0.16) < 0.25) | teeth] = paint
        case c.BALL:
            tile[np.hypot(x, y) < 0.33] = paint
        case c.BOX:
            tile[abs(square - 0.34) < 0.07] = paint
            if cell >> c.CONTENTS_SHIFT:
                _inset(tile, cell >> c.CONTENTS_SHIFT, side // 4)
    if cell & c.MARK:
        badge = np.hypot(x - 0.3, y + 0.3)
        tile[badge < 0.2], tile[badge < 0.14] = _INK, _MARK_COLOURS[cell & c.MARK]
    return tile


def _inset(tile: np.ndarray, cell: int, corner: int) -> None:
    """Draw a cell at half size within a tile."""
    if half := len(tile) // 2:
        tile[corner : corner + half, corner : corner + half] = _tile(cell, half)
