"""One self-contained HTML page about runs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from oel_envs.errors import InputError, warn
from oel_envs.evaluation.scores import MAX_LEVEL_ROWS
from oel_envs.evaluation.table import Table, printable
from oel_envs.reports import tables
from oel_envs.reports.comparison import Comparison
from oel_envs.reports.drawing import curves, level_figures, score_figures
from oel_envs.reports.family import read_family
from oel_envs.reports.files import write_file
from oel_envs.reports.markup import folded, inline_svg, scrolling, svg
from oel_envs.reports.records import Group
from oel_envs.reports.rules import comparable_sets
from oel_envs.reports.story import story

MAX_METHODS_WITH_LEVELS = 6
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; padding: 0 1em; max-width: 72em; color: #222 }
h2 { margin-top: 1.6em; border-bottom: 1px solid #ddd } h3 { overflow-wrap: anywhere } small { color: #666 }
svg { max-width: 100%; height: auto } .large svg { zoom: 1.3 } pre { white-space: pre-wrap } figure { margin: .6em 0 }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(20em, 1fr)); gap: .4em 1.4em }
.charts svg { width: 100% } .charts figcaption { font-weight: 600; padding-left: 16%; overflow-wrap: anywhere }
.legend { position: sticky; top: 0; background: white; max-height: 30vh; overflow: auto; text-align: center }
.pair { padding-left: .6em; border-left: 4px solid #b3b3b3 } .pair.solved { border-color: #3f90da }
.films { display: flex; flex-wrap: wrap; gap: 1em } .films img { max-height: none }
img { display: block; max-width: 100%; max-height: 10em } summary { cursor: pointer } .table { overflow-x: auto }
table { border-collapse: collapse; margin: .8em 0; font-variant-numeric: tabular-nums }
td, th { padding: .15em .7em; text-align: right; border-bottom: 1px solid #ddd } tr > :first-child { text-align: left }
"""


def write_report(path: Path, groups: Sequence[Group], comparison: Comparison | None) -> None:
    """Levels whose log is damaged are left out, with a word of it in their place."""
    parts = [*_scores(comparison)] if comparison else []
    for task, alike in comparable_sets(groups).items():
        parts += _curves(task, alike)
    for group in groups[:MAX_METHODS_WITH_LEVELS]:
        try:
            parts.append(_levels(group))
        except InputError as error:
            warn(printable(str(error)))
            parts.append(f"<p><mark>{escape(str(error))}</mark></p>")
    if len(groups) > MAX_METHODS_WITH_LEVELS:
        parts.append(f"<p><small>Levels are shown for the first {MAX_METHODS_WITH_LEVELS} methods.</small></p>")
    parts += ["<h2>Runs</h2>", *map(_configurations, groups)]
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>oel-envs report</title><style>{_STYLE}</style><h1>oel-envs report</h1>"
        f"{''.join(parts)}</html>"
    )
    write_file(path, page.encode(errors="replace"))


def _scores(comparison: Comparison) -> Iterator[str]:
    by_family = len(comparison.level_names) > MAX_LEVEL_ROWS
    yield f"<h2>Scores <small>episodes on each level: {comparison.runs[0]['episodes']}</small></h2>"
    yield scrolling(tables.ranked_table(comparison))
    yield f"<p><small>{escape(' '.join(tables.ranking_notes(comparison)))}</small></p>"
    yield svg(score_figures.intervals_figure(comparison), "The IQM and the mean, with 95% intervals")
    yield svg(score_figures.by_level_figure(comparison), "Scores by level")
    if len(comparison.ranked) == 1:
        yield folded("By level", scrolling(tables.method_table(comparison, by_family)))
    else:
        yield folded("By level", scrolling(tables.by_level_table(comparison, by_family)))
        yield folded("The probability that a row improves on a column", scrolling(tables.improvement_table(comparison)))


def _curves(task: str, groups: Sequence[Group]) -> Iterator[str]:
    def charts(names: Iterable[str]) -> str:
        drawn = ((escape(name), inline_svg(curves.metric_figure(groups, name), name)) for name in names)
        figures = "".join(f"<figure><figcaption>{name}</figcaption>{chart}</figure>" for name, chart in drawn)
        return f'<div class="charts">{figures}</div>'

    if not (names := curves.metric_names(groups)):
        return
    yield f"<section><h2>Learning curves on {escape(task)}</h2>"
    if headline := curves.headline_metric(groups):
        yield scrolling(_last_values(groups, headline))
    yield "<p><small>Lines are means over seeds, and bands their 95% intervals.</small></p>"
    yield svg(curves.legend_figure(groups), "Legend", "legend")
    yield charts(name for name in curves.HELD_OUT if name in names)
    others = charts(name for name in names if name not in curves.HELD_OUT)
    yield folded("Metrics of training, on each run's own levels: they cannot rank methods", others) + "</section>"


def _last_values(groups: Sequence[Group], metric: str) -> Table:
    """Where each method's shortest seed ends."""
    rows = []
    for group in groups:
        if curve := curves.curves_of(group, metric, "step"):
            step, last = curve[0][-1], curve[1][:, -1]
            figures = [f"{last.mean():.3g}", f"{last.min():.3g} to {last.max():.3g}", f"{step:,.0f}"]
            rows.append((-last.mean(), [group.title, *figures]))
    return Table(["method", f"last {metric}", "over seeds", "at step"], [cells for _, cells in sorted(rows)])


def _levels(group: Group) -> str:
    run = group.runs[0]
    about = f"{escape(group.name)} <small>{escape(run.name)}</small>"
    if (family := read_family(run.path)).pairs:
        return f"<h2>Family tree of {about}</h2>{story(family, run)}"
    try:
        figure = level_figures.levels_figure(run.path)
    except NotImplementedError:  # A user's own kind of level need not have a picture.
        return ""
    return f"<h2>Levels of {about}</h2>{svg(figure, 'Levels over training')}" if figure else ""


def _configurations(group: Group) -> str:
    runs = (folded(run.name, f"<pre>{escape(json.dumps(run.config, indent=2))}</pre>") for run in group.runs)
    return f"<h3>{escape(group.title)} <small>on {escape(group.task_name)}</small></h3>{''.join(runs)}"
