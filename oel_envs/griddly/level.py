"""A Griddly level as a value."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.levels.grid import GridLevel

FLOOR = "."
MAX_SIDE = 256


@dataclass(frozen=True, kw_only=True)
class GriddlyLevel(GridLevel):
    """A rectangle of map characters. The level space of a game checks that they are its own, with one avatar."""

    kind: ClassVar[str] = "griddly"

    rows: tuple[str, ...]
    """One character for each cell, with `.` for an empty one."""

    def __post_init__(self) -> None:
        super().__post_init__()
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
    def claims_text(cls, text: str) -> bool:
        return "A" in text and "#" not in text

    def draw(self) -> np.ndarray:
        from oel_envs.griddly.drawing import draw_cells

        return draw_cells(self.cells)
