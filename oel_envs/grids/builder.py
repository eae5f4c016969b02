"""The rules for building a level on any grid."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from oel_envs.errors import check_choice
from oel_envs.levels import Builder, Level

NOISE_SIZE = 50


class Piece(NamedTuple):
    code: int
    fewest: int = 0
    most: int = 2**62
    moves: bool = False
    """Whether placing it again moves it."""


class GridBuilder(Builder):
    """Puts `pieces` on the `floor` of a `blank` grid, whose free cells are numbered row by row.

    In the mode "fixed" (PAIRED's) an action is the cell for the next piece of `order`: by default those that a level
    needs, and then the optional ones. In "relaxed" (Watts') it is (place or not, which piece, where). A piece on an
    occupied cell, or beyond its count, is left out; but in "fixed" a needed one lands on a random free cell. With too
    few of any piece there is no level.

    The builder sees one vector: a flag for each cell and piece, which step is next (one-hot), and noise.
    """

    def __init__(
        self,
        mode: str,
        blank: np.ndarray,
        floor: int,
        pieces: Sequence[Piece],
        make_level: Callable[[np.ndarray], Level],
        draw_cells: Callable[[np.ndarray], np.ndarray],
        order: Sequence[int] | None = None,
    ) -> None:
        check_choice("builder", mode, ("fixed", "relaxed"))
        self.mode, self._blank, self._floor = mode, blank, floor
        self._make_level, self._draw_cells = make_level, draw_cells
        self._ys, self._xs = np.nonzero(blank == floor)
        self._codes, self._fewest, self._most, self._moves = np.array([piece for piece in pieces if piece.most]).T
        kinds, room = np.arange(len(self._codes)), len(self._xs)
        self.order = order or [*kinds.repeat(self._fewest), *kinds.repeat(self._most - self._fewest)][:room]
        self.n_steps = len(self.order)
        self.needed_steps = range(self._fewest.sum())
        self.action_space = spaces.Discrete(room) if mode == "fixed" else spaces.MultiDiscrete([2, len(kinds), room])
        self.observation_space = spaces.Box(0, 1, (room * len(kinds) + self.n_steps + NOISE_SIZE,), np.float32)

    def clear(self) -> None:
        self.cells = np.tile(self._blank, (self.count, 1, 1))
        self.codes = np.tile(self._codes.astype(self._blank.dtype), (self.count, 1))
        self._placed = np.zeros(self.codes.shape, np.int64)

    def apply(self, actions: np.ndarray) -> None:
        if self.mode == "fixed":
            members, pieces = np.arange(self.count), np.full(self.count, self.order[self.steps_taken])
            numbers = self.redirect(actions) if self.steps_taken in self.needed_steps else actions
        else:
            members = actions[:, 0].nonzero()[0]
            _, pieces, numbers = actions[members].T
        ys, xs = self._ys[numbers], self._xs[numbers]
        allowed = (self.cells[members, ys, xs] == self._floor) & (self._placed[members, pieces] < self._most[pieces])
        members, pieces, ys, xs = members[allowed], pieces[allowed], ys[allowed], xs[allowed]
        moved = np.flatnonzero(self._moves[pieces] * self._placed[members, pieces])
        if len(moved):
            codes = self.codes[members[moved], pieces[moved], None, None]
            which, old_ys, old_xs = np.nonzero(self.cells[members[moved]] == codes)
            self.write(members[moved[which]], old_ys, old_xs, np.full(len(which), self._floor))
        self._placed[members, pieces] += 1
        self.write(members, ys, xs, self.codes[members, pieces])

    def redirect(self, numbers: np.ndarray) -> np.ndarray:
        """Each member's cell or, if that is occupied, a random free one."""
        taken = self.cells[:, self._ys, self._xs] != self._floor
        elsewhere = (self.rng.random(taken.shape) - taken).argmax(1)
        return np.where(taken[np.arange(self.count), numbers], elsewhere, numbers)

    def write(self, members: np.ndarray, ys: np.ndarray, xs: np.ndarray, codes: np.ndarray) -> None:
        self.cells[members, ys, xs] = codes

    def observe(self) -> Any:
        flags = (np.arange(256)[:, None] == self._codes).take(self.cells[:, self._ys, self._xs], 0)
        next_step = np.broadcast_to(np.arange(self.n_steps) == self.steps_taken, (self.count, self.n_steps))
        return np.hstack([flags.reshape(self.count, -1), next_step, self._noise()])

    def levels(self) -> list[Level | None]:
        complete = np.all(self._placed >= self._fewest, axis=1)
        return [self._make_level(cells) if valid else None for cells, valid in zip(self.cells, complete, strict=True)]

    def draw(self) -> np.ndarray:
        return self._draw_cells(self.cells[0])

    def _noise(self) -> np.ndarray:
        return self.rng.random((self.count, NOISE_SIZE), np.float32)


class ImageBuilder(GridBuilder):
    """Sees the whole grid as `image`, in Minigrid's codes and [x, y] axes, the `step` number, and `noise`.

    A subclass keeps `images` up to date.
    """

    images: np.ndarray

    def __init__(self, image_space: spaces.Box, *rules: Any) -> None:
        super().__init__(*rules)
        noise, step = spaces.Box(0, 1, (NOISE_SIZE,), np.float32), spaces.Discrete(self.n_steps + 1)
        self.observation_space = spaces.Dict({"image": image_space, "step": step, "noise": noise})

    def observe(self) -> dict[str, np.ndarray]:
        return {"image": self.images.copy(), "noise": self._noise(), "step": np.full(self.count, self.steps_taken)}
