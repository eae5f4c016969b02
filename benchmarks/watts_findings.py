"""Watts' findings, rerun, with three seeds each.

maze:      PINSKY against PAIRED on the Griddly maze at equal steps, beside a random policy.
walker:    POET against PAIRED on walkers at equal steps, scored on Box2D.
admission: the share of mazes that POET's score range admits, and that solvability does.
relaxed:   whether the relaxed builder comes to leave its level blank.
"""

import argparse
import itertools
import json
from collections import Counter
from contextlib import closing
from statistics import fmean
from typing import Any

import torch
from common import column, grouped, read_rows, record, spread, study_parser, table, train_all, write_rows
from oel_trainers import paired

import oel_envs
from oel_envs.reports.saved import SavedRun
from oel_envs.runs import play_episodes
from oel_envs.runs.folder import read_log

SEEDS, MAZE = (101, 102, 103), "oel/GriddlyMaze-v0"  # None of the seeds was used in tuning.
MILD = {"max_roughness": 2, "max_pit_gap": 3, "max_stump_height": 1.4, "max_stair_height": 0.8, "max_stair_steps": 4}
PAIRED_MAZE = f"--algo paired --env-id {MAZE} --levels 128 --memory-size 32 --validate-every 0"
CONTESTS = {
    "maze": (5_000_000, 10, {"poet": "--preset pinsky", "paired": PAIRED_MAZE}),
    "walker": (
        4_000_000,
        1,
        {
            "poet": f"--env-kwargs '{json.dumps(MILD)}'",
            "paired": f"--preset walker --env-kwargs '{json.dumps(MILD)}' --validate-every 0",
        },
    ),
}
VALIDATORS = {"score-range": "--min-score 0.1 --max-score 0.9", "solvability": ""}
PAYOFFS = {
    "best less mean, clipped": None,
    "mean less mean, as in Watts": lambda returns: fmean(returns[1]) - fmean(returns[0]),
}


def random_policy(seed: int, episodes: int) -> dict[str, Any]:
    levels = list(oel_envs.GriddlySpace("oel-maze").suite("validation").values()) * episodes
    with closing(oel_envs.make_vec(MAZE, len(levels))) as envs:
        envs.action_space.seed(seed)
        scores = play_episodes(envs, levels, range(len(levels)), lambda *_: envs.action_space.sample())
    return {"trainer": "random policy", "seed": seed, "step": 0, "seconds": 0} | scores.means("validation/")


def contest(args: argparse.Namespace) -> list[dict[str, Any]]:
    steps, episodes, trainers = CONTESTS[args.study]
    rows = []
    for trainer, flags in trainers.items():
        runs = {
            args.runs
            / f"watts-{args.study}-{trainer}-{seed}": f"{flags} --total-steps {args.steps or steps} --seed {seed}"
            for seed in SEEDS
        }
        train_all(trainer, runs, args.jobs)
        for run_dir, flags_of_run in runs.items():
            run = SavedRun(run_dir)
            scores: dict[str, float] = {}
            for suite in ("validation", "test"):
                result = run.score(run.levels(None, suite), episodes, seed=0)
                scores |= {f"{suite}/solve_rate": result["solve_rate"], f"{suite}/return": result["mean_return"]}
            rows.append({"trainer": trainer} | scores | record(run_dir, flags_of_run))
    return rows + [random_policy(seed, episodes) for seed in SEEDS if args.study == "maze"]


def admission(args: argparse.Namespace) -> list[dict[str, Any]]:
    """One mutation a child, from the empty room, as in Watts. A child passes if the validator does not reject it."""
    jobs = list(itertools.product(VALIDATORS, SEEDS))
    runs = {
        args.runs / f"watts-{name}-{seed}": f"--preset pinsky --mutations 1 --children 8 --validator {name} "
        f"{VALIDATORS[name]} --total-steps {args.steps or 600_000} --seed {seed}"
        for name, seed in jobs
    }
    train_all("poet", runs, args.jobs)
    rows = []
    for (name, _), (run_dir, flags) in zip(jobs, runs.items(), strict=True):
        history = read_log(run_dir, "history.jsonl")
        fates = Counter(
            event.get("reason", "born") for event in history[1:] if event["event"] in ("birth", "rejection")
        )
        judged = fates.total() - fates["duplicate"]
        refused = {reason: fates[reason] / judged for reason in ("too easy", "too hard", "unsolvable")}
        rows.append(
            {"validator": name, "judged": judged, "passed": 1 - sum(refused.values())}
            | refused
            | record(run_dir, flags)
        )
    return rows


def relaxed(args: argparse.Namespace) -> list[dict[str, Any]]:
    """Few levels and short episodes buy the builder many updates."""
    rows = []
    for (number, (name, payoff)), seed in itertools.product(enumerate(PAYOFFS.items()), SEEDS):
        settings = paired.Args(env_id=MAZE, builder="relaxed", levels=16, memory_size=32, validate_every=0, seed=seed)
        settings.env_kwargs, settings.minibatches, settings.builder_minibatches = '{"max_steps": 64}', 2, 2
        settings.run_dir, settings.resume = args.runs / f"watts-relaxed-{number}-{seed}", True
        settings.total_steps, settings.clip_regret = args.steps or 600_000, payoff is None
        settings.workers, settings.progress = 1, False
        log = read_log(paired.train(settings, payoff), "metrics.jsonl")
        ends = {
            f"{end} {measure}": fmean(row.get(f"levels/{measure}", 0) for row in part)
            for end, part in (("first", log[:1]), ("last", log[-10:]))
            for measure in ("valid", "wall")
        }
        rows.append({"payoff": name, "updates": len(log)} | ends | record(settings.run_dir, "--builder relaxed"))
    return rows


def tables() -> list[str]:
    def by(study: str, key: str, columns: dict[str, tuple[str, str]]) -> str:
        lines = [
            [
                name,
                *(spread(column(rows, field), style) if field in rows[0] else "" for field, style in columns.values()),
            ]
            for (name,), rows in grouped(read_rows(f"watts_{study}"), key).items()
        ]
        return table([key.title(), *columns], lines) if lines else ""

    seconds = {"Seconds on one core": ("seconds", ".0f")}
    shares = {name.capitalize(): (name, ".2f") for name in ("passed", "too easy", "too hard", "unsolvable")}
    result = [
        by(
            "maze",
            "trainer",
            {"Validation suite": ("validation/solve_rate", ".2f"), "Test suite": ("test/solve_rate", ".2f")} | seconds,
        ),
        by(
            "walker", "trainer", {"Test return": ("test/return", ".0f"), "Solved": ("test/solve_rate", ".2f")} | seconds
        ),
        by("admission", "validator", {"Children judged": ("judged", ".0f")} | shares),
        by(
            "relaxed",
            "payoff",
            {
                "Iterations": ("updates", ".0f"),
                "Valid at first": ("first valid", ".2f"),
                "At the end": ("last valid", ".2f"),
                "Walls at first": ("first wall", ".0f"),
                "Walls at the end": ("last wall", ".0f"),
            },
        ),
    ]
    return list(filter(None, result))


def main() -> None:
    studies = {"maze": contest, "walker": contest, "admission": admission, "relaxed": relaxed}
    parser = study_parser(__doc__, studies)
    parser.add_argument("--steps", type=int, help="for each run, in place of the study's own budget")
    args = parser.parse_args()
    torch.set_num_threads(1)
    write_rows(f"watts_{args.study}", studies[args.study](args))
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
