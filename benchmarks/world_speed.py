"""The tutorial's game, `examples/ice.py`, beside the maze on one core, in CPU time.

`steps` times batches of 256 under random actions, `sizes` ever larger ones, and `training` a whole trainer.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import psutil
from common import batched, on_cores, read_rows, spread, steps_per_second, table, versions, write_rows

from oel_envs.runs.logs import read_log

EXAMPLES = Path(__file__).parents[1] / "examples"
MAZE, ICE = "oel_envs:oel/Maze-v0", "ice:Ice-v0"
BATCH, ROUNDS, TURNS = 256, 5, 10
SIZES = (1_024, 8_192, 65_536)
TRAINING = "--algo dr --levels 128 --steps-per-level 256 --workers 1 --validate-every 0 --no-progress"
BUDGETS = 2**17, 2**17 + 2**20
NETWORK = "--no-one-hot --conv-filters 0 --encoder-size 48 --memory gru --memory-size 32 --head-size 32"


def player(env_id: str, count: int, is_pinned: bool = False, **kwargs: Any) -> Any:
    envs, rng = gymnasium.make_vec(env_id, count, **kwargs), np.random.default_rng(0)
    envs.reset(seed=0)
    if is_pinned:
        envs.set_levels(envs.levels)  # type: ignore[attr-defined]
    return batched(envs, rng.integers(envs.single_action_space.n, size=(997 if count == BATCH else 7, count)))  # type: ignore[attr-defined]


def measure_steps() -> list[dict[str, Any]]:
    plays = {
        "The maze, sampling, 250 steps": player(MAZE, BATCH),
        "Ice, sampling, 250 steps": player(ICE, BATCH, max_steps=250),
        "Ice, sampling, 16 steps": player(ICE, BATCH, max_steps=16),
        "Ice, pinned levels, 16 steps": player(ICE, BATCH, is_pinned=True, max_steps=16),
    }
    for play in plays.values():
        steps_per_second(play, 0.5)
    # Short turns, so that all feel the same changes in the machine's pace.
    turns = [[steps_per_second(play, 0.1) for play in plays.values()] for _ in range(ROUNDS * TURNS)]
    rates = np.reshape(turns, (ROUNDS, TURNS, -1)).mean(1).round().T
    return [{"name": name, "rates": own.tolist()} for name, own in zip(plays, rates, strict=True)]


def measure_sizes() -> list[dict[str, Any]]:
    player(ICE, 1)()  # Loads the kernels.
    rows, kept = [], []  # Freed memory would be used again, and so not be counted.
    for count in SIZES:
        memory, start = psutil.Process().memory_info().rss, time.process_time()
        kept.append(play := player(ICE, count, max_steps=16))
        seconds = time.process_time() - start
        rates = [round(steps_per_second(play, 0.2)) for _ in range(3)]
        memory = psutil.Process().memory_info().rss - memory
        rows.append({"members": count, "seconds_to_start": round(seconds, 4), "rates": rates, "bytes": memory})
    return rows


def measure_training() -> list[dict[str, Any]]:
    from oel_envs.cli import main

    def steps_and_seconds(env_id: str, seed: int, budget: int) -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            flags = f"--env-id {env_id} --seed {seed} --total-steps {budget} --run-dir {folder} {TRAINING} {NETWORK}"
            start = time.process_time()
            main(["train", "plr", *flags.split()])
            return np.array([read_log(Path(folder), "metrics.jsonl")[-1]["step"], time.process_time() - start])

    def rate(env_id: str, seed: int) -> int:
        """Between two budgets, which leaves out the start and the final scoring."""
        steps, seconds = np.subtract(*(steps_and_seconds(env_id, seed, budget) for budget in BUDGETS))
        return round(steps / seconds)

    for env_id in (MAZE, ICE):  # Loads the kernels.
        steps_and_seconds(env_id, 0, 1)
    rounds = [[rate(env_id, seed) for env_id in (MAZE, ICE)] for seed in range(ROUNDS)]
    names = "The maze", "Ice"
    return [{"name": name, "rates": own} for name, own in zip(names, np.transpose(rounds).tolist(), strict=True)]


def beside_the_maze(study: str, title: str) -> str:
    rows = read_rows(f"world_{study}")
    lines = [
        (row["name"], f"{np.mean(row['rates']):,.0f}", spread(np.divide(row["rates"], rows[0]["rates"])))
        for row in rows
    ]
    return table([title, "Steps per second", "Share of the maze's rate"], lines)


def tables() -> list[str]:
    sizes = [
        (
            f"{row['members']:,}",
            f"{1e6 * row['seconds_to_start'] / row['members']:.0f}",
            spread(1e9 / np.array(row["rates"]), ".0f"),
            f"{row['bytes'] / row['members'] / 1000:.1f}",
        )
        for row in read_rows("world_sizes")
    ]
    return [
        beside_the_maze("steps", "A batch of 256"),
        beside_the_maze("training", "Training"),
        table(["Members", "Microseconds to start one", "Nanoseconds a step", "kB a member"], sizes),
    ]


if __name__ == "__main__":
    studies = {"steps": measure_steps, "sizes": measure_sizes, "training": measure_training}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=list(studies))
    study = parser.parse_args().study
    sys.path.append(str(EXAMPLES))
    with on_cores(1):
        measured = studies[study]()
    write_rows(f"world_{study}", [row | {"versions": versions("gymnasium", "numba")} for row in measured])
    print(*(text for text in tables() if text.count("\n") > 1), sep="\n\n")
