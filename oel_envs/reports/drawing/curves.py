"""Learning curves, with a band across seeds."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oel_envs.errors import InputError
from oel_envs.evaluation.statistics import mean_band
from oel_envs.reports.drawing.style import PANEL_WIDTH, line_style, panels, steps_axis, styled, wrapped
from oel_envs.reports.records import Group

MAX_POINTS = 100
X_LABELS = {"step": "Environment steps", "seconds": "Seconds"}
_HEADLINES = (
    *("validation/solve_rate", "validation/return", "score/champion", "score/learner", "pairs/solved"),
    *("student/return", "protagonist/return"),
)
_OUTCOMES = ("validation/", "score/", "pairs/")
_TITLES = {
    "validation/solve_rate": "Solve rate (validation)",
    "validation/return": "Return (validation)",
    "score/champion": "Return of the champion",
    "pairs/solved": "Levels solved",
    "student/return": "Return (training levels)",
}
_LEGEND_ROW, _LEGEND_CHARACTER, _LEGEND_HANDLE = 0.17, 0.065, 0.6  # In inches.


def metric_names(groups: Sequence[Group]) -> list[str]:
    """All that any run logged, outcomes first."""
    names = sorted({name for group in groups for run in group.runs for name in run.curves})
    return sorted(names, key=lambda name: not name.startswith(_OUTCOMES))


def headline_metric(groups: Sequence[Group]) -> str:
    """The metric that best tells how well runs did, among those that the most methods logged."""
    if not (names := metric_names(groups)):
        raise InputError(f"{groups[0].runs[0].name} has logged no metrics yet")
    runs = [run for group in groups for run in group.runs]
    known = [name for name in _HEADLINES if name in names] or names
    if "validation/return" in known and not any(_ever_solved(run.curves.get(_HEADLINES[0])) for run in runs):
        known = [name for name in known if name != _HEADLINES[0]]
    return max(known, key=lambda name: sum(name in run.curves for run in runs))


def by_environment(groups: Sequence[Group]) -> dict[str, list[Group]]:
    """Methods that may share a panel."""
    tasks = dict.fromkeys(group.task_name for group in groups)
    return {task: [group for group in groups if group.task_name == task] for task in tasks}


@styled
def curves_figure(groups: Sequence[Group], metrics: Sequence[str] = (), x: str = "step") -> Figure:
    """A panel for each environment and metric, by default its headline. Equal names look alike in all panels."""
    logged = metric_names(groups)
    if unknown := [name for name in metrics if name not in logged]:
        raise InputError(f"no run logged {unknown[0]!r}; they have {', '.join(logged) or 'no metrics'}")
    tasks = by_environment(groups)
    wanted = [
        (task, alike, metric)
        for task, alike in tasks.items()
        for metric in metrics or [headline_metric(alike)]
        if metric in metric_names(alike)
    ]
    figure, all_axes = panels(len(wanted))
    drawn = []
    for axes, (task, alike, metric) in zip(all_axes, wanted, strict=True):
        drawn += draw_curves(axes, alike, metric, x)
        axes.set(title=wrapped(task), ylabel=wrapped(_TITLES.get(metric, metric), 30))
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
    """Draw each method's mean and its 95% interval. Return the methods that logged the metric."""
    drawn = []
    for group in groups:
        if curves := [
            (run.curves[metric][x], run.curves[metric]["value"]) for run in group.runs if metric in run.curves
        ]:
            places, values = aligned(curves)
            style, (low, high) = line_style(group.number), mean_band(values)
            axes.plot(places, values.mean(0), marker="o" if len(places) == 1 else "", markersize=3, **style)
            if len(places) == 1:
                axes.vlines(places, low, high, color=style["color"])
            elif len(curves) > 1:
                axes.fill_between(places, low, high, color=style["color"], alpha=0.2, linewidth=0)
            drawn.append(group)
    axes.set_xlim(left=0)
    axes.grid(True)
    steps_axis(axes, X_LABELS[x])
    return drawn


def aligned(curves: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Places that all curves span, and their values there, indexed [seed, place]. Long curves are first averaged."""
    curves = [(_stretch_means(places), _stretch_means(values)) for places, values in curves]
    start, end = max(places[0] for places, _ in curves), min(places[-1] for places, _ in curves)
    if start >= end:  # Single measurements, such as one at the end of each run.
        return np.mean([places[-1:] for places, _ in curves], 0), np.array([values[-1:] for _, values in curves])
    own = curves[0][0]
    grid = np.unique([start, *own[(start < own) & (own < end)], end])
    return grid, np.array([np.interp(grid, places, values) for places, values in curves])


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


def _ever_solved(curve: dict[str, np.ndarray] | None) -> bool:
    return curve is not None and bool(curve["value"].any())
