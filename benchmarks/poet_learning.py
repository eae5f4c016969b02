"""What POET creates and solves. Every walker's score here is measured anew on Box2D.

default:    `oel train poet` with no flags but the budget.
no-lead:    the same without a leader, and with the band and the turns that suit that.
default-no-care: the same as the default, without `--careful`.
open-ended: the preset of that name. Its three hardest solved courses are also learned from scratch.
no-transfer, no-care, score-range: `open-ended` without one part.
sokoban, navigation: no flags but the environment's id. With `-no-band`, also without the band.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import FIRST_SEED, add_rows, read_rows, record, study_parser, table, train, train_all

import oel_envs
from oel_envs import WalkerLevel
from oel_envs.agents import Policy, make_network
from oel_envs.evaluation import evaluate
from oel_envs.reports.family import read_family
from oel_envs.runs.config import read_config
from oel_envs.runs.logs import HISTORY_FILE, read_log
from oel_envs.walker.level import MARKS
from oel_envs.walker.model import SOLVED_RETURN, SPACING

WITHOUT = {"no-transfer": "--transfer none", "no-care": "--no-careful", "score-range": "--validator score-range"}
DOMAINS = {"sokoban": "--env-id oel/Sokoban-v0 ", "navigation": "--env-id oel/Navigation-v0 "}
DOMAINS |= {f"{name}-no-band": f"{flags}--band 0 " for name, flags in DOMAINS.items()}
STUDIES = {"default": "", "no-lead": "--lead 0 --band 0.5 --learners 2 --reproduce-every 2 "}
STUDIES |= {"default-no-care": "--no-careful ", "open-ended": "--preset open-ended "}
STUDIES |= {name: f"--preset open-ended {flags} " for name, flags in WITHOUT.items()} | DOMAINS
CLASSES = ["", "challenging: ", "very challenging: ", "extremely challenging: "]
EPISODES = 5
MILLIONS = (5, 10, 25, 50, 100, 200, 300, 400, 700, 1000)  # Of steps, after which ANNECS is shown.


def mean_slope(level: Any) -> float:
    """A slope counts as at most 2, or a deep crack that a walker steps over would outrank every rough course."""
    return float((np.abs(np.diff(np.array(level.terrain().ground)[:, 1])) / SPACING).clip(max=2).mean())


def difficulty(level: Any) -> tuple[int, float]:
    """A CPPN course's mean slope; or else how many of POET's three marks the built terrain reaches, and how nearly."""
    if not isinstance(level, WalkerLevel):
        return 0, mean_slope(level)
    built = level.obstacles()
    shares = np.array([level.roughness, max(built.stumps, default=0), max(built.pits, default=0)]) / MARKS
    return int((shares >= 1).sum()), float(np.minimum(shares, 1).mean())


def as_built(level: Any) -> str:
    if not isinstance(level, WalkerLevel):
        return f"mean slope {mean_slope(level):.2f}"
    largest = (f"{name} {max(sizes):.1f}" for name, sizes in level.obstacles()._asdict().items() if sizes)
    return CLASSES[difficulty(level)[0]] + ", ".join([f"roughness {level.roughness:g}", *largest])


def mean_return(run_dir: Path, policy: Policy, level: Any, seed: int) -> float:
    env_id = read_config(run_dir)["args"]["env_id"]
    return round(float(evaluate(policy, env_id, [level], episodes=EPISODES, seed=seed).returns.mean()), 1)


def from_scratch(run_dir: Path, level: Any) -> dict[str, Any]:
    """A new agent learns the level alone, for all the steps that its pair and that pair's ancestors learned for."""
    pairs, args = read_family(run_dir).pairs, read_config(run_dir)["args"]
    # A pair that is still learning has no record of its steps, but has had a step of the solver in each iteration.
    last, step = len(read_log(run_dir, "metrics.jsonl")), args["ppo_envs"] * args["ppo_rollouts"] * args["update_every"]
    learned = {
        event["pair"]: event.get("steps", (last + 1 - event["iteration"]) * step * args["solver_steps"])
        for event in read_log(run_dir, HISTORY_FILE)
        if event["event"] in ("birth", "solved", "retirement")
    }
    lineage = [next(pair for pair in pairs if pair.level == level)]
    while lineage[-1].parent is not None:
        lineage.append(pairs[lineage[-1].parent])
    steps, folder = sum(learned[pair.number] for pair in lineage), Path(f"{run_dir}-scratch-{level.id}")
    flags = f"--env-id {args['env_id']} --env-kwargs '{json.dumps({'level': level.to_dict()})}' --reproduce-every 0"
    flags += f" --ppo-envs {args['ppo_envs']} --ppo-rollouts {args['ppo_rollouts']} --band {args['band']}"
    train("poet", folder, f"{flags} --seed {args['seed']} --total-steps {steps} --validate-every 0 --workers 1")
    agents = {"own": oel_envs.load_policy(run_dir, level.id), "scratch": oel_envs.load_policy(folder)}
    scores = {name: mean_return(run_dir, policy, level, seed=1) for name, policy in agents.items()}
    return {"level": level.to_dict(), "steps": steps} | scores


def score(run_dir: Path, controls: int) -> dict[str, Any]:
    """Each pair's last agent on its own level. The hardest that is solved is then played anew, by three agents."""
    levels = oel_envs.load_levels(run_dir)
    agents = {level: oel_envs.load_policy(run_dir, level.id) for level in levels}
    scores = [mean_return(run_dir, agents[level], level, seed=0) for level in levels]
    solved = [level for level, own in zip(levels, scores, strict=True) if own >= SOLVED_RETURN]
    solved, first = sorted(solved or levels[:1], key=difficulty, reverse=True), agents[levels[0]]
    untrained = Policy(make_network(first.observation_space, first.action_space, first.network.config))  # type: ignore[arg-type]
    players = {"own": agents[solved[0]], "first": first, "untrained": untrained}
    found = {"scores": scores, "hardest": solved[0].to_dict()}
    found["controls"] = [from_scratch(run_dir, level) for level in solved[:controls]]
    return found | {name: mean_return(run_dir, policy, solved[0], seed=1) for name, policy in players.items()}


def counts(run_dir: Path) -> dict[str, Any]:
    """The levels that were made, the step of each rise of ANNECS, and an iteration's cost in each tenth of the run."""
    metrics = oel_envs.load_metrics(run_dir)
    rises = np.diff(metrics["pairs/annecs"], prepend=0).astype(int)
    found = {"created": int(metrics["pairs/created"][-1]), "rises": np.repeat(metrics["step"], rises).tolist()}
    for name in ("step", "seconds"):
        tenths = np.array_split(np.diff(metrics[name], prepend=0), min(10, len(rises)))
        found[f"iteration_{name}"] = [round(float(tenth.mean()), 1) for tenth in tenths]
    return found


def learning(args: argparse.Namespace) -> None:
    flags = f"{STUDIES[args.study]}--total-steps {args.steps} --validate-every 0"
    runs = {args.runs / f"poet-{args.study}-{args.steps}-{seed}": f"{flags} --seed {seed}" for seed in args.seeds}
    train_all("poet", runs, args.jobs)
    study, controls = {"study": args.study, "budget": args.steps}, args.from_scratch * (args.study == "open-ended")
    rows = [
        study | counts(run_dir) | ({} if args.study in DOMAINS else score(run_dir, controls)) | record(run_dir, flags)
        for run_dir, flags in runs.items()
    ]
    add_rows("poet_learning", rows, lambda row: (list(STUDIES).index(row["study"]), row["budget"], row["seed"]))


def tables() -> list[str]:
    def outcome(row: dict[str, Any]) -> list[str]:
        return [
            f"{row['study']}, seed {row['seed']}",
            f"{row['budget'] / 1e6:.0f}M",
            f"{sum(own >= SOLVED_RETURN for own in row['scores'])} of {len(row['scores'])}",
            as_built(oel_envs.level_from_dict(row["hardest"])),
            *(f"{row[name]:.0f}" for name in ("own", "first", "untrained")),
        ]

    def annecs(row: dict[str, Any]) -> list[Any]:
        """The last iteration ends a little after the budget, and counts."""
        ends = [np.inf if mark * 1e6 == row["budget"] else mark * 1e6 for mark in marks]
        found = [np.searchsorted(row["rises"], end, "right") for end in ends]
        cells = [count if mark * 1e6 <= row["budget"] else "" for mark, count in zip(marks, found, strict=True)]
        return [f"{row['study']}, seed {row['seed']}", row["created"], *cells]

    runs = read_rows("poet_learning")
    rows = [row for row in runs if row["study"] not in DOMAINS]
    marks = [mark for mark in MILLIONS if any(mark * 1e6 <= row["budget"] for row in runs)]
    header = ["Run", "Steps", "Solved", "Hardest solved", "Its agent", "First pair's", "Untrained"]
    controls = [
        [
            *(row["seed"], as_built(oel_envs.level_from_dict(control["level"])), f"{control['steps'] / 1e6:.1f}M"),
            *(f"{control[name]:.0f}" for name in ("own", "scratch")),
        ]
        for row in rows
        for control in row["controls"]
    ]
    return [
        table(["Run", "Levels made", *(f"{mark}M" for mark in marks)], map(annecs, runs)),
        table(header, map(outcome, rows)),
        table(["Seed", "Course", "Steps of its lineage", "POET's agent", "From scratch"], controls),
    ]


def main() -> None:
    parser = study_parser(__doc__, STUDIES)
    parser.add_argument("--steps", type=int, default=100_000_000, help="for each run (100,000,000)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[FIRST_SEED, FIRST_SEED + 1])
    parser.add_argument("--from-scratch", type=int, default=3, help="courses of open-ended that are learned anew (3)")
    args = parser.parse_args()
    torch.set_num_threads(1)
    learning(args)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
