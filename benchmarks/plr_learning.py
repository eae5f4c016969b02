"""What `plr.py` learns in a given time.

race:       the default, and the same without a trail, scored on the eight mazes, perfect mazes and loop mazes.
algorithms: every algorithm, and PAIRED, at equal time and without a trail.
walker:     ACCEL and domain randomisation on the batched kernel, scored on Gymnasium's own BipedalWalkers.
replay:     the share of an iteration that the level buffer takes.

Rows of other methods, seeds, --minutes or --cores are kept.
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import (
    FIRST_SEED,
    add_rows,
    column,
    grouped,
    on_cores,
    read_rows,
    record,
    spread,
    study_parser,
    table,
    train,
    train_all,
    write_rows,
)
from oel_trainers import plr

import oel_envs
from oel_envs.curricula import LevelBuffer, Outcome, learnability
from oel_envs.maze.generators import loops, perfect
from oel_envs.reports.comparison import pooled
from oel_envs.reports.saved import SavedRun
from oel_envs.runs import evaluate
from oel_envs.runs.folder import read_log

EPISODES = 100
MAZE_SEEDS = range(900_000, 900_100)  # None of these was used in tuning.
WALKERS = ("BipedalWalker-v3", "BipedalWalkerHardcore-v3")
METHODS = {
    "race": {"default": ("plr", ""), "no-trail": ("plr", "--no-trail")},
    "algorithms": {algo: ("plr", f"--no-trail --algo {algo}") for algo in plr.ALGORITHMS}
    | {"paired": ("paired", "--algo paired")},
    "walker": {
        "accel": ("plr", "--preset walker --algo accel --replay-share 0.85"),
        "dr": ("plr", "--preset walker --algo random"),
    },
}


def scores(study: str, run: SavedRun, held_out: Path | str | None) -> dict[str, Any]:
    if study == "walker":
        return {name: walker_return(run, name) for name in WALKERS}
    result = {"test": run.score(run.levels(None, "test"), 10, seed=0)["solve_rate"]}
    if study == "race":
        for name, generator, side in (("perfect", perfect, 101), ("loops", loops, 21)):
            levels = [generator(side, seed=seed) for seed in MAZE_SEEDS]
            result[name] = evaluate(run.policy, run.env_id, levels).successes.mean()
    if held_out is not None:
        mazes = run.score(run.levels(held_out, "test"), EPISODES, seed=0)
        result |= {
            "held_out": mazes["solve_rate"],
            "mazes": {maze["name"]: maze["solve_rate"] for maze in mazes["levels"]},
        }
    return result


def walker_return(run: SavedRun, env_id: str) -> float:
    return float(evaluate(run.policy, env_id, [None], episodes=EPISODES // 2).returns.mean())


def timed(args: argparse.Namespace) -> None:
    """Each row is stored as soon as its run ends."""
    name, methods, runs = f"plr_{args.study}", METHODS[args.study], []
    seeds = range(args.first_seed, args.first_seed + args.seeds)
    for method, seed in itertools.product(args.methods or methods, seeds):
        trainer, own = methods[method]
        if args.study == "walker":  # Its copies of the student are only averaged, so one core gains nothing from two.
            own += f" --shards {args.cores}"
        run_dir = args.runs / f"plr-{args.study}-{method}-{args.minutes:g}x{args.cores}-{seed}"
        runs.append((method, trainer, run_dir, f"{own} --minutes {args.minutes:g} --seed {seed}".strip()))

    def key(row: dict[str, Any]) -> tuple[Any, ...]:
        return list(methods).index(row["method"]), row["minutes"], row["cores"], row["seed"]

    at_once = args.jobs if args.cores == 1 else 1
    for group in (runs[start : start + at_once] for start in range(0, len(runs), at_once)):
        if args.cores == 1:
            for script in ("plr", "paired"):
                train_all(script, {path: flags for _, trainer, path, flags in group if trainer == script}, at_once)
        else:
            with on_cores(2):
                train(*group[0][1:])
        for method, _, run_dir, flags in group:
            row = {"method": method, "minutes": args.minutes, "cores": args.cores}
            row |= scores(args.study, SavedRun(run_dir), args.held_out) | record(run_dir, flags)
            add_rows(name, [row], key)


def replay(args: argparse.Namespace) -> list[dict[str, Any]]:
    """A full buffer's work for one iteration, beside a whole iteration on two cores."""
    with tempfile.TemporaryDirectory() as run_dir, on_cores(2):
        train("plr", Path(run_dir), "--total-steps 2000000 --validate-every 0")
        iteration = float(np.diff(column(read_log(Path(run_dir), "metrics.jsonl"), "seconds"))[1:].mean())
    rows, space, rng = [], oel_envs.MazeSpace(), np.random.default_rng(0)
    settings = plr.Args(replay_share=plr.ALGORITHMS["blend"].replay_share)
    for capacity in (4000, 40_000):
        buffer = LevelBuffer(capacity, settings.temperature, settings.staleness)
        buffer.update([space.sample(rng) for _ in range(capacity)], rng.random(capacity) / 5)
        for _ in range(20):
            new = [space.sample(rng) for _ in range(settings.levels)]
            outcomes = [Outcome(*numbers) for numbers in rng.random((settings.levels, 4)).tolist()]
            start = time.perf_counter()
            replayed, _ = plr.choose(settings, buffer, rng)
            buffer.offer(replayed + new[len(replayed) :], outcomes, learnability)
            rows.append({"capacity": capacity, "share": (time.perf_counter() - start) / iteration})
    return rows


def tables() -> list[str]:
    def across(rows: list[dict[str, Any]], name: str, style: str = ".2f") -> str:
        return spread(column(rows, name), style) if name in rows[0] else "not scored"

    def pooled_mazes(rows: list[dict[str, Any]], statistic: str) -> str:
        if "mazes" not in rows[0] or len(rows) < 2:
            return across(rows, "held_out")
        result = pooled(np.array([list(row["mazes"].values()) for row in rows]))
        return "{:.2f} [{:.2f}, {:.2f}]".format(result[statistic], *result[f"{statistic}_interval"])

    layouts = {
        "race": (
            ["Eight mazes, by seed", "Mean", "Perfect 101x101", "Loops 21x21"],
            lambda rows: [
                " ".join(f"{row.get('held_out', np.nan):.2f}" for row in rows),
                f"{np.mean([row.get('held_out', np.nan) for row in rows]):.2f}",
                across(rows, "perfect"),
                across(rows, "loops"),
            ],
        ),
        "algorithms": (
            ["Eight mazes, mean", "IQM", "Test suite"],
            lambda rows: [pooled_mazes(rows, "mean"), pooled_mazes(rows, "iqm"), across(rows, "test")],
        ),
        "walker": (list(WALKERS), lambda rows: [across(rows, name, ".0f") for name in WALKERS]),
    }
    result = []
    for study, (header, cells) in layouts.items():
        groups = grouped(read_rows(f"plr_{study}"), "method", "minutes", "cores").items()
        lines = [
            [method, f"{minutes:g}", cores, len(rows), f"{column(rows, 'step').mean() / 1e6:.0f}M", *cells(rows)]
            for (method, minutes, cores), rows in groups
        ]
        result += [table(["Method", "Minutes", "Cores", "Seeds", "Steps", *header], lines)] * bool(lines)
    lines = [
        [f"{capacity:,}", across(rows, "share", ".1%")]
        for (capacity,), rows in grouped(read_rows("plr_replay"), "capacity").items()
    ]
    return result + [table(["Levels in the buffer", "Share of an iteration"], lines)] * bool(lines)


def main() -> None:
    parser = study_parser(__doc__, [*METHODS, "replay"])
    parser.add_argument("--minutes", type=float, default=5, help="for each run (5)")
    parser.add_argument("--cores", type=int, choices=[1, 2], default=2, help="for each run (2)")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--held-out", type=Path, help="a folder with the eight published mazes")
    parser.add_argument("--methods", nargs="+", default=[], help="some of the study's methods (all)")
    args = parser.parse_args()
    if unknown := set(args.methods) - set(METHODS.get(args.study, ())):
        parser.error(f"the study {args.study} has no method {min(unknown)}")
    torch.set_num_threads(1)
    if args.study == "replay":
        write_rows("plr_replay", replay(args))
    else:
        timed(args)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
