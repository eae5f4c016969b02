"""The words in which cells are written, such as `#`, `Ky` and `Be(Or*)`. docs/minigrid.md has the table."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from oel_envs.errors import LevelError
from oel_envs.grids.gridworld import AGENTS
from oel_envs.grids.level import check_widths
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.scene import Pose, Scene

_LETTERS = dict(zip(range(11), ".#FUDLKOBG~", strict=True))
_KINDS = {letter: kind for kind, letter in _LETTERS.items()}
_COLOURS = "rgbpye"
_USUAL_COLOUR = {".": "r", "~": "r", "#": "e", "G": "g"}  # Minigrid gives the first two no other.
_MARKS = {"": 0, "*": c.WINS, "!": c.LOSES, "+": c.COMES_FIRST}
_SIGNS = {mark: sign for sign, mark in _MARKS.items()}
_CAN_BE_MARKED = {"": "".join(_KINDS), "*": ".FDLKOB", "!": ".FDLKOB", "+": "UDL"}
_PARTS = re.compile(r"([.#FUDLKOBG~])([rgbpye]?)([*!+]?)(?:\((.+)\))?")
_WORD = re.compile(r"\S[a-uw-z]*[*!+]*(?:\([^\s)]*\)*)?(?:@\S)?")
_OUR_LINE = re.compile(r"^(carrying|pickup) *:|^#.*(~|[KOBDLUF][rgbpye]).*#$", re.MULTILINE)


@lru_cache(maxsize=4096)
def word_of(cell: int) -> str:
    letter, colour = _LETTERS[cell & c.KIND], _COLOURS[(cell & c.COLOUR) >> c.COLOUR_SHIFT]
    contents = f"({word_of(cell >> c.CONTENTS_SHIFT)})" if cell >> c.CONTENTS_SHIFT else ""
    return letter + ("" if colour == _USUAL_COLOUR.get(letter) else colour) + _SIGNS[cell & c.MARK] + contents


@lru_cache(maxsize=4096)
def cell_of(word: str) -> int:
    if word.count("(") >= c.MAX_LAYERS:
        raise LevelError(f"{word!r:.40} nests boxes too deeply: the limit is a box in a box")
    if not (parts := _PARTS.fullmatch(word)):
        raise LevelError(f"unknown cell {word!r:.40}; use . # G ~ > v < ^, or one of K O B D L U F with a colour")
    letter, colour, sign, contents = parts.groups()
    if letter in ".~" and colour:
        raise LevelError(f"{word!r}: {letter} takes no colour")
    if not (colour := colour or _USUAL_COLOUR.get(letter)):
        raise LevelError(f"{word!r} needs a colour: r, g, b, p, y, or e for grey")
    if letter not in _CAN_BE_MARKED[sign]:
        raise LevelError(f"{word!r}: the mark {sign} goes only on {' '.join(_CAN_BE_MARKED[sign])}")
    if contents and (letter != "B" or "+" in contents or contents[:2] in (".*", ".!")):
        raise LevelError(f"{word!r}: only a box (B) has contents, which cannot be marked ground or have the mark +")
    inside = cell_of(contents) << c.CONTENTS_SHIFT if contents else 0
    return c.coloured(_KINDS[letter], _COLOURS.index(colour)) | _MARKS[sign] | inside


def write_rows(cells: np.ndarray, pose: Pose) -> tuple[str, ...]:
    x, y, direction = pose
    words = [list(map(word_of, row)) for row in cells.tolist()]
    words[y][x] = f"{words[y][x]}@{AGENTS[direction]}".removeprefix(".@")
    return tuple(map(" ".join, words))


def read_rows(rows: Sequence[str], max_side: int) -> tuple[np.ndarray, Pose]:
    """The cells, indexed [y, x], and the agent. Spaces between words are optional."""
    if len(rows) > max_side or any(len(row) > 32 * max_side for row in rows):
        raise LevelError(f"the level is beyond the limit of {max_side} cells a side")
    grid = [_WORD.findall(row) for row in rows]
    cells, pose = [], None
    for y, words in enumerate(grid):
        for x, word in enumerate(words):
            try:
                if word[-1] in AGENTS:
                    if pose is not None:
                        raise LevelError(f"a second agent; the first is at {place(*pose[:2])}")
                    pose, word = (x, y, AGENTS.index(word[-1])), word[:-2] or "."
                cells.append(cell_of(word))
            except LevelError as error:
                raise LevelError(f"{place(x, y)}: {error}") from None
    check_widths([len(words) for words in grid])
    if pose is None:
        raise LevelError("the level has no agent (> v < ^)")
    return np.array(cells, c.CELL).reshape(len(grid), -1), pose


def write_text(scene: Scene) -> str:
    """The rows with their words in columns, and a line for anything else that is unusual."""
    grid = [row.split() for row in write_rows(scene.cells, scene.pose)]
    widths = [max(2, *map(len, column)) for column in zip(*grid, strict=True)]
    lines = [" ".join(map(str.ljust, words, widths)).rstrip() for words in grid]
    lines += [f"carrying: {word_of(scene.carried)}"] if scene.carried else []
    lines += ["pickup: toggles"] if scene.pickup_toggles else []
    return "\n".join(lines) + "\n"


def is_minigrid_text(text: str) -> bool:
    """Whether most rows are spaced, or any line is one that only this kind has."""
    lines = text.splitlines()
    return 2 * sum(map(_is_spaced_row, lines)) > len(lines) or bool(_OUR_LINE.search(text))


def _is_spaced_row(line: str) -> bool:
    words = line.split()
    return len(words) >= 3 and all(word in AGENTS or _PARTS.fullmatch(word.partition("@")[0]) for word in words)


def place(x: int, y: int) -> str:
    return f"row {y + 1}, column {x + 1}"
