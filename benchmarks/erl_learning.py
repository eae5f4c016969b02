"""ERL's findings, rerun.

pendulum: episodes until ERL, EA and DDPG solve the standard and the hard double pendulum.
mujoco:   ERL, its baselines and its ablation on the six tasks at equal steps; by default the whole published study.
"""

import argparse
import itertools
import json
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from common import column, grouped, read_rows, record, spread, study_parser, table, train_all, write_rows
from oel_trainers.erl import FATES, PAPER, PAPER_TASKS

from oel_envs.runs.folder import read_log

FIRST_SEED, SOLVED = 101, 9100  # No seed from there on was used in tuning.
PENDULUMS = {"standard": "InvertedDoublePendulum-v5", "hard": "oel/HardInvertedDoublePendulum-v0"}
# The EA sees only returns, which the two tasks share, so one set of runs serves both.
CONTESTS = [("hard", "erl"), ("standard", "erl"), ("standard", "ddpg"), ("hard", "ddpg"), ("hard", "ea")]
EPISODE_LIMITS = {"erl": 10_000, "ddpg": 10_000, "ea": 25_000}
TASKS = ("HalfCheetah", "Swimmer", "Reacher", "Ant", "Hopper", "Walker2d")
METHODS = {"ERL": "", "EA": "--algo ea", "DDPG": "--algo ddpg", "No selection": "--no-selection"}
PLOT = Path(__file__).parents[1] / "docs/pendulum.png"


def pendulum(args: argparse.Namespace) -> list[dict[str, Any]]:
    counts = [args.seeds or 10] * (len(CONTESTS) - 2) + [args.slow_seeds or args.seeds or 10] * 2
    jobs = [(contest, FIRST_SEED + n) for contest, count in zip(CONTESTS, counts, strict=True) for n in range(count)]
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
    """Stable-Baselines3's PPO with its defaults and normalisation, tested as ERL's champion is."""
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import VecNormalize

    if not path.exists():
        torch.set_num_threads(1)
        envs = VecNormalize(make_vec_env(f"{task}-v5", seed=seed))
        model = PPO("MlpPolicy", envs, seed=seed, device="cpu").learn(steps)
        envs.training = False
        path.write_text(json.dumps(float(np.mean(evaluate_policy(model, envs, 5)[0]))))
    return json.loads(path.read_text())


def mujoco(args: argparse.Namespace) -> list[dict[str, Any]]:
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + (args.seeds or 5)):
        budgets: dict[str, Any] = {
            task: args.steps or (PAPER | PAPER_TASKS.get(task, {}))["total_steps"] for task in args.tasks
        }
        names = {task: f"{task}-{args.preset}-{steps}-{seed}" for task, steps in budgets.items()}
        jobs = list(itertools.product(args.tasks, METHODS))
        runs = {
            args.runs / f"erl-{names[task]}-{method}": f"--env-id {task}-v5 --preset {args.preset} "
            f"{METHODS[method]} --total-steps {budgets[task]} --seed {seed}"
            for task, method in jobs
        }
        train_all("erl", runs, args.jobs)
        for (task, method), (run_dir, flags) in zip(jobs, runs.items(), strict=True):
            log = read_log(run_dir, "metrics.jsonl")
            score = [row["score/champion"] for row in log if "score/champion" in row][-1]
            result = {"task": task, "budget": budgets[task], "method": method, "score": score}
            rows.append(result | {fate: log[-1].get(f"synced/{fate}", 0) for fate in FATES} | record(run_dir, flags))
        with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
            peers = {
                task: pool.submit(ppo_score, task, steps, seed, args.runs / f"ppo-{names[task]}.json")
                for task, steps in budgets.items()
            }
        rows += [
            {"task": task, "budget": budgets[task], "method": "PPO", "score": peer.result(), "seed": seed}
            for task, peer in peers.items()
        ]
    return rows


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
    for (task, budget), rows in grouped(read_rows("erl_mujoco"), "task", "budget").items():
        methods = grouped(rows, "method")
        scores.append([task, f"{budget:,}", *(spread(column(own, "score"), ",.0f") for own in methods.values())])
        fates.append([task, *(spread(column(methods["ERL",], fate), ".0%") for fate in FATES)])
    six = [table(["Task", "Steps", *METHODS, "PPO"], scores), table(["Task", *map(str.title, FATES)], fates)]
    return [table(header, contests)] * bool(contests) + six * bool(scores)


def main() -> None:
    parser = study_parser(__doc__, ["pendulum", "mujoco"])
    parser.add_argument("--seeds", type=int, help="10 for the pendulum, else 5")
    parser.add_argument("--slow-seeds", type=int, help="for DDPG and the EA on the hard pendulum, which take minutes")
    parser.add_argument("--steps", type=int, help="for each run; by default the published budgets")
    parser.add_argument("--preset", default="paper", help="for mujoco: paper or laptop")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    args = parser.parse_args()
    write_rows(f"erl_{args.study}", {"pendulum": pendulum, "mujoco": mujoco}[args.study](args))
    if args.study == "pendulum":
        plot()
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
