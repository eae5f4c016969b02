"""A map with robots and their goals, as a value."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any, ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError, check_float
from oel_envs.levels import Level
from oel_envs.levels.text_form import text_rows
from oel_envs.navigation.bodies import touches_box, touches_robot

MAX_SIDE, MAX_ROBOTS = 64, 32
_ROBOT_LINE = re.compile(r"start\s+(\S+)\s+(\S+)\s+(\S+)\s+goal\s+(\S+)\s+(\S+)")
_AS_BITS = str.maketrans("#.", "01")


@dataclass(frozen=True, kw_only=True)
class NavigationLevel(Level):
    """A walled map, and a start and a goal for each robot, in metres and radians. It may be unsolvable."""

    kind: ClassVar[str] = "navigation"

    walls: tuple[str, ...]
    """Rows of `#` and `.`, border included. The cell `walls[y][x]` covers x to x + 1 and y to y + 1."""
    starts: tuple[tuple[float, float, float], ...]
    """Each robot's x, y and heading. A heading of 0 points along x, and one of pi / 2 along y."""
    goals: tuple[tuple[float, float], ...]
    """Each robot's goal, as x and y."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "walls", _checked_walls(self.walls))
        object.__setattr__(self, "starts", _checked_points("starts", self.starts, ("x", "y", "heading")))
        object.__setattr__(self, "goals", _checked_points("goals", self.goals, ("x", "y")))
        if len(self.starts) != len(self.goals):
            raise LevelError(
                f"there must be as many starts as goals, got {len(self.starts)} starts and {len(self.goals)} goals"
            )
        if not 1 <= len(self.starts) <= MAX_ROBOTS:
            raise LevelError(f"a level has 1 to {MAX_ROBOTS} robots, got {len(self.starts)}")
        self._check_places()

    @classmethod
    def from_cells(cls, walls: np.ndarray, starts: Any, headings: Any, goals: Any) -> Self:
        """Put robots and goals on the centres of cells, numbered row by row. `walls` is boolean, indexed [y, x]."""
        width = walls.shape[1]
        text = np.where(walls, np.uint8(ord("#")), np.uint8(ord("."))).tobytes().decode()
        return cls(
            walls=tuple(text[first : first + width] for first in range(0, len(text), width)),
            starts=tuple(
                (cell % width + 0.5, cell // width + 0.5, heading)
                for cell, heading in zip(starts, headings, strict=True)
            ),
            goals=tuple((cell % width + 0.5, cell // width + 0.5) for cell in goals),
        )

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read the rows of the map, and then a line `start X Y HEADING goal X Y` for each robot."""
        walls: list[str] = []
        routes: list[Any] = []
        for line in text_rows(text):
            if routes or line[0].isalpha():
                routes.append(_parse_route(line))
            else:
                walls.append(line)
        if not routes:
            raise LevelError("the map must be followed by a line `start X Y HEADING goal X Y` for each robot")
        return cls(
            walls=tuple(walls), starts=tuple(start for start, _ in routes), goals=tuple(goal for _, goal in routes)
        )

    @classmethod
    def claims_text(cls, text: str) -> bool:
        return any(line.split()[:1] == ["start"] for line in text.splitlines())

    def to_text(self) -> str:
        routes = zip(self.starts, self.goals, strict=True)
        lines = ["start {} {} {} goal {} {}".format(*start, *goal) for start, goal in routes]
        return "\n".join([*self.walls, *lines]) + "\n"

    @property
    def width(self) -> int:
        return len(self.walls[0])

    @property
    def height(self) -> int:
        return len(self.walls)

    @cached_property
    def is_wall(self) -> np.ndarray:
        """The map as a read-only boolean array, indexed [y, x]."""
        is_wall = np.frombuffer("".join(self.walls).encode(), np.uint8).reshape(self.height, self.width) == ord("#")
        is_wall.flags.writeable = False
        return is_wall

    @property
    def solvable(self) -> bool:
        """Whether every robot has a path, if the others were not there."""
        return None not in self.shortest_paths()

    def shortest_paths(self) -> list[int | None]:
        """For each robot, the fewest moves between neighbouring free cells that reach its goal's; `None` if none do."""
        free = int("".join(self.walls).translate(_AS_BITS)[::-1], 2)
        return [
            _fewest_moves(free, self.width, *(1 << int(y) * self.width + int(x) for x, y, *_ in route))
            for route in zip(self.starts, self.goals, strict=True)
        ]

    def draw(self) -> np.ndarray:
        from oel_envs.navigation.drawing import Picture

        picture = Picture(self.is_wall)
        for robot, (start, goal) in enumerate(zip(self.starts, self.goals, strict=True)):
            picture.faint_line(robot, start[:2], goal)
            picture.goal(robot, *goal)
        for robot, start in enumerate(self.starts):
            picture.body(robot, *start)
        return picture.pixels()

    def _check_places(self) -> None:
        for name, points in (("start", self.starts), ("goal", self.goals)):
            for robot, (x, y, *_) in enumerate(points):
                if not (0 <= x < self.width and 0 <= y < self.height):
                    raise LevelError(
                        f"the {name} of robot_{robot}, {x, y}, is outside the map of {self.width} x {self.height} m"
                    )
                if self.walls[int(y)][int(x)] == "#":
                    raise LevelError(f"the {name} of robot_{robot}, {x, y}, is inside a wall")
        bodies = [(x, y, math.cos(heading), math.sin(heading)) for x, y, heading in self.starts]
        for robot, body in enumerate(bodies):
            if any(touches_box(*body, x, y, x + 1, y + 1) for x, y in self._walls_near(*body[:2])):
                raise LevelError(f"the start of robot_{robot}, {body[:2]}, puts its body, 0.5 m wide, inside a wall")
        for (first, (x, y, cos, sin)), (second, other) in combinations(enumerate(bodies), 2):
            to_x, to_y = other[0] - x, other[1] - y
            if abs(to_x) < 1 and abs(to_y) < 1 and touches_robot(to_x, to_y, cos, sin, *other[2:]):
                raise LevelError(f"robot_{first} and robot_{second} overlap at their starts, {x, y} and {other[:2]}")

    def _walls_near(self, x: float, y: float) -> Iterator[tuple[int, int]]:
        cells = product({int(x - 0.4), int(x + 0.4)}, {int(y - 0.4), int(y + 0.4)})
        return ((column, row) for column, row in cells if self.walls[row][column] == "#")


def _fewest_moves(free: int, width: int, reached: int, goal: int) -> int | None:
    """A breadth-first search on sets of cells, with a bit for each. The border keeps rows from wrapping."""
    moves = 0
    while not reached & goal:
        wider = (reached | reached << 1 | reached >> 1 | reached << width | reached >> width) & free
        if wider == reached:
            return None
        reached, moves = wider, moves + 1
    return moves


def _checked_walls(walls: Any) -> tuple[str, ...]:
    if not isinstance(walls, tuple | list) or not all(isinstance(row, str) for row in walls):
        raise LevelError(f"walls must be a list of strings, got {walls!r:.60}")
    width, height = len(walls[0]) if walls else 0, len(walls)
    if not (3 <= width <= MAX_SIDE and 3 <= height <= MAX_SIDE):
        raise LevelError(f"the map must have 3 to {MAX_SIDE} cells a side, got {width} x {height}")
    for number, row in enumerate(walls, 1):
        if unknown := row.strip("#."):
            raise LevelError(f"row {number} of the map has the unknown character {unknown[0]!r}; use # and .")
        if len(row) != width:
            raise LevelError(f"row {number} has {len(row)} cells where the first has {width}: the map is ragged")
        if "." in (row if number in (1, height) else row[0] + row[-1]):
            raise LevelError(f"row {number}: the map's border must be wall (#)")
    return tuple(map(str, walls))


def _checked_points(name: str, points: Any, parts: tuple[str, ...]) -> tuple[tuple[float, ...], ...]:
    points = points.tolist() if isinstance(points, np.ndarray) else points
    if not isinstance(points, tuple | list) or not all(_has_length(point, len(parts)) for point in points):
        raise LevelError(f"{name} must hold ({', '.join(parts)}) for each robot, got {points!r:.60}")
    return tuple(tuple([_checked_number(name, number) for number in point]) for point in points)


def _has_length(point: Any, length: int) -> bool:
    return (
        point.shape == (length,)
        if isinstance(point, np.ndarray)
        else isinstance(point, tuple | list) and len(point) == length
    )


def _checked_number(name: str, number: Any) -> float:
    if type(number) is float and math.isfinite(number):  # Samples come this way, once an episode.
        return number + 0.0
    return check_float(f"each part of {name}", number, -math.inf, error=LevelError)


def _parse_route(line: str) -> tuple[tuple[float, float, float], tuple[float, float]]:
    match = _ROBOT_LINE.fullmatch(line)
    try:
        x, y, heading, goal_x, goal_y = map(float, match.groups() if match else ())
    except ValueError:
        raise LevelError(f"expected `start X Y HEADING goal X Y`, with five numbers, got {line!r:.80}") from None
    return (x, y, heading), (goal_x, goal_y)
