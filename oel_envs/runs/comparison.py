"""Scores of several runs, pooled over their seeds as Agarwal et al. (2021) advise."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

import numpy as np

from oel_envs.atomic import write_atomically
from oel_envs.errors import InputError
from oel_envs.levels import Level
from oel_envs.runs.arguments import OF_THIS_START
from oel_envs.runs.folder import METRICS_FILE, read_config, read_log
from oel_envs.runs.saved import SavedRun

RESAMPLES, BUDGET_TOLERANCE = 2000, 0.1
_MEASURES = {"solve_rate": ("solved", ".2f"), "mean_return": ("return", ".2f"), "mean_length": ("steps", ".0f")}


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """The mean of the middle half along the last axis."""
    cut = scores.shape[-1] // 4
    return np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(-1)


def pooled(scores: np.ndarray) -> dict[str, Any]:
    """The mean and IQM of scores indexed [seed, level], and 95% intervals from resampling whole seeds.

    A seed's scores rise and fall together, so resampling each level on its own would make the intervals too narrow.
    """
    result: dict[str, Any] = {"mean": float(scores.mean()), "iqm": float(interquartile_mean(scores.ravel()))}
    if len(scores) > 1:
        draws = np.random.default_rng(0).integers(len(scores), size=(RESAMPLES, len(scores)))
        resamples = np.array([(scores[draw].mean(), interquartile_mean(scores[draw].ravel())) for draw in draws])
        result["mean_interval"], result["iqm_interval"] = np.quantile(resamples, [0.025, 0.975], 0).T.tolist()
    return result


def compare(
    runs: Sequence[SavedRun], levels: Mapping[str, Level | None], episodes: int, seed: int, workers: Executor | None
) -> dict[str, Any]:
    """Score every run, and pool those that differ only in their seed."""
    if len({run.path.resolve() for run in runs}) < len(runs):
        raise InputError("a run is named twice, which would count it as two seeds")
    if strangers := [run for run in runs if run.env_id != runs[0].env_id]:
        raise InputError(f"{strangers[0].path} plays {strangers[0].env_id}, but {runs[0].path} plays {runs[0].env_id}")
    results, members = [run.score(levels, episodes, seed, workers) for run in runs], defaultdict(list)
    for run, result in zip(runs, results, strict=True):
        settings = {name: value for name, value in run.config["args"].items() if name not in ("seed", *OF_THIS_START)}
        members[json.dumps([run.config["trainer"], settings], sort_keys=True)].append(result)
    groups = []
    for group in members.values():
        scores = {key: np.array([[row[key] for row in run["levels"]] for run in group]) for key in _MEASURES}
        rows = [
            {"name": name} | {key: float(scores[key][:, n].mean()) for key in scores} for n, name in enumerate(levels)
        ]
        groups.append(
            {"runs": [run["run"] for run in group], "levels": rows} | {k: pooled(v) for k, v in scores.items()}
        )
    return {"version": 1, "runs": results, "groups": groups, "warnings": budget_warnings([run.path for run in runs])}


def budget_warnings(run_dirs: Sequence[Path]) -> list[str]:
    """Runs are comparable if all were given one budget and spent it, in steps or in time."""
    last_rows = [(read_log(path, METRICS_FILE) or [{"step": 0, "seconds": 0}])[-1] for path in run_dirs]
    arguments = [read_config(path)["args"] for path in run_dirs]
    for budget, spent in (("total_steps", "step"), ("minutes", "seconds")):
        given, amounts = {args.get(budget) for args in arguments}, [row[spent] for row in last_rows]
        if len(given) == 1 and None not in given and min(amounts) >= (1 - BUDGET_TOLERANCE) * max(amounts):
            return []
    spending = (
        f"{path} took {row['step']:,} steps in {row['seconds']:.0f} s"
        for path, row in zip(run_dirs, last_rows, strict=True)
    )
    return [f"the runs' budgets differ: {'; '.join(spending)}"] * (len(run_dirs) > 1)


def table(result: dict[str, Any], by_family: bool) -> list[list[str]]:
    """A row for each level, or for each family of them, and three columns for each group of runs."""
    groups, families = result["groups"], defaultdict(list)
    for number, row in enumerate(groups[0]["levels"]):
        families[row["name"].partition("/")[0] if by_family else row["name"]].append(number)
    columns = [(group, key, title, style) for group in groups for key, (title, style) in _MEASURES.items()]
    rows = [["level", *(title for _, _, title, _ in columns)]]
    if len(result["runs"]) > 1:
        names = [f"{group['runs'][0]} (n={len(group['runs'])})" * (key == "solve_rate") for group, key, _, _ in columns]
        rows.insert(0, ["runs", *names])
    for name, numbers in families.items():
        means = [(np.mean([group["levels"][n][key] for n in numbers]), style) for group, key, _, style in columns]
        rows.append([name, *(format(mean, style) for mean, style in means)])
    for name, statistic in {"mean": "mean", **({"IQM": "iqm"} if len(result["runs"]) > 1 else {})}.items():
        rows.append([name, *(format(group[key][statistic], style) for group, key, _, style in columns)])
        intervals = [(group[key].get(f"{statistic}_interval", ()), style) for group, key, _, style in columns]
        if any(ends for ends, _ in intervals):
            rows.append(
                ["  95% interval", *(" to ".join(format(end, style) for end in ends) for ends, style in intervals)]
            )
    return rows


def write_episodes(result: dict[str, Any], path: Path) -> None:
    rows = (
        {"version": 1, "run": run["run"], "level": level["name"], "level_id": level["level_id"], "episode": number}
        | dict(zip(("is_success", "return", "length"), episode, strict=True))
        for run in result["runs"]
        for level in run["levels"]
        for number, episode in enumerate(zip(level["successes"], level["returns"], level["lengths"], strict=True))
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, "".join(json.dumps(row) + "\n" for row in rows).encode())
