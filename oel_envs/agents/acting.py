"""Acting in a batch of environments, and recording what happened."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from gymnasium.vector import AutoresetMode, VectorEnv
from torch import Tensor

from oel_envs.agents.network import ActorCritic
from oel_envs.errors import InputError
from oel_envs.maze.trail import Trail


class Rollout:
    """Steps of a batch. Every array is indexed [step, member], and lives on the CPU."""

    def __init__(self, network: ActorCritic, steps: int, count: int) -> None:
        self.inputs = torch.empty(steps, count, network.input_size)
        self.states: list[Tensor] = []
        """The memory before each step."""
        self.actions: list[np.ndarray] = []
        self.first = np.zeros((steps, count), bool)
        """Whether the step began an episode."""
        self.ended = np.zeros((steps, count), bool)
        self.log_probs = np.zeros((steps, count), np.float32)
        self.values = np.zeros((steps, count), np.float32)
        self.rewards = np.zeros((steps, count), np.float32)
        self.final_values = np.zeros((steps, count), np.float32)
        """The value of what follows an episode's end or the rollout's last step: 0 after termination."""


class Actor:
    """A network acting for `count` environments at once, with each one's memory."""

    def __init__(self, network: ActorCritic, count: int, rng: np.random.Generator) -> None:
        self.network, self.rng = network, rng
        self._state = torch.zeros(count, network.memory.state_size, device=network.device)
        self._last_actions = np.zeros((count, network.input_size - network.trail_columns.stop), np.float32)
        self._trail = Trail(count) if network.config.trail else None
        self._first = np.ones(count, bool)

    def act(self, observations: Any, rollout: Rollout | None = None) -> np.ndarray:
        """Sample actions for the environments, and add the step to `rollout`."""
        distribution = self.network.distribution
        inputs = None if rollout is None else rollout.inputs[len(rollout.actions)]
        with torch.inference_mode():
            outputs, values, state = self._forward(observations, inputs)
            actions, log_probs = distribution.sample(outputs, self.rng)
        if not np.isfinite(log_probs).all():
            raise InputError(
                "the policy's output is NaN: an observation or a reward was not finite, or learning diverged"
            )
        if rollout is not None:
            step = len(rollout.actions)
            rollout.first[step], rollout.log_probs[step], rollout.values[step] = self._first, log_probs, values.cpu()
            rollout.states.append(self._state)
            rollout.actions.append(actions)
        self._state, self._first[:] = state, False
        if self.network.config.sees_last_action:
            self._last_actions = distribution.as_features(actions)
        if self._trail is not None:
            self._trail.follow(observations, actions)
        return distribution.for_env(actions)

    def values(self, observations: Any) -> np.ndarray:
        """The critic's estimates. The memory does not move on."""
        with torch.inference_mode():
            return self._forward(observations)[1].cpu().numpy()

    def forget(self, members: np.ndarray) -> None:
        """Begin a new episode for these members."""
        self._first[members], self._last_actions[members] = True, 0
        if self._trail is not None:
            self._trail.forget(members)

    def _forward(self, observations: Any, inputs: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        network = self.network
        # Torch allocates: its alignment is the same in every process, and a matrix product's last bits depend on it.
        inputs = torch.empty(len(self._first), network.input_size) if inputs is None else inputs
        columns = inputs.numpy()
        network.features.write(observations, columns)
        if self._trail is not None:
            self._trail.write(observations, columns[:, network.trail_columns])
        columns[:, network.trail_columns.stop :] = self._last_actions
        keep = torch.from_numpy((~self._first).astype(np.float32)[None, :, None])
        return network(inputs[None].to(network.device), self._state, keep.to(network.device))


@dataclass
class Episodes:
    """The finished episodes of one member of a batch."""

    returns: list[float] = field(default_factory=list)
    successes: list[bool] = field(default_factory=list)


class Player:
    """Plays a vector environment without a break, one rollout at a time, and keeps each member's results."""

    def __init__(
        self, network: ActorCritic, envs: VectorEnv, rng: np.random.Generator, levels: Sequence[Any] | None = None
    ) -> None:
        if envs.metadata.get("autoreset_mode") is not AutoresetMode.DISABLED:
            raise InputError("a Player resets environments itself: make them with autoreset_mode='Disabled'")
        self.envs = envs
        self.actor = Actor(network, envs.num_envs, rng)
        self.episodes = [Episodes() for _ in range(envs.num_envs)]
        self.running_returns = np.zeros(envs.num_envs)
        options = None if levels is None else {"levels": levels}
        self._observations, _ = envs.reset(seed=int(rng.integers(2**31)), options=options)

    def play(self, steps: int) -> Rollout:
        rollout = Rollout(self.actor.network, steps, self.envs.num_envs)
        for step in range(steps):
            actions = self.actor.act(self._observations, rollout)
            self._observations, rewards, terminated, truncated, info = self.envs.step(actions)
            ended = terminated | truncated
            rollout.rewards[step], rollout.ended[step] = rewards, ended
            self.running_returns += rewards
            # A time limit is not part of the task, so what would have followed still counts.
            unfinished = ~terminated if step == steps - 1 else truncated & ~terminated
            if unfinished.any():
                rollout.final_values[step] = self.actor.values(self._observations) * unfinished
            if ended.any():
                self._finish_episodes(ended, info.get("is_success", np.zeros_like(ended)))
        return rollout

    def _finish_episodes(self, ended: np.ndarray, successes: np.ndarray) -> None:
        for member in ended.nonzero()[0].tolist():
            self.episodes[member].returns.append(float(self.running_returns[member]))
            self.episodes[member].successes.append(bool(successes[member]))
        self.running_returns[ended] = 0
        self.actor.forget(ended)
        self._observations, _ = self.envs.reset(options={"reset_mask": ended.copy()})
