"""POET's headline: very hard courses, and whether they need POET. Scores are of 20 new episodes on Box2D.

climb:    `--preset climb` for each seed.
controls: on each seed's headline level, for its lineage's steps: from scratch, also without the band, and by the direct
          path. Also the whole run without transfer. All have the solver of `--preset climb`.
enhanced: ANNECS of Enhanced POET's modules with that solver, on CPPN courses and on the original encoding.

A study goes on from the runs that --runs holds, so a larger --steps extends them.
"""

import argparse
import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import add_rows, read_rows, study_parser, table, train_all
from oel_trainers import poet
from poet_learning import as_built, difficulty, from_scratch, level_of, lineage_steps, score, solved

import oel_envs
from oel_envs import WalkerLevel
from oel_envs.cli import main as oel
from oel_envs.runs.arguments import parse_args
from oel_envs.runs.folder import read_log

SEEDS = (106, 107, 108)  # None of them was used in tuning.
EPISODES, FRESH_SEED = 20, 1000
STEPS = {"climb": 175_000_000, "enhanced": 200_000_000}
FROM_SCRATCH = {"scratch": "", "no-band": " --band 0"}
CONTROLS = (*FROM_SCRATCH, "direct", "no-transfer")
LOWEST_STUMP, NARROWEST_PIT = 1.8, 4.4  # As in the paper's rose levels.
OPEN_ENDED = (  # The solver of `climb` in shorter steps, in Enhanced POET's loop.
    "--preset climb --ppo-rollouts 16 --warm-up 5 --no-harden --no-keep-seed --mutations 16 --children 8 --capacity 3 "
    "--parents competent --parent-score 200 --finish-score None --min-score 50 --score-episodes 5 "
    "--novelty pata-ec --transfer promising"
)
ENCODINGS = {
    "cppn": "--env-id oel/WalkerCppn-v0",
    "original": """--env-kwargs '{"max_roughness": 10, "max_stump_height": 5, "max_pit_gap": 10}'""",
}


def is_rose(pair: dict[str, Any]) -> bool:
    """Whether the level as built is extremely challenging, and none of its obstacles is small."""
    level = level_of(pair)
    built = level.obstacles()
    return level.built_challenges == 3 and min(built.stumps) >= LOWEST_STUMP and min(built.pits) >= NARROWEST_PIT


def hardest(row: dict[str, Any]) -> dict[str, Any]:
    """Of the solved levels that meet all marks in full, it is the last."""
    return max(reversed(solved(row)), key=difficulty)


def headline(row: dict[str, Any]) -> dict[str, Any]:
    """The first solved level of the rose levels' class, or else the hardest one."""
    return next(filter(is_rose, solved(row)), None) or hardest(row)


def mean_return(run_dir: Path, levels: list[WalkerLevel], agent: str | None = None) -> float:
    policy, episodes = oel_envs.load_policy(run_dir, agent), EPISODES // len(levels)
    scores = oel_envs.evaluate(policy, "oel/Walker-v0", levels, episodes=episodes, seed=FRESH_SEED)
    return round(float(scores.returns.mean()), 1)


def climb(args: argparse.Namespace) -> list[dict[str, Any]]:
    return scored_runs(args, "climb", dict.fromkeys(args.seeds, args.steps or STEPS["climb"]))


def scored_runs(args: argparse.Namespace, name: str, steps: dict[int, int], more: str = "") -> list[dict[str, Any]]:
    """The headline is chosen by its score, so it is scored once more. It also meets terrains that it has not seen."""
    runs = {
        args.runs / f"poet-{name}-{seed}": f"--preset climb --total-steps {budget} --seed {seed} {more}".strip()
        for seed, budget in steps.items()
    }
    train_all("poet", runs, args.jobs)
    rows = []
    for run_dir, flags in runs.items():
        row = score(run_dir, flags, EPISODES)
        level, agent = level_of(headline(row)), f"pair-{row['pairs'].index(headline(row))}"
        others = [dataclasses.replace(level, seed=FRESH_SEED + number) for number in range(EPISODES)]
        row |= {"again": mean_return(run_dir, [level], agent), "elsewhere": mean_return(run_dir, others, agent)}
        rows.append({"name": f"{name}, seed {row['seed']}"} | row)
    return rows


def controls(args: argparse.Namespace) -> list[dict[str, Any]]:
    climbs = [row for row in read_rows("poet_climb") if row["seed"] in args.seeds and row["name"].startswith("climb")]
    rows = []
    for row in climbs:
        target, seed = hardest(row) if args.hardest else headline(row), row["seed"]
        level, steps = level_of(target), args.steps or lineage_steps(row, target)
        again = row["again"]
        if args.hardest:  # The row holds that score only for its headline.
            again = mean_return(args.runs / f"poet-climb-{seed}", [level], f"pair-{row['pairs'].index(target)}")
        found = {"name": f"seed {seed}{', hardest' * args.hardest}", "target": target, "steps": steps, "poet": again}
        for name in args.controls:
            if name in FROM_SCRATCH:
                run_dir = args.runs / f"poet-{name}-{seed}-{level.id}"
                flags = f"--preset climb {from_scratch(target, steps)} --seed {seed}{FROM_SCRATCH[name]}"
                train_all("poet", {run_dir: flags}, 1)
                found[name] = mean_return(run_dir, [level])
        if "direct" in args.controls:
            direct = args.runs / f"poet-direct-{seed}-{level.id}"
            train_direct_path(direct, level, steps, seed)
            found["direct"] = mean_return(direct, [level])
            found["reached"] = {"level": oel_envs.load_levels(direct / "levels.jsonl")[-1].to_dict()}
        stored = (old for old in read_rows("poet_climb_controls") if (old["target"], old["steps"]) == (target, steps))
        rows.append(next(stored, {}) | found)
    if "no-transfer" in args.controls:
        budgets = {row["seed"]: args.steps or headline(row)["until"] for row in climbs}
        add_rows("poet_climb", scored_runs(args, "no transfer", budgets, "--transfer none"), name_of)
    return rows


def train_direct_path(run_dir: Path, target: WalkerLevel, steps: int, seed: int) -> None:
    """The paper's control: at a parent's score, each number stays or takes one of POET's steps towards the target."""

    def towards_target(world: poet.World, level: WalkerLevel) -> WalkerLevel:
        def moved(name: str, step: float) -> Any:
            now = np.array(getattr(level, name))
            return np.minimum(now + step * world.rng.integers(2, size=now.shape), getattr(target, name)).round(6)

        pits, stumps = tuple(sorted(moved("pit_gap", 0.4))), tuple(sorted(moved("stump_height", 0.2)))
        return dataclasses.replace(target, roughness=float(moved("roughness", 0.6)), pit_gap=pits, stump_height=stumps)

    flags = (
        "--preset climb --children 1 --capacity 1 --transfer none --revive-after 0 --workers 1 --no-progress --resume"
    )
    args = parse_args(poet.Args, [*flags.split(), f"--run-dir={run_dir}", f"--total-steps={steps}", f"--seed={seed}"])
    poet.train(args, generate=towards_target, validate=lambda world, jobs: [None] * len(jobs))


def enhanced(args: argparse.Namespace) -> list[dict[str, Any]]:
    """Also draws ANNECS against steps, and each run's courses, beside the runs."""
    folder, steps = args.runs / "poet-enhanced", args.steps or STEPS["enhanced"]
    runs = {
        folder
        / f"{name}-{seed}": f"{OPEN_ENDED} {ENCODINGS[name]} --exp-name {name} --total-steps {steps} --seed {seed}"
        for name in args.encodings
        for seed in args.seeds
    }
    train_all("poet", runs, args.jobs)
    oel(["plot", str(folder), "--metric", "pairs/annecs", "--out", str(args.runs / "poet-annecs.png")])
    rows = []
    for run_dir, flags in runs.items():
        oel(["show", str(run_dir), "--out", str(args.runs / f"poet-courses-{run_dir.name}.png")])
        log = read_log(run_dir, "metrics.jsonl")
        annecs = [next(row["pairs/annecs"] for row in log if 4 * row["step"] >= part * steps) for part in range(1, 5)]
        rows.append({"name": run_dir.name, "annecs": annecs} | score(run_dir, flags, EPISODES))
    return rows


def name_of(row: dict[str, Any]) -> tuple[str]:
    return (row["name"],)


def climb_line(row: dict[str, Any]) -> list[Any]:
    def first(pairs: Iterable[dict[str, Any]]) -> str:
        return next((f"{pair['until'] / 1e6:.0f}M" for pair in pairs), "none")

    best = headline(row)
    built = level_of(best).obstacles()
    return [
        *(row["name"], f"{row['step'] / 1e6:.0f}M", f"{len(solved(row))} of {len(row['pairs'])}", row["transfers"]),
        first(pair for pair in solved(row) if difficulty(pair)[0] >= 2),
        first(filter(is_rose, solved(row))),
        *(as_built(best), f"{len(built.stumps)}, {len(built.pits)}"),
        *(f"{number:z.0f}" for number in (best["score"], row["again"], row["elsewhere"])),
    ]


def enhanced_line(row: dict[str, Any]) -> list[Any]:
    on_box2d = sum(pair["is_new_challenge"] for pair in solved(row))
    return [row["name"], f"{row['step'] / 1e6:.0f}M", len(row["pairs"]), ", ".join(map(str, row["annecs"])), on_box2d]


def tables() -> list[str]:
    header = ["Run", "Steps", "Solved", "Transfers", "Very challenging by", "Rose class by"]
    header += ["Headline: roughness; stumps; pits", "Stumps, pits", "Its score", "Again", "On new terrains"]
    result = [table(header, map(climb_line, rows))] if (rows := read_rows("poet_climb")) else []
    if rows := read_rows("poet_climb_controls"):
        header = ["Level", "As built", "Steps", "POET", "From scratch", "The same, no band", "Direct path"]
        lines = [
            [
                *(row["name"], as_built(row["target"]), f"{row['steps'] / 1e6:.0f}M"),
                *(f"{row[name]:z.0f}" if name in row else "not run" for name in ("poet", *FROM_SCRATCH, "direct")),
            ]
            for row in rows
        ]
        result.append(table(header, lines))
    if rows := read_rows("poet_enhanced"):
        header = ["Run", "Steps", "Levels made", "ANNECS after each quarter", "At the end, by scores on Box2D"]
        result.append(table(header, map(enhanced_line, rows)))
    return result


def main() -> None:
    studies = {
        "climb": (climb, "poet_climb"),
        "controls": (controls, "poet_climb_controls"),
        "enhanced": (enhanced, "poet_enhanced"),
    }
    parser = study_parser(__doc__, studies)
    parser.add_argument("--steps", type=int, help="for each run, in place of the study's own budget")
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    parser.add_argument("--controls", nargs="+", choices=CONTROLS, default=CONTROLS)
    parser.add_argument(
        "--hardest", action="store_true", help="for controls: the hardest solved level, not the headline"
    )
    parser.add_argument("--encodings", nargs="+", choices=ENCODINGS, default=ENCODINGS)
    args = parser.parse_args()
    torch.set_num_threads(1)
    study, name = studies[args.study]
    add_rows(name, study(args), name_of)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
