"""A replay buffer of whole episodes, from which batches of n-step transitions are drawn."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from oel_envs.errors import InputError

REWARD, CONTINUES, STEPS_LEFT = -3, -2, -1
"""A row holds the observation, the action, the next observation and then these. Value goes on where CONTINUES is 1."""
LATEST_EPISODES = 2000
_ROWS_AT_ONCE = 1024  # Several batches are drawn in one go, but no more than the cache holds.


class Table(Protocol):
    """The latest rows: row `n` is at `n % len(rows)`."""

    rows: np.ndarray
    added: int

    def add(self, rows: np.ndarray) -> None: ...


class Episode(NamedTuple):
    start: int
    length: int
    total: float


class Batch(NamedTuple):
    """Each has a row for each transition."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    """The discounted sum over up to n steps."""
    next_observations: Tensor
    discounts: Tensor
    """Gamma to the power of those steps, or 0 where value ends."""


def row_width(observation_size: int, action_size: int) -> int:
    return 2 * observation_size + action_size - REWARD


def episodes_of(steps: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """The rows of episodes that were played side by side.

    Each step gives, for all of them: who is playing, the observations, the actions, the next observations, the rewards,
    and where value ends.
    """
    playing, *vectors, rewards, value_ends = map(np.array, zip(*steps, strict=True))
    steps_left = playing.sum(0) - 1 - np.arange(len(playing))[:, None]
    rows = np.concatenate([*vectors, np.stack([rewards, ~value_ends, steps_left], 2)], 2, dtype=np.float32)
    if not np.isfinite(rows[playing]).all():
        raise InputError("an actor gave an action that is NaN or infinite")
    return [rows[:length, index].copy() for index, length in enumerate(playing.sum(0))]


class ReplayBuffer:
    def __init__(self, table: Table, observation_size: int) -> None:
        self.table = table
        self.observation = slice(0, observation_size)
        self.action = slice(observation_size, REWARD - observation_size)
        self.next_observation = slice(REWARD - observation_size, REWARD)
        self.episodes: deque[Episode] = deque(maxlen=LATEST_EPISODES)
        """The latest of those that are still whole."""

    def find_episodes(self) -> None:
        """After the table has been loaded."""
        table, first = self.table, self.table.added - len(self)
        ends = first + 1 + np.flatnonzero(table.rows[np.arange(first, table.added) % len(table.rows), STEPS_LEFT] == 0)
        bounds = [first, *ends.tolist()][-LATEST_EPISODES - 1 :]
        for start, end in pairwise(bounds):
            self._note(start, self.rows(np.arange(start, end)))

    def __len__(self) -> int:
        return min(self.table.added, len(self.table.rows))

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        return self.table.rows.take(numbers % len(self.table.rows), 0)

    def add(self, episode: np.ndarray) -> None:
        self.table.add(episode)
        self._note(self.table.added - len(episode), episode)

    def _note(self, start: int, rows: np.ndarray) -> None:
        self.episodes.append(Episode(start, len(rows), float(rows[:, REWARD].sum(dtype=np.float64))))
        # One that begins with the oldest row goes too, since a resumed run cannot tell whether it is whole.
        while self.episodes and self.episodes[0].start <= self.table.added - len(self.table.rows):
            self.episodes.popleft()

    def _draw(self, count: int, recency: float, rng: np.random.Generator) -> np.ndarray:
        if recency == 1:  # Stored runs go on with the draws that they began with.
            return rng.integers(len(self), size=count)
        ages = (len(self) * rng.random(count) ** recency).astype(np.int64)
        return (self.table.added - 1 - ages) % len(self.table.rows)

    def batches(
        self,
        count: int,
        size: int,
        rng: np.random.Generator,
        *,
        n_step: int,
        gamma: float,
        rewards: Callable[[np.ndarray], np.ndarray],
        normalise: Callable[[np.ndarray], np.ndarray],
        device: str,
        recency: float = 1.0,
    ) -> Iterator[Batch]:
        """`rewards` gives the reward of each of some rows. No transition spans two episodes.

        A transition's age, as a share of the buffer, is a uniform draw to the power `recency`.
        """
        ahead, at_once = np.arange(n_step)[:, None], max(1, _ROWS_AT_ONCE // size)
        for done in range(0, count, at_once):
            starts = self._draw(min(at_once, count - done) * size, recency, rng)
            further = np.minimum(self.table.rows[starts, STEPS_LEFT], n_step - 1).astype(np.int64)
            rows = self.rows(starts + np.minimum(ahead, further))
            paid = rewards(rows.reshape(-1, rows.shape[-1])).reshape(n_step, -1)
            columns = (
                normalise(rows[0, :, self.observation]),
                rows[0, :, self.action],
                (paid * gamma**ahead * (ahead <= further)).sum(0)[:, None],
                normalise(rows[-1, :, self.next_observation]),
                (rows[-1, :, CONTINUES] * gamma ** (further + 1))[:, None],
            )
            tensors = (torch.from_numpy(np.ascontiguousarray(column, np.float32)).to(device) for column in columns)
            yield from map(Batch, *(tensor.split(size) for tensor in tensors))
