"""Steps per second of the walker and of ES training, per core, beside EnvPool's BipedalWalkerHardcore.

With the argument `memory`, it looks for a leak in the Box2D environment instead.
"""

import sys
from typing import Any

import gymnasium
import numpy as np
import psutil
from common import batched, on_cores, read_rows, spread, steps_per_second, table, time_training, versions, write_rows

from oel_envs import WalkerLevel

BATCH, ROUNDS, TRAINING_STEPS, RESETS = 256, 2, 2_000_000, 10_000
HARDCORE = WalkerLevel(roughness=1, pit_gap=(2, 3), stump_height=(1, 2), stair_height=(1, 1), stair_steps=4)


def memory_growth() -> float:
    """MB gained by the Box2D environment over many resets on new levels, once its caches are full."""
    env, sizes = gymnasium.make("oel/Walker-v0"), []
    for resets in (1000, RESETS):
        for _ in range(resets):
            env.reset()
        sizes.append(psutil.Process().memory_info().rss)
    return (sizes[1] - sizes[0]) / 1e6


def measure(number: int) -> dict[str, Any]:
    import envpool

    actions = np.random.default_rng(number).uniform(-1, 1, (997, BATCH, 4)).astype(np.float32)
    with on_cores(1):
        peer = envpool.make_gymnasium("BipedalWalkerHardcore-v3", num_envs=BATCH, num_threads=1)
        ours = gymnasium.make_vec("oel/Walker-v0", BATCH, backend="batched", level=HARDCORE)
        figures = {
            "peer": steps_per_second(batched(peer, actions), 4),
            "batched": steps_per_second(batched(ours, actions), 4),
        }
    figures["one_core"], _ = time_training("poet", 1, TRAINING_STEPS)
    figures["two_cores"], memory = time_training("poet", 2, TRAINING_STEPS)
    figures |= {"peak_mb": max(memory)}
    return {name: round(value, 1) for name, value in figures.items()} | {
        "versions": versions("numba", "envpool", "Box2D")
    }


def tables() -> list[str]:
    def column(name: str) -> np.ndarray:
        return np.array([row[name] for row in read_rows("walker_speed")])

    rows = [
        ("EnvPool on one core, steps/s", column("peer"), ",.0f"),
        ("The batched walker on one core, steps/s", column("batched"), ",.0f"),
        ("`poet.py` on one core, steps/s", column("one_core"), ",.0f"),
        ("The batched walker against EnvPool", column("batched") / column("peer"), ".1f"),
        ("`poet.py` on one core against EnvPool", column("one_core") / column("peer"), ".1f"),
        ("`poet.py` on two cores against one", column("two_cores") / column("one_core"), ".2f"),
        ("Peak memory of `poet.py` on two cores, MB", column("peak_mb"), ",.0f"),
    ]
    return [table(["Measure", "Result"], [(name, spread(values.tolist(), style)) for name, values, style in rows])]


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        print(f"{memory_growth():.1f} MB gained over {RESETS:,} resets on Box2D")
    else:
        write_rows("walker_speed", [measure(number) for number in range(ROUNDS)])
        print(*tables())
