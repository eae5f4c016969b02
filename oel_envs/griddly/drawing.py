"""Pictures of Griddly levels. The engine's own renderers need Vulkan, and kill the process without it."""

import colorsys
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

_FLOOR_COLOUR, _WALL_COLOUR, _AVATAR_COLOUR = (238, 236, 228), (62, 68, 82), (222, 66, 52)
_LARGEST_TILE, _TARGET_PIXELS = 24, 1024


def draw_cells(cells: np.ndarray) -> np.ndarray:
    """Draw map characters, indexed [y, x]: each on a colour of its own, and `w`, `W` and `#` as plain walls."""
    height, width = cells.shape
    side = int(np.clip(_TARGET_PIXELS // max(height, width), 1, _LARGEST_TILE))
    return _tiles(side)[cells].transpose(0, 2, 1, 3, 4).reshape(height * side, width * side, 3)


@cache
def _tiles(side: int) -> np.ndarray:
    tiles, font = [], ImageFont.load_default(max(1, 0.65 * side))
    for code in range(128):
        tile = Image.new("RGB", (side, side), _WALL_COLOUR if chr(code) in "wW#" else _FLOOR_COLOUR)
        if "!" <= chr(code) <= "~" and chr(code) not in ".wW#":
            colour = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(0.08 + code * 0.618 % 1 * 0.8, 0.75, 0.65))
            pen = ImageDraw.Draw(tile)
            pen.rounded_rectangle((1, 1, side - 2, side - 2), side // 4, _AVATAR_COLOUR if chr(code) == "A" else colour)
            pen.text((side / 2, side / 2), chr(code), "white", font, anchor="mm")
        tiles.append(np.asarray(tile))
    return np.stack(tiles)
