"""The ground of a course, and what the two kinds of level have in common."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from oel_envs.levels import Level
from oel_envs.walker.model import Point

MAX_SEED = 2**32 - 1
Box = tuple[float, float, float, float]  # Left, bottom, right, top.


@dataclass(frozen=True)
class Terrain:
    """A line of ground from left to right, and solid boxes."""

    ground: tuple[Point, ...]
    boxes: tuple[Box, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Course(Level, ABC):
    """A level for the walker. Equal levels have the same terrain."""

    @abstractmethod
    def terrain(self) -> Terrain: ...

    def draw(self) -> np.ndarray:
        from oel_envs.walker.drawing import draw_course

        return draw_course(self.terrain())


def stretch_length(rng: random.Random) -> int:
    """How many points a stretch of plain ground has. Python keeps the stream of `random()` the same for ever."""
    return 5 + int(5 * rng.random())


def corners(box: Box) -> tuple[Point, ...]:
    """Anticlockwise."""
    left, bottom, right, top = box
    return (left, bottom), (right, bottom), (right, top), (left, top)
