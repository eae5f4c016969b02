"""The arguments of earlier runs of `poet.py`, and the names of its methods."""

from typing import Any

_RENAMED = {"ppo_learning_rate": "learning_rate", "ppo_epochs": "epochs", "ppo_weight_decay": "weight_decay"}
_BEFORE_THEY_WERE_FLAGS = {"update_every": 32, "minibatches": 4, "band": 0.0, "careful": False, "revive_after": 20}
_OFF = dict.fromkeys(["retire_after", "confirm_episodes", "trial_episodes", "learners", "lead"], 0)
_GONE = ("warm_up", "patience")
_OURS: tuple[str, ...] = ("rest_when_solved", "learners", "retire_after", "revive_after")
_OURS += ("finish_score", "harden", "keep_seed", "archive", "trial_episodes", "lead")
_OURS_IN_PPO = ("band", "careful")


def arguments(stored: dict[str, Any]) -> dict[str, Any]:
    """`warm_up`, which changed a lineage's first steps of PPO, and `patience`, which cut ES's episodes, are gone."""
    args = {name: value for name, value in (_BEFORE_THEY_WERE_FLAGS | _OFF | stored).items() if name not in _GONE}
    of_ppo = {new: args.pop(old) for old, new in _RENAMED.items() if old in args}
    if args.get("solver") != "ppo":
        return args | {"solver_steps": args.get("solver_steps") or 5}
    width = args.get("hidden_size")
    shape = {"memory_size": width or 64, "encoder_size": width or 64, "head_size": width or 32}
    shape["sees_last_action"] = args.get("memory") != "none"
    return args | of_ppo | shape | {"solver_steps": args.get("solver_steps") or 2}


def method(args: dict[str, Any]) -> str:
    """A paper's name only with its modules and none of our additions. Sizes, such as the capacity, do not count."""
    papers: dict[tuple[str, ...], str] = {
        ("score-range", "encoding", "one-shot"): "poet",
        ("score-range", "pata-ec", "promising"): "enhanced-poet",
        ("solvability", "encoding", "zero-shot"): "pinsky",
    }
    modules, solver = tuple(str(args.get(name)) for name in ("validator", "novelty", "transfer")), args.get("solver")
    name = papers.get(modules)
    if name is None or any(args.get(flag) for flag in (*_OURS, *_OURS_IN_PPO * (solver == "ppo"))):
        name = "mini-enhanced-poet" if modules[1:] == ("pata-ec", "promising") else "mini-poet"
    return ("climb" if args.get("parents") == "newest" else name) + "+ppo" * (solver == "ppo")
