"""`oel/Sokoban-v0`."""

from types import MappingProxyType
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from oel_envs.errors import check_choice, check_int
from oel_envs.grids import centred_view, code_table
from oel_envs.levels import Fixed, World
from oel_envs.sokoban.level import MAX_SIDE, SokobanLevel
from oel_envs.sokoban.space import SokobanSpace

FLOOR, TARGET, BOX, PLACED_BOX, PLAYER, PLAYER_ON_TARGET = b" .$*@+"
STEP_X, STEP_Y = np.array([0, 1, 0, -1]), np.array([-1, 0, 1, 0])
CODES = code_table("#\0", ".", "@", "$", "+", "*")  # A state holds zeros beyond its level.


class SokobanEnv(World):
    """Push every box onto a target, under the rules of Boxoban (Guez et al., 2019).

    ## Actions and observations
    Up, right, down, left. A move pushes one box, unless a wall or a box is behind it. The agent sees `view_size`
    cells a side around the player or, with `view="board"`, the whole level. They are indexed [y, x], and hold
    0 floor, 1 wall, 2 target, 3 player, 4 box, 5 the player on a target, or 6 a box on one.
    ## Rewards and episode end
    A step pays -0.1, a box onto a target +1, and one off a target -1. Placing the last pays 10 more, and terminates.
    ## Levels
    Any `SokobanLevel` can be pinned. Otherwise each reset draws one from a `SokobanSpace` of the other keywords.
    """

    state_type = np.dtype([("cells", "u1", (MAX_SIDE, MAX_SIDE)), ("x", "i8"), ("y", "i8"), ("unplaced", "i8")])
    recommended = MappingProxyType(
        {
            "memory": "none",
            "encoder_size": 128,
            "memory_size": 128,
            "head_size": 32,
            "entropy": 0.01,
            "learning_rate": 0.003,
            "discount": 0.97,
            "gae_lambda": 0.8,
            "levels": 256,
            "steps_per_level": 128,
        }
    )
    draws_whole_level = True
    view, view_size, is_centred = Fixed(), Fixed(), Fixed()
    size, generator = Fixed("level_space.size"), Fixed("level_space.generator")
    max_boxes, max_walls = Fixed("level_space.max_boxes"), Fixed("level_space.max_walls")

    def __init__(
        self,
        size: int = 10,
        max_boxes: int = 4,
        max_walls: int = 35,
        generator: Literal["naive", "backward"] = "naive",
        view: Literal["centred", "board"] = "centred",
        view_size: int | None = None,
        max_steps: int = 120,
        **kwargs: Any,
    ) -> None:
        check_choice("view", view, ("centred", "board"))
        space = SokobanSpace(size, max_boxes, max_walls, generator)
        self.view, self.is_centred = view, view == "centred"
        smallest, usual = (3, 11) if self.is_centred else (size, size)
        self.view_size = check_int("view_size", usual if view_size is None else view_size, smallest, 2 * MAX_SIDE)
        space.largest = MAX_SIDE if self.is_centred else self.view_size
        super().__init__(space, max_steps=max_steps, **kwargs)
        self.observation_space = spaces.Box(0, CODES.max(), (self.view_size, self.view_size), np.uint8)
        self.action_space = spaces.Discrete(4)

    def load(self, level: SokobanLevel, state: Any, rng: np.random.Generator) -> None:
        height, width = level.cells.shape
        state["cells"][:height, :width], state["unplaced"] = level.cells, level.count("$")
        state["x"], state["y"] = level.find("+" if level.count("+") else "@")

    @staticmethod
    def rule(state: Any, action: int) -> tuple[float, bool, bool]:
        cells, dx, dy = state.cells, STEP_X[action], STEP_Y[action]
        x, y, placed = state.x + dx, state.y + dy, 0
        if cells[y, x] in (BOX, PLACED_BOX) and cells[y + dy, x + dx] in (FLOOR, TARGET):
            leaves_target, reaches_target = cells[y, x] == PLACED_BOX, cells[y + dy, x + dx] == TARGET
            cells[y, x] = TARGET if leaves_target else FLOOR
            cells[y + dy, x + dx] = PLACED_BOX if reaches_target else BOX
            placed = int(reaches_target) - int(leaves_target)
        if cells[y, x] in (FLOOR, TARGET):
            cells[state.y, state.x] = FLOOR if cells[state.y, state.x] == PLAYER else TARGET
            cells[y, x] = PLAYER if cells[y, x] == FLOOR else PLAYER_ON_TARGET
            state.x, state.y = x, y
        state.unplaced -= placed
        is_solved = state.unplaced == 0
        return placed + 10 * is_solved - 0.1, is_solved, is_solved

    @staticmethod
    def see(state: Any, out: np.ndarray, is_centred: bool) -> None:
        x, y = (state.x, state.y) if is_centred else (len(out) // 2, len(out) // 2)
        centred_view(state.cells, x, y, CODES, out)

    def draw(self) -> np.ndarray:
        assert self.level is not None
        return self.level.draw_cells(self.state["cells"][: self.level.height, : self.level.width])
