"""What an agent sees of a grid. These are plain functions, which a `World` compiles when its `see` calls them."""

import numpy as np


def code_table(*tiles: str) -> np.ndarray:
    """For a view: `code_table("#", "AB")` shows `#` as 1, `A` and `B` as 2, and every other character as 0."""
    codes = np.zeros(256, np.uint8)
    for code, characters in enumerate(tiles, 1):
        codes[list(characters.encode())] = code
    return codes


def centred_view(cells: np.ndarray, x: int, y: int, codes: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`, indexed [y, x], with the codes of the cells around (x, y). The border goes on for ever."""
    left, top = x - out.shape[1] // 2, y - out.shape[0] // 2
    fits = 0 <= left <= cells.shape[1] - out.shape[1]  # The compiler then drops the clamp from the loop.
    for row in range(out.shape[0]):
        # An unsigned index spares compiled code the check for a negative one.
        line = np.uint64(min(max(top + row, 0), cells.shape[0] - 1))
        for column in range(out.shape[1]):
            at = left + column if fits else min(max(left + column, 0), cells.shape[1] - 1)
            out[row, column] = codes[cells[line, np.uint64(at)]]


def view_ahead(cells: np.ndarray, x: int, y: int, dx: int, dy: int, codes: np.ndarray, out: np.ndarray) -> None:
    """As `centred_view`, turned so that the step (dx, dy) leads up, with the agent in the middle of the last row."""
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            ahead, right = out.shape[0] - 1 - row, column - out.shape[1] // 2
            line = min(max(y + ahead * dy + right * dx, 0), cells.shape[0] - 1)
            out[row, column] = codes[cells[line, min(max(x + ahead * dx - right * dy, 0), cells.shape[1] - 1)]]
