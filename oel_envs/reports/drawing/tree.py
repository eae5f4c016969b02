"""POET's family tree."""

from collections import defaultdict
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from oel_envs.reports.drawing.style import PANEL_WIDTH, line_style, steps_axis, styled
from oel_envs.reports.family import Family, Pair

_SOLVED, _UNSOLVED, _TRANSFER = line_style(0)["color"], "0.7", line_style(1)["color"]
_MAX_NUMBERED_ROWS = 60


def in_tree_order(pairs: Sequence[Pair]) -> list[tuple[Pair, int]]:
    """Each pair with its depth, and followed by its descendants. The youngest child is first, so no lines cross."""
    numbers, children = {pair.number for pair in pairs}, defaultdict(list)
    for pair in pairs:
        children[pair.parent if pair.parent in numbers else None].append(pair)
    ordered, waiting = [], [(root, 0) for root in reversed(children[None])]
    while waiting:
        pair, depth = waiting.pop()
        ordered.append((pair, depth))
        waiting += [(child, depth + 1) for child in children[pair.number]]
    return ordered


@styled
def tree_figure(family: Family, last_step: float) -> Figure:
    """A line for each pair, from its birth to its retirement, that branches off its parent's."""
    pairs = [pair for pair, _ in in_tree_order(family.pairs)]
    rows = {pair.number: row for row, pair in enumerate(pairs)}
    figure = Figure((2 * PANEL_WIDTH, 1.1 + 0.13 * min(max(len(pairs), 4), _MAX_NUMBERED_ROWS)), layout="constrained")
    axes, width = figure.subplots(), min(3, 3 * _MAX_NUMBERED_ROWS / len(pairs))
    ends = [max(pair.born, last_step) if pair.retired is None else pair.retired for pair in pairs]
    axes.hlines(list(rows.values()), [pair.born for pair in pairs], ends, _UNSOLVED, linewidth=width)
    if solved := [(row, pair.solved, ends[row]) for row, pair in enumerate(pairs) if pair.solved is not None]:
        heights, starts, stops = zip(*solved, strict=True)
        axes.hlines(heights, starts, stops, _SOLVED, linewidth=width)
        axes.scatter(starts, heights, 3 * width**2, _SOLVED, zorder=3)
    if branches := [(pair.born, rows[pair.parent], rows[pair.number]) for pair in pairs if pair.parent in rows]:
        steps, tops, bottoms = zip(*branches, strict=True)
        axes.vlines(steps, tops, bottoms, "0.3", linewidth=0.6)
    if transfers := [(transfer.step, rows[pair.number]) for pair in pairs for transfer in pair.transfers]:
        steps, heights = zip(*transfers, strict=True)
        axes.scatter(steps, heights, 4 * width**2, _TRANSFER, marker="|", linewidths=0.9, zorder=4)
    numbered = rows if len(rows) <= _MAX_NUMBERED_ROWS else {}
    axes.set_yticks(list(numbered.values()), map(str, numbered), fontsize=7)
    axes.set(ylabel="Pair", ylim=(len(pairs) - 0.3, -0.7))
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    steps_axis(axes)
    key = {
        "Unsolved": Line2D([], [], color=_UNSOLVED, linewidth=3),
        "Solved": Line2D([], [], color=_SOLVED, linewidth=3),
        "Birth from a parent": Line2D([], [], color="0.3", linewidth=0.6),
        "Took another pair's agent": Line2D([], [], color=_TRANSFER, marker="|", linestyle=""),
    }
    figure.legend(key.values(), key.keys(), loc="outside lower center", ncols=len(key))
    return figure
