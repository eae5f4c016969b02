"""A comparison as tables: for people, for spreadsheets, and episode by episode."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from oel_envs.evaluation.scores import table_rows
from oel_envs.evaluation.table import Table
from oel_envs.reports.comparison import MEASURES, Comparison, GroupScores
from oel_envs.reports.files import write_file

_TITLES = dict(zip(MEASURES, ("solved", "return", "steps"), strict=True))
_FORMULA_STARTS = ("=", "+", "-", "@")


def ranked_table(comparison: Comparison) -> Table:
    """A row for each method, the best first."""
    measure, other, ranked = comparison.measure, comparison.other_measure, comparison.ranked
    rows, seeds = [], {len(result.runs) for result in ranked}
    for result, chance in zip(ranked, _chances_over_next(comparison), strict=True):
        summary = result.pooled[measure]
        figures = [_brief(summary["mean"]), _interval(summary.get("mean_interval")), _brief(summary["iqm"])]
        figures += [_brief(result.pooled[other]["mean"]), "" if chance is None else f"{chance:.2f}"]
        rows.append([result.group.name if len(seeds) == 1 else result.group.title, *figures])
    title = f"method (n={min(seeds)})" if len(seeds) == 1 else "method"
    header = [title, _TITLES[measure], "95% interval", "IQM", _TITLES[other], "P(>next)"]
    filled = [column for column in range(len(header)) if any(row[column] for row in rows)]
    return Table([header[column] for column in filled], [[row[column] for column in filled] for row in rows])


def ranking_notes(comparison: Comparison) -> list[str]:
    """What the ranked table leaves unsaid."""
    notes, first = [], comparison.runs[0]
    if "worst" in first:
        everything = ", ".join(
            f"{np.mean([run['candidates']['solve_rate'] for run in result.runs]):.2f}" for result in comparison.ranked
        )
        notes.append(
            f"On each agent's worst {len(first['levels']):,} of {first['candidates']['levels']:,} levels. "
            f"Solved of all: {everything}."
        )
    if len(comparison.ranked) > 1:
        notes.append("P(>next): the chance that a seed beats one of the next row, on a random level.")
    return notes


def method_table(comparison: Comparison, by_family: bool) -> Table:
    """For a single method: every measure on each level, or on each family of levels."""
    (result,) = comparison.ranked
    rows = [
        [name, *(_exact(key, result.scores[key][:, at].mean()) for key in MEASURES)]
        for name, at in _level_rows(comparison, by_family).items()
    ]
    for name, statistic in {"mean": "mean", **({"IQM": "iqm"} if len(result.runs) > 1 else {})}.items():
        rows.append([name, *(_exact(key, result.pooled[key][statistic]) for key in MEASURES)])
        if len(result.runs) > 1:
            rows.append(
                ["  95% interval", *(_interval(result.pooled[key][f"{statistic}_interval"]) for key in MEASURES)]
            )
    return Table([result.group.title, *_TITLES.values()], rows)


def by_level_table(comparison: Comparison, by_family: bool) -> Table:
    """The ranking's measure on each level or family, with a column for each method, by its rank."""
    measure, ranked = comparison.measure, comparison.ranked
    rows = [
        [name, *(_brief(result.scores[measure][:, at].mean()) for result in ranked)]
        for name, at in _level_rows(comparison, by_family).items()
    ]
    for name, statistic in {"mean": "mean", "IQM": "iqm"}.items():
        rows.append([name, *(_brief(result.pooled[measure][statistic]) for result in ranked)])
    return Table([f"{_TITLES[measure]}, by rank", *(f"#{rank + 1}" for rank in range(len(ranked)))], rows)


def improvement_table(comparison: Comparison) -> Table:
    """The probability that each row's method improves on each column's, with its 95% interval."""

    def cell(row: GroupScores, other: GroupScores) -> str:
        interval = _interval(comparison.chance_interval(row, other))
        return "" if row is other else f"{comparison.chance(row, other):.2f}" + f" ({interval})" * bool(interval)

    ranked = comparison.ranked
    rows = [[f"#{n} {row.group.name}", *(cell(row, other) for other in ranked)] for n, row in enumerate(ranked, 1)]
    return Table(["method", *(f"#{rank + 1}" for rank in range(len(ranked)))], rows)


def write_csv(comparison: Comparison, path: Path) -> None:
    """The ranked table at full precision, with a column for each setting that differs."""
    settings = dict.fromkeys(key for result in comparison.ranked for key in result.group.differences)
    chances = _chances_over_next(comparison)
    rows = [
        {"rank": rank, "method": result.group.name, "label": result.group.runs[0].label, "seeds": len(result.runs)}
        | _statistics(result)
        | {"probability_over_next": chance, "runs": "; ".join(run.name for run in result.group.runs)}
        for rank, (result, chance) in enumerate(zip(comparison.ranked, chances, strict=True), 1)
    ]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, [*rows[0], *(f"setting_{key}" if key in rows[0] else key for key in settings)]))
    for row, result in zip(rows, comparison.ranked, strict=True):
        own = {**result.group.runs[0].settings, **result.group.differences}
        writer.writerow(map(_cell, [*row.values(), *map(own.get, settings)]))
    write_file(path, text.getvalue().encode(errors="replace"))


def write_episodes(comparison: Comparison, path: Path) -> None:
    rows = (
        {"version": 1, "run": run["run"], "label": run["label"], "level": level["name"], "level_id": level["level_id"]}
        | dict(zip(("episode", "is_success", "return", "length"), (number, *episode), strict=True))
        for run in comparison.runs
        for level in run["levels"]
        for number, episode in enumerate(zip(level["successes"], level["returns"], level["lengths"], strict=True))
    )
    write_file(path, "".join(json.dumps(row) + "\n" for row in rows).encode())


def _level_rows(comparison: Comparison, by_family: bool) -> dict[str, list[int]]:
    return table_rows(comparison.level_names, 0 if by_family else len(comparison.level_names))


def _chances_over_next(comparison: Comparison) -> list[float | None]:
    return [*map(comparison.chance, comparison.ranked, comparison.ranked[1:]), None]


def _statistics(result: GroupScores) -> dict[str, float | None]:
    columns: dict[str, float | None] = {}
    for key in MEASURES:
        for statistic, name in {"mean": key, "iqm": f"{key.removeprefix('mean_')}_iqm"}.items():
            low, high = result.pooled[key].get(f"{statistic}_interval", (None, None))
            columns |= {name: result.pooled[key][statistic], f"{name}_low": low, f"{name}_high": high}
    return columns


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that looks like a formula, unless an apostrophe comes first."""
    if isinstance(value, dict | list):
        return json.dumps(value)
    is_formula = isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value[:1] in ("\t", "\r"))
    return f"'{value}" if is_formula else value


def _exact(measure: str, value: float) -> str:
    return f"{value:.0f}" if measure == "mean_length" else f"{value:.2f}"


def _brief(value: float) -> str:
    return f"{value:.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def _interval(ends: Sequence[float] | None) -> str:
    return " to ".join(map(_brief, ends or ()))
