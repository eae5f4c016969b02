"""Reading the runs of earlier releases. Each trainer has a function that restates their arguments as today's flags."""

from collections.abc import Callable
from typing import Any

from oel_envs.runs.migrations import erl, poet, students

Arguments = dict[str, Any]
MIGRATIONS: dict[str, tuple[Callable[[Arguments], Arguments], Callable[[Arguments], str]]] = {
    "plr": (students.plr_arguments, students.plr_method),
    "paired": (students.paired_arguments, students.paired_method),
    "poet": (poet.arguments, poet.method),
    "erl": (erl.arguments, erl.method),
}
"""From version 1 of `config.json`: the arguments, and from those the method's name."""


def upgraded(config: dict[str, Any]) -> dict[str, Any]:
    """A configuration of any version as today's. Version 1 tells only which values were given, and of no extension."""
    if config["version"] > 1:
        return config
    arguments, method = MIGRATIONS.get(config["trainer"], (dict, lambda _: config["trainer"]))
    args, given = arguments(dict(config["args"])), config.get("given", [])
    if args["env_id"].endswith("oel/Wrapped-v0"):  # It neither tried out its levels nor gave a mission.
        args["env_kwargs"] = {"trials": False} | args["env_kwargs"]
    layers = {name: "given" if name in given else "stored" for name in args}
    return config | {"args": args, "method": method(args), "layers": layers, "budgets": []}
