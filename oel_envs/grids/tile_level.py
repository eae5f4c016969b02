"""The levels of a `GridSpace`."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.grids.level import GridLevel
from oel_envs.grids.tiles import draw_tiles, paint_letter
from oel_envs.levels.level import LEVEL_BASES, LEVEL_KINDS, level_from_dict
from oel_envs.levels.text_form import text_rows

MAX_SIDE = 256
_UNPRINTABLE = re.compile(r"[^ -~]")


@dataclass(frozen=True, kw_only=True)
class TileLevel(GridLevel):
    """A rectangle of characters inside a border of `#`, at most 256 cells a side.

    A `GridSpace` makes a subclass for its kind, `space.level_type`, unless you have written one that has this `kind`.
    """

    floor: ClassVar[str] = "."

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_rectangle(MAX_SIDE)
        if unknown := _UNPRINTABLE.search("".join(self.rows)):
            raise LevelError(f"{self.place(unknown.start())}: unknown character {unknown.group()!r}")
        self.check_border()

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read one row a line. Blank lines, comments and spaces around rows are ignored."""
        return cls(rows=text_rows(text))

    @classmethod
    def _from_valid(cls, grids: np.ndarray, texts: np.ndarray) -> list[Self]:
        """Skip the checks and the rows, and hash ready JSON: a batch with short episodes makes many levels a step."""
        levels, new = [], object.__new__
        grids.setflags(write=False)
        for cells, text in zip(grids, texts.view(f"V{texts.shape[1]}").ravel().tolist(), strict=True):
            levels.append(level := new(cls))
            content = level.__dict__
            content["cells"], content["id"] = cells, sha256(text).hexdigest()[:16]
        return levels

    def __getattr__(self, name: str) -> Any:
        if name != "rows" or "cells" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return vars(self).setdefault("rows", tuple([row.tobytes().decode() for row in self.cells]))

    @property
    def text_header(self) -> dict[str, Any] | None:
        """What a text file's first line says of its levels, since any game may use any characters."""
        return {name: value for name, value in self.to_dict().items() if name != "rows"}

    def find(self, tile: str) -> tuple[int, int]:
        """The (x, y) of the first such tile, in reading order."""
        if (index := self.cells.tobytes().find(ord(tile))) < 0:
            raise LevelError(f"the level has no {tile!r}")
        y, x = divmod(index, self.cells.shape[1])
        return x, y

    def count(self, tile: str) -> int:
        """How many cells have this character, the border's too."""
        return self.cells.tobytes().count(ord(tile))

    @staticmethod
    def draw_cells(cells: np.ndarray) -> np.ndarray:
        """A picture of any cells of this kind: those of a level, an episode or a builder."""
        return draw_tiles(cells, paint_letter)

    def draw(self) -> np.ndarray:
        return self.draw_cells(self.cells)


class _MadeLevel(TileLevel):
    """Its kind has no class in any module, so what is stored says how to make one."""

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "base": "grid"} | super().to_dict()

    def __reduce__(self) -> tuple[Any, ...]:
        return level_from_dict, (self.to_dict(),)


def tile_level_type(kind: str) -> type[TileLevel]:
    if not isinstance(kind, str) or not re.fullmatch(r"\w[\w ./-]{0,63}", kind, re.ASCII):
        raise LevelError(f"a grid's kind must be a name of up to 64 letters, digits and _ . / -, got {kind!r:.80}")
    level_type = LEVEL_KINDS.get(kind) or type(f"TileLevel[{kind}]", (_MadeLevel,), {"kind": kind})
    if not issubclass(level_type, TileLevel):
        raise LevelError(f"the kind {kind!r} belongs to {level_type.__name__}: choose another name")
    return level_type


LEVEL_BASES["grid"] = tile_level_type
