"""What levels that are rectangles of characters share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.levels.level import Level


@dataclass(frozen=True, kw_only=True)
class GridLevel(Level):
    rows: tuple[str, ...]
    """One ASCII character for each cell, from the top left."""

    def __post_init__(self) -> None:
        if not isinstance(self.rows, tuple | list) or set(map(type, self.rows)) - {str}:
            raise LevelError(f"rows must be a list of strings, got {self.rows!r:.60}")
        object.__setattr__(self, "rows", tuple(self.rows))
        if not any(self.rows):
            raise LevelError(f"the {self.kind} level is empty")

    @classmethod
    def from_cells(cls, cells: np.ndarray) -> Self:
        """Make a level from the bytes of its characters, indexed [y, x]."""
        text, width = cells.astype(np.uint8, copy=False).tobytes().decode("latin-1"), cells.shape[1]
        return cls(rows=tuple([text[start : start + width] for start in range(0, len(text), width)]))

    def to_text(self) -> str:
        return "\n".join(self.rows) + "\n"

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @property
    def height(self) -> int:
        return len(self.rows)

    @cached_property
    def cells(self) -> np.ndarray:
        """The bytes of the characters, read-only, indexed [y, x]."""
        return np.frombuffer("".join(self.rows).encode(), np.uint8).reshape(self.height, self.width)

    def check_rectangle(self, max_side: int) -> None:
        widths = [len(row) for row in self.rows]
        if max(*widths, self.height) > max_side:
            raise LevelError(f"the level is {max(widths)}x{self.height}, beyond the limit of {max_side} cells a side")
        check_widths(widths)

    def check_border(self, advice: str = "") -> None:
        gaps = self.cells != ord("#")
        gaps[1:-1, 1:-1] = False
        if gaps.any():
            place = self.place(int(gaps.argmax()))
            raise LevelError(f"{place}: the border must be wall (#); is the level cut off?{advice}")

    def place(self, index: int) -> str:
        """Where a character of the joined rows stands, for messages."""
        return f"row {index // self.width + 1}, column {index % self.width + 1}"


def check_widths(widths: list[int]) -> None:
    if len(set(widths)) > 1:
        usual = max(dict.fromkeys(widths), key=widths.count)
        row = next(row for row, width in enumerate(widths) if width != usual)
        raise LevelError(f"row {row + 1} has {widths[row]} cells where others have {usual}: it is ragged or cut off")
