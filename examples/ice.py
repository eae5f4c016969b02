"""A whole new game: slide over ice until a wall stops you, and pick up every gem on the way."""

from typing import Any

import gymnasium as gym
import numpy as np

import oel_envs
from oel_envs.grids import centred_view, code_table

WALL, FLOOR, GEM = b"#.G"
STEP_X, STEP_Y = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])  # Up, right, down, left.
CODES = code_table("#", "G")  # The agent sees a wall as 1, a gem as 2, and ice as 0.


class Ice(oel_envs.World):
    state_type = np.dtype([("cells", "u1", (9, 9)), ("x", "i8"), ("y", "i8"), ("gems", "i8")])

    def __init__(self, max_steps: int = 32, **kwargs: Any) -> None:
        space = oel_envs.GridSpace("ice", 9, 9, {"A": (1, 1), "G": (1, 4), "#": (0, 16)})
        super().__init__(space, max_steps=max_steps, **kwargs)
        self.observation_space = gym.spaces.Box(0, 2, (9, 9), np.uint8)
        self.action_space = gym.spaces.Discrete(4)

    def load(self, level: oel_envs.TileLevel, state: Any, rng: np.random.Generator) -> None:
        state["cells"] = level.cells
        state["x"], state["y"] = level.find("A")
        state["gems"] = level.count("G")

    @staticmethod
    def rule(state: Any, action: int) -> tuple[float, bool, bool]:
        dx, dy = STEP_X[action], STEP_Y[action]
        while state.cells[state.y + dy, state.x + dx] != WALL:
            state.x += dx
            state.y += dy
            if state.cells[state.y, state.x] == GEM:
                state.cells[state.y, state.x] = FLOOR
                state.gems -= 1
        won = state.gems == 0
        return 1.0 if won else 0.0, won, won

    @staticmethod
    def see(state: Any, out: np.ndarray) -> None:
        centred_view(state.cells, state.x, state.y, CODES, out)


oel_envs.register("Ice-v0", Ice)
