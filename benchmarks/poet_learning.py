"""What POET creates and solves. Every score here is measured anew on Box2D.

main:     three seeds with default settings, one core each.
controls: the papers' controls for the first of them, at equal steps.
fidelity: agents of that run, from poor to good, on Box2D and on the batched kernel.
"""

import argparse
import json
import shlex
from contextlib import closing
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch
from common import column, grouped, read_rows, record, study_parser, table, train_all, write_rows

import oel_envs
from oel_envs import WalkerLevel
from oel_envs.evaluation import evaluate, play_episodes
from oel_envs.runs.folder import read_config, read_log
from oel_envs.tensor_file import read_tensor_file
from oel_envs.walker.level import MARKS
from oel_envs.walker.model import SOLVED_RETURN

SEEDS = (111, 112, 113)  # None of them was used in tuning.
EPISODES, HARDEST = 10, 2
COURSES: dict[str, dict[str, Any]] = {
    "flat": {},
    "rough": {"roughness": 2},
    "stumps": {"stump_height": (0.4, 1)},
    "pits": {"pit_gap": (0.8, 2.4)},
    "stairs": {"stair_height": (0.2, 0.6), "stair_steps": 3},
}
POLICIES, COMPARED_EPISODES = 10, 12


def score(run_dir: Path, flags: str, episodes: int = EPISODES) -> dict[str, Any]:
    """Each pair's last agent on its own level."""
    history, log = read_log(run_dir, "history.jsonl"), read_log(run_dir, "metrics.jsonl")
    events = grouped(history, "event")
    solves = {event["pair"]: event for event in events.get(("solved",), ())}
    retired = {event["pair"]: event["step"] for event in events.get(("retirement",), ())}
    env_id = read_config(run_dir)["args"]["env_id"]
    saved = read_tensor_file(run_dir / "checkpoint.safetensors", "checkpoint", 1)["state"]
    pairs = []
    for birth in events["birth",]:
        level = oel_envs.level_from_dict(birth["level"])
        policy = oel_envs.load_policy(run_dir, f"pair-{birth['pair']}")
        returns = evaluate(policy, env_id, [level], episodes=episodes).returns
        pair = {"parent": birth["parent"], "level": birth["level"], "born": birth["step"]}
        state = saved[birth["pair"]]
        pair |= {name: state[name] for name in ("steps", "is_new_challenge")}
        pair |= {"until": log[-1]["step"] if state["is_active"] else retired[birth["pair"]]}
        if solve := solves.get(birth["pair"]):
            pair |= {"seconds": log[solve["iteration"] - 1]["seconds"]}
        pairs.append(pair | {"score": round(float(returns.mean()), 1)})
    rejections = [event["reason"] for event in events.get(("rejection",), ())]
    counts = {
        "solver_steps": log[-1]["solver_steps"],
        "transfers": len(events.get(("transfer",), ())),
        "too_hard": rejections.count("too hard"),
        "too_easy": rejections.count("too easy"),
    }
    return record(run_dir, flags) | counts | {"pairs": pairs}


def solved(row: dict[str, Any]) -> list[dict[str, Any]]:
    return [pair for pair in row["pairs"] if pair["score"] >= SOLVED_RETURN]


def level_of(pair: dict[str, Any]) -> WalkerLevel:
    return cast(WalkerLevel, oel_envs.level_from_dict(pair["level"]))


def difficulty(pair: dict[str, Any]) -> tuple[int, float]:
    """POET's marks that the built terrain meets, and then its mean share of the three."""
    level = level_of(pair)
    built = level.obstacles()
    sizes = np.array([level.roughness, max(built.stumps, default=0), max(built.pits, default=0)])
    return level.built_challenges, float(np.minimum(sizes / MARKS, 1).mean())


def as_built(pair: dict[str, Any]) -> str:
    built = level_of(pair).obstacles()
    ranges = (f"{min(sizes):.1f} to {max(sizes):.1f}" if sizes else "none" for sizes in (built.stumps, built.pits))
    return "; ".join([f"{level_of(pair).roughness:g}", *ranges])


def summary_table(rows: list[dict[str, Any]]) -> str:
    def line(row: dict[str, Any]) -> list[Any]:
        marks, hardest = [difficulty(pair)[0] for pair in solved(row)], max(solved(row), key=difficulty, default=None)
        return [
            row["name"],
            f"{row['step'] / 1e6:.0f}M",
            f"{len(marks)} of {len(row['pairs'])}",
            ", ".join(str(marks.count(count)) for count in (1, 2, 3)),
            *([as_built(hardest), f"{difficulty(hardest)[1]:.2f}", f"{hardest['score']:.0f}"] if hardest else [""] * 3),
            f"{row['too_easy']}, {row['too_hard']}",
        ]

    header = ["Run", "Steps", "Solved", "With 1, 2, 3 marks", "Hardest: roughness; stumps; pits", "Share of the marks"]
    return table([*header, "Its score", "Too easy, too hard"], map(line, rows))


def lineage_steps(row: dict[str, Any], pair: dict[str, Any]) -> int:
    """The steps that were spent on learning the pair's level and its ancestors."""
    return pair["steps"] + (0 if pair["parent"] is None else lineage_steps(row, row["pairs"][pair["parent"]]))


def from_scratch(pair: dict[str, Any], steps: int) -> str:
    """The flags that train on the pair's level alone."""
    return f"--env-kwargs {shlex.quote(json.dumps({'level': pair['level']}))} --reproduce-every 0 --total-steps {steps}"


def run_all(args: argparse.Namespace, variants: dict[str, str]) -> list[dict[str, Any]]:
    runs = {args.runs / f"poet-{name.partition(':')[0]}": flags for name, flags in variants.items()}
    train_all("poet", runs, args.jobs)
    return [{"name": name} | score(*run) for name, run in zip(variants, runs.items(), strict=True)]


def seeds(args: argparse.Namespace) -> list[dict[str, Any]]:
    """A seed that has solved no challenging level is given as many steps again, up to --rounds times in all."""
    rows = []
    for seed in SEEDS:
        log = read_log(args.runs / f"poet-seed {seed}", "metrics.jsonl")
        done = log[-1]["step"] // args.steps if log else 0
        for number in range(max(1, min(done, args.rounds)), args.rounds + 1):
            (row,) = run_all(args, {f"seed {seed}": f"--total-steps {number * args.steps} --seed {seed}"})
            if any(level_of(pair).challenges for pair in solved(row)):
                break
        rows.append(row)
    return rows


def controls(args: argparse.Namespace) -> list[dict[str, Any]]:
    first, seed = read_rows("poet_main")[0], f"--seed {SEEDS[0]}"
    changes = {
        "no transfer": "--transfer none",
        "stochastic policy": "--action-noise 0.15",
    }
    variants = {name: f"{flags} --total-steps {args.steps} {seed}" for name, flags in changes.items()}
    for pair in sorted(solved(first), key=difficulty)[-HARDEST:]:
        name = f"from scratch on pair {first['pairs'].index(pair)}: POET scored {pair['score']:.0f}"
        variants[name] = f"{from_scratch(pair, lineage_steps(first, pair))} {seed}"
    return run_all(args, variants)


def fidelity(args: argparse.Namespace) -> list[dict[str, Any]]:
    """The five oldest pairs' agents, each with an action noise of 0.05 and of 0.7."""
    rows = []
    for number in range(POLICIES):
        policy: Any = oel_envs.load_policy(args.runs / f"poet-seed {SEEDS[0]}", f"pair-{number // 2}")
        policy.network.distribution.log_std.data[:] = np.log(0.7 if number % 2 else 0.05)
        levels = [WalkerLevel(**course, seed=seed) for course in COURSES.values() for seed in range(COMPARED_EPISODES)]
        returns = {}
        for backend in ("box2d", "batched"):
            actor = policy.batch(len(levels), np.random.default_rng(number))
            with closing(oel_envs.make_vec("oel/Walker-v0", len(levels), backend=backend)) as envs:
                scores = play_episodes(envs, levels, range(len(levels)), lambda seen, _, actor=actor: actor.act(seen))  # type: ignore[misc]
            returns[backend] = scores.returns.reshape(len(COURSES), -1)
        for course, reference, ours in zip(COURSES, *returns.values(), strict=True):
            error = (ours - reference).std(ddof=1) / COMPARED_EPISODES**0.5
            rows.append(
                {"policy": number, "course": course, "box2d": reference.mean(), "batched": ours.mean(), "error": error}
            )
    return rows


def tables() -> list[str]:
    def agreement(course: str, rows: list[dict[str, Any]]) -> list[str]:
        reference, errors = column(rows, "box2d"), column(rows, "error")
        gaps = column(rows, "batched") - reference
        within = f"{np.sum(np.abs(gaps) <= np.maximum(12, 2 * errors))} of {len(rows)}"
        return [
            course,
            f"{reference.min():.0f} to {reference.max():.0f}",
            f"{gaps.mean():+.0f} ± {np.linalg.norm(errors) / len(rows):.0f}",
            within,
        ]

    result = [summary_table(rows) for name in ("poet_main", "poet_controls") if (rows := read_rows(name))]
    if lines := [agreement(name, rows) for (name,), rows in grouped(read_rows("poet_fidelity"), "course").items()]:
        result.append(
            table(["Course", "Returns on Box2D", "Kernel less Box2D", "Within 12 or two standard errors"], lines)
        )
    return result


def main() -> None:
    studies = {"main": seeds, "controls": controls, "fidelity": fidelity}
    parser = study_parser(__doc__, studies)
    parser.add_argument("--steps", type=int, default=25_000_000, help="for each run (25M)")
    parser.add_argument("--rounds", type=int, default=16, help="for main: 16 fit in two core-hours")
    args = parser.parse_args()
    torch.set_num_threads(1)
    write_rows(f"poet_{args.study}", studies[args.study](args))
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
