"""Drawing grids as square tiles, in one style."""

from collections.abc import Callable
from colorsys import hsv_to_rgb
from functools import lru_cache

import numpy as np

from oel_envs.grids.gridworld import view_corner

FLOOR_COLOUR, WALL_COLOUR = (238, 236, 228), (62, 68, 82)
GOAL_COLOUR, AGENT_COLOUR, VIEW_COLOUR = (46, 170, 96), (222, 66, 52), (255, 214, 92)
SMALLEST_DETAILED_TILE = 6
_LARGEST_TILE, _TARGET_PIXELS = 24, 1024


def draw_tiles(cells: np.ndarray, paint: Callable[[str, np.ndarray], None]) -> np.ndarray:
    """A picture of characters' codes, indexed [y, x].

    `paint(character, tile)` draws on a square RGB array, which starts as floor or, for `#`, as wall.
    """
    return join_tiles(_tile_set(paint, tile_side(*cells.shape)).take(cells, 0, mode="clip"))


@lru_cache(64)
def _tile_set(paint: Callable[[str, np.ndarray], None], side: int) -> np.ndarray:
    tiles = np.stack([floor_tile(side)] * 128)
    tiles[ord("#")] = WALL_COLOUR
    for code in range(ord(" "), ord("~") + 1):
        paint(chr(code), tiles[code])
    return tiles


def paint_letter(character: str, tile: np.ndarray) -> None:
    """Any character but wall and floor, on a colour of its own."""
    from PIL import Image, ImageDraw, ImageFont

    if character not in " .#":
        side, picture = len(tile), Image.fromarray(tile)
        colour = tuple(int(255 * part) for part in hsv_to_rgb(0.08 + ord(character) * 0.618 % 1 * 0.8, 0.75, 0.65))
        pen, margin = ImageDraw.Draw(picture), int(side >= SMALLEST_DETAILED_TILE)
        corners = margin, margin, side - 1 - margin, side - 1 - margin
        pen.rounded_rectangle(corners, side // 4, AGENT_COLOUR if character == "A" else colour)
        pen.text((side / 2, side / 2), character, "white", ImageFont.load_default(max(1, 0.65 * side)), anchor="mm")
        tile[:] = picture


def tile_side(height: int, width: int) -> int:
    """The pixels along one cell of a grid of this size."""
    return min(max(_TARGET_PIXELS // max(height, width), 1), _LARGEST_TILE)


def floor_tile(side: int) -> np.ndarray:
    tile = np.full((side, side, 3), FLOOR_COLOUR, np.uint8)
    if side >= SMALLEST_DETAILED_TILE:
        tile[0] = tile[:, 0] = np.array(FLOOR_COLOUR) - 14
    return tile


def arrow_mask(side: int, direction: int) -> np.ndarray:
    """The pixels of a tile that the agent covers."""
    if side < SMALLEST_DETAILED_TILE:
        return np.ones((side, side), bool)
    y, x = (np.mgrid[:side, :side] + 0.5) / side
    return np.rot90((x > 0.15) & (np.abs(y - 0.5) < 0.5 * (0.9 - x)), -direction)


def join_tiles(tiles: np.ndarray) -> np.ndarray:
    """One picture from tiles of shape (rows, columns, side, side, 3)."""
    rows, columns, side = tiles.shape[:3]
    return tiles.transpose(0, 2, 1, 3, 4).reshape(rows * side, columns * side, 3)


def tint(pixels: np.ndarray) -> np.ndarray:
    """The look of what the agent sees."""
    return (0.75 * pixels + 0.25 * np.array(VIEW_COLOUR)).astype(np.uint8)


def tint_view(picture: np.ndarray, side: int, x: int, y: int, direction: int, view_size: int) -> None:
    """Tint, in place, the whole square that an agent at (x, y) has in view. Tiles are `side` pixels wide."""
    left, top = view_corner(x, y, direction, view_size)
    seen = picture[max(top, 0) * side : (top + view_size) * side, max(left, 0) * side : (left + view_size) * side]
    seen[:] = tint(seen)
