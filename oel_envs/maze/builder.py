"""The rules for building a maze."""

import numpy as np

from oel_envs.grids.builder import ImageBuilder, Piece
from oel_envs.grids.gridworld import AGENTS
from oel_envs.maze.cells import CODES, FLOOR, GOAL, WALL, blank_cells, draw_cells, image_space
from oel_envs.maze.level import MazeLevel

_PIECES = Piece(WALL), Piece(GOAL, 1, moves=True), Piece(ord(AGENTS[0]), 1, moves=True)
_WALL, _GOAL, _AGENT = range(3)


class MazeBuilder(ImageBuilder):
    """The pieces are wall, goal and agent. The fixed order is the goal, the agent, and `n_walls` walls."""

    def __init__(self, mode: str, size: int, n_walls: int) -> None:
        blank, order = blank_cells(size), [_GOAL, _AGENT, *[_WALL] * n_walls]
        super().__init__(image_space(size + 2), mode, blank, FLOOR, _PIECES, MazeLevel.from_cells, draw_cells, order)
        self.size, self.needed_steps = size, range(1, 2)

    def clear(self) -> None:
        super().clear()
        self.images = np.tile(CODES[self.cells[0]], (self.count, 1, 1, 1))
        self.codes[:, _AGENT] = np.frombuffer(AGENTS.encode(), np.uint8)[self.rng.integers(4, size=self.count)]

    def redirect(self, numbers: np.ndarray) -> np.ndarray:
        elsewhere = (numbers + self.rng.integers(1, self.size**2, self.count)) % self.size**2
        is_goal = self.cells[np.arange(self.count), self._ys[numbers], self._xs[numbers]] == GOAL
        return np.where(is_goal, elsewhere, numbers)

    def write(self, members: np.ndarray, ys: np.ndarray, xs: np.ndarray, codes: np.ndarray) -> None:
        self.cells[members, ys, xs], self.images[members, xs, ys] = codes, CODES[codes]
