"""POET's course of rough ground, pits, stumps and stairs (Wang et al., 2019)."""

import math
import random
from dataclasses import dataclass
from typing import ClassVar

from oel_envs.errors import LevelError, check_float
from oel_envs.levels.level import whole_field
from oel_envs.walker.model import BASE_HEIGHT, POINTS, SPACING, START_POINTS, Point
from oel_envs.walker.terrain import MAX_SEED, Box, Course, Terrain, stretch_length

MAX_ROUGHNESS, MAX_STAIR_STEPS = 10.0, 9
RANGE_LIMITS = {"pit_gap": 10.0, "stump_height": 5.0, "stair_height": 5.0}
_PIT_DEPTH, _STAIR_WIDTH = 4, 4
_THINNEST_BOX = 0.01  # Box2D cannot make a thinner polygon.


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
        """How many of POET's three marks the level meets: 1 is "challenging", 2 "very" and 3 "extremely" so."""
        return (self.stump_height[1] >= 2.4) + (self.pit_gap[1] >= 6.0) + (self.roughness >= 4.5)

    def terrain(self) -> Terrain:
        """Stretches of ground, each followed by one obstacle of the kinds that the level has."""
        course = _CourseInProgress(self)
        sizes = [self.pit_gap[1], self.stump_height[1], self.stair_height[1] * self.stair_steps]
        obstacles = [
            add for add, size in zip((course.add_pit, course.add_stump, course.add_stairs), sizes, strict=True) if size
        ]
        course.add_ground(START_POINTS)
        while len(course.ground) < POINTS:
            if obstacles:
                obstacles[int(len(obstacles) * course.rng.random())]()
            course.add_ground(stretch_length(course.rng))
        boxes = (box for box in course.boxes if box[3] - box[1] >= _THINNEST_BOX and box[0] < (POINTS - 1) * SPACING)
        return Terrain(tuple(course.ground[:POINTS]), tuple(boxes))


class _CourseInProgress:
    def __init__(self, level: WalkerLevel) -> None:
        self.level, self.rng = level, random.Random(level.seed)
        self.ground: list[Point] = []
        self.boxes: list[Box] = []
        self.y, self.slope = BASE_HEIGHT, 0.0

    @property
    def x(self) -> float:
        return len(self.ground) * SPACING

    def add_ground(self, points: int) -> None:
        self.ground.append((self.x, self.y))
        for _ in range(points - 1):
            self.slope = 0.8 * self.slope + 0.01 * ((self.y < BASE_HEIGHT) - (self.y > BASE_HEIGHT))
            if len(self.ground) > START_POINTS:
                self.slope += self._uniform(-1, 1) / 30
            self.y += self.level.roughness * self.slope
            self.ground.append((self.x, self.y))

    def add_stump(self) -> None:
        self.boxes.append(
            (self.x, self.y, self.x + SPACING, self.y + self._uniform(*self.level.stump_height) * SPACING)
        )
        self.ground.append((self.x, self.y))

    def add_pit(self) -> None:
        start, span, bottom = self.x, 1 + self._uniform(*self.level.pit_gap), self.y - _PIT_DEPTH * SPACING
        self.boxes += [(left, bottom, left + SPACING, self.y) for left in (start, start + span * SPACING)]
        self.ground.append((start, self.y))
        for _ in range(math.ceil(span)):
            self.ground.append((self.x, bottom))
        self.ground.append((start + (span + 1) * SPACING, self.y))

    def add_stairs(self) -> None:
        height = self._uniform(*self.level.stair_height) * SPACING
        rise = height if self.rng.random() < 0.5 else -height
        start, first_top, width = self.x, self.y, _STAIR_WIDTH * SPACING
        self.ground.append((start, first_top))
        for step in range(self.level.stair_steps):
            top = first_top + step * rise
            self.boxes.append((start + step * width, top - height, start + (step + 1) * width, top))
            self.y = min(top, top + rise)
            for _ in range(_STAIR_WIDTH):
                self.ground.append((self.x, self.y))

    def _uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()
