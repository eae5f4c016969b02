"""The rules by which an agent builds levels, one action at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from oel_envs.levels.actions import check_actions
from oel_envs.levels.level import Level
from oel_envs.levels.observations import MAX_BATCH, check_batch_size

NOISE_SIZE = 10


class Builder(ABC):
    """Builds a batch of levels in `n_steps` steps. The spaces describe one member of the batch.

    The builder game, the `*Builder` environments and the trainers all go through these rules.
    """

    observation_space: gymnasium.Space
    action_space: gymnasium.Space
    n_steps: int
    count = 0
    steps_taken = 0

    def reset(self, count: int, rng: np.random.Generator) -> Any:
        """Start `count` blank levels, and return their observations."""
        check_batch_size("the number of levels to build", count, MAX_BATCH, self.observation_space)
        self.count, self.rng, self.steps_taken = count, rng, 0
        self.clear()
        return self.observe()

    def step(self, actions: Any) -> Any:
        """Apply one action to each level, and return the next observations."""
        if self.done or not self.count:
            raise gymnasium.error.ResetNeeded("no level is being built: call reset()")
        self.apply(check_actions(self.action_space, actions, self.count))
        self.steps_taken += 1
        return self.observe()

    @property
    def done(self) -> bool:
        return self.steps_taken >= self.n_steps

    @abstractmethod
    def clear(self) -> None:
        """Make `self.count` blank levels."""

    @abstractmethod
    def apply(self, actions: np.ndarray) -> None:
        """Carry out the valid actions of step number `self.steps_taken`."""

    @abstractmethod
    def observe(self) -> Any:
        """The batch of observations, in new arrays."""

    @abstractmethod
    def levels(self) -> Sequence[Level | None]:
        """The levels as they stand; `None` where what was built is no valid level."""

    @abstractmethod
    def draw(self) -> np.ndarray:
        """An RGB picture of the batch's first level, finished or not."""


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
