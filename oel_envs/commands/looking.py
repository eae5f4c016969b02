"""`oel show`, `oel play` and `oel watch`."""

import json
import os
import sys
import webbrowser
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import gymnasium

from oel_envs import pretrained
from oel_envs.commands.options import AddCommand, chosen_levels, declare_play
from oel_envs.errors import InputError, check_int, require_extra
from oel_envs.evaluation.table import printable
from oel_envs.levels import Level, ParameterLevel, load_named_levels
from oel_envs.levels.making import inspect_env, parse_env_kwargs
from oel_envs.levels.pictures import contact_sheet, save_picture
from oel_envs.reports.captions import caption, logged_levels
from oel_envs.reports.drawing.films import film, spread
from oel_envs.reports.files import FIGURE_SUFFIXES, check_output, write_file
from oel_envs.reports.records import RunRecord

SHOWN_LEVELS = 100
T = TypeVar("T")


def declare(add: AddCommand) -> None:
    showing = add("show", show)
    showing.add_argument("levels", help="a level file, a folder of them, a run folder or pretrained:NAME")
    showing.add_argument("--out", type=Path, help="draw them in this PNG file, or plot a run's levels that are numbers")
    showing.add_argument("--count", type=int, help=f"show at most this many, evenly spread ({SHOWN_LEVELS})")
    showing.add_argument("--env-id", help="the environment whose levels a text file holds; by default that of --import")
    playing = add("play", play)
    playing.add_argument("levels", nargs="?", help="a level file, a folder of them or a run; by default samples")
    playing.add_argument("--env-id", help="by default that of the run, of --import or of the levels, or else the maze")
    playing.add_argument("--env-kwargs", default="{}", help="the environment's arguments, as a JSON object")
    playing.add_argument("--seed", type=int, help="for sampled levels")
    watching = add("watch", watch)
    watching.add_argument("run", help="a run folder or pretrained:NAME")
    watching.add_argument("--out", type=Path, help="the GIF file to write (the run's name, in this folder)")
    watching.add_argument("--count", type=int, default=4, help="film at most this many levels, evenly spread (4)")
    declare_play(watching)


def show(args: Namespace) -> None:
    """Print levels, or draw them."""
    path, captions = pretrained.resolve(args.levels), {}
    count = SHOWN_LEVELS if args.count is None else check_int("--count", args.count, 1)
    if pretrained.is_run(path):
        if args.env_id is not None:
            raise InputError("--env-id is for level files: a run names its own environment")
        logged, total = logged_levels(path, count)
        if not logged:
            raise InputError(f"{args.levels}: the run has logged no levels")
        if args.out is not None and isinstance(logged[0].level, ParameterLevel):
            return _plot_parameters(path, args.count, args.out)
        _say_how_many(len(logged), total)
        levels: Mapping[str, Level] = {f"levels/{entry.number}": entry.level for entry in logged}
        captions = dict(zip(levels, map(caption, logged), strict=True))
    else:
        env_id = args.env_id or (None if path.suffix in (".json", ".jsonl") else _imported_env(args.imports))
        text_type = None if env_id is None else inspect_env(env_id).level_space.level_type
        levels = _spread(load_named_levels(path, text_type), count)
    if args.out is not None:
        check_output(args.out, ".png")
        lines = {name: "\n".join(parts) for name, parts in captions.items()}
        save_picture(args.out, contact_sheet(levels, captions=lines))
        print(f"Wrote {args.out}")
        return
    for name, level in levels.items():
        print(f"{printable(name)} ({level.id}) {', '.join(captions.get(name, ()))}".rstrip())
        print(level.to_text() if hasattr(level, "to_text") else json.dumps(level.to_dict()))


def play(args: Namespace) -> None:
    """Play levels with the keyboard."""
    from oel_envs.keyboard import play_levels

    path = None if args.levels is None else pretrained.resolve_levels(args.levels)
    env_id, env_kwargs = args.env_id, args.env_kwargs
    if env_id is None and path is not None and pretrained.is_run(run_dir := pretrained.resolve(args.levels)):
        task = RunRecord(run_dir).make_task(parse_env_kwargs(env_kwargs))
        env_id, env_kwargs = task.env_id, json.dumps(task.given)
    play_levels(path, env_id or _imported_env(args.imports), env_kwargs, args.seed)


def watch(args: Namespace) -> None:
    """Film a run's agent."""
    path = pretrained.resolve(args.run)
    out = args.out or Path(f"{path.resolve().name}.gif")
    check_output(out, ".gif")
    if pretrained.is_pretrained(args.run) and (args.agent, args.levels, args.suite) == (None, None, None):
        card = pretrained.card(path.name)
        args.agent, args.suite = card["agent"], card.get("suite")
    require_extra("train")
    from oel_envs.reports.saved import SavedRun

    run = SavedRun(path, args.agent, args.run, RunRecord(path, args.run).make_task(parse_env_kwargs(args.env_kwargs)))
    write_file(out, film(run.policy_for, run.task, _spread(chosen_levels(run, args), args.count), args.seed))
    print(f"Wrote {out}")
    if args.out is None and _has_screen():
        webbrowser.open(out.resolve().as_uri())


def _imported_env(modules: Sequence[str]) -> str | None:
    """The environment that these modules define, if they define any."""
    homes = {
        name: spec.entry_point.partition(":")[0] if isinstance(spec.entry_point, str) else spec.entry_point.__module__
        for name, spec in gymnasium.registry.items()
        if spec.entry_point is not None
    }
    ids = [name for name, home in homes.items() if any(f"{home}.".startswith(f"{module}.") for module in modules)]
    if len(ids) > 1:
        raise InputError(f"choose one of {', '.join(ids)} with --env-id")
    return next(iter(ids), None)


def _plot_parameters(run_dir: Path, count: int | None, out: Path) -> None:
    check_output(out, *FIGURE_SUFFIXES)
    require_extra("train")
    from oel_envs.reports.drawing.level_figures import levels_figure
    from oel_envs.reports.drawing.style import save_figure

    figure = levels_figure(run_dir, count)
    assert figure is not None
    save_figure(figure, out)
    print(f"Wrote {out}")


def _has_screen() -> bool:
    has_display = sys.platform != "linux" or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))
    return has_display and sys.stdout.isatty()


def _spread(levels: Mapping[str, T], count: int) -> dict[str, T]:
    names = list(levels)
    chosen = [names[place] for place in spread(len(names), check_int("--count", count, 1))]
    _say_how_many(len(chosen), len(names))
    return {name: levels[name] for name in chosen}


def _say_how_many(shown: int, total: int) -> None:
    if shown < total:
        print(f"Showing {shown} of {total:,} levels; --count changes that.", file=sys.stderr)
