"""A Griddly level as a value."""

import re
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.griddly.notation import objects_of, split_cells, write_cell
from oel_envs.grids.level import GridLevel
from oel_envs.grids.tiles import draw_tiles, paint_letter
from oel_envs.levels.level import whole_field

MAX_SIDE = 256
_MAX_TEXT = 64 * MAX_SIDE**2
_GRIDDLY_MARK = re.compile(r"A|\S/\S|\[[UDLR]\]|(?<!\S)[^\s\d.]1(?!\S)")
_PROSE = re.compile(r"[a-z]{2} [a-z]{2}")


@dataclass(frozen=True, kw_only=True)
class GriddlyLevel(GridLevel):
    """A rectangle of map characters. The level space of a game checks that they are its own, with one avatar."""

    kind: ClassVar[str] = "griddly"
    format_version: ClassVar[int] = 2

    rows: tuple[str, ...]
    """One character for each cell: that of its first object, or `.` for an empty one."""
    details: tuple[tuple[int, int, str], ...] = ()
    """(x, y, text) of each cell that one character cannot describe: `A/r` stacks, `A[R]` faces right, `b1` is owned."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_rectangle(MAX_SIDE)
        for y, row in enumerate(self.rows, 1):
            if not (row.isascii() and row.isprintable()) or " " in row:
                x = next(x for x, cell in enumerate(row) if not "!" <= cell <= "~")
                raise LevelError(f"row {y}, column {x + 1}: unknown character {row[x]!r}")
        if self.details != ():
            object.__setattr__(self, "details", self._checked_details())

    @classmethod
    def from_text(cls, text: str, *, has_digit_objects: bool = True) -> Self:
        """Read Griddly's notation, one row a line. A byte-order mark, blank lines and spaces between cells are ignored.

        A digit after an object is a player's number if the cells are spaced, or if the rows line up only that way.
        """
        if not isinstance(text, str):
            raise LevelError(f"a level's text must be a string, got {type(text).__name__}")
        if len(text) > _MAX_TEXT:
            raise LevelError(f"the level's text is beyond the limit of {MAX_SIDE} cells a side")
        grid = split_cells(text.lstrip("\ufeff"), has_digit_objects)
        details = tuple((x, y, cell) for y, row in enumerate(grid) for x, cell in enumerate(row) if len(cell) > 1)
        return cls(rows=tuple("".join(cell[0] for cell in row) for row in grid), details=details)

    @classmethod
    def claims_text(cls, text: str) -> bool:
        return "#" not in text and bool(_GRIDDLY_MARK.search(text)) and not _PROSE.search(text)

    @property
    def is_plain_in_text(self) -> bool:
        return bool(self.details) or not self.rows[0].strip("wW")

    def to_text(self) -> str:
        if not self.details:
            return super().to_text()
        grid, room = self.cell_texts(), max(len(cell) for *_, cell in self.details)
        return "".join(" ".join(cell.ljust(room) for cell in row).rstrip() + "\n" for row in grid)

    def cell_texts(self) -> list[list[str]]:
        """Each cell in Griddly's notation, indexed `[y][x]`."""
        grid = [list(row) for row in self.rows]
        for x, y, cell in self.details:
            grid[y][x] = cell
        return grid

    def stacked(self) -> list[tuple[int, int, str]]:
        """(x, y, character) of the objects that `rows` leaves out."""
        return [(x, y, item.character) for x, y, cell in self.details for item in objects_of(cell)[1:]]

    def places_of(self, characters: str) -> list[int]:
        """Where objects of these kinds stand, stacked or not, as indices into the joined rows."""
        cells = "".join(self.rows)
        places = [found.start() for kind in characters for found in re.finditer(re.escape(kind), cells)]
        return sorted(places + [y * self.width + x for x, y, kind in self.stacked() if kind in characters])

    def without_numbers_on(self, characters: str) -> Self:
        def disown(cell: str) -> str:
            return write_cell(
                item._replace(player=0) if item.character in characters else item for item in objects_of(cell)
            )

        return replace(self, details=tuple((x, y, disown(cell)) for x, y, cell in self.details))

    def draw(self) -> np.ndarray:
        """A stack shows its first object, unless `A` is in it."""
        cells = self.cells.copy()
        cells.flat[self.places_of("A")] = ord("A")
        return draw_cells(cells)

    def _checked_details(self) -> tuple[tuple[int, int, str], ...]:
        """In reading order and in one spelling, so that equal levels have one id."""
        cells = {}
        for detail in self.details if isinstance(self.details, tuple | list) else [self.details]:
            if not (isinstance(detail, tuple | list) and len(detail) == 3 and isinstance(detail[2], str)):
                raise LevelError(f"details must be a list of [x, y, text], got {detail!r:.60}")
            x = whole_field("a detail's x", detail[0], 0, self.width - 1)
            y = whole_field("a detail's y", detail[1], 0, self.height - 1)
            if not (objects := objects_of(detail[2])) or objects[0].character != self.rows[y][x] or (y, x) in cells:
                place, first = self.place(y * self.width + x), self.rows[y][x]
                raise LevelError(
                    f"{place}: needs one cell in Griddly's notation, led by {first!r}, got {detail[2]!r:.60}"
                )
            cells[y, x] = write_cell(objects)
        return tuple((x, y, cell) for (y, x), cell in sorted(cells.items()) if len(cell) > 1)


def draw_cells(cells: np.ndarray) -> np.ndarray:
    """`w` and `W` are drawn as wall. The engine's own renderers need Vulkan, and kill the process without it."""
    return draw_tiles(np.where((cells == ord("w")) | (cells == ord("W")), ord("#"), cells), paint_letter)
