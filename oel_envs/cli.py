"""The `oel` command."""

import argparse
import importlib
import json
import pkgutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import gymnasium
import pettingzoo

import oel_envs
from oel_envs.errors import InputError, check_choice, check_int, check_suffix, exit_on_bad_input, require_extra
from oel_envs.griddly.game import named_games
from oel_envs.levels import load_named_levels
from oel_envs.levels.pictures import contact_sheet, save_picture
from oel_envs.levels.space import SUITES


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    with exit_on_bad_input():
        # All that follows a trainer's name is the trainer's to read, --help included.
        own, trainer_flags = (argv[:2], argv[2:]) if argv[:1] == ["train"] else (argv, [])
        args = _parser().parse_args(own, argparse.Namespace(trainer_flags=trainer_flags))
        args.command(args)


def list_contents(args: argparse.Namespace) -> None:
    """List the environments and trainers."""
    sections = {
        "Gymnasium environments": [name for name in gymnasium.registry if name.startswith("oel/")],
        "PettingZoo environments": [name for name in pettingzoo.parallel_registry if name.startswith("oel/")],
        "Trainers": _trainer_names(),
    }
    with suppress(ModuleNotFoundError):
        sections["Griddly games"] = list(named_games())
    for title, names in sections.items():
        print(f"{title}:", *names, sep="\n  ")


def train(args: argparse.Namespace) -> None:
    """Run a trainer; `oel train NAME --help` lists its flags."""
    check_choice("the trainer", args.name, _trainer_names())
    require_extra("train")
    from oel_envs.runs import run_script

    trainer = importlib.import_module(f"oel_trainers.{args.name}")
    run_script(trainer.Args, trainer.train, args.trainer_flags)


def show(args: argparse.Namespace) -> None:
    """Print levels, or draw them."""
    path = args.levels / "levels.jsonl" if (args.levels / "config.json").is_file() else args.levels
    levels = _spread(load_named_levels(path), args.count)
    if args.out is not None:
        check_suffix(args.out, ".png")
        save_picture(args.out, contact_sheet(levels))
        print(f"Wrote {args.out}")
        return
    for name, level in levels.items():
        print(f"{_printable(name)} ({level.id})")
        print(level.to_text() if hasattr(level, "to_text") else json.dumps(level.to_dict()))


def play(args: argparse.Namespace) -> None:
    """Play grid levels with the keyboard."""
    from oel_envs.keyboard import play_levels

    play_levels(args.levels, args.env_id, args.env_kwargs, args.seed)


def evaluate(args: argparse.Namespace) -> None:
    """Score the agents of one or more runs on fixed levels."""
    from oel_envs.runs import comparison

    if args.rows is not None:
        check_suffix(args.rows, ".jsonl")
    result = _score_runs(args)
    if args.rows is not None:
        comparison.write_episodes(result, args.rows)
    for warning in result["warnings"]:
        print("warning:", _printable(warning), file=sys.stderr)
    if args.json:
        print(json.dumps(result if len(args.runs) > 1 else result["runs"][0], indent=2))
        return
    rows = [list(map(_printable, row)) for row in comparison.table(result, by_family=args.levels is None)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")


def _score_runs(args: argparse.Namespace) -> dict[str, Any]:
    from oel_envs.runs import open_workers
    from oel_envs.runs.comparison import compare
    from oel_envs.runs.saved import SavedRun

    runs = [SavedRun(path, args.agent) for path in args.runs]
    levels, count = runs[0].levels(args.levels, args.suite), check_int("--workers", args.workers, 1)
    with open_workers(count, count, cluster=args.cluster, env_id=runs[0].env_id) as workers:
        return compare(runs, levels, args.episodes, args.seed, workers)


def watch(args: argparse.Namespace) -> None:
    """Film a run's agent."""
    from oel_envs.runs.saved import SavedRun

    run = SavedRun(args.run, args.agent)
    run.film(list(_spread(run.levels(args.levels, args.suite), args.count).values()), args.out, args.seed)
    print(f"Wrote {args.out}")


def report(args: argparse.Namespace) -> None:
    """Write one self-contained HTML page about one or more runs."""
    from oel_envs.runs.folder import read_config
    from oel_envs.runs.report import write_report

    out = args.out or args.runs[0] / "report.html"
    check_suffix(out, ".html")
    if args.episodes is None:
        tasks = {json.dumps([read_config(run)["args"][key] for key in ("env_id", "env_kwargs")]) for run in args.runs}
        args.episodes = 20 if args.levels or (len(args.runs) > 1 and len(tasks) == 1) else 0
    write_report(args.runs, out, _score_runs(args) if args.episodes else None)
    print(f"Wrote {out}")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="oel", description="Environments and trainers for open-ended learning.")
    parser.add_argument("--version", action="version", version=oel_envs.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, function: Any) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        subparser.set_defaults(command=function)
        return subparser

    command("list", list_contents)
    command("train", train).add_argument("name", help="a trainer from `oel list`")
    showing = command("show", show)
    showing.add_argument("levels", type=Path, help="a level file, a folder of them, or a run folder")
    showing.add_argument("--out", type=Path, help="draw them in this PNG file")
    showing.add_argument("--count", type=int, default=100, help="show at most this many, evenly spread (100)")
    playing = command("play", play)
    playing.add_argument("levels", type=Path, nargs="?", help="a level file or a folder of them; by default samples")
    playing.add_argument("--env-id", help="by default the maze, or for Griddly levels oel/Griddly-v0")
    playing.add_argument("--env-kwargs", default="{}", help="the environment's arguments, as a JSON object")
    playing.add_argument("--seed", type=int, help="for sampled levels")
    scoring, watching, reporting = command("eval", evaluate), command("watch", watch), command("report", report)
    watching.add_argument("run", type=Path, help="a run folder")
    for subparser in (scoring, watching, reporting):
        source = subparser.add_mutually_exclusive_group()
        source.add_argument("--levels", type=Path, help="a level file or a folder of them")
        source.add_argument("--suite", choices=SUITES, default="test", help="the environment's own levels (test)")
        subparser.add_argument("--agent", help="an agent other than the run's main one")
        subparser.add_argument("--seed", type=int, default=0, help="for the sampled actions (0)")
    for subparser in (scoring, reporting):
        subparser.add_argument("runs", type=Path, nargs="+", help="run folders")
        subparser.add_argument("--workers", type=int, default=1, help="processes that play the episodes (1)")
        subparser.add_argument("--cluster", help="the address of a Dask scheduler, whose workers play them")
    scoring.add_argument("--episodes", type=int, default=20, help="episodes on each level (20)")
    scoring.add_argument("--json", action="store_true", help="print JSON, with a row for each level")
    scoring.add_argument("--rows", type=Path, help="write a row for each run, level and episode to this .jsonl file")
    watching.add_argument("--out", type=Path, required=True, help="the GIF file to write")
    watching.add_argument("--count", type=int, default=4, help="film at most this many levels, evenly spread (4)")
    reporting.add_argument(
        "--episodes", type=int, help="on each level; 20 with --levels or for several runs of one environment, else 0"
    )
    reporting.add_argument("--out", type=Path, help="the HTML file to write (report.html in the first run)")
    return parser


def _trainer_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(importlib.import_module("oel_trainers").__path__)]


def _spread(levels: Mapping[str, Any], count: int) -> Mapping[str, Any]:
    """At most `count` levels, from the first to the last."""
    names = list(levels)
    if check_int("--count", count, 1) >= len(names):
        return levels
    print(f"Showing {count} of {len(names)} levels; --count changes that.", file=sys.stderr)
    chosen = (names[number * (len(names) - 1) // max(count - 1, 1)] for number in range(count))
    return {name: levels[name] for name in chosen}


def _printable(name: str) -> str:
    """A file's name must not steer the terminal."""
    return name if name.isprintable() else ascii(name)


if __name__ == "__main__":
    main()
