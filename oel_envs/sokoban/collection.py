"""Finding the boards in a Sokoban collection, among its titles, comments and solutions."""

import re
from itertools import pairwise

import numpy as np

from oel_envs.errors import LevelError

MAX_SIDE = 64
_STRANGER = re.compile(r"[^-_# @$.*+]")
# A line between walls is a row even with a stray character in it, so that the slip is named. Words make it a comment.
_MISTYPED_ROW = re.compile(r"(?!.*\w\w)[-_ ]*#.*#")
_RUN_LENGTHS = re.compile(r"(?=.*\d#)(?=.*#.*#)[-_# @$.*+\d|()]*[#|]")

Board = dict[int, str]
"""Rows, by their lines' numbers."""


def is_row(line: str) -> bool:
    if _STRANGER.search(line):
        return bool(_MISTYPED_ROW.fullmatch(line) or _RUN_LENGTHS.fullmatch(line))
    return "#" in line


def boards_of(text: str) -> list[Board]:
    lines = [line.expandtabs().rstrip() for line in re.split(r"\r\n?|\n", text.lstrip("\ufeff").rstrip())]
    rows = {number: line for number, line in enumerate(lines, 1) if is_row(line)}
    # Line ends that were converted twice leave a blank line after every line.
    spacing = 1 if any(after - before == 1 for before, after in pairwise(rows)) else 2
    boards: list[Board] = []
    for number, row in rows.items():
        if number - spacing not in rows:
            boards.append({})
        boards[-1][number] = row
    # Lines of `#` alone rule off comments, unless the file was cut off there.
    return [board for board in boards if any(row.strip().strip("#") for row in board.values()) or len(lines) in board]


def read_board(board: Board) -> np.ndarray:
    """A rectangle of characters' codes, in which all that lies outside the walls has become wall."""
    for number, row in board.items():
        if stranger := _STRANGER.search(row):
            place = f"line {number}, column {stranger.start() + 1}"
            raise LevelError(f"{place}: unknown character {stranger.group()!r}; use # @ $ . * + and spaces")
    rows = [re.sub("[-_]", " ", row).rstrip() for row in board.values()]
    indent = min(len(row) - len(row.lstrip()) for row in rows)
    if max(width := max(map(len, rows)) - indent, len(rows)) > MAX_SIDE:
        raise LevelError(f"it is {width}x{len(rows)}, beyond the limit of {MAX_SIDE} cells a side")
    cells = np.array([list(row[indent:].ljust(width).encode()) for row in rows], np.uint8)
    edge = cells != ord("#")
    edge[1:-1, 1:-1] = False
    outside = [(y, x) for y, x in np.argwhere(edge).tolist()]
    gaps = {place: place for place in outside}
    for y, x in outside:  # A flood from the edge, which remembers where it came in.
        if cells[y, x] in b"@+$.":
            line, column = list(board)[gaps[y, x][0]], gaps[y, x][1] + indent + 1
            raise LevelError(f"its wall is open, or it is cut off, near line {line}, column {column}")
        cells[y, x] = ord("#")
        for near in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if 0 <= near[0] < len(rows) and 0 <= near[1] < width and near not in gaps and cells[near] != ord("#"):
                gaps[near] = gaps[y, x]
                outside.append(near)
    return cells
