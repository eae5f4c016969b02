"""What several commands share: the flags that name runs and levels, and reading them.

Commands import what is heavy only when they run, so that `oel --help` and `oel show FILE` are quick and need no extra.
"""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from oel_envs import pretrained
from oel_envs.errors import require_extra
from oel_envs.evaluation.task import NamedLevels, Task
from oel_envs.reports.records import RunRecord, find_runs

if TYPE_CHECKING:
    from oel_envs.reports.saved import SavedRun

AddCommand = Callable[[str, Callable[[Namespace], None]], ArgumentParser]


def declare_play(parser: ArgumentParser) -> None:
    """The flags that say who plays what."""
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--levels", help="a level file, a folder of them, a run, or a suite's name, such as standard")
    source.add_argument("--suite", help="one of the environment's own suites, such as validation (its test suite)")
    parser.add_argument("--agent", help="an agent other than the main one; `own` for each of POET's levels its own")
    parser.add_argument("--env-kwargs", default="{}", help="changes to the environment's arguments, as a JSON object")
    parser.add_argument("--seed", type=int, default=0, help="for the environment and the sampled actions (0)")


def named_runs(words: Sequence[str]) -> list[RunRecord]:
    """Each word is a run folder, a folder of them, or `pretrained:NAME`."""
    require_extra("train")
    runs = []
    for word in words:
        path = pretrained.resolve(word)
        is_one = (path / "config.json").is_file()
        runs += [RunRecord(path, word if pretrained.is_pretrained(word) else None)] if is_one else find_runs(path)
    return runs


def names_a_suite(owner: "SavedRun | Task", args: Namespace) -> bool:
    """A file or folder of that name comes first, since `--suite` can still name the suite."""
    suites = () if owner.level_space is None else owner.level_space.suite_names
    return args.levels is None or (args.levels in suites and not Path(args.levels).exists())


def chosen_levels(owner: "SavedRun | Task", args: Namespace) -> NamedLevels:
    levels = args.levels if names_a_suite(owner, args) else pretrained.resolve_levels(args.levels)
    return owner.levels(levels, args.suite)
