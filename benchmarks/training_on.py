"""Does training on from a shipped agent wreck it? `python benchmarks/training_on.py [AGENT ...]`"""

import sys
import tempfile
from operator import itemgetter
from typing import Any

import torch
from common import FIRST_SEED, add_rows, column, grouped, read_rows, spread, table
from oel_trainers import plr

import oel_envs
from oel_envs import pretrained
from oel_envs.agents import TRAINING_ON_RATE
from oel_envs.evaluation import evaluate
from oel_envs.runs import resolve_args

NAME, AGENTS, STEPS, SEEDS = "training_on", ("maze", "minigrid"), 500_000, range(FIRST_SEED, FIRST_SEED + 3)
FACTORS = 1.0, TRAINING_ON_RATE


def measure(agent: str) -> None:
    env_id, start = pretrained.card(agent)["env_id"], f"pretrained:{agent}"
    levels = oel_envs.make_vec(env_id, 1).level_space.suite("validation")
    usual = resolve_args("plr", plr.Args(env_id=env_id, total_steps=STEPS)).learning_rate

    def score(run: Any, seed: int) -> float:
        return float(evaluate(oel_envs.load_policy(run), env_id, levels, episodes=3, seed=seed).successes.mean())

    for seed in SEEDS:
        row = {"agent": agent, "seed": seed, "steps": STEPS, "before": score(start, seed)}
        for factor in FACTORS:
            flags = {"env_id": env_id, "init_from": start, "seed": seed, "learning_rate": factor * usual}
            with tempfile.TemporaryDirectory() as folder:
                run = plr.train(plr.Args(**flags, total_steps=STEPS, run_dir=folder, workers=1, validate_every=0))
                row[f"{factor:g}"] = score(run, seed)
        add_rows(NAME, [row], itemgetter("agent", "seed"))


def tables() -> list[str]:
    names = ["before", *(f"{factor:g}" for factor in FACTORS)]
    rows = [
        (f"`pretrained:{agent}`", *(spread(column(own, name)) for name in names))
        for (agent,), own in grouped(read_rows(NAME), "agent").items()
    ]
    return [table(["Agent", "Before", "After, at the usual learning rate", "After, at a tenth of it"], rows)]


if __name__ == "__main__":
    torch.set_num_threads(1)
    for name in sys.argv[1:] or AGENTS:
        measure(name)
    print(*tables(), sep="\n\n")
