"""A Griddly level as a value."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.levels import Level

FLOOR = "."
MAX_SIDE = 256


@dataclass(frozen=True, kw_only=True)
class GriddlyLevel(Level):
    """A rectangle of map characters. The level space of a game checks that they are its own, with one avatar."""

    kind: ClassVar[str] = "griddly"

    rows: tuple[str, ...]
    """One character for each cell, with `.` for an empty one."""

    def __post_init__(self) -> None:
        if not isinstance(self.rows, tuple | list) or set(map(type, self.rows)) - {str}:
            raise LevelError(f"rows must be a list of strings, got {self.rows!r:.60}")
        object.__setattr__(self, "rows", tuple(self.rows))
        if not any(self.rows):
            raise LevelError("the level is empty")
        if max(self.width, self.height) > MAX_SIDE:
            raise LevelError(f"the level is {self.width}x{self.height}, beyond the limit of {MAX_SIDE} cells a side")
        for y, row in enumerate(self.rows, 1):
            if len(row) != self.width:
                raise LevelError(f"row {y} has {len(row)} cells, but row 1 has {self.width}: the level is ragged")
            if not (row.isascii() and row.isprintable()) or " " in row:
                x = next(x for x, cell in enumerate(row) if not "!" <= cell <= "~")
                raise LevelError(f"row {y}, column {x + 1}: unknown character {row[x]!r}")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read one row a line. A byte-order mark, blank lines and spaces between cells are ignored."""
        if not isinstance(text, str):
            raise LevelError(f"a level's text must be a string, got {type(text).__name__}")
        return cls(rows=tuple(filter(None, ("".join(line.split()) for line in text.lstrip("\ufeff").splitlines()))))

    @classmethod
    def from_cells(cls, cells: np.ndarray) -> Self:
        """Make a level from the bytes of its characters, indexed [y, x]."""
        return cls(rows=tuple(row.tobytes().decode("latin-1") for row in cells.astype(np.uint8, copy=False)))

    @classmethod
    def claims_text(cls, text: str) -> bool:
        return "A" in text and "#" not in text

    def to_text(self) -> str:
        return "\n".join(self.rows) + "\n"

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def cells(self) -> np.ndarray:
        """The bytes of the characters, read-only, indexed [y, x]."""
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(self.height, self.width)

    def draw(self) -> np.ndarray:
        from oel_envs.griddly.drawing import draw_cells

        return draw_cells(self.cells)
