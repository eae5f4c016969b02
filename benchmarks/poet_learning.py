"""What POET creates and solves. Every score here is measured anew on Box2D.

default:    `oel train poet` with no flags but the budget.
open-ended: the preset of that name.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import FIRST_SEED, add_rows, read_rows, record, study_parser, table, train_all

import oel_envs
from oel_envs import CppnSpace, WalkerLevel
from oel_envs.agents import Policy, make_network
from oel_envs.evaluation import evaluate
from oel_envs.runs.config import read_config
from oel_envs.walker.level import MARKS
from oel_envs.walker.model import SOLVED_RETURN

PRESETS = {"default": "", "open-ended": "--preset open-ended "}
EPISODES = 5


def difficulty(level: Any) -> float:
    """A CPPN course's mean slope; or else the mean share of POET's three marks that the built terrain reaches."""
    if not isinstance(level, WalkerLevel):
        return CppnSpace().describe(level)["mean_slope"]
    built = level.obstacles()
    sizes = np.array([level.roughness, max(built.stumps, default=0), max(built.pits, default=0)])
    return float(np.minimum(sizes / MARKS, 1).mean())


def as_built(level: Any) -> str:
    if not isinstance(level, WalkerLevel):
        return "mean slope {mean_slope:.2f}, steepest {max_slope:.2f}".format(**CppnSpace().describe(level))
    largest = (f"{name} {max(sizes):.1f}" for name, sizes in level.obstacles()._asdict().items() if sizes)
    return ", ".join([f"roughness {level.roughness:g}", *largest])


def score(run_dir: Path) -> dict[str, Any]:
    """Each pair's last agent on its own level. The hardest that is solved is then played anew, by three agents."""
    env_id, levels = read_config(run_dir)["args"]["env_id"], oel_envs.load_levels(run_dir)

    def mean(policy: Policy, level: Any, seed: int = 0) -> float:
        return round(float(evaluate(policy, env_id, [level], episodes=EPISODES, seed=seed).returns.mean()), 1)

    agents = {level: oel_envs.load_policy(run_dir, level.id) for level in levels}
    scores = [mean(agents[level], level) for level in levels]
    solved = [level for level, own in zip(levels, scores, strict=True) if own >= SOLVED_RETURN]
    hardest, first = max(solved or levels[:1], key=difficulty), agents[levels[0]]
    untrained = Policy(make_network(first.observation_space, first.action_space, first.network.config))  # type: ignore[arg-type]
    players = {"own": agents[hardest], "first": first, "untrained": untrained}
    found = {
        "scores": scores,
        "hardest": hardest.to_dict(),
        "annecs": oel_envs.load_metrics(run_dir)["pairs/annecs"][-1],
    }
    return found | {name: mean(policy, hardest, seed=1) for name, policy in players.items()}


def learning(args: argparse.Namespace) -> None:
    flags = f"{PRESETS[args.study]}--iterations {args.iterations} --validate-every 0"
    runs = {args.runs / f"poet-{args.study}-{seed}": f"{flags} --seed {seed}" for seed in args.seeds}
    train_all("poet", runs, args.jobs)
    rows = [{"study": args.study} | score(run_dir) | record(run_dir, flags) for run_dir, flags in runs.items()]
    add_rows("poet_learning", rows, lambda row: (row["study"], row["seed"]))


def tables() -> list[str]:
    def outcome(row: dict[str, Any]) -> list[str]:
        return [
            f"{row['study']}, seed {row['seed']}",
            f"{row['step'] / 1e6:.0f}M",
            f"{sum(own >= SOLVED_RETURN for own in row['scores'])} of {len(row['scores'])}",
            f"{row['annecs']:.0f}",
            as_built(oel_envs.level_from_dict(row["hardest"])),
            *(f"{row[name]:.0f}" for name in ("own", "first", "untrained")),
        ]

    header = ["Run", "Steps", "Levels solved", "ANNECS", "Hardest solved", "Its agent", "The first pair's", "Untrained"]
    return [table(header, map(outcome, read_rows("poet_learning")))]


def main() -> None:
    parser = study_parser(__doc__, PRESETS)
    parser.add_argument("--iterations", type=int, default=15, help="for each run (15)")
    parser.add_argument("--seeds", type=int, nargs="+", default=[FIRST_SEED, FIRST_SEED + 1])
    args = parser.parse_args()
    torch.set_num_threads(1)
    learning(args)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
