"""The state of mazes in play, as the kernel wants it."""

from typing import Any

import numpy as np

from oel_envs.grids.gridworld import AGENTS
from oel_envs.grids.sight import hide_unseen
from oel_envs.grids.tiles import tint_view
from oel_envs.maze import kernel
from oel_envs.maze.cells import draw_cells
from oel_envs.maze.level import MazeLevel

MAX_CELLS = 2**31


class Mazes:
    """`count` mazes of any mix of sizes. Without `max_steps`, each has twice as many steps as it has cells."""

    def __init__(self, count: int, view_size: int, max_steps: int | None = None) -> None:
        self.count, self.view_size, self.max_steps = count, view_size, max_steps
        self.cells = np.zeros((count, 0), np.uint8)
        self.states = np.zeros((count, kernel.STATE_SIZE), np.int64)
        self._loaded: list[MazeLevel | None] = [None] * count

    def set_limit(self, max_steps: int | None) -> None:
        """Change the time limit, for the episodes under way too."""
        self.max_steps, states = max_steps, self.states
        states[:, kernel.MAX_STEPS] = max_steps or 2 * states[:, kernel.WIDTH] * states[:, kernel.HEIGHT]

    def start(self, index: int, level: MazeLevel) -> None:
        if level is self._loaded[index]:
            kernel.restart(self.states, index)
            return
        text = "".join(level.rows).encode()
        if len(text) > self.cells.shape[1]:
            # With room to spare, ever larger mazes do not each cost a copy of the batch.
            room = max(len(text), min(self.cells.shape[1] * 3 // 2, MAX_CELLS // self.count))
            narrow, self.cells = self.cells, np.zeros((self.count, room), np.uint8)
            self.cells[:, : narrow.shape[1]] = narrow
        kernel.load(self.cells, self.states, index, text, level.width, self.max_steps or 2 * len(text))
        self._loaded[index] = level

    def step(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return rewards, terminated, truncated and is_success."""
        rewards, terminated, truncated = np.zeros(self.count), np.zeros(self.count, bool), np.zeros(self.count, bool)
        kernel.step_batch(self.cells, self.states, actions, moving, rewards, terminated, truncated)
        return rewards, terminated, truncated, terminated.copy()

    def observe(self, see_through_walls: bool) -> dict[str, np.ndarray]:
        images = np.zeros((self.count, self.view_size, self.view_size, 3), np.uint8)
        directions = np.empty(self.count, np.int64)
        kernel.observe_batch(self.cells, self.states, images, directions)
        if not see_through_walls:
            hide_unseen(images)
        return {"direction": directions, "image": images}

    def step_first(self, action: int | None, see_through_walls: bool) -> tuple[float, dict[str, Any]]:
        """The first maze's reward and observation, for less than a batch of one costs. `None` only looks."""
        image = np.zeros((self.view_size, self.view_size, 3), np.uint8)
        reward = kernel.step_first(self.cells, self.states, -1 if action is None else action, image)
        if not see_through_walls:
            hide_unseen(image[None])
        return reward, {"direction": self.states[0, kernel.DIRECTION], "image": image}

    def render(self, index: int, mode: str | None, see_through_walls: bool) -> Any:
        x, y, direction, _, _, width, height, *_ = self.states[index].tolist()
        grid = self.cells[index, : width * height].reshape(height, width).copy()
        grid[y, x] = ord(AGENTS[direction])
        if mode == "ansi":
            return "".join(row.tobytes().decode() + "\n" for row in grid)
        picture = draw_cells(grid)
        tint_view(picture, len(picture) // height, x, y, direction, self.view_size)
        return picture
