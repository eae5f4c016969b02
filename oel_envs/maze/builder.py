"""The two sets of rules for building a maze."""

import numpy as np
from gymnasium import spaces

from oel_envs.grids.gridworld import AGENTS
from oel_envs.levels import Builder
from oel_envs.maze.cells import CODES, FLOOR, GOAL, WALL, blank_cells, image_space
from oel_envs.maze.level import MazeLevel

NOISE_SIZE = 50
PLACE_WALL, PLACE_GOAL, PLACE_AGENT = range(3)
_NOWHERE = -1


class MazeBuilder(Builder):
    """What both builders share: `n_walls + 2` steps on an empty interior, whose cells are numbered row by row.

    The builder sees the whole grid as `image`, in Minigrid's codes and [x, y] axes, the `step` number, and `noise`.
    The agent's direction is random.
    """

    def __init__(self, size: int, n_walls: int) -> None:
        self.size = size
        self.n_steps = n_walls + 2
        self.observation_space = spaces.Dict(
            {
                "image": image_space(size + 2),
                "step": spaces.Discrete(self.n_steps + 1),
                "noise": spaces.Box(0, 1, (NOISE_SIZE,), np.float32),
            }
        )

    def clear(self) -> None:
        self._cells = np.tile(blank_cells(self.size), (self.count, 1, 1))
        self._images = np.tile(CODES[self._cells[0]], (self.count, 1, 1, 1))
        agents = np.frombuffer(AGENTS.encode(), np.uint8)[self.rng.integers(4, size=self.count)]
        self._characters = np.stack([np.full_like(agents, WALL), np.full_like(agents, GOAL), agents])
        self._places = {piece: np.full(self.count, _NOWHERE) for piece in (PLACE_GOAL, PLACE_AGENT)}

    def observe(self) -> dict[str, np.ndarray]:
        return {
            "image": self._images.copy(),
            "noise": self.rng.random((self.count, NOISE_SIZE), np.float32),
            "step": np.full(self.count, self.steps_taken),
        }

    def levels(self) -> list[MazeLevel | None]:
        complete = (self._places[PLACE_GOAL] != _NOWHERE) & (self._places[PLACE_AGENT] != _NOWHERE)
        return [
            MazeLevel.from_cells(cells) if valid else None for cells, valid in zip(self._cells, complete, strict=True)
        ]

    def draw(self) -> np.ndarray:
        from oel_envs.maze.drawing import draw_cells

        return draw_cells(self._cells[0])

    def _place(self, piece: int, members: np.ndarray, places: np.ndarray) -> None:
        """Put a piece where the cell is free. A goal or agent that already stands elsewhere moves."""
        free = self._cells[members, places // self.size + 1, places % self.size + 1] == FLOOR
        members, places = members[free], places[free]
        if piece != PLACE_WALL:
            standing = members[self._places[piece][members] != _NOWHERE]
            self._write(standing, self._places[piece][standing], FLOOR)
            self._places[piece][members] = places
        self._write(members, places, self._characters[piece, members])

    def _write(self, members: np.ndarray, places: np.ndarray, characters: np.ndarray | int) -> None:
        y, x = places // self.size + 1, places % self.size + 1
        self._cells[members, y, x] = characters
        self._images[members, x, y] = CODES[characters]


class FixedMazeBuilder(MazeBuilder):
    """PAIRED's builder: each action is a cell, for the goal, then the agent, then each wall.

    An agent aimed at the goal lands on a random other cell. A wall on an occupied cell does nothing.
    """

    def __init__(self, size: int, n_walls: int) -> None:
        super().__init__(size, n_walls)
        self.action_space = spaces.Discrete(size * size)

    def apply(self, actions: np.ndarray) -> None:
        piece = {0: PLACE_GOAL, 1: PLACE_AGENT}.get(self.steps_taken, PLACE_WALL)
        if piece == PLACE_AGENT:
            elsewhere = (actions + self.rng.integers(1, self.size**2, self.count)) % self.size**2
            actions = np.where(actions == self._places[PLACE_GOAL], elsewhere, actions)
        self._place(piece, np.arange(self.count), actions)


class RelaxedMazeBuilder(MazeBuilder):
    """Watts' builder: each action is (place or not, which object, where). Objects are 0 wall, 1 goal, 2 agent.

    Placing on an occupied cell does nothing. Without both a goal and an agent there is no level.
    """

    def __init__(self, size: int, n_walls: int) -> None:
        super().__init__(size, n_walls)
        self.action_space = spaces.MultiDiscrete([2, 3, size * size])

    def apply(self, actions: np.ndarray) -> None:
        placing, pieces, places = actions.T
        for piece in (PLACE_WALL, PLACE_GOAL, PLACE_AGENT):
            members = np.flatnonzero((placing == 1) & (pieces == piece))
            self._place(piece, members, places[members])


BUILDERS: dict[str, type[MazeBuilder]] = {"fixed": FixedMazeBuilder, "relaxed": RelaxedMazeBuilder}
