"""Steps per second of the batched walker on one core, beside EnvPool's BipedalWalkerHardcore.

The arguments name the processor, and only its rows are replaced.
"""

import platform
import sys
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from common import add_rows, column, grouped, read_rows, spread, table, versions

from oel_envs import WalkerLevel, load_levels, load_policy

BATCH, TRAINED = 256, "pretrained:poet"
HARDCORE = WalkerLevel(roughness=1, pit_gap=(2, 3), stump_height=(1, 2), stair_height=(1, 1), stair_steps=4)


def compare_courses(rounds: int = 5, steps: int = 100) -> list[dict[str, Any]]:
    """Short turns, so that all contestants meet the same load. Only the environments' own time counts."""
    import envpool

    torch.set_num_threads(1)  # Idle threads spin, and would count as the environment's time.

    def ours(level: Any) -> Any:
        return gymnasium.make_vec("oel/Walker-v0", BATCH, backend="batched", level=level, start_jitter=0.02)

    def timer(envs: Any, act: Callable[[Any], np.ndarray]) -> Callable[[int], float]:
        observations = envs.reset()[0]

        def speed(steps: int) -> float:
            nonlocal observations
            seconds = 0.0
            for _ in range(steps):
                actions, start = act(observations), time.process_time()
                observations = envs.step(actions)[0]
                seconds += time.process_time() - start
            return round(steps * BATCH / seconds)

        speed(150)  # By then the first walkers have fallen, and the others have reached the obstacles.
        return speed

    def at_random(_: Any) -> np.ndarray:
        return rng.uniform(-1, 1, (BATCH, 4)).astype(np.float32)

    rng, levels = np.random.default_rng(0), load_levels(TRAINED)
    walker = load_policy(TRAINED, levels[-1].id).batch(BATCH, rng)
    timers = {
        "peer": timer(envpool.make_gymnasium("BipedalWalkerHardcore-v3", num_envs=BATCH, num_threads=1), at_random),
        "fixed": timer(ours(HARDCORE), at_random),
        "sampled": timer(ours(None), at_random),
        "trained": timer(ours(levels[-1]), walker.act),
    }
    about = {"level": levels[-1].to_dict(), "versions": versions("numba", "envpool")}
    return [{name: speed(steps) for name, speed in timers.items()} | about for _ in range(rounds)]


def tables() -> list[str]:
    processors = grouped(read_rows("walker_courses"), "processor")
    names = {
        "peer": "EnvPool, random actions",
        "fixed": "One fixed course, random actions",
        "sampled": "Sampled levels, random actions",
        "trained": "A trained walker on a hard course",
    }
    speeds = [
        (processor, name, spread(column(rows, key), ",.0f"), spread(column(rows, key) / column(rows, "peer"), ".1f"))
        for (processor,), rows in processors.items()
        for key, name in names.items()
    ]
    return [table(["Processor", "Batch", "Steps/s", "Against EnvPool"], speeds)]


if __name__ == "__main__":
    processor = " ".join(sys.argv[1:]) or platform.machine()
    rows = [{"processor": processor, "round": number} | row for number, row in enumerate(compare_courses())]
    add_rows("walker_courses", rows, lambda row: (row["processor"], row["round"]))
    print(*tables())
