"""Figures of a comparison's scores."""

import numpy as np
from matplotlib.figure import Figure

from oel_envs.evaluation.scores import table_rows
from oel_envs.reports.comparison import Comparison
from oel_envs.reports.drawing.style import PANEL_WIDTH, line_style, styled, wrapped

_MEASURE_TITLES = {"solve_rate": "Solve rate", "mean_return": "Return"}
_ROW_HEIGHT = 0.2  # In inches, for each line of text.


@styled
def intervals_figure(comparison: Comparison) -> Figure:
    """Each method's IQM and mean with their 95% intervals, the best on top."""
    ranked = comparison.ranked
    labels = [wrapped(result.group.title) for result in ranked]
    height = 0.8 + len(ranked) * _ROW_HEIGHT * (0.3 + _most_lines(labels))
    figure = Figure((2 * PANEL_WIDTH, height), layout="constrained")
    both = figure.subplots(1, 2, sharey=True)
    for axes, (statistic, title) in zip(both, {"iqm": "IQM", "mean": "Mean"}.items(), strict=True):
        for row, result in enumerate(ranked):
            summary, colour = result.pooled[comparison.measure], line_style(result.group.number)["color"]
            if interval := summary.get(f"{statistic}_interval"):
                axes.barh(row, interval[1] - interval[0], 0.6, interval[0], color=colour, alpha=0.55)
            axes.vlines(summary[statistic], row - 0.3, row + 0.3, color="black" if interval else colour)
        axes.use_sticky_edges = False
        axes.set(title=title, xlabel=_MEASURE_TITLES[comparison.measure], ylim=(len(ranked) - 0.5, -0.5))
        axes.locator_params("x", nbins=5)
        axes.grid(True, axis="x")
        axes.tick_params(left=False)
        axes.spines["left"].set_visible(False)
    both[0].set_yticks(range(len(ranked)), labels)
    return figure


@styled
def by_level_figure(comparison: Comparison) -> Figure:
    """A cell for each method and level, or family of levels, with its mean over the seeds."""
    ranked, columns, is_rate = (
        comparison.ranked,
        table_rows(comparison.level_names, 16),
        comparison.measure == "solve_rate",
    )
    cells = np.array(
        [[result.scores[comparison.measure][:, at].mean() for at in columns.values()] for result in ranked]
    )
    labels, names = [wrapped(result.group.title) for result in ranked], [wrapped(name, 28) for name in columns]
    width = 1.2 + 0.065 * max(len(line) for label in labels for line in label.splitlines()) + 0.42 * min(len(names), 60)
    height = 0.5 + 0.05 * min(28, max(map(len, names))) + len(ranked) * _ROW_HEIGHT * (0.5 + _most_lines(labels))
    figure = Figure((max(width, PANEL_WIDTH), max(height, 1.6)), layout="constrained")
    axes = figure.subplots()
    mesh = axes.pcolormesh(
        cells, cmap="Blues", vmin=0 if is_rate else None, vmax=1 if is_rate else None, edgecolors="white"
    )
    if len(names) <= 60:  # Any more would overlap.
        for (row, column), value in np.ndenumerate(cells):
            text, shade = f"{value:.0f}" if abs(value) >= 10 else f"{value:.2f}", np.asarray(mesh.norm(value))
            axes.text(
                column + 0.5, row + 0.5, text, ha="center", va="center", color="white" if shade > 0.6 else "black"
            )
        axes.set_xticks(np.arange(len(names)) + 0.5, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(np.arange(len(ranked)) + 0.5, labels)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.colorbar(mesh, label=_MEASURE_TITLES[comparison.measure], aspect=12, pad=0.02).outline.set_visible(False)
    return figure


def _most_lines(labels: list[str]) -> int:
    return 1 + max(label.count("\n") for label in labels)
