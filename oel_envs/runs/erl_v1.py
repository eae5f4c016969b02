"""Reading the checkpoints of the first release's ERL, whose networks were bare vectors in another order."""

from typing import Any

import numpy as np
from torch import nn

from oel_envs.agents.off_policy.deterministic import parts
from oel_envs.errors import InputError

STATE_VERSION = 2


def upgraded(state: dict[str, Any], actor: nn.Module, critic: nn.Module, iteration: int) -> dict[str, Any]:
    """A checkpoint's state as `trainers/erl.py` holds it today. The networks give the shapes."""
    if (version := state.get("version", 1)) > STATE_VERSION:
        raise InputError(f"the run's state has version {version}; this release reads up to {STATE_VERSION}")
    if version == STATE_VERSION:
        return state
    old, (old_actor, *old_critics) = state["progress"], state["learner"]
    of_actor, of_critic = _order(actor), _order(critic)
    if (len(of_actor), len(of_critic)) != (len(old_actor["weights"]), len(old_critics[0]["weights"])):
        raise InputError("this run was started with the stock networks, and cannot go on with others")

    def learned(name: str) -> tuple[np.ndarray, np.ndarray]:
        return old_actor[name][of_actor], np.concatenate([one[name][of_critic] for one in old_critics])

    means, squares = learned("mean"), learned("square")
    networks = (*learned("weights"), *learned("target"))
    optimisers = {
        "actor_optimiser": _adam([actor], means[0], squares[0], old_actor["updates"]),
        "critic_optimiser": _adam([critic] * len(old_critics), means[1], squares[1], old_critics[0]["updates"]),
    }
    nothing = np.zeros(next(actor.parameters()).shape[1], np.float32)
    unseen = {"mean": nothing, "variance": nothing}
    champion = unseen | {"weights": old["champion"][of_actor], "count": np.zeros(1)}
    has_members = old["members"].size > 0
    kept = ("episodes", "tested_at", "updates_owed", "reward_sum", "largest_reward")
    return {
        "progress": {name: old[name] for name in kept}
        | {"test_score": old["score"], "scores": {"population": 0.0} if has_members else {}},
        "population": {
            "members": np.ascontiguousarray(old["members"][:, of_actor]) if has_members else old["members"],
            "generations": iteration,
            "synced": old["synced_slot"] if old_actor["updates"].any() else None,
            "fates": old["fates"],
        },
        "candidates": {"population": champion} if has_members else {},
        "normaliser": unseen,
        "learner": {
            "networks": dict(zip(["actor", "critics", "target_actor", "target_critics"], networks, strict=True)),
            "optimisers": optimisers,
            "updates": int(old_critics[0]["updates"][0]),
        },
        "rewards": {"models": {}, "errors": {}, "chosen": None, "fitted_at": 0, "paying_steps": 0},
        "replay": state["replay"],
    }


def _adam(networks: list[nn.Module], means: np.ndarray, squares: np.ndarray, updates: np.ndarray) -> dict[str, Any]:
    shapes = [tuple(parameter.shape) for network in networks for parameter in network.parameters()]
    return {
        str(number): {"step": updates.reshape(()), "exp_avg": mean, "exp_avg_sq": square}
        for number, (mean, square) in enumerate(zip(parts(means, shapes), parts(squares, shapes), strict=True))
    }


def _order(network: nn.Module) -> np.ndarray:
    """Where each of its weights was. A linear layer had its biases first, and then a row for each input."""
    places, start = [], 0
    for layer in network.modules():
        own = start + np.arange(sum(parameter.numel() for parameter in layer.parameters(recurse=False)))
        start += len(own)
        if isinstance(layer, nn.Linear):
            biases, matrix = np.split(own, [layer.out_features])
            own = np.concatenate([matrix.reshape(layer.in_features, -1).T.ravel(), biases])
        places.append(own)
    return np.concatenate(places)
