"""What ERL learns.

pendulum: episodes until the hard double pendulum is solved.
tasks:    the final champion's score on tasks that pay only at the end, on dense ones, for distance alone,
          or with a rare large penalty.

Both can be run in parts. A run goes on from its checkpoint, its row is stored when it ends, and other rows are kept.
"""

import json
import shlex
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from common import add_rows, column, grouped, read_rows, record, spread, study_parser, table
from gymnasium.envs.registration import WrapperSpec
from oel_trainers import erl

import oel_envs
from oel_envs.runs import parse_args
from oel_envs.runs.logs import read_log

SOLVED, TEST_EPISODES, TEST_SEED, FIRST_SEED = 9100, 10, 1000, 141
METHODS = {  # By the name that a run gives itself.
    "erl+decomposition": "",
    "erl+extras": "--redistribute none",
    "td3+decomposition": "--algo rl",
    "ea+extras": "--algo ea",
    "erl-without-selection+decomposition": "--no-selection",
    "erl": "--algo erl",
    "ddpg": "--algo ddpg",
}
BODIES = ["HalfCheetah", "Hopper", "Walker2d", "Ant", "Swimmer"]
TASKS = {f"Hard{body}": f"oel/Hard{body}-v0" for body in BODIES} | {body: f"{body}-v5" for body in [*BODIES, "Reacher"]}
TASKS |= {"FarSwimmer": "erl_learning:FarSwimmer-v0", "BipedalWalker": "BipedalWalker-v3"}
if "FarSwimmer-v0" not in gymnasium.registry:  # This file is also imported by that name.
    gymnasium.register(
        "FarSwimmer-v0",
        gymnasium.spec("Swimmer-v5").entry_point,
        max_episode_steps=1000,
        additional_wrappers=(WrapperSpec("DistanceReward", "oel_envs:DistanceReward", {"stretch": 2.0}),),
    )


def train(run_dir: Path, flags: str, method: str) -> dict[str, Any]:
    """Finish a run on one core. Give what its row says of it, with the CPU time of all its starts."""
    clock, start, flags = Path(f"{run_dir}.json"), time.process_time(), f"{flags} {METHODS[method]}".strip()
    seconds = json.loads(clock.read_text()) if clock.exists() else 0
    own = ["--run-dir", str(run_dir), "--workers", "1", "--no-progress", *["--resume"] * run_dir.exists()]
    try:
        erl.train(parse_args(erl.Args, [*shlex.split(flags), *own]))
    finally:
        clock.write_text(json.dumps(seconds := round(seconds + time.process_time() - start, 1)))
    row = record(run_dir, flags)
    return {"method": row["config"]["method"], "cpu_seconds": seconds} | row


def pendulum(runs: Path, method: str, seed: int) -> dict[str, Any]:
    run_dir = runs / f"pendulum-{method}-{seed}"
    row = train(run_dir, f"--target-score {SOLVED} --total-episodes 10000 --total-steps 2000000 --seed {seed}", method)
    last = read_log(run_dir, "metrics.jsonl")[-1]
    return {"solved": (score := last["score/champion"]) >= SOLVED, "score": score, "episodes": last["episodes"]} | row


def task_row(runs: Path, steps: int, task: str, method: str, seed: int) -> dict[str, Any]:
    run_dir, env_id = runs / f"{task}-{steps}-{method}-{seed}", TASKS[task]
    # Tests change nothing. They are for the curves, and only the last champion is scored.
    flags = f"--env-id {env_id} --total-steps {steps} --test-episodes 1 --test-every 50 --seed {seed}"
    row = train(run_dir, flags, method)
    scores = oel_envs.evaluate(oel_envs.load_policy(run_dir), env_id, episodes=TEST_EPISODES, seed=TEST_SEED)
    return {"task": task, "budget": steps, "score": float(scores.returns.mean())} | row


def row_key(row: dict[str, Any]) -> tuple[Any, ...]:
    place = (list(TASKS).index(row["task"]), row["budget"]) if "task" in row else ()
    return *place, list(METHODS).index(row["method"]), row["seed"]


def tables() -> list[str]:
    def median(rows: list[dict[str, Any]], name: str) -> str:
        middle = np.median([row[name] if row["solved"] else np.inf for row in rows])
        return f"{middle:,.0f}" if np.isfinite(middle) else "not reached"

    contests = [
        [
            *(f"`{method}`", f"{column(rows, 'solved').sum()} of {len(rows)}"),
            *(median(rows, name) for name in ("episodes", "step", "cpu_seconds")),
            *(spread(column(rows, name), ",.0f") for name in ("episodes", "score")),
        ]
        for (method,), rows in grouped(read_rows("erl_pendulum"), "method").items()
    ]
    scores = [
        [
            *(task, f"{budget:,}", f"`{method}`", len(rows), spread(column(rows, "score"), "z,.0f")),
            f"{column(rows, 'cpu_seconds').mean() / 60:.1f}",
        ]
        for (task, budget, method), rows in grouped(read_rows("erl_tasks"), "task", "budget", "method").items()
    ]
    medians = ["Median episodes", "Median steps", "Median CPU seconds"]
    return [
        table(["Method", "Solved", *medians, "Episodes played", "Last test score"], contests),
        table(["Task", "Steps", "Method", "Seeds", "Score", "CPU minutes"], scores),
    ]


def main() -> None:
    parser = study_parser(__doc__, ["pendulum", "tasks"])
    parser.add_argument("--seeds", type=int, help="10 for the pendulum, else 3")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--steps", type=int, default=300_000, help="for each run of a task (300,000)")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS)[:5])
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:2])
    args = parser.parse_args()
    args.runs.mkdir(parents=True, exist_ok=True)
    seeds = range(args.first_seed, args.first_seed + (args.seeds or (10 if args.study == "pendulum" else 3)))
    if args.study == "pendulum":
        jobs = [partial(pendulum, args.runs, method, seed) for method, seed in product(args.methods, seeds)]
    else:
        parts = product(seeds, args.tasks, args.methods)
        jobs = [partial(task_row, args.runs, args.steps, task, method, seed) for seed, task, method in parts]
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        for part in [pool.submit(job) for job in jobs]:
            add_rows(f"erl_{args.study}", [part.result()], row_key)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
