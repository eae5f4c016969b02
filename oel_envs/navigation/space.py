"""Sampling, mutating and describing navigation levels."""

import math
from itertools import islice

import numpy as np

from oel_envs.errors import InputError, LevelError, check_choice, check_float, check_int
from oel_envs.levels import Builder, Fixed, LevelSpace
from oel_envs.levels.space import LevelLike
from oel_envs.navigation.builder import NavigationBuilder
from oel_envs.navigation.layouts import drawn_levels
from oel_envs.navigation.level import MAX_ROBOTS, MAX_SIDE, NavigationLevel

RANDOM_LEVELS_IN_SUITE = 128
_NEW_SPACE = "make a new NavigationSpace"


class NavigationSpace(LevelSpace[NavigationLevel]):
    """The generator of Rutherford et al. (2024): `size` x `size` maps, border included, not checked for a path.

    The number of walls is uniform below `fill` times the inner cells: from 0 to 47 by default.
    """

    level_type = NavigationLevel
    num_robots, size, fill = Fixed(advice=_NEW_SPACE), Fixed(advice=_NEW_SPACE), Fixed(advice=_NEW_SPACE)

    def __init__(
        self, num_robots: int = 1, size: int = 11, fill: float = 0.6, n_edits: int = 5, seed: int | None = None
    ) -> None:
        super().__init__(seed=seed)
        self.num_robots = check_int("num_robots", num_robots, 1, MAX_ROBOTS)
        self.size = check_int("size", size, 4, MAX_SIDE)
        self.fill = check_float("fill", fill, 0, 1)
        self.n_edits = check_int("n_edits", n_edits, 1, MAX_SIDE**2)
        self._border = np.pad(np.zeros((size - 2, size - 2), bool), 1, constant_values=True)
        self._inner = np.flatnonzero(~self._border)
        self._most_walls = max(int(self.fill * len(self._inner)) - 1, 0)
        if (free := len(self._inner) - self._most_walls) <= num_robots:
            raise InputError(
                f"size={size} and fill={fill} may leave {free} free cells, too few for {num_robots} robots"
            )

    def sample(self, rng: np.random.Generator | None = None) -> NavigationLevel:  # type: ignore[override]
        """Robots and goals stand on the centres of free cells. A goal may be another robot's start."""
        rng = self._rng(rng)
        wall_draw, *turns = rng.random(1 + self.num_robots).tolist()
        cells, walls = rng.permutation(self._inner), self._border.copy()
        count = int(wall_draw * (self._most_walls + 1))
        walls.ravel()[cells[:count]] = True
        free = cells[count:]
        starts = goals = free[: self.num_robots].tolist()
        while any(map(int.__eq__, starts, goals)):
            goals = rng.permutation(free)[: self.num_robots].tolist()
        return NavigationLevel.from_cells(walls, starts, [math.tau * (turn - 0.5) for turn in turns], goals)

    def mutate(self, level: NavigationLevel, rng: np.random.Generator | None = None) -> NavigationLevel:
        """Make `n_edits` edits at random cells: flip wall and floor (60%), or move a goal or a start there.

        A cell that a goal or a robot may touch is left alone.
        """
        rng, level = self._rng(rng), self.coerce(level)
        rows, starts, goals = list(level.walls), list(level.starts), list(level.goals)
        for x_draw, y_draw, edit_draw, robot_draw, turn in rng.random((self.n_edits, 5)).tolist():
            x, y = 1 + int(x_draw * (level.width - 2)), 1 + int(y_draw * (level.height - 2))
            if any(abs(x + 0.5 - place[0]) < 0.9 and abs(y + 0.5 - place[1]) < 0.9 for place in starts + goals):
                continue
            robot, cell = int(robot_draw * len(starts)), "."
            if edit_draw < 0.6:
                cell = "." if rows[y][x] == "#" else "#"
            elif edit_draw < 0.8:
                goals[robot] = x + 0.5, y + 0.5
            else:
                starts[robot] = x + 0.5, y + 0.5, math.tau * (turn - 0.5)
            rows[y] = rows[y][:x] + cell + rows[y][x + 1 :]
        return NavigationLevel(walls=tuple(rows), starts=tuple(starts), goals=tuple(goals))

    def simplest(self) -> NavigationLevel:
        """An empty room. The robots stand row by row, and each goal mirrors its start through the centre."""
        starts = [cell for cell in self._inner.tolist() if 2 * cell != self.size**2 - 1][: self.num_robots]
        goals = [self.size**2 - 1 - cell for cell in starts]
        return NavigationLevel.from_cells(self._border, starts, [math.pi / 2] * len(starts), goals)

    def describe(self, level: NavigationLevel) -> dict[str, float]:
        """Inner `walls`, `solvable` (1 if every robot has a path), and their mean `shortest_path` in cells, or 0."""
        level = self.coerce(level)
        paths = [path for path in level.shortest_paths() if path is not None]
        is_solvable = len(paths) == self.num_robots
        walls = sum(row.count("#") - 2 for row in level.walls[1:-1])
        mean_path = sum(paths) / len(paths) if is_solvable else 0.0
        return {"walls": float(walls), "solvable": float(is_solvable), "shortest_path": mean_path}

    def builder(self, mode: str = "fixed") -> Builder:
        check_choice("builder", mode, ["fixed"])
        return NavigationBuilder(self.num_robots, self._border, self._most_walls)

    def default_score(self, level: NavigationLevel) -> float:
        """The mean shortest path per inner cell; 0 if unsolvable."""
        return self.describe(level)["shortest_path"] / ((level.width - 2) * (level.height - 2))

    def suite(self, name: str) -> dict[str, NavigationLevel]:
        """Drawn levels, where they have routes enough, and solvable samples. Only `num_robots` changes a suite."""
        check_choice("suite", name, self.suite_names)
        space, rng = NavigationSpace(self.num_robots), np.random.default_rng(list(name.encode()))
        solvable = (level for level in iter(lambda: space.sample(rng), None) if level.solvable)
        sampled = enumerate(islice(solvable, RANDOM_LEVELS_IN_SUITE), 1)
        return drawn_levels(name, self.num_robots) | {f"random/{number}": level for number, level in sampled}

    def coerce(self, level: LevelLike) -> NavigationLevel:
        level = super().coerce(level)
        if (count := len(level.starts)) != self.num_robots:
            raise LevelError(
                f"the level has starts for {count}, but num_robots is {self.num_robots}: "
                f"play it in oel/NavigationTeam-v0 or navigation_v0 with num_robots={count}"
            )
        return level

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NavigationSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return (
            f"NavigationSpace(num_robots={self.num_robots}, size={self.size}, fill={self.fill}, n_edits={self.n_edits})"
        )
