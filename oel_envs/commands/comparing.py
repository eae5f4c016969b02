"""`oel eval`, `oel plot` and `oel report`."""

import json
import shutil
import sys
import textwrap
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oel_envs import pretrained
from oel_envs.commands.options import AddCommand, chosen_levels, declare_play, named_runs, names_a_suite
from oel_envs.errors import InputError, check_int
from oel_envs.evaluation.scoring import WORST_CASE_LEVELS
from oel_envs.evaluation.table import printable
from oel_envs.levels.making import parse_env_kwargs
from oel_envs.reports import tables
from oel_envs.reports.comparison import Comparison
from oel_envs.reports.family import read_family
from oel_envs.reports.files import FIGURE_SUFFIXES, check_output
from oel_envs.reports.records import RunRecord, group_runs
from oel_envs.reports.rules import comparable_sets, shared_task

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EPISODES, WORST_CASE_EPISODES, SWEEP_EPISODES = 20, 10, 5
MOST_RUNS_SCORED_UNASKED = 10
_SCORED_KINDS = ("iqm", "by-level")


def declare(add: AddCommand) -> None:
    scoring, plotting, reporting = add("eval", evaluate), add("plot", plot), add("report", report)
    for parser in (scoring, plotting, reporting):
        parser.add_argument("runs", nargs="+", help="run folders, folders of them, or pretrained:NAME")
    scoring.add_argument("--by-level", action="store_true", help="also print each method's scores by level")
    scoring.add_argument("--json", action="store_true", help="print JSON, with a row for each level")
    scoring.add_argument("--csv", type=Path, help="write a row for each method to this .csv file")
    scoring.add_argument("--rows", type=Path, help="write a row for each run, level and episode to this .jsonl file")
    plotting.add_argument("--out", type=Path, required=True, help="the PDF, SVG or PNG file to write")
    plotting.add_argument(
        "--kind",
        choices=("curves", *_SCORED_KINDS, "levels", "tree"),
        default="curves",
        help="learning curves; scores with intervals, or by level; a run's levels over training; POET's family tree",
    )
    plotting.add_argument("--metric", action="append", default=[], help="a logged metric to draw; may be repeated")
    plotting.add_argument("--x", choices=("step", "seconds"), default="step", help="what curves are drawn against")
    reporting.add_argument("--out", type=Path, help="the HTML file to write (report.html in the first folder)")
    for parser in (scoring, plotting, reporting):
        _declare_scoring(parser)


def _declare_scoring(parser: ArgumentParser) -> None:
    declare_play(parser)
    parser.add_argument("--episodes", type=int, help=f"on each level ({EPISODES}; {WORST_CASE_EPISODES} with --worst)")
    parser.add_argument("--worst", type=float, metavar="SHARE", help="score each agent's own worst levels, as in 0.01")
    parser.add_argument("--candidates", type=int, help=f"random levels that --worst searches ({WORST_CASE_LEVELS})")
    parser.add_argument("--workers", type=int, default=1, help="processes that play the episodes (1)")
    parser.add_argument("--cluster", help="the address of a Dask scheduler, whose workers play them")


def evaluate(args: Namespace) -> None:
    """Score the agents of one or more runs, and rank their methods."""
    for path, suffix in ((args.csv, ".csv"), (args.rows, ".jsonl")):
        if path is not None:
            check_output(path, suffix)
    comparison, by_family = _score(runs := named_runs(args.runs), args)
    if args.csv is not None:
        tables.write_csv(comparison, args.csv)
    if args.rows is not None:
        tables.write_episodes(comparison, args.rows)
    if args.json:
        is_one_run = len(args.runs) == 1 and runs[0].path == pretrained.resolve(args.runs[0])
        print(json.dumps(comparison.runs[0] if is_one_run else comparison.as_json(), indent=2))
    elif len(comparison.groups) == 1 and args.worst is None:
        print(tables.method_table(comparison, by_family).text(_width()))
    else:
        _print_ranking(comparison)
        if args.by_level:
            print("", tables.by_level_table(comparison, by_family).text(_width()), sep="\n")


def plot(args: Namespace) -> None:
    """Draw one figure about runs, fit for a paper."""
    check_output(args.out, *FIGURE_SUFFIXES)
    if args.kind != "curves" and (args.metric or args.x != "step"):
        raise InputError("--metric and --x are for --kind curves")
    if args.kind not in _SCORED_KINDS and (flags := _scoring_flags(args)):
        raise InputError(f"{flags[0]} is for the figures of scores: add --kind {' or --kind '.join(_SCORED_KINDS)}")
    runs = named_runs(args.runs)
    from oel_envs.reports.drawing import curves, score_figures, style

    if args.kind == "curves":
        for run in runs:
            if not args.metric and run.curves.keys().isdisjoint(curves.HELD_OUT):
                _validate_now(run)
        figure = curves.curves_figure(group_runs(runs), args.metric, args.x)
    elif args.kind in _SCORED_KINDS:
        draw = score_figures.intervals_figure if args.kind == "iqm" else score_figures.by_level_figure
        figure = draw(_score(runs, args)[0])
    else:
        figure = _figure_of_one_run(args.kind, runs)
    style.save_figure(figure, args.out)
    print(f"Wrote {args.out}")


def report(args: Namespace) -> None:
    """Write one self-contained HTML page about runs. `--episodes 0` leaves out their scores."""
    out = args.out or Path("." if pretrained.is_pretrained(args.runs[0]) else args.runs[0], "report.html")
    check_output(out, ".html")
    runs = named_runs(args.runs)
    from oel_envs.reports.page import write_report

    groups, comparison = group_runs(runs), None
    are_comparable = len(runs) > 1 and len(comparable_sets(groups)) == 1
    if args.episodes != 0:
        if _scoring_flags(args) or (are_comparable and len(runs) <= MOST_RUNS_SCORED_UNASKED):
            comparison, _ = _score(runs, args)
        elif len(runs) > 1:
            print(f"The {len(runs)} agents are not scored; --episodes {EPISODES} asks for that.", file=sys.stderr)
    write_report(out, groups, comparison)
    print(f"Wrote {out}")


def rank_sweep(run_dirs: Sequence[Path]) -> None:
    """A sweep chooses settings, so it is ranked on the validation levels, and the test levels stay unseen."""
    args = _scoring_parser().parse_args(["--suite", "validation", "--episodes", str(SWEEP_EPISODES)])
    tables_of = comparable_sets(group_runs(named_runs(list(map(str, run_dirs)))))
    for title, groups in tables_of.items():
        print(f"\n{printable(title)}, {SWEEP_EPISODES} episodes on each validation level:", flush=True)
        _print_ranking(_score([run for group in groups for run in group.runs], args)[0])
    if len(tables_of) > 1:
        print("\nThe tables differ in rules or levels. oel eval --env-kwargs can join those of one environment.")


def _score(records: Sequence[RunRecord], args: Namespace) -> tuple[Comparison, bool]:
    """The comparison, and whether its levels are a suite's, whose names tell their families."""
    from oel_envs.reports.saved import OWN_AGENTS, SavedRun
    from oel_envs.workers import open_workers

    has_levels = args.levels is not None or args.suite is not None
    if args.candidates is not None and (args.worst is None or has_levels):
        raise InputError("--candidates goes with --worst, and not with --levels or --suite")
    if args.agent == OWN_AGENTS and len(records) > 1 and not has_levels:
        raise InputError("with --agent own, each run would play its own levels: score them apart")
    groups, are_drawn = group_runs(records, as_they_end=True), args.worst is not None and not has_levels
    levels_of = None if are_drawn else partial(chosen_levels, args=args)
    task = shared_task(records, parse_env_kwargs(args.env_kwargs), levels_of)
    runs = [SavedRun(run.path, args.agent, run.name, task) for run in records]
    usual_episodes = EPISODES if args.worst is None else WORST_CASE_EPISODES
    episodes = usual_episodes if args.episodes is None else check_int("--episodes", args.episodes, 1)
    candidates = WORST_CASE_LEVELS if args.candidates is None else check_int("--candidates", args.candidates, 1)
    levels: Any = candidates if are_drawn else chosen_levels(runs[0], args)
    count = check_int("--workers", args.workers, 1)
    with open_workers(count, count, cluster=args.cluster, env_id=task.env_id) as workers:
        results = {
            run.name: run.score(levels, episodes, args.seed, workers)
            if args.worst is None
            else run.score_worst(args.worst, levels, episodes, args.seed, workers)
            for run in runs
        }
    comparison = Comparison(groups, results, by_return=task.is_judged_by_return)
    return comparison, args.worst is not None or names_a_suite(task, args)


def _validate_now(run: RunRecord) -> None:
    """Give a run that logged no held-out score a curve of one point: its last agent's."""
    from oel_envs.reports.saved import SavedRun

    saved, when = SavedRun(run.path, name=run.name), {key: np.array([run.spent[key]]) for key in ("step", "seconds")}
    result = saved.score(saved.levels(suite="validation"), SWEEP_EPISODES, seed=0)
    for name, measure in (("solve_rate", "solve_rate"), ("return", "mean_return")):
        run.curves[f"validation/{name}"] = when | {"value": np.array([result[measure]])}


def _figure_of_one_run(kind: str, runs: Sequence[RunRecord]) -> "Figure":
    from oel_envs.reports.drawing import level_figures, tree

    if len(runs) > 1:
        raise InputError(f"--kind {kind} draws one run, and there are {len(runs)}")
    (run,) = runs
    if kind == "tree":
        if not (family := read_family(run.path)).pairs:
            raise InputError(f"{run.name} has no family tree: only POET makes one")
        return tree.tree_figure(family, run.spent["step"])
    if (figure := level_figures.levels_figure(run.path)) is None:
        raise InputError(f"{run.name}: the run has logged no levels")
    return figure


def _scoring_parser() -> ArgumentParser:
    parser = ArgumentParser()
    _declare_scoring(parser)
    return parser


def _scoring_flags(args: Namespace) -> list[str]:
    """The flags about scoring that the user gave."""
    defaults = vars(_scoring_parser().parse_args([]))
    return ["--" + name.replace("_", "-") for name, value in defaults.items() if getattr(args, name) != value]


def _print_ranking(comparison: Comparison) -> None:
    print(tables.ranked_table(comparison).text(_width()))
    for note in tables.ranking_notes(comparison):
        print(textwrap.fill(printable(note), _width(), break_on_hyphens=False))


def _width() -> int:
    return shutil.get_terminal_size().columns
