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
    def is_plain_in_text(self) -> bool:
        """Whether its text could hardly be a mistyped level of another kind. If not, reading it by guess warns."""
        return True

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

    def place(self, index: int) -> str:
        """Where a character of the joined rows stands, for messages."""
        return f"row {index // self.width + 1}, column {index % self.width + 1}"
