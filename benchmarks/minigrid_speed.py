"""Steps per second of `oel/Minigrid-v0` on one core, beside Minigrid and EnvPool. Actions are random; resets count."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from common import batched, on_cores, read_rows, spread, steps_per_second, table, versions, write_rows
from maze_speed import ROUNDS, SECONDS, compare, comparison_table, single

from oel_envs import MinigridLevel, MinigridSpace

BATCH = 256
PEER_TASK = "MiniGrid-DoorKey-8x8-v0"


def measure() -> list[dict[str, Any]]:
    import envpool

    minigrid: Any = gymnasium.make(f"minigrid:{PEER_TASK}")
    pinned: Any = gymnasium.make_vec("oel/Minigrid-v0", BATCH, max_steps=minigrid.unwrapped.max_steps)
    for seed in range(BATCH):
        minigrid.reset(seed=seed)
        pinned.set_levels([MinigridLevel.from_env(minigrid)], [seed])
    actions = np.random.default_rng(0).integers(7, size=(997, BATCH))
    pool = batched(envpool.make_gymnasium(PEER_TASK, num_envs=BATCH, num_threads=1), actions)
    sampling, training = (gymnasium.make_vec("oel/Minigrid-v0", BATCH, max_steps=limit) for limit in (640, 250))
    one = gymnasium.make("oel/Minigrid-v0")
    pairs = {
        "`gym.make`, sampling, against Minigrid": (single(one, 7), single(minigrid, 7)),
        "256 pinned DoorKey levels against EnvPool": (batched(pinned, actions), pool),
        "256 grids, sampling, against EnvPool": (batched(sampling, actions), pool),
        "The same, with training's limit of 250 steps": (batched(training, actions), pool),
    }
    return compare(pairs, versions("gymnasium", "numba", "minigrid", "envpool"))


def measure_space() -> list[dict[str, Any]]:
    space, rng = MinigridSpace(), np.random.default_rng(0)
    parent = space.sample(rng)
    jobs: dict[str, Callable[[], object]] = {
        "Sample": lambda: space.sample(rng),
        "Sample and describe": lambda: space.describe(space.sample(rng)),
        "Mutate": lambda: space.mutate(parent, rng),
    }

    def rate(job: Callable[[], object]) -> int:
        return round(steps_per_second(lambda: len([job() for _ in range(100)]), SECONDS))

    return [{"name": name, "rates": [rate(job) for _ in range(ROUNDS)]} for name, job in jobs.items()]


def tables() -> list[str]:
    rates = [[row["name"], spread(row["rates"], ",.0f")] for row in read_rows("minigrid_space")]
    return [comparison_table("minigrid_speed"), table(["Job", "Levels/s"], rates)]


if __name__ == "__main__":
    with on_cores(1):
        write_rows("minigrid_speed", measure())
        write_rows("minigrid_space", measure_space())
    print(*tables(), sep="\n\n")
