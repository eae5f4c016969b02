"""Pictures of maps and robots. As in the text form, y runs downwards, so a positive turn is clockwise."""

import colorsys
import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from oel_envs.grids.tiles import FLOOR_COLOUR, WALL_COLOUR
from oel_envs.navigation.bodies import GOAL_RADIUS, HALF_SIDE

_PIXELS_PER_METRE, _LARGEST_PICTURE = 32, 1024
_FINER = 2  # Drawn this much larger and then shrunk, which smooths the lines.
_MOST_BEAMS_DRAWN = 100
_CRASHED_COLOUR = (20, 20, 20)


class Picture:
    """A map to draw on, in metres. Each robot has a colour of its own."""

    def __init__(self, is_wall: np.ndarray) -> None:
        self._scale = _FINER * min(_PIXELS_PER_METRE, _LARGEST_PICTURE // max(is_wall.shape))
        cells = Image.fromarray(np.array([FLOOR_COLOUR, WALL_COLOUR], np.uint8)[is_wall.astype(int)])
        self._image = cells.resize((cells.width * self._scale, cells.height * self._scale), Image.Resampling.NEAREST)
        self._pen = ImageDraw.Draw(self._image, "RGBA")

    def goal(self, robot: int, x: float, y: float) -> None:
        corners = self._points([(x - GOAL_RADIUS, y - GOAL_RADIUS), (x + GOAL_RADIUS, y + GOAL_RADIUS)])
        self._pen.ellipse(corners, (*_colour(robot), 60), _colour(robot), 2 * _FINER)

    def beams(self, robot: int, x: float, y: float, heading: float, ranges: np.ndarray) -> None:
        angles = heading + np.linspace(-np.pi, np.pi, len(ranges))
        ends = np.column_stack([x + ranges * np.cos(angles), y + ranges * np.sin(angles)])
        for end in ends[:: math.ceil(len(ends) / _MOST_BEAMS_DRAWN)]:
            self.faint_line(robot, (x, y), end)

    def faint_line(self, robot: int, start: Any, end: Any) -> None:
        self._pen.line(self._points([start, end]), (*_colour(robot), 110))

    def path(self, robot: int, places: Any) -> None:
        self._pen.line(self._points(places), _colour(robot), 2 * _FINER, "curve")

    def body(self, robot: int, x: float, y: float, heading: float, has_crashed: bool = False) -> None:
        """A square with an arrow, or with a cross after a crash."""
        cos, sin = math.cos(heading), math.sin(heading)

        def on_body(*places: tuple[float, float]) -> list[float]:
            return self._points(HALF_SIDE * np.array(places) @ [[cos, sin], [-sin, cos]] + (x, y))

        self._pen.polygon(on_body((1, 1), (1, -1), (-1, -1), (-1, 1)), _colour(robot))
        if has_crashed:
            for side in (1, -1):
                self._pen.line(on_body((1, side), (-1, -side)), _CRASHED_COLOUR, 2 * _FINER)
        else:
            self._pen.polygon(on_body((0.8, 0), (-0.4, 0.6), (-0.4, -0.6)), "white")

    def pixels(self) -> np.ndarray:
        return np.array(self._image.reduce(_FINER))

    def _points(self, places: Any) -> list[float]:
        return (np.ravel(places) * self._scale).tolist()


def _colour(robot: int) -> tuple[int, ...]:
    """Steps of the golden ratio keep any number of hues apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.02 + 0.618 * robot) % 1, 0.8, 0.8))
