"""POET's steps per second with eight pairs, beside the release before shared batches (commit f77225f).

Each side first grows eight pairs. In every round, a copy of that run then goes on for a few iterations.
"""

import argparse
import itertools
import sys
from pathlib import Path
from typing import Any

from common import column, grouped, read_rows, spread, table, time_training, train, versions, write_rows

from oel_envs.runs.logs import read_log

ROUNDS, PAIRS = 2, 8
ITERATIONS = 4  # Enough to hold a round of transfer on every side.
SHARED = f"--capacity {PAIRS} --reproduce-every 1 --action-repeat 3 --hidden-size 96"
TODAYS_PPO = "--update-every 96 --ppo-rollouts 21 --ppo-epochs 1 --solver-steps 1"
BASELINE = "f77225f"


def eight_pairs(run_dir: Path, flags: str, python: str) -> int:
    """Train until the population is full, and return the number of iterations."""
    metrics: list[dict[str, Any]] = []
    while not metrics or metrics[-1]["pairs/active"] < PAIRS:
        train("poet", run_dir, f"{flags} --iterations {max(PAIRS, len(metrics) + 1)} --workers 1", python)
        metrics = read_log(run_dir, "metrics.jsonl")
    return len(metrics)


def tables() -> list[str]:
    sides = grouped(read_rows("poet_speed"), "side", "cores")
    baseline = column(sides[BASELINE, 1], "speed")
    lines = [
        (side, cores, spread(column(rows, "speed"), ",.0f"), spread(column(rows, "speed") / baseline))
        for (side, cores), rows in sides.items()
    ]
    return [table(["POET", "Cores", "Steps/s", f"Against {BASELINE}"], lines)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("python", help=f"a Python in which {BASELINE} is installed")
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="the grown runs here are reused")
    args = parser.parse_args()
    sides = {
        BASELINE: (args.python, SHARED, [1]),
        f"{BASELINE}, with today's rollouts and epochs": (args.python, f"{SHARED} {TODAYS_PPO}", [1]),
        "Today": (sys.executable, f"{SHARED} --validate-every 0", [1, 2]),
    }
    folders = {side: args.runs / f"poet-speed-{number}" for number, side in enumerate(sides)}
    grown = {side: eight_pairs(folders[side], flags, python) for side, (python, flags, _) in sides.items()}
    rows = []
    for _, (side, (python, flags, core_counts)) in itertools.product(range(ROUNDS), sides.items()):
        # One more iteration comes first and is not timed, since it loads the kernels.
        more = f"{flags} --resume --iterations {grown[side] + 1 + ITERATIONS}"
        for cores in core_counts:
            speed = time_training("poet", cores, 10**9, more, grown[side], python, start=folders[side])[0]
            rows.append({"side": side, "cores": cores, "speed": round(speed), "versions": versions("numba", "torch")})
    write_rows("poet_speed", rows)
    print(*tables())


if __name__ == "__main__":
    main()
