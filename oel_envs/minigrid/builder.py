"""The two sets of rules for building a Minigrid level."""

from enum import IntEnum

import numpy as np
from gymnasium import spaces

from oel_envs.grids.gridworld import Thing
from oel_envs.levels import Builder
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.edits import draw_line
from oel_envs.minigrid.level import MinigridLevel
from oel_envs.minigrid.scene import Scene

NOISE_SIZE = 50
_NOWHERE = -1


class Piece(IntEnum):
    """A line runs through the chosen cell, which becomes its opening, the shorter way across the room there."""

    WALL, LAVA, GOAL, AGENT, KEY, GAP_LINE, DOOR_LINE, LOCKED_LINE, LAVA_LINE = range(9)


class MinigridBuilder(Builder):
    """What both builders share: steps on an empty interior of `size` x `size` cells, which are numbered row by row.

    The builder sees the whole grid as `image`, in Minigrid's codes and [x, y] axes, the `step` number, and `noise`.
    A piece on an occupied cell does nothing. Keys and doors share one random colour. The agent's direction is random.
    """

    def __init__(self, size: int, n_walls: int) -> None:
        self.size = size
        lines = [Piece.LOCKED_LINE, Piece.DOOR_LINE, Piece.GAP_LINE, Piece.DOOR_LINE, Piece.LAVA_LINE]
        self.order = [*lines, Piece.GOAL, Piece.AGENT, Piece.KEY, *[Piece.WALL] * n_walls, Piece.LAVA, Piece.LAVA]
        self.n_steps = len(self.order)
        self.observation_space = spaces.Dict(
            {
                "image": c.image_space(size + 2, shows_agent=True),
                "step": spaces.Discrete(self.n_steps + 1),
                "noise": spaces.Box(0, 1, (NOISE_SIZE,), np.float32),
            }
        )

    def clear(self) -> None:
        self._cells = np.tile(c.walled_room(self.size + 2, self.size + 2), (self.count, 1, 1))
        self._colours = self.rng.integers(c.COLOUR_COUNT, size=self.count).tolist()
        self._directions = self.rng.integers(4, size=self.count)

    def observe(self) -> dict[str, np.ndarray]:
        images = c.CODES[self._cells.swapaxes(1, 2) & c.LOOK]
        members, ys, xs = (self._cells == c.AGENT).nonzero()
        images[members, xs, ys] = Thing.AGENT, 0, 0
        images[members, xs, ys, 2] = self._directions[members]
        noise = self.rng.random((self.count, NOISE_SIZE), np.float32)
        return {"image": np.ascontiguousarray(images), "noise": noise, "step": np.full(self.count, self.steps_taken)}

    def levels(self) -> list[MinigridLevel | None]:
        scenes = map(self._scene, range(self.count))
        return [
            MinigridLevel.from_scene(scene) if scene.pose[0] != _NOWHERE and c.GREEN_GOAL in scene.cells else None
            for scene in scenes
        ]

    def draw(self) -> np.ndarray:
        from oel_envs.minigrid.drawing import draw_scene

        return draw_scene(self._scene(0))

    def _scene(self, member: int) -> Scene:
        cells = self._cells[member].copy()
        y, x = next(iter(np.argwhere(cells == c.AGENT).tolist()), (_NOWHERE, _NOWHERE))
        cells[cells == c.AGENT] = c.EMPTY
        return Scene(cells, (x, y, int(self._directions[member])))

    def _place(self, member: int, piece: int, number: int) -> None:
        """A goal or an agent that already stands elsewhere moves."""
        cells, place, colour = self._cells[member], self._cell_numbered(number), self._colours[member]
        if cells[place] != c.EMPTY:
            return
        if piece in _OPENINGS:
            opening = c.coloured(_OPENINGS[piece], colour) if _OPENINGS[piece] else c.EMPTY
            is_vertical = _run(cells[:, place[1]], place[0]) <= _run(cells[place[0]], place[1])
            draw_line(cells, place, is_vertical, c.LAVA if piece == Piece.LAVA_LINE else c.GREY_WALL, opening)
            return
        if piece in (Piece.GOAL, Piece.AGENT):
            cells[cells == _SINGLES[piece]] = c.EMPTY
        cells[place] = c.coloured(c.KEY, colour) if piece == Piece.KEY else _SINGLES[piece]

    def _cell_numbered(self, number: int) -> tuple[int, int]:
        return number // self.size + 1, number % self.size + 1


class FixedMinigridBuilder(MinigridBuilder):
    """Each action is the cell for the next piece in `order`: five lines, goal, agent, key, each wall, and two of lava.

    A goal, an agent or a key that is aimed at an occupied cell lands on a random free one.
    """

    def __init__(self, size: int, n_walls: int) -> None:
        super().__init__(size, n_walls)
        self.action_space = spaces.Discrete(size * size)

    def apply(self, actions: np.ndarray) -> None:
        piece = self.order[self.steps_taken]
        for member, number in enumerate(actions.tolist()):
            if piece in (Piece.GOAL, Piece.AGENT, Piece.KEY) and self._cells[member][self._cell_numbered(number)]:
                number = self.rng.choice(np.flatnonzero(self._cells[member, 1:-1, 1:-1] == c.EMPTY))
            self._place(member, piece, number)


class RelaxedMinigridBuilder(MinigridBuilder):
    """Each action is (place or not, which `Piece`, where). Without both a goal and an agent there is no level."""

    def __init__(self, size: int, n_walls: int) -> None:
        super().__init__(size, n_walls)
        self.action_space = spaces.MultiDiscrete([2, len(Piece), size * size])

    def apply(self, actions: np.ndarray) -> None:
        for member, (placing, piece, number) in enumerate(actions.tolist()):
            if placing:
                self._place(member, piece, number)


def _run(line: np.ndarray, at: int) -> int:
    """The number of empty cells in a row around one of them."""
    values = [bool(value) for value in line.tolist()]
    return values.index(True, at) - at + values[at::-1].index(True) - 1


_SINGLES: dict[int, int] = {Piece.WALL: c.GREY_WALL, Piece.LAVA: c.LAVA, Piece.GOAL: c.GREEN_GOAL, Piece.AGENT: c.AGENT}
_OPENINGS: dict[int, int] = {
    Piece.GAP_LINE: c.EMPTY,
    Piece.DOOR_LINE: c.CLOSED_DOOR,
    Piece.LOCKED_LINE: c.LOCKED_DOOR,
    Piece.LAVA_LINE: c.EMPTY,
}
BUILDERS: dict[str, type[MinigridBuilder]] = {"fixed": FixedMinigridBuilder, "relaxed": RelaxedMinigridBuilder}
