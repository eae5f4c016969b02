"""The rules for building a Minigrid level."""

import numpy as np

from oel_envs.grids.builder import ImageBuilder, Piece
from oel_envs.grids.gridworld import Thing
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.drawing import draw_scene
from oel_envs.minigrid.edits import draw_line
from oel_envs.minigrid.level import MinigridLevel
from oel_envs.minigrid.scene import Scene

WALL, LAVA, GOAL, AGENT, KEY, GAP_LINE, DOOR_LINE, LOCKED_LINE, LAVA_LINE = range(9)
# Flags on a line's opening, and on the agent for its direction. Nothing here has contents, so those bits are free.
_OF_WALL, _OF_LAVA, _DIRECTION_SHIFT = 1 << 30, 1 << 29, 27
_LINES = _OF_WALL, _OF_WALL | c.CLOSED_DOOR, _OF_WALL | c.LOCKED_DOOR, _OF_LAVA
_SINGLES = Piece(c.GREY_WALL), Piece(c.LAVA), Piece(c.GREEN_GOAL, 1, moves=True), Piece(c.AGENT, 1, moves=True)
_PIECES = *_SINGLES, Piece(c.KEY), *map(Piece, _LINES)


class MinigridBuilder(ImageBuilder):
    """The fixed order is five lines, the goal, the agent, the key, `n_walls` walls, and two cells of lava.

    A line runs through the chosen cell, which becomes its opening, the shorter way across the room there. Keys and
    doors share one random colour.
    """

    def __init__(self, mode: str, size: int, n_walls: int) -> None:
        lines = LOCKED_LINE, DOOR_LINE, GAP_LINE, DOOR_LINE, LAVA_LINE
        order = [*lines, GOAL, AGENT, KEY, *[WALL] * n_walls, LAVA, LAVA]
        blank, image = c.walled_room(size + 2, size + 2), c.image_space(size + 2, shows_agent=True)
        super().__init__(image, mode, blank, c.EMPTY, _PIECES, _level, _draw, order)
        self.needed_steps = range(order.index(GOAL), order.index(KEY) + 1)

    def clear(self) -> None:
        super().clear()
        colours = self.rng.integers(c.COLOUR_COUNT, size=(self.count, 1)).astype(c.CELL)
        self.codes[:, [KEY, DOOR_LINE, LOCKED_LINE]] |= colours << c.COLOUR_SHIFT
        self.codes[:, AGENT] |= self.rng.integers(4, size=self.count).astype(c.CELL) << _DIRECTION_SHIFT

    def redirect(self, numbers: np.ndarray) -> np.ndarray:
        aims = zip(self.cells[:, self._ys, self._xs] == c.EMPTY, numbers, strict=True)
        return np.array([number if free[number] else self.rng.choice(free.nonzero()[0]) for free, number in aims])

    def write(self, members: np.ndarray, ys: np.ndarray, xs: np.ndarray, codes: np.ndarray) -> None:
        for member, y, x, code in np.stack([members, ys, xs, codes], 1).tolist():
            cells = self.cells[member]
            if code & (_OF_WALL | _OF_LAVA):
                is_vertical = _run(cells[:, x], y) <= _run(cells[y], x)
                draw_line(cells, (y, x), is_vertical, c.LAVA if code & _OF_LAVA else c.GREY_WALL, code & c.LOOK)
            else:
                cells[y, x] = code

    def observe(self) -> dict[str, np.ndarray]:
        self.images = c.CODES.take(self.cells.swapaxes(1, 2) & c.LOOK, 0)
        members, ys, xs = (self.cells >= c.AGENT).nonzero()
        self.images[members, xs, ys] = Thing.AGENT, 0, 0
        self.images[members, xs, ys, 2] = self.cells[members, ys, xs] >> _DIRECTION_SHIFT & 3
        return super().observe()


def _scene(cells: np.ndarray) -> Scene:
    y, x = next(iter(np.argwhere(cells >= c.AGENT).tolist()), (-1, -1))
    return Scene(cells & c.LOOK, (x, y, int(cells[y, x]) >> _DIRECTION_SHIFT & 3))


def _level(cells: np.ndarray) -> MinigridLevel:
    return MinigridLevel.from_scene(_scene(cells))


def _draw(cells: np.ndarray) -> np.ndarray:
    return draw_scene(_scene(cells))


def _run(line: np.ndarray, at: int) -> int:
    """The number of empty cells in a row around one of them."""
    values = [bool(value) for value in line.tolist()]
    return values.index(True, at) - at + values[at::-1].index(True) - 1
