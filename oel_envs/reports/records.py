"""Runs as their folders describe them, in named groups of seeds."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from oel_envs.errors import InputError, warn
from oel_envs.evaluation.task import Task, without_training_arguments
from oel_envs.runs.config import CONFIG_FILE, OF_THIS_START, check_stored_environment, code_records, read_config
from oel_envs.runs.logs import last_row, load_metrics

_COUNTERS = ("step", "seconds", "iteration")
_BUDGETS = {"total_steps": ("step", 1), "minutes": ("seconds", 60), "iterations": ("iteration", 1)}
_OTHER_ENDS = ("target_score", "total_episodes")  # With these, a run may well end before its budget does.
_NAMES_THE_TASK = ("base", "game")  # Under one id, each value of these arguments is an environment of its own.
_NAMES_THE_METHOD = ("trainer", "method", "preset")
_MARKS = ("init_from", "extended_from", "stopped_at", "repeat")  # A run that has one of these always shows it.


class RunRecord:
    """A run's configuration and logs. `name` is what the user calls it."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name, self.config = path, name or str(path), read_config(path)
        self.args: dict[str, Any] = self.config["args"]
        self.env_id: str = self.args["env_id"]
        self.label = str(self.args.get("exp_name") or self.config["method"])
        parts = [str(self.args["env_kwargs"][key]) for key in _NAMES_THE_TASK if key in self.args["env_kwargs"]]
        self.task_name = " ".join([self.env_id.rpartition(":")[2], *parts])
        self.replacements = {
            role: str(item["name"]) for role, item in code_records(self.config)[-1]["replacements"].items()
        }

    def make_task(self, env_kwargs: Mapping[str, Any]) -> Task:
        """The environment that it trained in, as evaluation makes it, with `env_kwargs` over its arguments."""
        check_stored_environment(self.path)
        if self.env_id not in gymnasium.registry and ":" not in self.env_id:
            raise InputError(f"{self.name} plays {self.env_id}: name the module that registers that with --import")
        return Task(self.env_id, without_training_arguments(self.env_id, self.args["env_kwargs"]) | dict(env_kwargs))

    @cached_property
    def settings(self) -> dict[str, Any]:
        """All that the seeds of one method share, as one flat dict."""
        left_out = {"seed", "env_id", "env_kwargs", *OF_THIS_START}
        earlier = [str(own[name]) for own in self.config["budgets"] for name in _BUDGETS if own.get(name)]
        records = [[own[part] for part in ("trainer", "imports", "replacements")] for own in code_records(self.config)]
        return (
            {"trainer": self.config["trainer"], "method": self.config["method"]}
            | {name: value for name, value in self.args.items() if name not in left_out}
            | {f"env.{name}": value for name, value in self.args["env_kwargs"].items()}
            | ({"algo": "dr"} if self.config["method"].partition("+")[0] == "dr" else {})  # Also spelled "random".
            | self.replacements
            | {"extended_from": ",".join(earlier) or None}
            | {"code": hashlib.sha256(as_text(records).encode()).hexdigest()[:8]}
        )

    @property
    def measured(self) -> set[str]:
        """Under the clock, any default may follow from the speed of the machine, and so differ between seeds."""
        defaults = {name for name, layer in self.config["layers"].items() if layer == "default"}
        return defaults - _BUDGETS.keys() if self.args.get("minutes") else set()

    @cached_property
    def curves(self) -> dict[str, dict[str, np.ndarray]]:
        """For each metric, the `step`, `seconds` and `value` of the iterations that logged it."""
        metrics, curves = load_metrics(self.path), {}
        for name in [name for name in metrics if name not in _COUNTERS]:
            columns = {"step": metrics["step"], "seconds": metrics["seconds"], "value": metrics[name]}
            if (logged := np.isfinite(list(columns.values())).all(0)).any():
                curves[name] = {key: column[logged] for key, column in columns.items()}
        return curves

    @cached_property
    def spent(self) -> dict[str, float]:
        """The last `step`, `seconds` and `iteration` in the log."""
        return dict.fromkeys(_COUNTERS, 0) | (last_row(self.path) or {})

    @property
    def is_unfinished(self) -> bool:
        budgets = [(self.spent[counter], self.args.get(name), unit) for name, (counter, unit) in _BUDGETS.items()]
        shares = [spent / unit / budget for spent, budget, unit in budgets if budget]
        return max(shares, default=1) < 0.95 and all(self.args.get(name) is None for name in _OTHER_ENDS)


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method, which differ only in their seed."""

    name: str
    """The label, and the settings that tell it from others."""
    number: int
    """Its place among the names, from which it takes its colour."""
    runs: Sequence[RunRecord]
    differences: Mapping[str, Any]
    """Its value of every setting on which the methods with its label differ, and of those in its name."""

    @property
    def title(self) -> str:
        return f"{self.name} (n={len(self.runs)})"

    @property
    def task_name(self) -> str:
        return self.runs[0].task_name


def find_runs(folder: Path) -> list[RunRecord]:
    """The runs at any depth under a folder. One that cannot be read, or has no agent, is left out with a warning."""
    runs = []
    for path in _run_folders(folder, set()):
        try:
            run = RunRecord(path)
        except InputError as error:
            warn(f"left out {error}")
            continue
        if (path / "policy.safetensors").is_file():
            runs.append(run)
        else:
            warn(f"left out {path}: it has no policy.safetensors")
    if not runs:
        raise InputError(f"{folder}: not a run folder (it has no {CONFIG_FILE}), nor a folder of runs")
    return runs


def group_runs(runs: Sequence[RunRecord], as_they_end: bool = False) -> list[Group]:
    """Pool the runs that differ in their seed alone. Whatever sets others apart is in their names.

    A seed counts once, so a second run with it is a `repeat`. Taken `as_they_end`, unfinished runs stand apart too.
    """
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice, which would count it as two seeds")
    settings, members, seen = {}, defaultdict(list), Counter[str]()
    measured: dict[str, set[str]] = {}
    for run in filter(lambda run: run.measured, runs):
        measured[run.label] = measured.get(run.label, run.measured) & run.measured
    for run in sorted(runs, key=lambda run: run.path.resolve()):
        left_out = run.measured & measured.get(run.label, set())
        own = {key: value for key, value in run.settings.items() if key not in left_out}
        own["stopped_at"] = run.spent["step"] if as_they_end and run.is_unfinished else None
        seen[seed := as_text([run.task_name, own, run.args.get("seed")])] += 1
        settings[run] = own | {"repeat": seen[seed] if seen[seed] > 1 else None}
        members[run.task_name, as_text(settings[run])].append(run)
    groups, numbers = [], dict[str, int]()
    for own_runs in sorted(members.values(), key=lambda own_runs: min(map(runs.index, own_runs))):
        first, own = own_runs[0], settings[own_runs[0]]
        others = {run: settings[run] for run, *_ in members.values() if run.task_name == first.task_name}
        differing, telling = _telling_apart({run: its for run, its in others.items() if run.label == first.label})
        # What a reader takes to be equal, even between methods, is named unless it is.
        assumed = [
            key for key in own | dict.fromkeys(differing) if key in (*_BUDGETS, "preset") or key.startswith("env.")
        ]
        marks = [key for key in assumed if _kinds(others.values(), [key]) > 1] + [*first.replacements, *_MARKS]
        shown = [key for key in telling if key not in marks] + [key for key in marks if own.get(key) is not None]
        name = " ".join([first.label, *(f"{_as_typed(key)}={as_text(own.get(key))}" for key in shown)])
        differences = {key: own.get(key) for key in (*differing, *shown)}
        groups.append(Group(name, numbers.setdefault(name, len(numbers)), own_runs, differences))
    return groups


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True, default=str)


def _telling_apart(rivals: Mapping[RunRecord, Mapping[str, Any]]) -> tuple[list[str], list[str]]:
    """The settings that differ, and those of them to name: the chosen ones, and enough others to tell rivals apart."""
    each = rivals.values()
    differing = [key for key in dict.fromkeys(key for own in each for key in own) if _kinds(each, [key]) > 1]
    differing.sort(key=lambda key: key not in _NAMES_THE_METHOD)
    chosen = {*_NAMES_THE_METHOD, *_MARKS, *(key for run in rivals for key in run.config.get("given", ()))} - {"algo"}
    # Between trainers, nearly all else differs too.
    telling = ["trainer"] if "trainer" in differing else [key for key in differing if key in chosen]
    for key in sorted(differing, key=lambda key: key == "code"):
        telling += [key] * (_kinds(each, [*telling, key]) > _kinds(each, telling))
    return differing, telling


def _as_typed(setting: str) -> str:
    return setting if setting.startswith("env.") else setting.replace("_", "-")


def _kinds(settings: Iterable[Mapping[str, Any]], keys: Sequence[str]) -> int:
    return len({as_text([own.get(key) for key in keys]) for own in settings})


def _run_folders(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if not folder.is_dir() or folder.resolve() in seen:  # A link may lead back, or to a run that was already found.
        return
    seen.add(folder.resolve())
    if (folder / CONFIG_FILE).is_file():
        yield folder
        return
    for child in sorted(folder.iterdir()):
        if not child.name.startswith("."):
            yield from _run_folders(child, seen)
