"""POET's course of rough ground, pits, stumps and stairs (Wang et al., 2019)."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from oel_envs.errors import LevelError, check_float
from oel_envs.levels.level import whole_field
from oel_envs.walker.course import MAX_SEED, Course
from oel_envs.walker.model import BASE_HEIGHT, FINISH_X, POINTS, SPACING, START_POINTS, Point
from oel_envs.walker.terrain import Box, Terrain, stretch_length

MAX_ROUGHNESS, MAX_STAIR_STEPS = 10.0, 9
RANGE_LIMITS = {"pit_gap": 10.0, "stump_height": 5.0, "stair_height": 5.0}
MARKS = 4.5, 2.4, 6.0
"""POET's marks of difficulty: the roughness, the highest stump and the widest pit."""
STAIR_WIDTH, _PIT_DEPTH = 4, 4
_THINNEST_BOX = 0.01  # Box2D cannot make a thinner polygon.


class Obstacles(NamedTuple):
    """Each pit's gap, each stump's height, and the height of each flight's steps, in spacings."""

    pits: list[float]
    stumps: list[float]
    stairs: list[float]


@dataclass(frozen=True, kw_only=True)
class WalkerLevel(Course):
    """One course; by default flat. Sizes are in spacings of 14/30 m, and each obstacle draws its own from the range."""

    kind: ClassVar[str] = "walker"

    roughness: float = 0.0
    """Gymnasium's BipedalWalker has 1."""
    pit_gap: tuple[float, float] = (0.0, 0.0)
    """Narrowest and widest pit; (0, 0) means no pits. So too for stumps and stairs."""
    stump_height: tuple[float, float] = (0.0, 0.0)
    stair_height: tuple[float, float] = (0.0, 0.0)
    stair_steps: int = 0
    """Steps in each flight; 0 means no stairs."""
    seed: int = 0
    """Fixes the terrain."""

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "roughness": check_float("roughness", self.roughness, 0, MAX_ROUGHNESS, LevelError),
            "stair_steps": whole_field("stair_steps", self.stair_steps, 0, MAX_STAIR_STEPS),
            "seed": whole_field("seed", self.seed, 0, MAX_SEED),
        }
        for name, limit in RANGE_LIMITS.items():
            try:
                low, high = getattr(self, name)
            except (TypeError, ValueError):
                raise LevelError(f"{name} must be a pair (low, high), got {getattr(self, name)!r}") from None
            low, high = checked[name] = tuple(
                check_float(f"each end of {name}", end, 0, limit, LevelError) for end in (low, high)
            )
            if low > high:
                raise LevelError(f"{name} is reversed: it needs low <= high, got {(low, high)}")
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def challenges(self) -> int:
        """How many of POET's three marks the ranges meet: 1 is "challenging", 2 "very" and 3 "extremely" so."""
        return _marks_met(self.roughness, self.stump_height[1], self.pit_gap[1])

    @property
    def built_challenges(self) -> int:
        """The same count for the obstacles that were built, which can all be smaller than their ranges allow."""
        built = self.obstacles()
        return _marks_met(self.roughness, max(built.stumps, default=0), max(built.pits, default=0))

    def obstacles(self) -> Obstacles:
        """The sizes that the terrain drew, from the start to the finish."""
        return self._survey().obstacles

    def terrain(self) -> Terrain:
        """Stretches of ground, each followed by one obstacle of the kinds that the level has."""
        survey = self._survey()
        boxes = (box for box in survey.boxes if box[3] - box[1] >= _THINNEST_BOX and box[0] < (POINTS - 1) * SPACING)
        return Terrain(tuple(survey.ground[:POINTS]), tuple(boxes))

    def _survey(self) -> "Survey":
        return Survey(self).laid()


def _marks_met(*sizes: float) -> int:
    return sum(size >= mark for size, mark in zip(sizes, MARKS, strict=True))


class Survey:
    """Lays a level's course from left to right."""

    def __init__(self, level: WalkerLevel) -> None:
        self.level, self.rng = level, random.Random(level.seed)
        self.ground: list[Point] = []
        self.boxes: list[Box] = []
        self.obstacles = Obstacles([], [], [])
        self.y, self.slope = BASE_HEIGHT, 0.0

    @property
    def x(self) -> float:
        return len(self.ground) * SPACING

    def laid(self) -> Self:
        level = self.level
        every_kind: list[tuple[tuple[float, float], Callable[[float], None], list[float]]] = [
            (level.pit_gap, self.add_pit, self.obstacles.pits),
            (level.stump_height, self.add_stump, self.obstacles.stumps),
            (level.stair_height if level.stair_steps else (0, 0), self.add_stairs, self.obstacles.stairs),
        ]
        kinds = [kind for kind in every_kind if kind[0][1]]
        self.add_ground(START_POINTS)
        while len(self.ground) < POINTS:
            if kinds:
                ends, add, sizes = kinds[int(len(kinds) * self.rng.random())]
                add(size := self.draw_size(*ends))
                if self.x <= FINISH_X:
                    sizes.append(size)
            self.add_ground(stretch_length(self.rng))
        return self

    def draw_size(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def add_ground(self, points: int) -> None:
        ground, y, slope = self.ground, self.y, self.slope
        roughness, draw = self.level.roughness, self.rng.random
        ground.append((self.x, y))
        # Each reset on a new level runs this loop, and Python is fastest on floats alone.
        for point in range(len(ground), len(ground) + points - 1):
            slope = 0.8 * slope + (0.01 if y < BASE_HEIGHT else -0.01 if y > BASE_HEIGHT else 0.0)
            if point > START_POINTS:
                slope += (2.0 * draw() - 1.0) / 30.0
            y += roughness * slope
            ground.append((point * SPACING, y))
        self.y, self.slope = y, slope

    def add_stump(self, height: float, width: int = 1) -> None:
        self.boxes.append((self.x, self.y, self.x + width * SPACING, self.y + height * SPACING))
        for _ in range(width):
            self.ground.append((self.x, self.y))

    def add_pit(self, gap: float) -> None:
        start, span, bottom = self.x, 1 + gap, self.y - _PIT_DEPTH * SPACING
        self.boxes += [(left, bottom, left + SPACING, self.y) for left in (start, start + span * SPACING)]
        self.ground.append((start, self.y))
        for _ in range(math.ceil(span)):
            self.ground.append((self.x, bottom))
        # Rounding must not put the far rim left of the floor's end.
        self.ground.append((max(start + (span + 1) * SPACING, self.ground[-1][0]), self.y))

    def add_stairs(self, height: float) -> None:
        self.add_flight(height * SPACING * (1 if self.rng.random() < 0.5 else -1), self.level.stair_steps)

    def add_flight(self, rise: float, steps: int) -> None:
        start, first_top, width = self.x, self.y, STAIR_WIDTH * SPACING
        self.ground.append((start, first_top))
        for step in range(steps):
            top = first_top + step * rise
            self.boxes.append((start + step * width, top - abs(rise), start + (step + 1) * width, top))
            self.y = min(top, top + rise)
            self.ground += [((len(self.ground) + point) * SPACING, self.y) for point in range(STAIR_WIDTH)]
