"""Learning curves, with a band across seeds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oel_envs.errors import InputError, warn
from oel_envs.evaluation.statistics import mean_band
from oel_envs.evaluation.table import printable
from oel_envs.reports.drawing.style import PANEL_WIDTH, line_style, panels, steps_axis, styled, wrapped
from oel_envs.reports.records import Group
from oel_envs.reports.rules import comparable_sets

MAX_POINTS = 100
X_LABELS = {"step": "Environment steps", "seconds": "Seconds"}
HELD_OUT = ("validation/solve_rate", "validation/return", "score/champion", "score/learner")
"""Scores that can rank methods. On each run's own training levels, the easiest curriculum would win."""
_TITLES = {
    "validation/solve_rate": "Solve rate (validation)",
    "validation/return": "Return (validation)",
    "score/champion": "Return of the champion (test episodes)",
    "pairs/solved": "Levels solved",
    "student/return": "Return (training levels)",
}
_LEGEND_ROW, _LEGEND_CHARACTER, _LEGEND_HANDLE = 0.17, 0.065, 0.6  # In inches.


def metric_names(groups: Sequence[Group]) -> list[str]:
    """All that any run logged."""
    return sorted({name for group in groups for run in group.runs for name in run.curves})


def headline_metric(groups: Sequence[Group]) -> str | None:
    """The held-out score that the most runs logged: the solve rate, unless nothing was ever solved."""
    logs = [run.curves for group in groups for run in group.runs]
    known = [name for name in HELD_OUT if any(name in log for log in logs)]
    if known[1:] and not any(log[HELD_OUT[0]]["value"].any() for log in logs if HELD_OUT[0] in log):
        known = [name for name in known if name != HELD_OUT[0]]
    return max(known, key=lambda name: sum(name in log for log in logs), default=None)


@styled
def curves_figure(groups: Sequence[Group], metrics: Sequence[str] = (), x: str = "step") -> Figure:
    """A panel for each metric, by default a held-out score, and each set of rules."""
    logged = metric_names(groups)
    if unknown := [name for name in metrics if name not in logged]:
        raise InputError(f"no run logged {unknown[0]!r}; they have {', '.join(logged) or 'no metrics'}")
    wanted = []
    for task, alike in comparable_sets(groups).items():
        if not (names := metrics or list(filter(None, [headline_metric(alike)]))):
            choices = ", ".join(metric_names(alike)) or "nothing yet"
            raise InputError(f"{alike[0].runs[0].name} has logged no held-out score; --metric draws {choices}")
        wanted += [(task, alike, metric) for metric in names if metric in metric_names(alike)]
    figure, all_axes = panels(len(wanted))
    drawn = []
    for axes, (task, alike, metric) in zip(all_axes, wanted, strict=True):
        drawn += draw_curves(axes, alike, metric, x)
        for run in (run for group in alike for run in group.runs if metric not in run.curves):
            warn(printable(f"{run.name} has not logged {metric}, so its method is not drawn"))
        axes.set(title=wrapped(task), ylabel=wrapped(_TITLES.get(metric, metric), 30))
    if not drawn:
        raise InputError("no method has a curve yet, since some seed of each has logged none")
    add_legend(figure, [group for group in groups if group in drawn])
    return figure


@styled
def metric_figure(groups: Sequence[Group], metric: str) -> Figure:
    """One bare panel, for a page that has its own legend and headings."""
    figure = Figure((PANEL_WIDTH, 2.1))
    axes = figure.add_axes((0.16, 0.19, 0.8, 0.74))  # Fitting the margins would double the time of a report.
    draw_curves(axes, groups, metric, "step")
    return figure


@styled
def legend_figure(groups: Sequence[Group]) -> Figure:
    figure = Figure((10, 0.05), layout="constrained")
    add_legend(figure, groups)
    return figure


def draw_curves(axes: Axes, groups: Sequence[Group], metric: str, x: str) -> list[Group]:
    """Draw each method's mean and its 95% interval. Return those drawn: all whose every seed logged the metric."""
    curves = {group: curve for group in groups if (curve := curves_of(group, metric, x))}
    for group, (places, values) in curves.items():
        axes.plot(places, values.mean(0), marker="o" * (len(places) == 1), markersize=3, **line_style(group.number))
        axes.update_datalim([(places[0], values.min()), (places[0], values.max())])
    if not (is_rate := metric.endswith("solve_rate")):
        axes.set_ylim(axes.get_ylim())  # The band of very few seeds can be so wide that it would flatten the curves.
    for group, (places, values) in curves.items():
        if len(values) > 1:
            band, colour = mean_band(values, is_rate), line_style(group.number)["color"]
            axes.fill_between(places, *band, color=colour, alpha=0.2, linewidth=4 * (len(places) == 1))
    axes.set_xlim(left=0)
    axes.grid(True)
    steps_axis(axes, X_LABELS[x])
    return list(curves)


def curves_of(group: Group, metric: str, x: str) -> tuple[np.ndarray, np.ndarray] | None:
    logs = [run.curves[metric] for run in group.runs if metric in run.curves]
    return aligned([(log[x], log["value"]) for log in logs]) if len(logs) == len(group.runs) else None


def aligned(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Places that all curves span, and their values there, indexed [seed, place]. Long curves are then averaged."""
    start, end = max(places[0] for places, _ in curves), min(places[-1] for places, _ in curves)
    densest = max((places[(start < places) & (places < end)] for places, _ in curves), key=len)
    grid = np.unique([min(start, end), *densest, end])
    return _stretch_means(grid), np.array([_stretch_means(np.interp(grid, *curve)) for curve in curves])


def add_legend(figure: Figure, groups: Sequence[Group]) -> None:
    """Below the panels, in room that the figure grows by."""
    width, height = figure.get_size_inches()
    characters = int((width - _LEGEND_HANDLE) / _LEGEND_CHARACTER)
    entries = {(group.number, wrapped(group.title, characters)): None for group in groups}
    numbers, labels = zip(*entries, strict=True)
    longest = max(len(line) for label in labels for line in label.splitlines())
    columns = max(1, min(len(labels), int(width / (_LEGEND_HANDLE + _LEGEND_CHARACTER * longest))))
    lines = math.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_size_inches(width, height + _LEGEND_ROW * (lines + 1))
    handles = [Line2D([], [], **line_style(number)) for number in numbers]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns, handlelength=2.6, columnspacing=1.2)


def _stretch_means(values: np.ndarray) -> np.ndarray:
    starts = np.linspace(0, len(values), min(len(values), MAX_POINTS), endpoint=False).astype(int)
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
