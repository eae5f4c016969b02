"""Runs as their folders describe them, in named groups of seeds."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from oel_envs.errors import InputError, warn
from oel_envs.reports.methods import group_by_method, method_of
from oel_envs.runs.config import CONFIG_FILE, read_config
from oel_envs.runs.logs import last_row, load_metrics

BUDGET_TOLERANCE = 0.1
_COUNTERS = ("step", "seconds", "iteration")
_NAMES_THE_TASK = ("base", "game")  # Under one id, each value of these arguments is an environment of its own.
_NAMES_THE_METHOD = ("trainer", "preset", "algo")
_MOST_LISTED = 6


class RunRecord:
    """A run's configuration and logs. `name` is what the user calls it."""

    def __init__(self, path: Path, name: str | None = None) -> None:
        self.path, self.name, self.config = path, name or str(path), read_config(path)
        self.args: dict[str, Any] = self.config["args"]
        self.env_id: str = self.args["env_id"]
        self.method = method_of(path)
        self.label = str(self.method.label or self.method.trainer)
        parts = [str(self.args["env_kwargs"][key]) for key in _NAMES_THE_TASK if key in self.args["env_kwargs"]]
        self.task_name = " ".join([self.env_id, *parts])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Its method as one flat dict."""
        method, settings = self.method, dict(self.method.settings)
        of_env = {f"env.{name}": value for name, value in settings.pop("env_kwargs").items()}
        made_by = method.replacements | {"exp_name": method.label, "code": method.code}
        return {"trainer": method.trainer} | settings | of_env | made_by

    @cached_property
    def chosen(self) -> set[str]:
        """The settings that the user chose, as opposed to those that follow from them."""
        of_env = [name for name in self.settings if name.startswith("env.") and "env_kwargs" in self.method.given]
        return {*_NAMES_THE_METHOD, *self.method.given, *self.method.replacements, *of_env}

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
        """The last `step` and `seconds` in the log."""
        return last_row(self.path) or {"step": 0, "seconds": 0}


@dataclass(frozen=True, eq=False)
class Group:
    """The runs of one method, which differ only in their seed."""

    name: str
    """The label, and the settings that tell it from others with that label."""
    number: int
    """Its place among the names, from which it takes its colour."""
    runs: Sequence[RunRecord]
    differences: Mapping[str, Any]
    """Its value of every setting on which the methods with its label differ."""
    unnamed: Sequence[str]
    """Those of the differences that the name leaves out, since they go with the ones in it."""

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


def group_runs(runs: Sequence[RunRecord]) -> tuple[list[Group], list[str]]:
    """A group for each method, and warnings of what makes their comparison less than fair."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice, which would count it as two seeds")
    by_path = {run.path: run for run in runs}
    paths, warnings = group_by_method(list(by_path))
    members = [[by_path[path] for path in own] for own in paths]
    groups, numbers = [], dict[str, int]()
    for own in members:
        first = own[0]
        rivals = [rival for rival, *_ in members if (rival.task_name, rival.label) == (first.task_name, first.label)]
        differing, telling = _differing(rivals)
        name = " ".join([first.label, *(f"{flag_name(key)}={_text(first.settings.get(key))}" for key in telling)])
        differences = {key: first.settings.get(key) for key in differing}
        unnamed = [key for key in differing if key not in telling]
        groups.append(Group(name, numbers.setdefault(name, len(numbers)), own, differences, unnamed))
        if len({_text(run.args.get("seed")) for run in own}) < len(own):
            warnings.append(f"{name} has several runs with one seed, so its intervals are too narrow")
    for task in dict.fromkeys(run.task_name for run in runs):
        warnings += _budget_warnings([run for run in runs if run.task_name == task])
    return groups, warnings


def flag_name(setting: str) -> str:
    """A setting as the user would type it."""
    return setting if setting.startswith("env.") else setting.replace("_", "-")


def _budget_warnings(runs: Sequence[RunRecord]) -> list[str]:
    """Runs are comparable if all were given one budget and spent it, in steps or in time."""
    for budget, counter in (("total_steps", "step"), ("minutes", "seconds")):
        given, amounts = [run.args.get(budget) for run in runs], [run.spent[counter] for run in runs]
        if given[0] and given.count(given[0]) == len(runs) and min(amounts) >= (1 - BUDGET_TOLERANCE) * max(amounts):
            return []
    by_steps = sorted(runs, key=lambda run: run.spent["step"])
    listed = runs if len(runs) <= _MOST_LISTED else (by_steps[0], by_steps[-1])
    spending = (f"{run.name} took {run.spent['step']:,.0f} steps in {run.spent['seconds']:.0f} s" for run in listed)
    return [f"the runs' budgets differ: {'; '.join(spending)}"] * (len(runs) > 1)


def _differing(rivals: Sequence[RunRecord]) -> tuple[list[str], list[str]]:
    """The settings that differ, and those of them to name: the chosen ones, and enough others to tell rivals apart."""

    def kinds(keys: Iterable[str]) -> int:
        return len({json.dumps([run.settings.get(key) for key in keys], sort_keys=True) for run in rivals})

    differing = [key for key in dict.fromkeys(key for run in rivals for key in run.settings) if kinds([key]) > 1]
    differing.sort(key=lambda key: key not in _NAMES_THE_METHOD)
    if "trainer" in differing:  # Nearly all else then differs too.
        telling = ["trainer"]
    else:
        telling = [key for key in differing if any(key in run.chosen for run in rivals)]
    for key in sorted(differing, key=lambda key: key == "code"):
        telling += [key] * (kinds([*telling, key]) > kinds(telling))
    return differing, telling


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))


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
