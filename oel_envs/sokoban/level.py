"""A Sokoban level as a value, and its picture."""

import re
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.grids import TileLevel, draw_tiles
from oel_envs.sokoban.collection import MAX_SIDE, boards_of, is_row, read_board

_BOX_COLOUR, _PLACED_COLOUR, _TARGET_COLOUR = (196, 138, 62), (46, 170, 96), (46, 170, 96)
_PLAYER_COLOUR = (222, 66, 52)


@dataclass(frozen=True, kw_only=True)
class SokobanLevel(TileLevel):
    """A walled room of up to 64 cells a side, with one player, and as many boxes as targets. It may be unsolvable.

    `#` is wall, a space floor, `@` the player, `$` a box, `.` a target, `*` a box on one and `+` the player on one.
    """

    kind: ClassVar[str] = "sokoban"
    floor: ClassVar[str] = " "
    text_header = None  # Other programs read the same files.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_rectangle(MAX_SIDE)
        if unknown := re.search(r"[^# @$.*+]", "".join(self.rows)):
            raise LevelError(f"{self.place(unknown.start())}: unknown character {unknown.group()!r}")
        players, boxes, targets = (sum(map(self.count, tiles)) for tiles in ("@+", "$*", ".*+"))
        if players != 1:
            raise LevelError(f"it needs one player (@ or +), and has {players}")
        if not 0 < boxes == targets:
            raise LevelError(f"it needs as many boxes as targets, and at least one; it has {boxes} and {targets}")

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read one level. Its rows may be ragged or indented, and titles and comments are passed over."""
        if not isinstance(text, str):
            raise LevelError(f"a level's text must be a string, got {type(text).__name__}")
        if len(levels := cls.all_from_text(text)) != 1:
            raise LevelError(f"expected one level, found {len(levels)}; load_levels reads a collection")
        return levels[0]

    @classmethod
    def all_from_text(cls, text: str) -> list[Self]:
        """Read a collection, as Boxoban's and the classic ones are saved."""
        levels = []
        for number, board in enumerate(boards_of(text), 1):
            try:
                levels.append(cls.from_cells(read_board(board)))
            except LevelError as error:
                raise LevelError(f"level {number}, from line {min(board)}: {error}") from None
        return levels

    @classmethod
    def claims_text(cls, text: str) -> bool:
        return any(re.fullmatch(r"[-_# .*+]*[$@][-_# .*+$@]*", line) and is_row(line) for line in text.splitlines())

    @staticmethod
    def draw_cells(cells: np.ndarray) -> np.ndarray:
        return draw_tiles(cells, _paint)


def _paint(character: str, tile: np.ndarray) -> None:
    y, x = abs((np.mgrid[: len(tile), : len(tile)] + 0.5) / len(tile) - 0.5)
    square, circle = np.maximum(x, y), np.hypot(x, y)
    if character in ".+":
        tile[abs(square - 0.36) < 0.06] = _TARGET_COLOUR
    if character in "$*":
        colour = np.array(_BOX_COLOUR if character == "$" else _PLACED_COLOUR)
        tile[square < 0.42] = 0.7 * colour
        tile[(square < 0.34) & (abs(x - y) > 0.06)] = colour
    if character in "@+":
        tile[circle < 0.3] = _PLAYER_COLOUR
