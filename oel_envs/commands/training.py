"""`oel list`, `oel train` and `oel sweep`."""

import importlib
from argparse import Namespace
from contextlib import suppress

import gymnasium
import pettingzoo
from oel_trainers import trainer_names

from oel_envs import pretrained
from oel_envs.commands.comparing import rank_sweep
from oel_envs.commands.options import AddCommand
from oel_envs.errors import check_choice, require_extra
from oel_envs.griddly.game import named_games


def declare(add: AddCommand) -> None:
    add("list", list_contents)
    add("train", train).add_argument("name", help="a trainer from `oel list`")
    add("sweep", sweep)


def list_contents(args: Namespace) -> None:
    """List the environments, trainers and pretrained agents."""
    sections = {
        "Gymnasium environments": [name for name in gymnasium.registry if name.startswith("oel/")],
        "PettingZoo environments": [name for name in pettingzoo.parallel_registry if name.startswith("oel/")],
        "Trainers": trainer_names(),
        "Pretrained agents": [pretrained.PREFIX + name for name in pretrained.names()],
    }
    with suppress(ModuleNotFoundError):
        sections["Griddly games"] = list(named_games())
    for title, names in sections.items():
        print(f"{title}:", *names, sep="\n  ")


def train(args: Namespace) -> None:
    """Run a trainer; `oel train NAME --help` lists its flags."""
    check_choice("the trainer", args.name, trainer_names())
    require_extra("train")
    from oel_envs.runs import run_script

    trainer = importlib.import_module(f"oel_trainers.{args.name}")
    run_script(trainer.Args, trainer.train, args.further_words)


def sweep(args: Namespace) -> None:
    """Train on a grid of settings and seeds, and rank them."""
    require_extra("train")
    from oel_envs.runs.sweep import sweep_from_flags

    result = sweep_from_flags(args.further_words)
    if result.finished:
        rank_sweep(result.finished)
    if result.failed:
        raise SystemExit(1)
