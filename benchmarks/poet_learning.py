"""What POET creates and solves on two cores. Every score here is measured anew on Box2D.

`main` trains three seeds. `controls` then takes the first of them, and adds the papers' controls at equal steps.
Finished runs are kept under --runs, so a command can be stopped and given again.
"""

import argparse
import json
import shlex
from pathlib import Path
from typing import Any

from common import RESULTS, on_cores, read_rows, table, train, write_rows

import oel_envs
from oel_envs.runs import evaluate
from oel_envs.runs.folder import read_config, read_log
from oel_envs.walker.model import SOLVED_RETURN

SEEDS = (101, 102, 103)  # None of them was used in tuning.
EPISODES, HARDEST = 10, 3
OBSTACLES = ("stump_height", "pit_gap", "stair_height")


def score(run_dir: Path, flags: str) -> dict[str, Any]:
    """Each pair's last agent on its own level."""
    history, config = read_log(run_dir, "history.jsonl"), read_config(run_dir)
    log = read_log(run_dir, "metrics.jsonl")
    solves = {event["pair"]: event for event in history if event["event"] == "solved"}
    pairs = []
    for birth in (event for event in history if event["event"] == "birth"):
        level: Any = oel_envs.level_from_dict(birth["level"])
        policy = oel_envs.load_policy(run_dir, f"pair-{birth['pair']}")
        returns = evaluate(policy, config["args"]["env_id"], [level], episodes=EPISODES).returns
        pair = {"parent": birth["parent"], "level": birth["level"], "challenges": level.challenges}
        if solve := solves.get(birth["pair"]):
            pair |= {"seconds": log[solve["iteration"] - 1]["seconds"], "steps": solve["steps"]}
        pairs.append(pair | {"score": round(float(returns.mean()), 1)})
    totals = {name: log[-1][name] for name in ("step", "seconds", "solver_steps")}
    return {"command": f"oel train poet {flags}", **totals, "pairs": pairs, "config": config}


def run(run_dir: Path, flags: str) -> dict[str, Any]:
    train("poet", run_dir, flags)
    return score(run_dir, flags)


def solved(row: dict[str, Any]) -> list[dict[str, Any]]:
    return [pair for pair in row["pairs"] if pair["score"] >= SOLVED_RETURN]


def controls(runs: Path) -> list[dict[str, Any]]:
    first = read_rows("poet_main")[0]
    seed = f"--seed {SEEDS[0]}"
    variants = {"no transfer": "--transfer none", "stochastic policy": "--action-noise 0.1"}
    rows = [
        {"name": name} | run(runs / f"poet-{name}-{first['step']}", f"{flags} --total-steps {first['step']} {seed}")
        for name, flags in variants.items()
    ]
    learned = [pair for pair in solved(first) if "steps" in pair]
    by_difficulty = sorted(
        learned, key=lambda pair: (pair["challenges"], sum(pair["level"][name][1] for name in OBSTACLES))
    )
    for pair in by_difficulty[-HARDEST:]:
        steps, ancestor = pair["steps"], pair
        while ancestor["parent"] is not None:
            ancestor = first["pairs"][ancestor["parent"]]
            steps += ancestor.get("steps", 0)
        level = shlex.quote(json.dumps({"level": pair["level"]}))
        flags = f"--env-kwargs {level} --reproduce-every 0 --total-steps {steps} {seed}"
        name = f"from scratch on pair {first['pairs'].index(pair)}, where POET scored {pair['score']:.0f}"
        rows.append({"name": name} | run(runs / f"poet-scratch-{oel_envs.level_from_dict(pair['level']).id}", flags))
    return rows


def tables() -> list[str]:
    def summary(row: dict[str, Any]) -> list[Any]:
        args, first, levels = row["config"]["args"], row["pairs"][0], [pair["level"] for pair in solved(row)]
        return [
            row.get("name", f"seed {args['seed']}, {args['minutes']} minutes"),
            f"{row['step'] / 1e6:.0f}M",
            f"{first['score']:.0f}" + (f" after {first['seconds']:.0f} s" if "seconds" in first else ""),
            f"{len(levels)} of {len(row['pairs'])}",
            ", ".join(f"{max((level[name][1] for level in levels), default=0):g}" for name in OBSTACLES),
            sum(pair["challenges"] > 0 for pair in solved(row)),
            f"{row['solver_steps'] * args['population'] / (2 * row['seconds'] / 3600):,.0f}",
        ]

    header = ["Run", "Steps", "First level's score", "Levels solved", "Largest stump, pit, stair solved"]
    studies = [name for name in ("poet_main", "poet_controls") if (RESULTS / f"{name}.jsonl").exists()]
    return [
        table([*header, "Challenging", "Episodes per core-hour"], map(summary, read_rows(name))) for name in studies
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["main", "controls"])
    parser.add_argument("--minutes", type=float, default=60, help="for each run of `main` (60)")
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"))
    args = parser.parse_args()
    with on_cores(2):
        if args.study == "main":
            flags = f"--minutes {args.minutes:g} --seed"
            write_rows(
                "poet_main", [run(args.runs / f"poet-{args.minutes:g}-{seed}", f"{flags} {seed}") for seed in SEEDS]
            )
        else:
            write_rows("poet_controls", controls(args.runs))
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
