"""A replay buffer of whole episodes, from which batches of n-step transitions are drawn."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from oel_envs.agents.off_policy.ring import Ring

REWARD, CONTINUES, STEPS_LEFT = -3, -2, -1
"""A row holds the observation, the action, the next observation and then these. Value goes on where CONTINUES is 1."""
LATEST_EPISODES = 2000
OfRows = Callable[[np.ndarray], np.ndarray]
_ROWS_AT_ONCE = 1024  # Several batches are drawn in one go, but no more than the cache holds.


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
    following_observations: Tensor
    """After one step, where `next_observations` are after those n."""


def episodes_of(steps: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """The rows of episodes that were played side by side.

    Each step gives, for all of them: who is playing, the observations, the actions, the next observations, the rewards,
    and where value ends.
    """
    playing, *vectors, rewards, value_ends = map(np.array, zip(*steps, strict=True))
    steps_left = playing.sum(0) - 1 - np.arange(len(playing))[:, None]
    rows = np.concatenate([*vectors, np.stack([rewards, ~value_ends, steps_left], 2)], 2, dtype=np.float32)
    return [rows[:length, index].copy() for index, length in enumerate(playing.sum(0))]


def returns_of(episodes: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([episode[:, REWARD].sum(dtype=np.float64) for episode in episodes])


@dataclass(eq=False)
class ReplayBuffer:
    """The latest `capacity` transitions. `save` writes those that are new into `folder`."""

    folder: Path
    capacity: int
    observation_size: int
    action_size: int
    batch_size: int = 128
    n_step: int = 1
    discount: float = 0.99
    recency: float = 1.0
    """A drawn transition's age, as a fraction of the buffer, is a uniform number to this power."""
    device: str = "cpu"

    def __post_init__(self) -> None:
        seen, both = self.observation_size, self.observation_size + self.action_size
        self.observation, self.action, self.next_observation = slice(0, seen), slice(seen, both), slice(both, REWARD)
        self.table = Ring(self.folder, "replay", self.capacity, both + seen - REWARD)
        self.save = self.table.save
        self.episodes: deque[Episode] = deque(maxlen=LATEST_EPISODES)
        """The latest of those that are still whole."""

    def load(self, added: int) -> None:
        """Go back to the moment when `save` returned `added`."""
        self.table.load(added)
        table, first = self.table, self.table.added - len(self)
        ends = first + 1 + np.flatnonzero(table.rows[np.arange(first, table.added) % len(table.rows), STEPS_LEFT] == 0)
        bounds = [first, *ends.tolist()][-LATEST_EPISODES - 1 :]
        for start, end in pairwise(bounds):
            self._note(start, self.rows(np.arange(start, end)))

    def __len__(self) -> int:
        return min(self.table.added, self.capacity)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        return self.table.rows.take(numbers % self.capacity, 0)

    def add(self, episodes: Sequence[np.ndarray]) -> None:
        for episode in episodes:
            self.table.add(episode)
            self._note(self.table.added - len(episode), episode)

    def _note(self, start: int, rows: np.ndarray) -> None:
        self.episodes.append(Episode(start, len(rows), float(rows[:, REWARD].sum(dtype=np.float64))))
        # One that begins with the oldest row goes too, since a resumed run cannot tell whether it is whole.
        while self.episodes and self.episodes[0].start <= self.table.added - self.capacity:
            self.episodes.popleft()

    def batches(self, count: int, rewards: OfRows, normalise: OfRows, rng: np.random.Generator) -> Iterator[Batch]:
        """`rewards` gives the reward of each of some rows. No transition spans two episodes."""
        size, n_step, gamma = self.batch_size, self.n_step, self.discount
        ahead, at_once = np.arange(n_step)[:, None], max(1, _ROWS_AT_ONCE // size)
        for done in range(0, count, at_once):
            ages = (len(self) * rng.random(min(at_once, count - done) * size) ** self.recency).astype(np.int64)
            starts = (self.table.added - 1 - ages) % self.capacity
            further = np.minimum(self.table.rows[starts, STEPS_LEFT], n_step - 1).astype(np.int64)
            rows = self.rows(starts + np.minimum(ahead, further))
            paid = rewards(rows.reshape(-1, rows.shape[-1])).reshape(n_step, -1)
            columns = (
                normalise(rows[0, :, self.observation]),
                rows[0, :, self.action],
                (paid * gamma**ahead * (ahead <= further)).sum(0)[:, None],
                normalise(rows[-1, :, self.next_observation]),
                (rows[-1, :, CONTINUES] * gamma ** (further + 1))[:, None],
                normalise(rows[0, :, self.next_observation]),
            )
            tensors = (torch.from_numpy(np.ascontiguousarray(column, np.float32)) for column in columns)
            yield from map(Batch, *(tensor.to(self.device).split(size) for tensor in tensors))
