"""One general walker from `plr.py`, scored on Box2D on dcd's six tests and POET's rose levels, which it has never seen.

Each row is stored when its run ends. Rows of other methods, seeds or --steps are kept.
"""

import itertools
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import FIRST_SEED, add_rows, column, grouped, read_rows, record, spread, study_parser, table, train_all

import oel_envs
from oel_envs.walker.suites import FAMILIES

METHODS = {"blend": "--algo blend", "accel": "--algo accel --replay-share 0.85", "random": "--algo random"}


def scores(run_dir: Path) -> dict[str, Any]:
    """The mean return on each family of terrains."""
    policy, found = oel_envs.load_policy(run_dir), {}
    for suite, families in FAMILIES.items():
        returns = oel_envs.evaluate(policy, "oel/Walker-v0", suite).returns.reshape(len(families), -1).mean(1)
        found[suite] = dict(zip(families, returns.round(1).tolist(), strict=True))
    return found


def tables() -> list[str]:
    lines = [
        [
            *(method, f"{budget / 1e6:.0f}M", len(rows)),
            *(f"{column([row['dcd'] for row in rows], family).mean():z.0f}" for family in FAMILIES["dcd"]),
            *(spread([np.mean(list(row[suite].values())) for row in rows], "z.0f") for suite in FAMILIES),
        ]
        for (method, budget), rows in grouped(read_rows("walker_learning"), "method", "budget").items()
    ]
    return [table(["Method", "Steps", "Seeds", *FAMILIES["dcd"], "Mean of the six", "Rose levels"], lines)]


def main() -> None:
    parser = study_parser(__doc__, ["general"])
    parser.add_argument("--steps", type=int, default=200_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[FIRST_SEED, FIRST_SEED + 1])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    for seed, method in itertools.product(args.seeds, args.methods):
        flags = f"--preset walker {METHODS[method]} --shards 1 --total-steps {args.steps} --seed {seed}"
        run_dir = args.runs / f"plr-walker-{method}-{args.steps}-{seed}"
        train_all("plr", {run_dir: flags}, 1)
        row = {"method": method, "budget": args.steps} | scores(run_dir) | record(run_dir, flags)
        add_rows("walker_learning", [row], itemgetter("budget", "method", "seed"))
    print(*tables())


if __name__ == "__main__":
    main()
