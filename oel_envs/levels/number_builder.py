"""The builder of levels that are a fixed list of numbers."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from oel_envs.levels.builder import Builder
from oel_envs.levels.level import Level

NOISE_SIZE = 10


class NumberBuilder(Builder):
    """Each step sets one number, with an action from -1 (its lowest value) to 1 (its highest).

    The builder sees one vector, as students of such levels usually do, since PettingZoo wants one type for all agents:
    the numbers so far as shares from 0 to 1, which is next (one-hot), and noise. `make_level` turns the shares and a
    generator, for any seed that the level needs, into the level.
    """

    def __init__(self, count: int, make_level: Callable[[np.ndarray, np.random.Generator], Level]) -> None:
        self.n_steps, self._make_level = count, make_level
        self.action_space = spaces.Box(-1, 1, (1,), np.float32)
        self.observation_space = spaces.Box(0, 1, (2 * count + NOISE_SIZE,), np.float32)

    def clear(self) -> None:
        self._shares = np.zeros((self.count, self.n_steps), np.float32)
        self._seeds = self.rng.integers(2**63, size=self.count)

    def apply(self, actions: np.ndarray) -> None:
        self._shares[:, self.steps_taken] = (actions[:, 0].clip(-1, 1) + 1) / 2

    def observe(self) -> np.ndarray:
        next_number = np.broadcast_to(np.arange(self.n_steps) == self.steps_taken, self._shares.shape)
        return np.hstack([self._shares, next_number, self.rng.random((self.count, NOISE_SIZE), np.float32)])

    def levels(self) -> list[Level]:
        return [
            self._make_level(shares, np.random.default_rng(seed))
            for shares, seed in zip(self._shares, self._seeds, strict=True)
        ]

    def draw(self) -> np.ndarray:
        return self.levels()[0].draw()
