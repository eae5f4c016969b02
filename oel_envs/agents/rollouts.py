"""Collecting rollouts from a vector environment."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from oel_envs.agents.acting import Actor, Rollout
from oel_envs.agents.network import ActorCritic
from oel_envs.errors import InputError
from oel_envs.levels import LevelVectorEnv


@dataclass
class Episodes:
    """The finished episodes of one member of a batch."""

    returns: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)


class Collector:
    """Plays a vector environment without a break, one rollout at a time, and keeps each member's results."""

    def __init__(
        self, network: ActorCritic, envs: VectorEnv, rng: np.random.Generator, levels: Sequence[Any] | None = None
    ) -> None:
        if envs.metadata.get("autoreset_mode") is not AutoresetMode.DISABLED:
            raise InputError("a collector resets environments itself: make them with autoreset_mode='Disabled'")
        self.envs, self._repeat = envs, network.config.action_repeat
        if self._repeat > 1 and not isinstance(envs, LevelVectorEnv):
            raise InputError("repeated actions need a batch from oel_envs.make_vec, with no vector wrapper around it")
        self.actor = Actor(network, envs.num_envs, rng)
        self.episodes = [Episodes() for _ in range(envs.num_envs)]
        self.running_returns, self._no_successes = np.zeros(envs.num_envs), np.zeros(envs.num_envs, bool)
        options = None if levels is None else {"levels": levels}
        self._observations, _ = envs.reset(seed=int(rng.integers(2**31)), options=options)

    def collect(self, steps: int, in_full: bool = False) -> Rollout:
        """The next `steps` steps of every member. `in_full` adds what learning does not need."""
        decisions, rest = divmod(steps, self._repeat)
        if rest:
            raise InputError(f"a rollout's {steps} steps must be a multiple of the action repeat, {self._repeat}")
        rollout = Rollout(self.actor.network, decisions, self.envs.num_envs, in_full)
        with self.actor.fixed_weights():
            self._fill(rollout, decisions, in_full)
        return rollout

    def _fill(self, rollout: Rollout, steps: int, in_full: bool) -> None:
        for step in range(steps):
            actions = self.actor.act(self._observations, rollout)
            if in_full:
                rollout.observations.append(deepcopy(self._observations))
            self._observations, rewards, terminated, truncated, successes = self._step(actions)
            ended = terminated | truncated
            rollout.rewards[step], rollout.ended[step] = rewards, ended
            self.running_returns += rewards
            # A time limit is not part of the task, so what would have followed still counts.
            unfinished = ~terminated if step == steps - 1 else truncated & ~terminated
            if unfinished.any():
                rollout.final_values[step] = self.actor.values(self._observations) * unfinished
            if ended.any():
                self._finish_episodes(ended, successes)

    def _step(self, actions: np.ndarray) -> tuple[Any, ...]:
        if self._repeat > 1:
            return cast(LevelVectorEnv, self.envs).step_held(actions, self._repeat)
        *results, info = self.envs.step(actions)
        return *results, info.get("is_success", self._no_successes)

    def _finish_episodes(self, ended: np.ndarray, successes: np.ndarray) -> None:
        for member in ended.nonzero()[0].tolist():
            self.episodes[member].returns.append(float(self.running_returns[member]))
            self.episodes[member].successes.append(bool(successes[member]))
        self.running_returns[ended] = 0
        self.actor.forget(ended)
        self._observations, _ = self.envs.reset(options={"reset_mask": ended.copy()})
