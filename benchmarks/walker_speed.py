"""Steps per second of the walker and of ES training, per core, beside EnvPool's BipedalWalkerHardcore.

With the argument `memory`, it looks for a leak in the Box2D environment instead; with `episodes`, it counts POET's
episodes per core-hour; with `courses`, it times the batch on sampled levels and with `pretrained:poet`'s last walker;
a name for the processor follows it, and only that processor's rows are replaced.
"""

import platform
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from common import (
    add_rows,
    batched,
    column,
    grouped,
    measures,
    memory_growth,
    on_cores,
    read_rows,
    spread,
    steps_per_second,
    table,
    time_training,
    train,
    versions,
    write_rows,
)

from oel_envs import WalkerLevel, load_levels, load_policy
from oel_envs.runs.folder import read_config, read_log

BATCH, ROUNDS, TRAINING_STEPS, RESETS = 256, 2, 4_000_000, 10_000
ES, TRAINED = "--solver es", "pretrained:poet"
HARDCORE = WalkerLevel(roughness=1, pit_gap=(2, 3), stump_height=(1, 2), stair_height=(1, 1), stair_steps=4)


def episodes_per_core_hour(flags: str) -> float:
    """Only the episodes that ES learns from are counted, but all of the time."""
    with tempfile.TemporaryDirectory() as run_dir:
        train("poet", Path(run_dir), f"{flags} --total-steps {TRAINING_STEPS} --workers 1")
        last, population = (
            read_log(Path(run_dir), "metrics.jsonl")[-1],
            read_config(Path(run_dir))["args"]["population"],
        )
    return 3600 * last["solver_steps"] * population / last["seconds"]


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
    figures["one_core"], _ = time_training("poet", 1, TRAINING_STEPS, ES, 0)
    figures["two_cores"], memory = time_training("poet", 2, TRAINING_STEPS, ES, 0)
    figures |= {"peak_mb": max(memory)}
    return {name: round(value, 1) for name, value in figures.items()} | {
        "versions": versions("numba", "envpool", "Box2D")
    }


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
    of = partial(column, read_rows("walker_speed"))
    lines = [
        ("EnvPool on one core, steps/s", of("peer"), ",.0f"),
        ("The batched walker on one core, steps/s", of("batched"), ",.0f"),
        ("ES training on one core, steps/s", of("one_core"), ",.0f"),
        ("The batched walker against EnvPool", of("batched") / of("peer"), ".1f"),
        ("ES training on one core against EnvPool", of("one_core") / of("peer"), ".1f"),
        ("ES training on two cores against one", of("two_cores") / of("one_core"), ".2f"),
        ("Peak memory of ES training on two cores, MB", of("peak_mb"), ",.0f"),
        (f"Memory gained over {RESETS:,} resets on Box2D, MB", column(read_rows("walker_memory"), "gained_mb"), ".1f"),
        *(
            (f"POET's episodes per core-hour with `{row['flags']}`", column([row], "episodes"), ",.0f")
            for row in read_rows("walker_episodes")
        ),
    ]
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
    return [table(["Processor", "Batch", "Steps/s", "Against EnvPool"], speeds), measures(*lines)]


if __name__ == "__main__":
    if sys.argv[1:] == ["memory"]:
        write_rows(
            "walker_memory", [{"resets": RESETS, "gained_mb": round(memory_growth("oel/Walker-v0", 1000, RESETS), 1)}]
        )
    elif sys.argv[1:] == ["episodes"]:
        rates = {flags: round(episodes_per_core_hour(flags), -3) for flags in (ES, "--preset paper")}
        write_rows("walker_episodes", [{"flags": flags, "episodes": rate} for flags, rate in rates.items()])
    elif sys.argv[1:2] == ["courses"]:
        processor = " ".join(sys.argv[2:]) or platform.machine()
        rows = [{"processor": processor, "round": number} | row for number, row in enumerate(compare_courses())]
        add_rows("walker_courses", rows, lambda row: (row["processor"], row["round"]))
    else:
        write_rows("walker_speed", [measure(number) for number in range(ROUNDS)])
    print(*tables(), sep="\n\n")
