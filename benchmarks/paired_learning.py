"""What PAIRED's students and builder learn, beside the default teacher, the minimax adversary and the random builder.

`timed` trains PAIRED for 10 minutes on two cores. `equal` trains all four for the same number of steps, one core
each. Finished runs are kept under --runs, and so are the rows of other --algos and --seeds.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import add_rows, on_cores, read_rows, spread, table, train
from oel_trainers import paired

import oel_envs
from oel_envs.agents import PPO, Collector, PPOConfig
from oel_envs.reports.saved import SavedRun
from oel_envs.runs.folder import read_config, read_log

SEEDS = (101, 102, 103)  # None of them was used in tuning.
EQUAL_STEPS = 30_000_000
STUDIES = {
    "timed": {"paired": "--algo paired --minutes 10 --workers 2"},
    "equal": {
        algo: f"--algo {algo} --total-steps {EQUAL_STEPS} --workers 1"
        for algo in ("shortfall", "paired", "minimax", "random")
    },
}
EPISODES, COMPARED_LEVELS = 100, 4096


def compare_builders(run_dir: Path) -> dict[str, Any]:
    """Levels of the trained builder and of a random one, played by the same trained students without learning."""
    space, rng = oel_envs.MazeSpace(), np.random.default_rng(0)
    names = ("builder", "protagonist", "antagonist")
    networks: dict[str, Any] = {name: oel_envs.load_policy(run_dir, name).network for name in names}
    builder, batches = PPO(networks.pop("builder"), PPOConfig()), range(COMPARED_LEVELS // 256)
    makers = {
        "trained": lambda: paired.build(builder, space.builder(), 256, rng)[0],
        "random": lambda: paired.build_at_random(space.builder(), 256, rng),
    }
    results = {}
    for name, make in makers.items():
        levels: list[Any] = [level for _ in batches for level in make()]
        returns = []
        for network in networks.values():
            with closing(oel_envs.make_vec("oel/Maze-v0", len(levels), "Disabled")) as envs:
                player = Collector(network, envs, rng, levels)
                for _ in range(8):
                    player.collect(32)
            returns.append([episodes.returns for episodes in player.episodes])
        regrets = np.array([paired.paired_regret(on_level) for on_level in zip(*returns, strict=True)])
        results[name] = {"regret": regrets.clip(min=0).mean(), "unclipped_regret": regrets.mean()} | space.summarise(
            levels
        )
    return results


def score(run_dir: Path, algo: str, flags: str, held_out: Path | None) -> dict[str, Any]:
    run = SavedRun(run_dir)
    log = read_log(run_dir, "metrics.jsonl")
    config = read_config(run_dir)
    row = {"algo": algo, "seed": config["args"]["seed"], "command": f"oel train paired {flags}"}
    row |= {name: log[-1][name] for name in ("step", "seconds", "protagonist/updates")}
    row |= {name: np.mean([line[name] for line in log[-10:]]) for name in log[-1] if name.startswith("levels/")}
    row |= {name: run.score(run.levels(None, name), 20, seed=0)["solve_rate"] for name in ("validation", "test")}
    if held_out is not None:
        result = run.score(run.levels(held_out, "test"), EPISODES, seed=0)
        row |= {
            "held_out": result["solve_rate"],
            "mazes": {maze["name"]: maze["solve_rate"] for maze in result["levels"]},
        }
    if algo == "paired":
        row["builders"] = compare_builders(run_dir)
    return row | {"config": config}


def tables() -> list[str]:
    timed, equal = read_rows("paired_timed"), read_rows("paired_equal")

    def across(rows: list[dict[str, Any]], name: str, style: str = ".2f") -> str:
        return spread([row[name] for row in rows], style) if name in rows[0] else "not scored"

    scores = {"held_out": "Eight mazes", "test": "Test suite", "validation": "Validation suite"}
    by_seed = [
        [row["seed"], f"{row['step'] / 1e6:.0f}M", *(f"{row.get(name, np.nan):.2f}" for name in scores)]
        for row in timed
    ]
    by_seed.append(["mean", "", *(f"{np.mean([row.get(name, np.nan) for row in timed]):.2f}" for name in scores)])
    mazes = [[name, across([row["mazes"] for row in timed], name)] for name in timed[0].get("mazes", ())]
    traits = {"regret": ".3f", "unclipped_regret": ".3f", "shortest_path": ".1f", "solvable": ".2f", "walls": ".1f"}
    builders = [
        [row["seed"], name, *(format(levels[trait], style) for trait, style in traits.items())]
        for row in timed
        for name, levels in row["builders"].items()
    ]
    baselines = [
        [
            algo,
            *(across(rows, name) for name in ("held_out", "test", "levels/solvable")),
            across(rows, "levels/shortest_path", ".1f"),
        ]
        for algo in STUDIES["equal"]
        for rows in [[row for row in equal if row["algo"] == algo]]
    ]
    return [
        table(["Seed", "Steps", *scores.values()], by_seed),
        table(["Maze", "Solve rate"], mazes),
        table(["Seed", "Builder", "Regret", "Unclipped", "Shortest path", "Solvable", "Walls"], builders),
        table(["`--algo`", "Eight mazes", "Test suite", "Solvable share built", "Shortest path built"], baselines),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=[*STUDIES, "tables"])
    parser.add_argument("--held-out", type=Path, help="a folder with the eight published mazes")
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"))
    parser.add_argument("--algos", nargs="+", choices=STUDIES["equal"], default=STUDIES["equal"])
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    args = parser.parse_args()
    if args.study == "tables":
        print(*tables(), sep="\n\n")
        return
    jobs = [
        (args.runs / f"{args.study}-{algo}-{seed}", algo, f"{flags} --seed {seed}")
        for algo, flags in STUDIES[args.study].items()
        for seed in args.seeds
        if algo in args.algos
    ]
    with on_cores(2), ThreadPoolExecutor(1 if args.study == "timed" else 2) as pool:
        for job in [pool.submit(train, "paired", run_dir, flags) for run_dir, _, flags in jobs]:
            job.result()
    torch.set_num_threads(1)
    add_rows(f"paired_{args.study}", [score(*job, args.held_out) for job in jobs], itemgetter("algo", "seed"))


if __name__ == "__main__":
    main()
