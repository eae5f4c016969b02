"""The rules for building a navigation level."""

import numpy as np
from gymnasium import spaces

from oel_envs.levels import Builder
from oel_envs.navigation.level import NavigationLevel

NOISE_SIZE = 50
WALL, START, GOAL = range(3)


class NavigationBuilder(Builder):
    """Each action is an inner cell, counted row by row: for each robot's goal and then its start, and then each wall.

    A goal aimed at a goal, or a start aimed at a start or at its own goal, lands on a random cell that is allowed.
    A wall on an occupied cell does nothing, and headings are random. The builder sees the `step` number, `noise`, and
    an `image` indexed [y, x], whose channels are the walls, the starts and the goals, with robots counted from 1.
    """

    def __init__(self, num_robots: int, border: np.ndarray, n_walls: int) -> None:
        self._num_robots, self._border, self._inner = num_robots, border, np.flatnonzero(~border)
        self.n_steps = 2 * num_robots + n_walls
        highest = np.tile(np.array([1, num_robots, num_robots], np.uint8), (*border.shape, 1))
        self.action_space = spaces.Discrete(len(self._inner))
        self.observation_space = spaces.Dict(
            {
                "image": spaces.Box(0, highest, dtype=np.uint8),
                "step": spaces.Discrete(self.n_steps + 1),
                "noise": spaces.Box(0, 1, (NOISE_SIZE,), np.float32),
            }
        )

    def clear(self) -> None:
        self._cells = np.zeros((self.count, self._border.size, 3), np.uint8)
        self._cells[:, :, WALL] = self._border.ravel()
        self._headings = self.rng.uniform(-np.pi, np.pi, (self.count, self._num_robots))

    def apply(self, actions: np.ndarray) -> None:
        members, cells = np.arange(self.count), self._inner[actions]
        robot, is_start = divmod(self.steps_taken, 2)
        if robot >= self._num_robots:
            self._cells[members, cells, WALL] |= ~self._cells[members, cells].any(1)
            return
        channel = START if is_start else GOAL
        is_barred = self._cells[:, :, [WALL, channel]].any(2) | (self._cells[:, :, GOAL] == robot + 1)
        elsewhere = np.where(is_barred, -1, self.rng.random(is_barred.shape)).argmax(1)
        self._cells[members, np.where(is_barred[members, cells], elsewhere, cells), channel] = robot + 1

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "image": self._cells.reshape(self.count, *self._border.shape, 3).copy(),
            "noise": self.rng.random((self.count, NOISE_SIZE), np.float32),
            "step": np.full(self.count, self.steps_taken),
        }

    def levels(self) -> list[NavigationLevel | None]:
        if self.steps_taken < 2 * self._num_robots:
            return [None] * self.count
        robots = np.arange(1, self._num_robots + 1)[:, None]
        starts, goals = ((self._cells[:, None, :, part] == robots).argmax(2).tolist() for part in (START, GOAL))
        walls = self._cells[:, :, WALL].reshape(self.count, *self._border.shape)
        return list(map(NavigationLevel.from_cells, walls, starts, self._headings.tolist(), goals))

    def draw(self) -> np.ndarray:
        from oel_envs.navigation.drawing import Picture

        image = self._cells[0].reshape(*self._border.shape, 3).astype(int)
        picture = Picture(image[:, :, WALL])
        for y, x in np.argwhere(image[:, :, GOAL]):
            picture.goal(image[y, x, GOAL] - 1, x + 0.5, y + 0.5)
        for y, x in np.argwhere(image[:, :, START]):
            robot = image[y, x, START] - 1
            picture.body(robot, x + 0.5, y + 0.5, self._headings[0, robot])
        return picture.pixels()
