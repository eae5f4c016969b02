"""Sampling, mutating and describing mazes."""

from collections.abc import Callable
from functools import cache

import numpy as np

from oel_envs.errors import check_int
from oel_envs.grids.gridworld import AGENTS
from oel_envs.levels import Builder, LevelSpace
from oel_envs.levels.settings import Fixed
from oel_envs.maze.builder import MazeBuilder
from oel_envs.maze.cells import FLOOR, GOAL, WALL, blank_cells
from oel_envs.maze.level import MAX_SIDE, MazeLevel
from oel_envs.maze.suites import SUITE_NAMES, suite

MAX_WALLS = 10 * MAX_SIDE**2


class MazeSpace(LevelSpace[MazeLevel]):
    """Samples `size` x `size` interiors with `n_walls` walls drawn with replacement. Mutates mazes of any size."""

    level_type = MazeLevel
    suite_names, default_suite = SUITE_NAMES, "clean-test"
    size = Fixed(advice="make a new MazeSpace")

    def __init__(self, size: int = 13, n_walls: int = 60, n_edits: int = 5, seed: int | None = None) -> None:
        super().__init__(seed=seed)
        self.size = check_int("size", size, 2, MAX_SIDE - 2)
        self.n_walls = check_int("n_walls", n_walls, 0, MAX_WALLS)
        self.n_edits = check_int("n_edits", n_edits, 1, MAX_SIDE**2)
        self._blank = np.frombuffer(b"\n".join(map(bytes, blank_cells(size))), np.uint8).copy()
        self._interior = np.flatnonzero(self._blank == FLOOR)

    def sample(self, rng: np.random.Generator | None = None) -> MazeLevel:  # type: ignore[override]
        """Walls first; then agent, direction and goal, uniformly on what is free."""
        cells = np.empty(len(self._blank), np.uint8)
        _scatter_kernel()(self._blank, self._interior, self._rng(rng).random(self.n_walls + 3), cells)
        return MazeLevel._from_valid_text(cells.tobytes().decode())

    def mutate(self, level: MazeLevel, rng: np.random.Generator | None = None) -> MazeLevel:
        """Make `n_edits` edits at random cells: flip wall and floor (80%), or move the goal or the agent there."""
        rng = self._rng(rng)
        level = self.coerce(level)
        cells = level.cells.copy()
        pieces = [level.goal, level.start]
        for x_draw, y_draw, edit_draw in rng.random((self.n_edits, 3)).tolist():
            x, y = 1 + int(x_draw * (level.width - 2)), 1 + int(y_draw * (level.height - 2))
            if (x, y) in pieces:
                continue
            if edit_draw < 0.8:
                cells[y, x] = FLOOR if cells[y, x] == WALL else WALL
            else:
                moves_agent = edit_draw >= 0.9
                old_x, old_y = pieces[moves_agent]
                cells[old_y, old_x], cells[y, x] = FLOOR, ord(AGENTS[rng.integers(4)]) if moves_agent else GOAL
                pieces[moves_agent] = (x, y)
        return MazeLevel._from_valid_text(b"\n".join([row.tobytes() for row in cells]).decode())

    def simplest(self) -> MazeLevel:
        return MazeLevel.empty(self.size)

    def describe(self, level: MazeLevel) -> dict[str, float]:
        """Inner `walls`, `solvable` (1 or 0), and `shortest_path` in actions (0 if unsolvable)."""
        level = self.coerce(level)
        path = level.shortest_path() or 0
        walls = np.count_nonzero(level.walls[1:-1, 1:-1])
        return {"walls": float(walls), "solvable": float(path > 0), "shortest_path": float(path)}

    def builder(self, mode: str = "fixed") -> Builder:
        return MazeBuilder(mode, self.size, self.n_walls)

    def default_score(self, level: MazeLevel) -> float:
        """The shortest path per interior cell; 0 if unsolvable."""
        return (level.shortest_path() or 0) / ((level.width - 2) * (level.height - 2))

    def suite(self, name: str) -> dict[str, MazeLevel]:
        return suite(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, MazeSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return f"MazeSpace(size={self.size}, n_walls={self.n_walls}, n_edits={self.n_edits})"


@cache
def _scatter_kernel() -> Callable[..., None]:
    from oel_envs.maze.kernel import scatter

    return scatter
