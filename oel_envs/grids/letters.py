"""Pictures of any grid of characters."""

import colorsys
from functools import cache

import numpy as np

from oel_envs.grids import tiles


def draw_letters(cells: np.ndarray) -> np.ndarray:
    """Draw characters' codes, indexed [y, x]: `#` as wall, `.` as floor, and each other on a colour of its own."""
    return tiles.join_tiles(_tile_set(tiles.tile_side(*cells.shape)).take(cells, 0, mode="clip"))


@cache
def _tile_set(side: int) -> np.ndarray:
    from PIL import Image, ImageDraw, ImageFont

    by_code, font = [], ImageFont.load_default(max(1, 0.65 * side))
    for code in range(128):
        tile = Image.new("RGB", (side, side), tiles.WALL_COLOUR if chr(code) == "#" else tiles.FLOOR_COLOUR)
        if "!" <= chr(code) <= "~" and chr(code) not in ".#":
            colour = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(0.08 + code * 0.618 % 1 * 0.8, 0.75, 0.65))
            pen, margin = ImageDraw.Draw(tile), int(side >= tiles.SMALLEST_DETAILED_TILE)
            corners = margin, margin, side - 1 - margin, side - 1 - margin
            pen.rounded_rectangle(corners, side // 4, tiles.AGENT_COLOUR if chr(code) == "A" else colour)
            pen.text((side / 2, side / 2), chr(code), "white", font, anchor="mm")
        by_code.append(np.asarray(tile))
    return np.stack(by_code)
