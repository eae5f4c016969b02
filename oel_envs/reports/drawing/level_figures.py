"""How a run's levels changed over training."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from oel_envs.levels import ParameterLevel
from oel_envs.reports.captions import caption, logged_levels
from oel_envs.reports.drawing.style import PANEL_WIDTH, line_style, panels, steps_axis, styled, wrapped
from oel_envs.runs.logs import LoggedLevel

MAX_DOTS, PICTURES = 2000, 12
"""How many levels a plot of numbers, and a sheet of pictures, show by default."""


def levels_figure(run_dir: Path, count: int | None = None) -> Figure | None:
    """The numbers of a run's levels, if that is all they are, and else pictures. `None` if it logged no level."""
    logged, _ = logged_levels(run_dir, count or PICTURES)
    if logged and isinstance(logged[0].level, ParameterLevel):
        return parameters_figure(logged_levels(run_dir, count or MAX_DOTS)[0])
    return pictures_figure(logged) if logged else None


@styled
def parameters_figure(logged: Sequence[LoggedLevel]) -> Figure:
    """A panel for each number of the levels, with a dot for each level, coloured by its score where there is one."""
    values = [entry.level.to_dict()["values"] for entry in logged]
    names = list(dict.fromkeys(name for level in values for name in level))
    has_steps = all(entry.step is not None for entry in logged)
    places = np.array([entry.step if has_steps else entry.number for entry in logged], float)
    scores = np.array([entry.score for entry in logged], float)
    has_scores = bool(np.isfinite(scores).any())
    figure, all_axes = panels(len(names))
    for axes, name in zip(all_axes, names, strict=True):
        numbers, unscored = np.array([level.get(name) for level in values], float), ~np.isfinite(scores)
        plain = "0.75" if has_scores else line_style(0)["color"]
        axes.scatter(places[unscored], numbers[unscored], 8, plain, linewidths=0)
        dots = axes.scatter(places[~unscored], numbers[~unscored], 8, scores[~unscored], linewidths=0)
        axes.set_ylabel(wrapped(name, 30))
        axes.grid(True)
        steps_axis(axes, *() if has_steps else ["Level, in the order logged"])
    if has_scores:
        figure.colorbar(dots, ax=all_axes, label="Score")
    return figure


@styled
def pictures_figure(logged: Sequence[LoggedLevel]) -> Figure:
    """The levels in rows, each under its step and score."""
    pictures = [entry.level.draw() for entry in logged]
    aspect = max(picture.shape[0] / picture.shape[1] for picture in pictures)
    columns = min(len(pictures), 6 if aspect > 0.5 else 2)
    width, rows = 2 * PANEL_WIDTH / (6 if aspect > 0.5 else 2), math.ceil(len(pictures) / columns)
    figure = Figure((width * columns, rows * (width * aspect + 0.3)), layout="constrained")
    for number, (entry, picture) in enumerate(zip(logged, pictures, strict=True), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.imshow(picture)
        axes.set_title(
            ("\n" if aspect > 0.5 else ", ").join(caption(entry)) or f"level {entry.number}", fontsize=7, pad=3
        )
        axes.set_axis_off()
    return figure
