"""A network acting in a batch of environments, and the record of its steps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from copy import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from oel_envs.agents.fast.network import Forward, fastest_forward
from oel_envs.agents.network import ActorCritic, torch_seeded
from oel_envs.errors import InputError


class Rollout:
    """Steps of a batch, of which a repeated action is one. Every array is indexed [step, member], and on the CPU.

    Each agent of a team has a column of its own: `member * team_size + agent`.
    """

    def __init__(self, network: ActorCritic, steps: int, count: int, in_full: bool = False) -> None:
        self.inputs = torch.empty(steps, count, network.input_size)
        self.states: list[Tensor] = []
        """The memory before each step."""
        self.actions: list[np.ndarray] = []
        self.first = np.zeros((steps, count), bool)
        """Whether the step began an episode."""
        self.ended = np.zeros((steps, count), bool)
        self.playing = np.ones((steps, count), bool)
        """False while an agent waits for its team to finish. Such steps count as ended, and are not learned from."""
        self.log_probs = np.zeros((steps, count), np.float32)
        self.values = np.zeros((steps, count), np.float32)
        self.rewards = np.zeros((steps, count), np.float32)
        self.final_values = np.zeros((steps, count), np.float32)
        """The value of what follows an episode's end or the rollout's last step: 0 after termination."""
        self.entropies = np.zeros((steps, count), np.float32) if in_full else None
        self.observations: list[Any] = []
        """As the environment gave them. Like the entropies, they are kept only `in_full`."""

    def only(self, members: Sequence[bool]) -> "Rollout":
        """This rollout, of which an update learns only from the marked members. A team has one mark."""
        masked = copy(self)
        masked.playing = self.playing & np.repeat(members, self.playing.shape[1] // len(members))
        return masked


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
        self._actions: Any = None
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

    def act(self, observations: Any, rollout: Rollout | None = None, playing: np.ndarray | None = None) -> np.ndarray:
        """Actions for one step of the environments. With a `rollout` they are recorded, and the caller repeats them.

        Members outside the mask `playing` cost next to nothing, and get an arbitrary action.
        """
        repeat, is_due = self.network.config.action_repeat, playing
        if repeat > 1 and rollout is None:
            is_due = (self._steps_held == 0) & (True if playing is None else playing)
            self._steps_held = (self._steps_held + 1) % repeat
        if is_due is None or self._actions is None or is_due.any():
            self._choose(observations, rollout, is_due)
        return self.network.distribution.for_env(self._actions)

    @torch.inference_mode()
    def _choose(self, observations: Any, rollout: Rollout | None, is_due: np.ndarray | None) -> None:
        distribution, rows = self.network.distribution, _rows_of(is_due)
        inputs = None if rollout is None else rollout.inputs[len(rollout.actions)]
        outputs, values, state = self._forward(observations, rows, inputs)
        actions, log_probs = distribution.sample(outputs, self.rng)
        if not np.isfinite(log_probs).all():
            raise InputError(
                "the policy's output is NaN: an observation or a reward was not finite, or learning diverged"
            )
        if self._actions is None:
            self._actions = np.zeros((len(self._first), actions.shape[1]), actions.dtype)
        self._actions[rows] = actions
        if rollout is not None:
            step = len(rollout.actions)
            rollout.first[step], rollout.log_probs[step, rows] = self._first, log_probs
            rollout.values[step, rows] = values.cpu().numpy()
            rollout.playing[step] = True if is_due is None else is_due
            if rollout.entropies is not None:
                _, entropies = distribution.assess(outputs, torch.from_numpy(actions).to(outputs.device))
                rollout.entropies[step, rows] = entropies.cpu()
            rollout.states.append(self._state)
            rollout.actions.append(self._actions.copy())
        if isinstance(rows, np.ndarray):
            state = self._state.index_copy(0, torch.from_numpy(rows).to(state.device), state)
        self._state, self._first[rows] = state, False
        if self.network.config.sees_last_action:
            self._last_actions[rows] = distribution.as_features(actions)
        if self._trail is not None:
            self._trail.follow(observations, self._actions.copy())

    @torch.inference_mode()
    def values(self, observations: Any, wanted: np.ndarray | None = None) -> np.ndarray:
        """The critic's estimates, and 0 outside the mask `wanted`. The memory does not move on."""
        values, rows = np.zeros(len(self._first), np.float32), _rows_of(wanted)
        values[rows] = self._forward(observations, rows)[1].cpu().numpy()
        return values if wanted is None else values * wanted

    def forget(self, members: np.ndarray) -> None:
        """Begin a new episode for these members."""
        self._first[members], self._last_actions[members], self._steps_held[members] = True, 0, 0
        if self._trail is not None:
            self._trail.forget(members)

    def _forward(self, observations: Any, rows: Any, inputs: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        network, state = self.network, self._state
        # Torch allocates: its alignment is the same in every process, and a matrix product's last bits depend on it.
        inputs = torch.empty(len(self._first), network.input_size) if inputs is None else inputs
        columns = inputs.numpy()
        network.features.write(observations, columns)
        if self._trail is not None:
            self._trail.write(observations, columns[:, network.trail_columns])
        columns[:, network.trail_columns.stop :] = self._last_actions
        if isinstance(rows, np.ndarray):
            chosen = torch.from_numpy(rows)
            inputs, state = inputs.index_select(0, chosen), state.index_select(0, chosen.to(state.device))
        keep = torch.from_numpy((~self._first[rows]).astype(np.float32)[None, :, None])
        with nullcontext() if self._torch_seeds is None else torch_seeded(int(self._torch_seeds.integers(2**63))):
            return self._call(inputs[None].to(network.device), state, keep.to(network.device))


def _rows_of(mask: np.ndarray | None) -> Any:
    """An index, which copies nothing where it takes all. So it does for none: a network needs a row to work on."""
    return mask.nonzero()[0] if mask is not None and 0 < np.count_nonzero(mask) < len(mask) else slice(None)
