"""Curricula on `oel/Minigrid-v0` at equal steps, scored in Minigrid itself on tasks that training never saw."""

from typing import Any

import gymnasium
import minigrid  # noqa: F401
import numpy as np
from common import column, grouped, read_rows, spread, table
from curricula import parser_for, run_study

import oel_envs
from oel_envs.agents import Policy

ENV_ID, LEAST_LIMIT, EPISODES = "oel/Minigrid-v0", 640, 50
TASKS = ("DoorKey-8x8", "DoorKey-16x16", "LavaCrossingS11N5", "MultiRoom-N6", "FourRooms")
HARDER_TASKS = ("LockedRoom", "UnlockPickup", "BlockedUnlockPickup", "KeyCorridorS4R3", "ObstructedMaze-1Dlh")


def solve_rates(policy: Policy) -> dict[str, Any]:
    """The policy has no clock, so one episode with the longer limit also tells how the task's own would end."""
    rates: dict[str, Any] = {"own_limit": {}}
    for task in TASKS:
        env: Any = gymnasium.make(f"MiniGrid-{task}-v0")
        own_limit, steps = env.unwrapped.max_steps, []
        env.unwrapped.max_steps = max(own_limit, LEAST_LIMIT)
        for seed in range(EPISODES):
            (observation, _), is_over = env.reset(seed=seed), False
            policy.reset(seed)
            while not is_over:
                observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
                is_over = terminated or truncated
            steps.append(env.unwrapped.step_count if reward > 0 else np.inf)
        rates[task], rates["own_limit"][task] = np.isfinite(steps).mean(), np.mean(np.array(steps) <= own_limit)
    return rates


def scores(policy: Policy) -> dict[str, Any]:
    """The harder tasks are converted and played in our batch, since a failed episode is slow in Minigrid."""
    harder = {}
    for task in HARDER_TASKS:
        env, levels = gymnasium.make(f"MiniGrid-{task}-v0"), []
        for seed in range(EPISODES):
            env.reset(seed=seed)
            levels.append(oel_envs.MinigridLevel.from_env(env))
        harder[task] = oel_envs.evaluate(policy, ENV_ID, levels, episodes=2).successes.mean()
    test = oel_envs.evaluate(policy, ENV_ID, "test", episodes=10).successes.mean()
    return solve_rates(policy) | {"harder": harder, "test": test}


def tables() -> list[str]:
    def means(rows: list[dict[str, Any]], name: str) -> str:
        return spread([np.mean(list(row[name].values())) for row in rows])

    overall, by_task = [], []
    for (method, budget), rows in grouped(read_rows("minigrid_learning"), "method", "budget").items():
        five = spread([np.mean([row[task] for task in TASKS]) for row in rows])
        rates = five, means(rows, "own_limit"), means(rows, "harder"), spread(column(rows, "test"))
        overall.append([method, f"{budget / 1e6:.0f}M", len(rows), *rates])
        by_task.append([method, *(f"{column(rows, task).mean():.2f}" for task in TASKS)])
    header = ["Method", "Steps", "Seeds", "Five tasks", "Under their own limits", "Five harder tasks", "Our test suite"]
    return [table(header, overall), table(["Method", *TASKS], by_task)]


def main() -> None:
    run_study(parser_for(__doc__).parse_args(), "minigrid", scores)
    print(*tables(), sep="\n\n")


if __name__ == "__main__":
    main()
