"""The `oel` command."""

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

import oel_envs
from oel_envs.commands import comparing, exporting, looking, training
from oel_envs.errors import InputError, exit_on_bad_input
from oel_envs.imports import import_modules

_OWN_WORDS = {"train": 2, "sweep": 1}
"""All that follows this many words of these commands, --help included, is read by the trainer or the sweep."""


def main(argv: Sequence[str] | None = None) -> None:
    argv = list(sys.argv[1:] if argv is None else argv)
    own = _OWN_WORDS.get(argv[0], len(argv)) if argv else 0
    with exit_on_bad_input():
        args = _parser().parse_args(argv[:own], argparse.Namespace(further_words=argv[own:]))
        import_modules(args.imports)
        args.command(args)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="oel", description="Environments and trainers for open-ended learning.")
    parser.add_argument("--version", action="version", version=oel_envs.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, function: object) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=function.__doc__, description=function.__doc__)
        subparser.set_defaults(command=function, imports=[])
        if name not in _OWN_WORDS:
            trust = "a module of yours that a run or a level file needs; stored names alone are never imported"
            subparser.add_argument("--import", action="append", dest="imports", metavar="MODULE", help=trust)
        return subparser

    for module in (training, looking, comparing, exporting):
        module.declare(add)
    return parser


if __name__ == "__main__":
    main()
