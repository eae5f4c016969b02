"""Earlier runs of `erl.py`: their arguments, and their checkpoints."""

import math
from typing import Any

import numpy as np

from oel_envs.errors import InputError

STATE_VERSION = 3
# What the first release had no flag for.
_PLAIN: dict[str, Any] = {"mutation": "proportional", "boldness": 1.0, "champion": "fittest", "normalise": False}
_PLAIN |= {"actor": "tanh", "critic": "branched", "redistribute": "none", "n_step": 1, "recency": 1.0, "anneal": False}
_PLAIN |= {"learner_episodes": 1, "random_episodes": 0, "white_noise": 0.0, "rescale": False}
_PLAIN |= {"weight_decay": 0.0, "saturation_penalty": 0.0, "embedding_size": 0, "pessimism": 1.0}


def arguments(stored: dict[str, Any]) -> dict[str, Any]:
    """An adaptive share of the steps goes on as a fixed one with a lead, and a cap on penalties goes on as none."""
    args = _PLAIN | {"max_episode_steps": 1_000_000, "policy_noise": 0.2} | stored
    args.pop("max_penalty", None)
    return {"population_share": 0.25 if args.pop("adaptive_share", False) else 1.0} | args


def method(args: dict[str, Any]) -> str:
    name = str(args.get("learner") if args.get("algo") in ("rl", "ddpg") else args.get("algo", "erl"))
    name += "-without-selection" * (name in ("erl", "ea") and not args.get("selection", True))
    if args.get("algo") != "ea" and args["redistribute"] != "none":
        return name + "+decomposition"
    plain = _PLAIN | {"learner": "ddpg", "population_share": 1.0}
    return name + "+extras" * any(args.get(setting) != value for setting, value in plain.items())


def upgraded_erl_state(state: dict[str, Any], learner: Any, iteration: int, steps: int) -> dict[str, Any]:
    """A checkpoint's state as `trainers/erl.py` holds it today. The learner's networks give the shapes."""
    if (version := state.get("version", 1)) > STATE_VERSION:
        raise InputError(f"the run's state has version {version}; this release reads up to {STATE_VERSION}")
    if version == 1:
        actor, critic = ([one.shape for one in part.parameters()] for part in (learner.actor, learner.critics[0]))
        state = _second_from_first(state, actor, critic, iteration)
    return state if version == STATE_VERSION else _third_from_second(state, steps)


def _third_from_second(state: dict[str, Any], steps: int) -> dict[str, Any]:
    """The population's steps were not counted, so it is taken to have had a quarter of them."""
    old, seen = state["progress"] | state["population"], state["normaliser"]
    kept = {"episodes", "learner_episodes", "generations", "updates_owed", "test_score", "tested_at"}
    kept |= {"elite", "elite_fitness", "weakest", "synced", "fates"}
    added = {"learner_returns": old.get("recent_returns", []), "population_steps": steps // 4}
    return state | {
        "progress": {name: old[name] for name in kept & old.keys()} | added,
        "members": old["members"],
        "learner": state["learner"] | {"rescaled": False},
        "policy": seen | {"weights": state["learner"]["networks"]["actor"], "count": [seen["count"]]},
        "champion": {"scores": old["scores"], "nominees": state["candidates"]},
        "rewards": state["rewards"] | {name: old[name] for name in ("reward_sum", "largest_reward")},
    }


def _second_from_first(state: dict[str, Any], actor: list[Any], critic: list[Any], iteration: int) -> dict[str, Any]:
    """Its networks were bare vectors in another order."""
    old, (old_actor, *old_critics) = state["progress"], state["learner"]
    of_actor, of_critic = _order(actor), _order(critic)
    if (len(of_actor), len(of_critic)) != (len(old_actor["weights"]), len(old_critics[0]["weights"])):
        raise InputError("this run was started with the stock networks, and cannot go on with others")

    def learned(name: str) -> tuple[np.ndarray, np.ndarray]:
        return old_actor[name][of_actor], np.concatenate([one[name][of_critic] for one in old_critics])

    means, squares = learned("mean"), learned("square")
    networks = (*learned("weights"), *learned("target"))
    optimisers = {
        "actor_optimiser": _adam(actor, means[0], squares[0], old_actor["updates"]),
        "critic_optimiser": _adam(critic * len(old_critics), means[1], squares[1], old_critics[0]["updates"]),
    }
    unseen = dict.fromkeys(["mean", "variance"], np.zeros(actor[0][1], np.float32))
    champion, has_members = unseen | {"weights": old["champion"][of_actor], "count": [0]}, old["members"].size > 0
    return {
        "progress": old | {"test_score": old["score"], "scores": {"population": 0.0} if has_members else {}},
        "population": {
            "members": np.ascontiguousarray(old["members"][:, of_actor]) if has_members else old["members"],
            "generations": iteration,
            "synced": old["synced_slot"] if old_actor["updates"].any() else None,
        },
        "candidates": {"population": champion} if has_members else {},
        "normaliser": unseen | {"count": 0},
        "learner": {
            "networks": dict(zip(["actor", "critics", "target_actor", "target_critics"], networks, strict=True)),
            "optimisers": optimisers,
            "updates": int(old_critics[0]["updates"][0]),
        },
        "rewards": {"models": {}, "errors": {}, "chosen": None, "fitted_at": 0, "paying_steps": 0},
        "replay": state["replay"],
    }


def _adam(shapes: list[Any], means: np.ndarray, squares: np.ndarray, updates: np.ndarray) -> dict[str, Any]:
    pairs = np.split(np.stack([means, squares]), np.cumsum(list(map(math.prod, shapes)))[:-1], 1)
    return {
        str(number): {"step": updates.reshape(()), "exp_avg": mean.reshape(shape), "exp_avg_sq": square.reshape(shape)}
        for number, (shape, (mean, square)) in enumerate(zip(shapes, pairs, strict=True))
    }


def _order(shapes: list[Any]) -> np.ndarray:
    """Where each weight was. A linear layer had its biases first, and then a row for each input."""
    places, start = np.arange(sum(map(math.prod, shapes))), 0
    for shape in shapes:
        if len(shape) == 2:
            biases, matrix = np.split(places[start : start + shape[0] * (shape[1] + 1)], [shape[0]])
            places[start : start + len(biases) + len(matrix)] = [*matrix.reshape(shape[1], -1).T.ravel(), *biases]
        start += math.prod(shape)
    return places
