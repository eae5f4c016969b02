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
    """The finished episodes of one member of a batch, or of one agent of a team."""

    returns: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)


class Collector:
    """Plays a vector environment without a break, one rollout at a time, and keeps each member's results.

    Each agent of a team counts as a member here, with its own memory, rewards and episodes.
    """

    def __init__(
        self, network: ActorCritic, envs: VectorEnv, rng: np.random.Generator, levels: Sequence[Any] | None = None
    ) -> None:
        if envs.metadata.get("autoreset_mode") is not AutoresetMode.DISABLED:
            raise InputError("a collector resets environments itself: make them with autoreset_mode='Disabled'")
        self.envs, self._repeat = envs, network.config.action_repeat
        self.team_size: int | None = getattr(envs.unwrapped, "team_size", None)
        if (self._repeat > 1 or self.team_size) and not isinstance(envs, LevelVectorEnv):
            raise InputError(
                "repeated actions and teams need a batch from oel_envs.make_vec, with no vector wrapper around it"
            )
        # A wrapper's or a subclass's own `step` must not be bypassed.
        self._holds = self._repeat > 1 or getattr(envs.step, "__func__", None) is LevelVectorEnv.step
        count = envs.num_envs * (self.team_size or 1)
        self.actor, self.episodes = Actor(network, count, rng), [Episodes() for _ in range(count)]
        self.running_returns, self._no_successes = np.zeros(count), np.zeros(count, bool)
        options = None if levels is None else {"levels": levels}
        self._observations, _ = envs.reset(seed=int(rng.integers(2**31)), options=options)

    def collect(self, steps: int, in_full: bool = False) -> Rollout:
        """The next `steps` steps of every member. `in_full` adds what learning does not need."""
        decisions, rest = divmod(steps, self._repeat)
        if rest:
            raise InputError(f"a rollout's {steps} steps must be a multiple of the action repeat, {self._repeat}")
        rollout = Rollout(self.actor.network, decisions, len(self.episodes), in_full)
        with self.actor.fixed_weights():
            self._fill(rollout, decisions, in_full)
        return rollout

    def _fill(self, rollout: Rollout, steps: int, in_full: bool) -> None:
        for step in range(steps):
            playing = cast(Any, self.envs).agents.playing.flatten() if self.team_size else None
            actions = self.actor.act(self._observed(), rollout, playing)
            if in_full:
                rollout.observations.append(deepcopy(self._observations))
            rewards, terminated, truncated, successes, over = self._step(actions)
            ended, is_waiting = terminated | truncated, ~rollout.playing[step]
            rollout.rewards[step], rollout.ended[step] = rewards, ended | is_waiting
            self.running_returns += rewards
            # A time limit is not part of the task, so what would have followed still counts.
            unfinished = (~is_waiting if step == steps - 1 else truncated) & ~terminated
            if unfinished.any():
                rollout.final_values[step] = self.actor.values(self._observed(), unfinished)
            if ended.any():
                self._finish_episodes(ended, successes)
            if over.any():
                self._observations, _ = self.envs.reset(options={"reset_mask": over})

    def _observed(self) -> Any:
        """Most steps are followed by some member's reset, so nothing is observed until it is needed."""
        if self._observations is None:
            self._observations = cast(LevelVectorEnv, self.envs).observe()
        return self._observations

    def _step(self, actions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each agent's reward, terminated, truncated and success; and the environments whose episodes are over."""
        envs: Any = self.envs
        if self.team_size:
            actions = actions.reshape(envs.num_envs, self.team_size, *actions.shape[1:])
        if self._holds:
            held = envs.step_held(actions, self._repeat, observe=False)
            self._observations, rewards, terminated, truncated, successes = held
        else:
            self._observations, rewards, terminated, truncated, info = envs.step(actions)
            successes = info.get("is_success", self._no_successes)
        results = rewards, terminated, truncated, successes
        if self.team_size:
            results = envs.agents.rewards, envs.agents.terminated, envs.agents.truncated, envs.agents.successes
        return *map(np.ravel, results), terminated | truncated

    def _finish_episodes(self, ended: np.ndarray, successes: np.ndarray) -> None:
        members = ended.nonzero()[0]
        results = members.tolist(), self.running_returns[members].tolist(), successes[members].astype(bool).tolist()
        for member, total, is_success in zip(*results, strict=True):
            self.episodes[member].returns.append(total)
            self.episodes[member].successes.append(is_success)
        self.running_returns[members] = 0
        self.actor.forget(ended)
