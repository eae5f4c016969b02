"""Many networks acting at once, each in environments of its own."""

from collections.abc import Sequence
from contextlib import ExitStack
from operator import itemgetter
from typing import Any

import numpy as np

from oel_envs.agents.acting import Actor
from oel_envs.agents.fast.crowd import CompiledNetworks
from oel_envs.agents.network import ActorCritic
from oel_envs.errors import InputError
from oel_envs.evaluation.agents import map_arrays


class PopulationActor:
    """Member `i` of a batch plays one episode with `networks[owners[i]]`. All networks have the same settings.

    Each acts through an `Actor` of its own, unless all are stock networks that one compiled call can stand in for.
    """

    def __init__(self, networks: Sequence[ActorCritic], owners: Sequence[int], rng: np.random.Generator) -> None:
        if any(network.config != networks[0].config for network in networks):
            raise InputError("the networks of a population must have the same NetworkConfig")
        self._compiled = CompiledNetworks(networks, owners, rng) if all(map(CompiledNetworks.fits, networks)) else None
        self._groups, self._fixed, space = [], ExitStack(), networks[0].action_space
        self._actions = np.zeros((len(owners), *(space.shape or ())), space.dtype)
        for owner in () if self._compiled else np.unique(owners):
            members = np.flatnonzero(np.equal(owners, owner))
            self._groups.append((members, actor := Actor(networks[owner], len(members), rng)))
            self._fixed.enter_context(actor.fixed_weights())

    def act(self, observations: Any, playing: np.ndarray) -> np.ndarray:
        """Sample actions. Members outside the mask `playing` get an arbitrary one."""
        if self._compiled:
            return self._compiled.act(observations, playing)
        for members, actor in self._groups:
            if playing[members].any():
                self._actions[members] = actor.act(map_arrays(itemgetter(members), observations))
        return self._actions.copy()
