"""The arguments of earlier runs of `plr.py` and `paired.py`."""

from typing import Any

_ADDED = {"trail": False, "one_hot": False, "planner": False}
_NOTHING_TO_PLAN = ("oel/Walker", "oel/Wrapped")


def plr_arguments(stored: dict[str, Any]) -> dict[str, Any]:
    """The planner was on unless it was turned off, also where it did nothing. Learnability had a prior."""
    args: dict[str, Any] = _ADDED | {"planner": True, "replay_probability": None} | stored
    env_id, has_searched = args["env_id"].rpartition(":")[2], args.pop("solvable_search", False)
    is_idle = env_id.startswith(_NOTHING_TO_PLAN) or (env_id.startswith("oel/Griddly") and not has_searched)
    if is_idle or not (args.get("solvable_only", True) or args.get("candidates") != 1):
        args["planner"] = False
    if args.get("algo") == "random":
        args |= {"planner": False, "start": "random"}
    return _with_todays_score(args)


def plr_method(args: dict[str, Any]) -> str:
    algo = "dr" if args.get("algo") == "random" else str(args.get("algo", "plr"))
    is_usual = algo == "blend" or (args.get("start") == "simplest") == (algo == "accel")
    return algo + ("" if is_usual else f"+{args.get('start')}-start") + _help(args)


def paired_arguments(stored: dict[str, Any]) -> dict[str, Any]:
    return _with_todays_score(_ADDED | stored)


def paired_method(args: dict[str, Any]) -> str:
    return ("random-builder" if args.get("algo") == "random" else str(args.get("algo", "paired"))) + _help(args)


def _with_todays_score(args: dict[str, Any]) -> dict[str, Any]:
    return args | ({"score": "expected-learnability"} if args.get("score") == "learnability" else {})


def _help(args: dict[str, Any]) -> str:
    return "+planner" * bool(args["planner"]) + "+trail" * bool(args["trail"])
