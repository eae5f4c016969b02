"""What `oel train plr` teaches one robot and four, beside untrained agents.

python benchmarks/navigation_learning.py --robots 1 4 --methods untrained blend
"""

import argparse
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import FIRST_SEED, add_rows, column, grouped, read_rows, record, spread, table, train_all

import oel_envs
from oel_envs.agents import NetworkConfig, Policy, make_network
from oel_envs.levels import inspect_env

ENV_IDS = {1: "oel/Navigation-v0", 4: "oel/NavigationTeam-v0"}
METHODS = {"untrained": "", "dr": "--algo dr", "blend": ""}
MAPS, EPISODES, WORST_SHARE = 2000, 5, 0.1
FAMILIES = ("room", "crossing", "corridor", "lay-by", "corner", "doorway")


def scores(policy: Policy, env_id: str) -> dict[str, float]:
    worst = oel_envs.worst_case(policy, env_id, WORST_SHARE, levels=MAPS, episodes=EPISODES, seed=FIRST_SEED)
    test = oel_envs.evaluate(policy, env_id, "test", episodes=EPISODES, seed=FIRST_SEED)
    families = np.array([name.partition("/")[0] for name in test.names])
    drawn = {family: float(test.successes[families == family].mean()) for family in FAMILIES}
    return {"solvable": float(worst.candidates.successes.mean()), "worst": float(worst.successes.mean()), **drawn}


def measure(robots: int, method: str, steps: int, seed: int, runs: Path) -> dict[str, Any]:
    env_id, row = ENV_IDS[robots], {"robots": robots, "method": method}
    if method == "untrained":
        env = inspect_env(env_id)
        config = NetworkConfig(action_repeat=env.recommended["action_repeat"], team=robots > 1)
        novice = Policy(make_network(env.agent_observation_space, env.agent_action_space, config, seed))
        return row | {"budget": 0, "seed": seed} | scores(novice, env_id)
    flags = " ".join(["--env-id", env_id, *METHODS[method].split(), f"--total-steps {steps} --seed {seed}"])
    run_dir = runs / f"navigation-{robots}-{method}-{steps}-{seed}"
    train_all("plr", {run_dir: flags}, 1)
    return row | {"budget": steps} | scores(oel_envs.load_policy(run_dir), env_id) | record(run_dir, flags)


def tables() -> list[str]:
    overall, drawn = [], []
    for (robots, method, budget), rows in grouped(
        read_rows("navigation_learning"), "robots", "method", "budget"
    ).items():
        rates = (spread(column(rows, name), ".3f") for name in ("solvable", "worst"))
        overall.append([robots, method, f"{budget / 1e6:.0f}M", len(rows), *rates])
        drawn.append([robots, method, *(f"{column(rows, family).mean():.2f}" for family in FAMILIES)])
    return [
        table(["Robots", "Method", "Steps", "Seeds", "Solvable maps", "Its worst 10%"], overall),
        table(["Robots", "Method", *FAMILIES], drawn),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--robots", nargs="+", type=int, choices=ENV_IDS, default=ENV_IDS)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[FIRST_SEED])
    parser.add_argument("--steps", type=int, default=60_000_000)
    parser.add_argument("--runs", type=Path, default=Path("runs/benchmarks"), help="finished runs here are reused")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for robots, method, seed in product(args.robots, args.methods, args.seeds):
        add_rows(
            "navigation_learning",
            [measure(robots, method, args.steps, seed, args.runs)],
            lambda row: (row["robots"], list(METHODS).index(row["method"]), row["budget"], row["seed"]),
        )
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
