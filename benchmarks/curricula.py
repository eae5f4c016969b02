"""What the studies of curricula at equal steps share: the methods, and a row for each finished run."""

import argparse
import itertools
from collections.abc import Callable
from typing import Any

import gymnasium
import torch
from common import FIRST_SEED, add_rows, record, study_parser, train_all

import oel_envs
from oel_envs.agents import NetworkConfig, Policy, make_network

METHODS = {
    "plain random levels": "plr --algo random",
    "random levels, filtered": "plr --algo dr",
    "Robust PLR": "plr --algo robust-plr --no-planner",
    "ACCEL": "plr --algo accel --no-planner",
    "SFL": "plr --algo sfl --no-planner",
    "the default, with no planner": "plr --no-planner",
    "the default, filtered": "plr",
    "PAIRED": "paired --algo paired",
    "a random builder": "paired --algo random",
    "a builder paid the shortfall": "paired --algo shortfall",
}


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = study_parser(description, ["curricula", "untrained"])
    parser.add_argument("--steps", type=int, default=30_000_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    return parser


def run_study(args: argparse.Namespace, domain: str, score: Callable[[Any], dict[str, Any]], flags: str = "") -> None:
    """Each row is stored when its run ends. Rows of other methods, seeds or --steps are kept."""
    torch.set_num_threads(1)
    env_id, order = f"oel/{domain.title()}-v0", [*METHODS, "untrained"]

    def store(row: dict[str, Any]) -> None:
        add_rows(f"{domain}_learning", [row], lambda row: (row["budget"], order.index(row["method"]), row["seed"]))

    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for seed in seeds if args.study == "untrained" else ():
        env = gymnasium.make(env_id)
        novice = Policy(make_network(env.observation_space, env.action_space, NetworkConfig(one_hot=True), seed))
        store({"method": "untrained", "budget": 0, "seed": seed} | score(novice))
    for seed, method in itertools.product(seeds, args.methods if args.study == "curricula" else ()):
        trainer, *own = METHODS[method].split()
        given = " ".join([f"--env-id {env_id}", *own, *flags.split(), f"--total-steps {args.steps} --seed {seed}"])
        run_dir = args.runs / f"{domain}-{order.index(method)}-{args.steps}-{seed}"
        train_all(trainer, {run_dir: given}, 1)
        store({"method": method, "budget": args.steps} | score(oel_envs.load_policy(run_dir)) | record(run_dir, given))
