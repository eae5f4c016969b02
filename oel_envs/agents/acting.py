"""A network acting in a batch of environments, and the record of its steps."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oel_envs.agents.fast.network import Forward, fastest_forward
from oel_envs.agents.network import ActorCritic, torch_seeded
from oel_envs.errors import InputError


class Rollout:
    """Steps of a batch, of which a repeated action is one. Every array is indexed [step, member], and on the CPU."""

    def __init__(self, network: ActorCritic, steps: int, count: int, in_full: bool = False) -> None:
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
        self.entropies = np.zeros((steps, count), np.float32) if in_full else None
        self.observations: list[Any] = []
        """As the environment gave them. Like the entropies, they are kept only `in_full`."""


class Actor:
    """A network acting for `count` environments at once, with each one's memory."""

    def __init__(self, network: ActorCritic, count: int, rng: np.random.Generator) -> None:
        self.network, self.rng = network, rng
        self._state = torch.zeros(count, network.memory.state_size, device=network.device)
        self._last_actions = np.zeros((count, network.input_size - network.trail_columns.stop), np.float32)
        self._trail = None if network.trail_type is None else network.trail_type(count)
        self._first = np.ones(count, bool)
        self._torch_seeds = None if network.is_stock else rng.spawn(1)[0]
        self._call: Forward = network
        self._held: Any = None
        self._steps_held = np.zeros(count, np.int64)

    @contextmanager
    def fixed_weights(self) -> Iterator[None]:
        """A promise that the network does not change meanwhile, which lets a stock one act faster."""
        with torch.inference_mode():
            self._call = fastest_forward(self.network)
        try:
            yield
        finally:
            self._call = self.network

    def act(self, observations: Any, rollout: Rollout | None = None) -> np.ndarray:
        """Actions for one step of the environments. With a `rollout` they are recorded, and the caller repeats them."""
        repeat = self.network.config.action_repeat
        if repeat == 1 or rollout is not None:
            return self._choose(observations, rollout)
        if (is_due := self._steps_held == 0).all():
            self._held = self._choose(observations)
        elif is_due.any():  # Episodes that began at different times.
            holding, state, last_actions = ~is_due, self._state, self._last_actions
            self._held[is_due] = self._choose(observations)[is_due]
            self._state = torch.where(torch.from_numpy(holding[:, None]).to(state.device), state, self._state)
            self._last_actions[holding] = last_actions[holding]
        self._steps_held = (self._steps_held + 1) % repeat
        return self._held.copy()

    def _choose(self, observations: Any, rollout: Rollout | None = None) -> np.ndarray:
        distribution = self.network.distribution
        inputs = None if rollout is None else rollout.inputs[len(rollout.actions)]
        with torch.inference_mode():
            outputs, values, state = self._forward(observations, inputs)
            actions, log_probs = distribution.sample(outputs, self.rng)
            if rollout is not None and rollout.entropies is not None:
                _, entropies = distribution.assess(outputs, torch.from_numpy(actions).to(outputs.device))
                rollout.entropies[len(rollout.actions)] = entropies.cpu()
        if not np.isfinite(log_probs).all():
            raise InputError(
                "the policy's output is NaN: an observation or a reward was not finite, or learning diverged"
            )
        if rollout is not None:
            step = len(rollout.actions)
            rollout.first[step], rollout.log_probs[step] = self._first, log_probs
            rollout.values[step] = values.cpu().numpy()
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
        self._first[members], self._last_actions[members], self._steps_held[members] = True, 0, 0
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
        with nullcontext() if self._torch_seeds is None else torch_seeded(int(self._torch_seeds.integers(2**63))):
            return self._call(inputs[None].to(network.device), self._state, keep.to(network.device))
