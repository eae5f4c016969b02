"""The state of grids in play, as the kernel wants it."""

from typing import Any

import numpy as np

from oel_envs.minigrid import kernel, words
from oel_envs.minigrid.cells import CELL, LAVA
from oel_envs.minigrid.drawing import draw_scene
from oel_envs.minigrid.level import MinigridLevel
from oel_envs.minigrid.scene import Scene


class Grids:
    """`count` grids of any mix of sizes."""

    def __init__(self, count: int, view_size: int) -> None:
        self.count = count
        self._images = np.zeros((count, view_size, view_size, 3), np.uint8)
        self.cells = np.zeros((count, 0), CELL)
        self.states = np.zeros((count, kernel.STATE_SIZE), np.int64)

    def place_agent(self, index: int, x: int, y: int, direction: int) -> None:
        self.states[index, : kernel.DIRECTION + 1] = x + 1, y + 1, direction
        self.states[index, kernel.VIEW] = kernel.STALE

    def start(self, index: int, level: MinigridLevel) -> None:
        height, width = (scene := level.scene).cells.shape
        if (missing := (height + 2) * (width + 2) - self.cells.shape[1]) > 0:
            self.cells = np.pad(self.cells, ((0, 0), (0, missing)))
        kernel.load(self.cells, self.states, index, scene.cells, *scene.pose, scene.carried, scene.pickup_toggles)

    def step(self, actions: np.ndarray, moving: np.ndarray, max_steps: int) -> tuple[np.ndarray, ...]:
        """Return rewards, terminated, truncated and is_success."""
        rewards, flags = np.zeros(self.count), np.zeros((3, self.count), bool)
        kernel.step_batch(self.cells, self.states, actions, moving, min(max_steps, 2**62), rewards, flags)
        return rewards, flags[0], flags[1], flags[2]

    def observe(self, see_through_walls: bool) -> dict[str, np.ndarray]:
        directions = np.empty(self.count, np.int64)
        kernel.observe_batch(self.cells, self.states, see_through_walls, self._images, directions)
        return {"direction": directions, "image": self._images.copy()}

    def is_on_lava(self, index: int) -> bool:
        x, y, width = self.states[index, [kernel.X, kernel.Y, kernel.WIDTH]]
        return bool(self.cells[index, y * width + x] == LAVA)

    def scene(self, index: int) -> Scene:
        """A copy of one grid as it stands."""
        x, y, direction, carried, pickup_toggles, _, width, height, _ = self.states[index].tolist()
        cells = self.cells[index, : width * height].reshape(height, width)[1:-1, 1:-1].copy()
        return Scene(cells, (x - 1, y - 1, direction), carried, bool(pickup_toggles))

    def render(self, index: int, mode: str | None, see_through_walls: bool) -> Any:
        scene = self.scene(index)
        if mode == "ansi":
            return words.write_text(scene)
        return draw_scene(scene, view=self.observe(see_through_walls)["image"][index])
