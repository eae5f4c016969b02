"""Many networks acting at once, each in environments of its own."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from oel_envs.agents.fast.crowd import CompiledNetworks
from oel_envs.agents.fast.mlp import MLP, MLPActor
from oel_envs.agents.network import ActorCritic, torch_seeded
from oel_envs.errors import InputError


class PopulationActor:
    """Member `i` of a batch plays one episode with `networks[owners[i]]`. All networks have the same settings.

    Each acts through its own `forward`, unless all are stock networks that a compiled copy can stand in for.
    """

    def __init__(self, networks: Sequence[ActorCritic], owners: Sequence[int], rng: np.random.Generator) -> None:
        first = self._first = networks[0]
        if any(network.config != first.config for network in networks):
            raise InputError("the networks of a population must have the same NetworkConfig")
        self._groups = [(network, np.equal(owners, number)) for number, network in enumerate(networks)]
        self._compiled = CompiledNetworks(networks, owners) if all(map(CompiledNetworks.fits, networks)) else None
        self._inputs = np.zeros((len(owners), first.input_size), np.float32)
        self._states = np.zeros((len(owners), first.memory.state_size), np.float32)
        self._trail = None if first.trail_type is None else first.trail_type(len(owners))
        self._rng, self._has_begun = rng, False
        self._held, self._steps = np.empty(0), 0

    def outputs(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        """The parameters of each playing member's distribution. Their memories move on."""
        self._first.features.write(observations, self._inputs)
        if self._trail is not None:
            self._trail.write(observations, self._inputs[:, self._first.trail_columns])
        forward = self._forward if self._compiled is None else self._compiled.forward
        outputs = forward(self._inputs, self._states, playing)
        if not (np.isfinite(self._inputs).all() and np.isfinite(outputs).all()):
            raise InputError("an observation or a policy's output is NaN or infinite")
        return outputs

    def act(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        """Sample actions. Members outside the mask `playing` get an arbitrary one."""
        if self._steps % self._first.config.action_repeat == 0:
            self._held = self._choose(observations, playing)
        self._steps += 1
        return self._held

    def _choose(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        distribution, outputs = self._first.distribution, self.outputs(observations, playing)
        actions = self._sample(outputs) if self._compiled is None else self._compiled.sample(outputs, self._rng)
        if self._first.config.sees_last_action:
            self._inputs[:, self._first.trail_columns.stop :] = distribution.as_features(actions)
        if self._trail is not None:
            self._trail.follow(observations, actions)
        return distribution.for_env(actions)

    @torch.inference_mode()
    def _forward(self, inputs: np.ndarray, states: np.ndarray, playing: np.ndarray) -> np.ndarray:
        outputs = np.zeros((len(playing), self._first.distribution.size), np.float32)
        with torch_seeded(int(self._rng.integers(2**63))):
            for network, members in self._groups:
                if len(rows := np.flatnonzero(members & playing)):
                    seen, state = (torch.tensor(part[rows], device=network.device) for part in (inputs, states))
                    found, _, state = network(seen[None], state, seen.new_full((1, len(rows), 1), self._has_begun))
                    outputs[rows], states[rows] = found.cpu().numpy(), state.cpu().numpy()
        self._has_begun = True
        return outputs

    @torch.inference_mode()
    def _sample(self, outputs: np.ndarray) -> np.ndarray:
        places, actions = [], []
        for network, members in self._groups:
            places.append(np.flatnonzero(members))
            actions.append(network.distribution.sample(torch.tensor(outputs[members]), self._rng)[0])
        return np.concatenate(actions)[np.argsort(np.concatenate(places))]


def population_actor(networks: Sequence[Any], rng: np.random.Generator) -> PopulationActor | MLPActor:
    """An actor for a batch in which each member has its own entry of `networks`: all `ActorCritic`s, or all `MLP`s."""
    if isinstance(networks[0], MLP):
        return MLPActor(networks[0], np.stack([network.weights for network in networks]), rng)
    distinct = list(dict.fromkeys(networks))
    return PopulationActor(distinct, [distinct.index(network) for network in networks], rng)
