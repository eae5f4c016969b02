"""A maze as a value."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError, check_int
from oel_envs.grids.gridworld import AGENTS
from oel_envs.grids.level import GridLevel
from oel_envs.levels.level import hash_of
from oel_envs.levels.text_form import text_rows
from oel_envs.maze.cells import FLOOR, GOAL, WALL, draw_cells

MAX_SIDE = 2048
_UNKNOWN = re.compile(r"[^#.G>v<^]")
_AGENT = re.compile(r"[>v<^]")
_GOAL = re.compile("G")


@dataclass(frozen=True, kw_only=True)
class MazeLevel(GridLevel):
    """A walled rectangle with one agent and one goal. It may be unsolvable.

    Positions are (x, y) from the top-left border cell. Error messages count rows and columns from 1.
    """

    kind: ClassVar[str] = "maze"

    rows: tuple[str, ...]
    """The cells, border included: `#` wall, `.` floor, `G` goal, and `>v<^` the agent as it faces."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_rectangle(MAX_SIDE)
        cells = "".join(self.rows)
        if unknown := _UNKNOWN.search(cells):
            raise LevelError(f"{self.place(unknown.start())}: unknown character {unknown.group()!r}; use # . G > v < ^")
        sides = self.rows[0], self.rows[-1], cells[:: self.width], cells[self.width - 1 :: self.width]
        is_open = bool("".join(sides).strip("#"))
        if is_open and _was_a_border(sides):
            self.check_border(" If it is whole and has no border, surround it with wall")
        self._require_one("agent (> v < ^)", _AGENT, cells)
        self._require_one("goal (G)", _GOAL, cells)
        if is_open:
            raise _NoBorderError("the maze has no border: surround it with wall (#), as from_text and from_walls do")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read the text form. A byte-order mark, blank lines, comments and spaces around rows are ignored.

        A maze with no border, as JaxUED writes them, is given one.
        """
        rows = text_rows(text)
        try:
            return cls(rows=rows)
        except _NoBorderError:
            wall = "#" * (len(rows[0]) + 2)
            return cls(rows=(wall, *(f"#{row}#" for row in rows), wall))

    @classmethod
    def _from_valid_text(cls, text: str) -> Self:
        """Skip the checks, and write the id's JSON directly: an unpinned batch makes a level on nearly every step."""
        level, rows = object.__new__(cls), text.split("\n")
        canonical = '{"kind":"maze","rows":["' + '","'.join(rows) + '"]}'
        vars(level).update(rows=tuple(rows), id=hash_of(canonical))
        return level

    @classmethod
    def from_walls(cls, walls: Any, *, start: tuple[int, int], goal: tuple[int, int], direction: int = 0) -> Self:
        """Make a maze from a boolean array indexed [y, x]. One with no border is given one, which moves all by 1."""
        cells = np.where(walls, np.uint8(WALL), np.uint8(FLOOR))
        if cells.ndim != 2:
            raise LevelError(f"walls must have two dimensions, got shape {cells.shape}")
        agent = ord(AGENTS[check_int("direction", direction, 0, 3, LevelError)])
        for name, (x, y), cell in (("start", start, agent), ("goal", goal, GOAL)):
            if not (0 <= y < cells.shape[0] and 0 <= x < cells.shape[1] and cells[y, x] == FLOOR):
                raise LevelError(f"{name} must be a free cell of the maze, got {(x, y)}")
            cells[y, x] = cell
        try:
            return cls.from_cells(cells)
        except _NoBorderError:
            return cls.from_cells(np.pad(cells, 1, constant_values=WALL))

    @classmethod
    def empty(cls, size: int = 13) -> Self:
        """A room of `size` x `size` free cells, to be crossed from the top left to the bottom right."""
        check_int("size", size, 2, MAX_SIDE - 2, LevelError)
        return cls.from_walls(
            np.pad(np.zeros((size, size), bool), 1, constant_values=True), start=(1, 1), goal=(size, size)
        )

    @property
    def walls(self) -> np.ndarray:
        """A boolean array indexed [y, x]."""
        return self.cells == WALL

    @cached_property
    def start(self) -> tuple[int, int]:
        return self._find(_AGENT)

    @cached_property
    def goal(self) -> tuple[int, int]:
        return self._find(_GOAL)

    @property
    def direction(self) -> int:
        """The way the agent faces at the start: 0 right, 1 down, 2 left, 3 up."""
        x, y = self.start
        return AGENTS.index(self.rows[y][x])

    @property
    def solvable(self) -> bool:
        return self.shortest_path() is not None

    def shortest_path(self) -> int | None:
        """The fewest actions, turns included, that reach the goal; `None` if none do."""
        from oel_envs.maze.kernel import fewest_actions

        return fewest_actions(self.cells.reshape(1, -1), self.width, *self.start, self.direction) or None

    def draw(self) -> np.ndarray:
        return draw_cells(self.cells)

    def _find(self, pattern: re.Pattern[str]) -> tuple[int, int]:
        match = pattern.search("".join(self.rows))
        assert match is not None
        return match.start() % self.width, match.start() // self.width

    def _require_one(self, name: str, pattern: re.Pattern[str], cells: str) -> None:
        first = pattern.search(cells)
        if first is None:
            raise LevelError(f"the maze has no {name}")
        if second := pattern.search(cells, first.end()):
            raise LevelError(
                f"{self.place(second.start())}: a second {name}; the first is at {self.place(first.start())}"
            )


class _NoBorderError(LevelError):
    pass


def _was_a_border(sides: tuple[str, ...]) -> bool:
    """Whether an open edge is so nearly all wall that it must be a border that was cut off or mistyped."""
    edge = "".join(sides)
    return sum(not side.strip("#") for side in sides) >= 3 or edge.count("#") >= 0.9 * len(edge)
