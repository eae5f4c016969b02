"""The `oel` command."""

import argparse
import importlib
import json
import pkgutil
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NoReturn

import gymnasium
import pettingzoo

import oel_envs
from oel_envs.errors import InputError, check_choice, check_int, exit_on_bad_input, require_extra
from oel_envs.levels import Level, load_named_levels
from oel_envs.levels.pictures import check_picture_path, contact_sheet, save_picture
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
        check_picture_path(args.out, ".png")
        save_picture(args.out, contact_sheet(levels))
        print(f"Wrote {args.out}")
        return
    for name, level in levels.items():
        print(f"{_printable(name)} ({level.id})")
        print(level.to_text() if hasattr(level, "to_text") else json.dumps(level.to_dict()))


def evaluate(args: argparse.Namespace) -> None:
    """Score a run's agent on fixed levels."""
    from oel_envs.runs.saved import SavedRun

    run = SavedRun(args.run, args.agent)
    result = run.score(run.levels(args.levels, args.suite), args.episodes, args.seed)
    if args.json:
        print(json.dumps(result, indent=2))
        return
    families = defaultdict(list)
    for row in result["levels"]:
        families[_printable(row["name"] if args.levels else row["name"].partition("/")[0])].append(row)
    width = max(len(name) for name in [*families, "level"])
    print(f"{'level':<{width}}  solved   return    steps")
    for name, rows in [*families.items(), ("mean", result["levels"])]:
        solved, returned, steps = (
            fmean(row[key] for row in rows) for key in ("solve_rate", "mean_return", "mean_length")
        )
        print(f"{name:<{width}}  {solved:6.2f}  {returned:7.2f}  {steps:7.0f}")


def watch(args: argparse.Namespace) -> None:
    """Film a run's agent."""
    from oel_envs.runs.saved import SavedRun

    run = SavedRun(args.run, args.agent)
    run.film(list(_spread(run.levels(args.levels, args.suite), args.count).values()), args.out, args.seed)
    print(f"Wrote {args.out}")


def report(args: argparse.Namespace) -> None:
    """Write one self-contained HTML page about one or more runs."""
    from oel_envs.runs.report import write_report

    out = args.out or args.runs[0] / "report.html"
    write_report(args.runs, out)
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
    scoring, watching = command("eval", evaluate), command("watch", watch)
    for subparser in (scoring, watching):
        subparser.add_argument("run", type=Path, help="a run folder")
        source = subparser.add_mutually_exclusive_group()
        source.add_argument("--levels", type=Path, help="a level file or a folder of them")
        source.add_argument("--suite", choices=SUITES, default="test", help="the environment's own levels (test)")
        subparser.add_argument("--agent", help="an agent other than the run's main one")
        subparser.add_argument("--seed", type=int, default=0, help="for the sampled actions (0)")
    scoring.add_argument("--episodes", type=int, default=20, help="episodes on each level (20)")
    scoring.add_argument("--json", action="store_true", help="print JSON, with a row for each level")
    watching.add_argument("--out", type=Path, required=True, help="the GIF file to write")
    watching.add_argument("--count", type=int, default=4, help="film at most this many levels, evenly spread (4)")
    reporting = command("report", report)
    reporting.add_argument("runs", type=Path, nargs="+", help="run folders")
    reporting.add_argument("--out", type=Path, help="the HTML file to write (report.html in the first run)")
    return parser


def _trainer_names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(importlib.import_module("oel_trainers").__path__)]


def _spread(levels: dict[str, Level], count: int) -> dict[str, Level]:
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
