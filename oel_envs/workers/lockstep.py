"""Deterministic actors, each playing one episode of a task with continuous actions, side by side."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from itertools import count as counting
from typing import Any

import gymnasium
import numpy as np

from oel_envs.agents.features import Features
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.off_policy.deterministic import DeterministicPolicy
from oel_envs.agents.off_policy.replay import episodes_of, returns_of
from oel_envs.errors import InputError
from oel_envs.mujoco_batch.simulations import Simulations
from oel_envs.sparse.simulations import simulations_of
from oel_envs.workers.borrowing import borrowed_envs

_LARGEST = 1e12  # Larger observations and rewards are clipped, so that their squares fit a float32.


@dataclass
class Task:
    SHARD = 16  # Episodes for a worker at a time. It must not depend on the number of workers.

    env_id: str
    arguments: dict[str, Any]
    spaces: tuple[gymnasium.Space, gymnasium.spaces.Box]
    is_limit_final: bool = False
    """Whether a learner should take value to end at the time limit."""
    white_noise: float = 0.0
    deadline: float = math.inf
    """The `time.time()` at which episodes are cut short."""
    steps: int = 0
    """The run's so far, for errors."""

    @property
    def sizes(self) -> tuple[int, int]:
        """Of an observation's features, and of an action."""
        return Features(self.spaces[0]).size, self.spaces[1].low.size

    def start(
        self, workers: Executor, policy: DeterministicPolicy, actors: Any, noises: Any, rng: np.random.Generator
    ) -> Callable[[], list[np.ndarray]]:
        """Hand `play` to the workers. The result waits for them."""
        shards = [slice(first, first + self.SHARD) for first in range(0, len(actors), self.SHARD)]
        futures = [
            workers.submit(self.play, policy, np.stack(actors[shard]), np.array(noises[shard]), own)
            for shard, own in zip(shards, rng.spawn(len(shards)), strict=True)
        ]
        return lambda: [episode for future in futures for episode in future.result()]

    def scores(
        self, workers: Executor, policies: Mapping[str, DeterministicPolicy], count: int, rng: np.random.Generator
    ) -> dict[str, float]:
        """As metrics: each policy's mean return over the same `count` episodes, without noise."""
        waits = {
            name: self.start(workers, policy, [policy.weights] * count, [0] * count, deepcopy(rng))
            for name, policy in policies.items()
        }
        return {f"score/{name}": float(returns_of(wait()).mean()) for name, wait in waits.items()}

    def play(
        self, policy: DeterministicPolicy, actors: np.ndarray, noises: np.ndarray, rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Each row of `actors` plays an episode with its weight of noise, or at random if that is infinite."""
        count, act, is_random = len(actors), policy.population(actors), np.isinf(noises)
        weights = np.where(is_random, 0, noises).astype(np.float32)[:, None]
        playing, drift = np.ones(count, bool), np.zeros((count, policy.distribution.size), np.float32)
        steps, any_noisy, any_random = [], weights.any(), is_random.any()
        with self._envs(count) as envs, torch_seeded(int(rng.integers(2**63))):
            observations = _reset(envs, policy.features, rng.integers(2**31, size=count).tolist())
            self._check(observations, "an observation", 0)
            for step in counting(1):
                actions = act(observations, playing)
                self._check(actions, "an actor's action", step)
                if any_noisy:
                    push, white = rng.standard_normal((2, *drift.shape), np.float32)
                    drift += 0.2 * push - 0.15 * drift  # Ornstein-Uhlenbeck.
                    actions += weights * (drift + self.white_noise * white)
                if any_random:
                    actions[is_random] = rng.uniform(-1, 1, actions[is_random].shape)
                actions = np.minimum(np.maximum(actions, -1), 1)
                outcome = _step(envs, policy.features, policy.distribution.for_env(actions), playing)
                following, rewards, terminated, truncated = outcome
                self._check(following, "an observation", step)
                self._check(rewards, "a reward", step)
                ended = terminated | truncated
                value_ends = ended if self.is_limit_final else terminated
                steps.append((playing, observations, actions, following, rewards, value_ends))
                observations, playing = following, playing & ~ended
                if not playing.any() or time.time() > self.deadline:
                    break
        return episodes_of(steps)

    def _check(self, values: np.ndarray, what: str, step: int) -> None:
        if not np.abs(values).max() <= _LARGEST:  # NaN fails too.
            if not np.isfinite(values).all():
                raise InputError(
                    f"{what} was {'NaN' if np.isnan(values).any() else 'infinite'} at step {step} of an episode of "
                    f"{self.env_id}, which began after step {self.steps:,} of the run"
                )
            values.clip(-_LARGEST, _LARGEST, out=values)

    @contextmanager
    def _envs(self, count: int) -> Iterator[Any]:
        """MuJoCo's tasks are stepped as one batch, and other environments in turn."""
        with borrowed_envs(self.env_id, self.arguments, 1) as (env,):
            if (simulations := simulations_of(env, count)) is not None:
                yield simulations
                return
        with borrowed_envs(self.env_id, self.arguments, count) as envs:
            yield envs


def _reset(envs: Any, features: Features, seeds: Sequence[int]) -> np.ndarray:
    rows = np.zeros((len(seeds), features.size), np.float32)
    for index, seed in enumerate(seeds):
        if isinstance(envs, Simulations):
            observation, _ = envs.reset(index, np.random.default_rng(seed))
        else:
            observation, _ = envs[index].reset(seed=seed)
        features.write(observation, rows[index : index + 1])
    return rows


def _step(envs: Any, features: Features, actions: np.ndarray, playing: np.ndarray) -> tuple[np.ndarray, ...]:
    """Features, rewards, terminations and truncations. Rows outside the mask `playing` mean nothing."""
    if isinstance(envs, Simulations):
        observations, rewards, terminated, truncated, _ = envs.step(actions, playing)
        return observations.astype(np.float32), rewards, terminated, truncated
    rows, rewards = np.zeros((len(envs), features.size), np.float32), np.zeros(len(envs))
    terminated, truncated = np.zeros((2, len(envs)), bool)
    for index in playing.nonzero()[0].tolist():
        observation, rewards[index], terminated[index], truncated[index], _ = envs[index].step(actions[index])
        features.write(observation, rows[index : index + 1])
    return rows, rewards, terminated, truncated
