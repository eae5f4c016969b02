"""Saved policies, and playing one in a single environment."""

import dataclasses
import math
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from oel_envs.agents.acting import Actor
from oel_envs.agents.fast.mlp import MLP, MLPActor, MLPConfig
from oel_envs.agents.network import ActorCritic, NetworkConfig, make_network
from oel_envs.agents.off_policy.deterministic import DeterministicActor, DeterministicConfig, DeterministicPolicy
from oel_envs.agents.references import NAMED, name_of
from oel_envs.agents.saved.space_json import space_from_data, space_to_data
from oel_envs.errors import InputError, check_choice
from oel_envs.imports import check_stored_names
from oel_envs.tensor_file import read_tensor_file, write_tensor_file

POLICY_FILE = "policy.safetensors"
POLICY_VERSION = 1
Network = ActorCritic | MLP | DeterministicPolicy
_KINDS = {MLP: "mlp", DeterministicPolicy: "module"}


class Policy:
    """A trained agent. Call `reset()` at the start of each episode, then `act(observation)` at each step."""

    def __init__(self, network: Network, seed: int | None = None) -> None:
        self.network = network
        self.observation_space, self.action_space = network.observation_space, network.action_space
        self._rng = np.random.default_rng(seed)
        self.reset()

    def reset(self, seed: int | None = None) -> None:
        """Clear the memory. A seed makes the actions that follow repeatable."""
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._actor: Any = None
        self._agents: tuple[int, ...] = ()

    def act(self, observation: Any) -> Any:
        """Choose an action as in training. A stochastic policy samples, since its likeliest could loop for ever.

        A team's policy also takes the observations of a whole team, and gives each agent a memory and an action.
        """
        features = self.network.features
        if self._actor is None and getattr(self.network.config, "team", False):
            self._agents = features.parts[0].leading_axes(observation)[:1]
        count = math.prod(self._agents)
        if not all(np.isfinite(part.read(observation, count)).all() for part in features.parts):
            raise InputError("an observation is NaN or infinite")
        self._actor = self._actor or self.batch(count, self._rng)
        actions = self._actor.act(observation)
        return actions if self._agents else actions[0]

    def batch(self, count: int, rng: np.random.Generator) -> Actor | MLPActor | DeterministicActor:
        """The same agent for `count` environments at once."""
        if isinstance(self.network, MLP):
            return MLPActor(self.network, np.tile(self.network.weights, (count, 1)), rng)
        if isinstance(self.network, DeterministicPolicy):
            return DeterministicActor(self.network, count)
        return Actor(self.network, count, rng)


def save_policies(run_dir: Path, networks: Mapping[str, Network]) -> None:
    """Save a run's agents. The first is the one that `load_policy` gives by default."""
    agents = {
        name: {
            "kind": next((kind for cls, kind in _KINDS.items() if isinstance(network, cls)), "actor-critic"),
            "config": {key: value for key, value in dataclasses.asdict(network.config).items() if key != "compiled"},
            "observation_space": space_to_data(network.observation_space),
            "action_space": space_to_data(network.action_space),
            "weights": network.arrays(),
        }
        | ({"class": name_of(type(network))} if type(network) not in (ActorCritic, *_KINDS) else {})
        for name, network in networks.items()
    }
    write_tensor_file(run_dir / POLICY_FILE, "policy", POLICY_VERSION, agents)


def load_policy(run_dir: str | PathLike[str], agent: str | None = None, *, seed: int | None = None) -> Policy:
    path = Path(run_dir) / POLICY_FILE
    if not path.is_file():
        raise FileNotFoundError(f"{run_dir}: not a run folder with a {POLICY_FILE}")
    agents = read_tensor_file(path, "policy", POLICY_VERSION)
    if not agents:
        raise InputError(f"{path}: the run has no agent yet")
    agent = next(iter(agents)) if agent is None else agent
    check_choice("agent", agent, agents)
    saved = agents[agent]
    check_stored_names({"class": saved.get("class"), "config": saved["config"]}, path, NAMED)
    spaces = space_from_data(saved["observation_space"]), space_from_data(saved["action_space"])
    network: Network
    if saved["kind"] == "actor-critic":
        network = make_network(
            *spaces, NetworkConfig(**{"any_grid": False} | saved["config"]), None, saved.get("class")
        )
    elif saved["kind"] == "mlp":
        network = MLP(*spaces, MLPConfig(**saved["config"]))
    elif saved["kind"] == "module":
        network = DeterministicPolicy(*spaces, DeterministicConfig(**saved["config"]))
    else:
        raise InputError(f"{path}: this release cannot load a policy of kind {saved['kind']!r}")
    network.load_arrays(saved["weights"])
    return Policy(network, seed)
