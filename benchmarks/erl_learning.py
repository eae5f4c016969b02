"""ERL's findings, rerun.

pendulum: episodes until ERL, EA and DDPG solve the standard and the hard double pendulum.
mujoco:   ERL, its baselines and its ablation on the six tasks at equal steps; by default the whole published study.
          It can be run in parts: a task and seed is stored when it ends, and other rows are kept.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from common import (
    FIRST_SEED,
    add_rows,
    column,
    grouped,
    read_rows,
    record,
    spread,
    study_parser,
    table,
    train_all,
    versions,
    write_rows,
)
from oel_trainers.erl import FATES, PAPER, PAPER_TASKS

import oel_envs
from oel_envs.runs import evaluate
from oel_envs.runs.folder import read_log

SOLVED = 9100
PENDULUMS = {"standard": "InvertedDoublePendulum-v5", "hard": "oel/HardInvertedDoublePendulum-v0"}
# The EA sees only returns, which the two tasks share, so one set of runs serves both.
CONTESTS = [("hard", "erl"), ("standard", "erl"), ("standard", "ddpg"), ("hard", "ddpg"), ("hard", "ea")]
EPISODE_LIMITS = {"erl": 10_000, "ddpg": 10_000, "ea": 25_000}
TASKS = ("HalfCheetah", "Swimmer", "Reacher", "Ant", "Hopper", "Walker2d")
METHODS = {"ERL": "", "EA": "--algo ea", "DDPG": "--algo ddpg", "No selection": "--no-selection"}
COLUMNS = [*METHODS, "PPO"]
TEST_EPISODES = 10
TEST_EVERY = 200  # Only the final weights are scored, and tests in every generation would double the simulation.
PPO_ENVS, PPO_BATCH = 8, 2048  # Its default batch. From one environment, acting takes three times as long.
PLOT = Path(__file__).parents[1] / "docs/pendulum.png"


def pendulum(args: argparse.Namespace) -> list[dict[str, Any]]:
    counts = [args.seeds or 10] * (len(CONTESTS) - 2) + [args.slow_seeds or args.seeds or 10] * 2
    jobs = [(contest, args.first_seed + n) for contest, many in zip(CONTESTS, counts, strict=True) for n in range(many)]
    runs = {
        args.runs / f"erl-{task}-{algo}-{seed}": f"--env-id {PENDULUMS[task]} --algo {algo} --target-score {SOLVED} "
        f"--total-episodes {EPISODE_LIMITS[algo]} --total-steps {args.steps or 2_000_000} --seed {seed}"
        for (task, algo), seed in jobs
    }
    train_all("erl", runs, args.jobs)
    rows = []
    for ((task, algo), _), (run_dir, flags) in zip(jobs, runs.items(), strict=True):
        tests = [row for row in read_log(run_dir, "metrics.jsonl") if "score/champion" in row]
        best = max(row["score/champion"] for row in tests)
        result = {"task": task, "algo": algo, "solved": best >= SOLVED, "episodes": tests[-1]["episodes"], "best": best}
        rows.append(result | record(run_dir, flags))
    return rows


def ppo_score(task: str, steps: int, seed: int, path: Path) -> float:
    """Stable-Baselines3's PPO with its default settings and normalisation, tested without noise as the champion is."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    if not path.exists():
        torch.set_num_threads(1)
        envs = VecNormalize(make_vec_env(f"{task}-v5", PPO_ENVS))
        fused_adam = {"optimizer_kwargs": {"fused": True, "eps": 1e-5}}
        model = PPO(
            "MlpPolicy",
            envs,
            n_steps=PPO_BATCH // PPO_ENVS,
            policy_kwargs=fused_adam,
            seed=seed * PPO_ENVS,  # The environments take the seeds that follow.
            device="cpu",
        ).learn(steps)
        envs.training = False
        path.write_text(json.dumps(float(np.mean(evaluate_policy(model, envs, TEST_EPISODES)[0]))))
    return json.loads(path.read_text())


def outcome(run_dir: Path, task: str, seed: int) -> dict[str, float]:
    """The last champion's score, and what selection did with the learner's copies."""
    scores = evaluate(oel_envs.load_policy(run_dir), f"{task}-v5", [None], episodes=TEST_EPISODES, seed=seed)
    last = read_log(run_dir, "metrics.jsonl")[-1]
    return {"score": float(scores.returns.mean())} | {fate: last.get(f"synced/{fate}", 0) for fate in FATES}


def compare(args: argparse.Namespace, task: str, seed: int) -> list[dict[str, Any]]:
    """Every method on one task with one seed, one after another."""
    steps: Any = args.steps or (PAPER | PAPER_TASKS.get(task, {}))["total_steps"]
    name, rows = f"{task}-{args.preset}-{steps}-{seed}", []
    shared = {"task": task, "preset": args.preset, "budget": steps, "seed": seed}
    for method, own in METHODS.items():
        run_dir = args.runs / f"erl-{name}-{method}"
        flags = f"--env-id {task}-v5 --preset {args.preset} --total-steps {steps} --test-every {TEST_EVERY}"
        flags = f"{flags} --seed {seed} {own}".strip()
        train_all("erl", {run_dir: flags}, 1)
        rows.append(shared | {"method": method} | outcome(run_dir, task, seed) | record(run_dir, flags))
    peer = {"method": "PPO", "score": ppo_score(task, steps, seed, args.runs / f"ppo-{name}.json")}
    return [*rows, shared | peer | {"versions": versions("stable-baselines3", "gymnasium", "mujoco", "torch")}]


def mujoco(args: argparse.Namespace) -> None:
    def key(row: dict[str, Any]) -> tuple[Any, ...]:
        return row["preset"], TASKS.index(row["task"]), row["budget"], row["seed"], COLUMNS.index(row["method"])

    seeds = range(args.first_seed, args.first_seed + (args.seeds or 5))
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        for part in as_completed([pool.submit(compare, args, task, seed) for seed in seeds for task in args.tasks]):
            add_rows("erl_mujoco", part.result(), key)


def plot() -> None:
    from matplotlib.figure import Figure

    figure, groups = Figure((8, 3), layout="constrained"), grouped(read_rows("erl_pendulum"), "task", "algo")
    for task, axes in zip(PENDULUMS, figure.subplots(1, 2, sharey=True), strict=True):
        for (algo, limit), style in zip(EPISODE_LIMITS.items(), ("-", "-", ":"), strict=True):
            rows = groups.get((task, algo)) or groups["hard", algo]
            solved = sorted(row["episodes"] for row in rows if row["solved"])
            shares = np.array([*range(len(solved) + 1), len(solved)]) / len(rows)
            axes.step([300, *solved, limit], shares, style, where="post", label=algo.upper())
        axes.set(
            title=f"The {task} double pendulum",
            xlabel="Training episodes",
            ylabel="Share of seeds solved",
            xscale="log",
        )
        axes.legend()
    figure.savefig(PLOT)


def tables() -> list[str]:
    def median(rows: list[dict[str, Any]], name: str) -> str:
        middle = np.median([row[name] if row["solved"] else np.inf for row in rows])
        return f"{middle:,.0f}" if np.isfinite(middle) else "not reached"

    def contest(task: str, algo: str, rows: list[dict[str, Any]]) -> list[str]:
        episodes = " ".join(f"{row['episodes']:,}" if row["solved"] else "-" for row in rows)
        solved = f"{column(rows, 'solved').sum()} of {len(rows)}"
        return [
            "both" if algo == "ea" else task,
            algo.upper(),
            solved,
            median(rows, "episodes"),
            median(rows, "seconds"),
            episodes,
        ]

    header = ["Task", "Method", "Solved", "Median episodes", "Median seconds", "Episodes of each seed"]
    contests = [
        contest(task, algo, rows) for (task, algo), rows in grouped(read_rows("erl_pendulum"), "task", "algo").items()
    ]
    scores, fates = [], []
    for (task, preset, budget), rows in grouped(read_rows("erl_mujoco"), "task", "preset", "budget").items():
        methods = grouped(rows, "method")
        start = [task, preset, f"{budget:,}", len(methods["ERL",])]
        style = ".1f" if task == "Reacher" else "z,.0f"
        scores.append([*start, *(spread(column(methods[method,], "score"), style) for method in COLUMNS)])
        fates.append([*start, *(spread(column(methods["ERL",], fate), ".0%") for fate in FATES)])
    titles = ["Task", "Preset", "Steps", "Seeds"]
    six = [table([*titles, *COLUMNS], scores), table([*titles, *map(str.title, FATES)], fates)]
    return [table(header, contests)] * bool(contests) + six * bool(scores)


def main() -> None:
    parser = study_parser(__doc__, ["pendulum", "mujoco"])
    parser.add_argument("--seeds", type=int, help="10 for the pendulum, else 5")
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--slow-seeds", type=int, help="for DDPG and the EA on the hard pendulum, which take minutes")
    parser.add_argument("--steps", type=int, help="for each run; by default the published budgets")
    parser.add_argument("--preset", default="paper", help="for mujoco: paper or laptop")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    args = parser.parse_args()
    if args.study == "pendulum":
        write_rows("erl_pendulum", pendulum(args))
        plot()
    else:
        mujoco(args)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
