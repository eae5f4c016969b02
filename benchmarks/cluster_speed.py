"""What a Dask cluster on this machine costs over local workers, and the tasks that a larger one would get."""

import pickle
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import column, measures, on_cores, read_rows, table, time_training, versions, write_rows
from oel_trainers import poet

import oel_envs
from oel_envs.levels import inspect_env
from oel_envs.runs import resolve_args
from oel_envs.workers.opening import InlineExecutor

ROUNDS, STEPS = 2, 2_500_000
# Early parents fill the population at once, so that there is work for both workers.
FLAGS = "--reproduce-every 1 --parent-score -999 --min-score -999 --admitted 3 --transfer-every 2"
CORES, PAIRS = (64, 750), 25


class Meter(InlineExecutor):
    def __init__(self) -> None:
        super().__init__()
        self.tasks: list[tuple[float, int]] = []

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        start = time.perf_counter()
        future = super().submit(function, *args, **kwargs)
        self.tasks.append((time.perf_counter() - start, len(pickle.dumps((args, future.result())))))
        return future


def task_costs(solver_type: Any, preset: str) -> dict[str, float]:
    """Of one pair's step of learning on flat ground, after three: tasks, seconds and bytes in each, serial seconds."""
    args, meter = (
        resolve_args("poet", poet.Args(preset=preset, run_dir=Path(tempfile.gettempdir())), poet.PRESETS),
        Meter(),
    )
    solver, rng = solver_type(args, inspect_env(args.env_id), meter), np.random.default_rng(0)
    agent = solver.new_agent(rng)
    for _ in range(4):
        meter.tasks.clear()
        start = time.perf_counter()
        ((agent, _),) = solver.optimize([(agent, oel_envs.WalkerLevel())], rng)
    (seconds, size), count = np.mean(meter.tasks, 0), len(meter.tasks)
    return {"tasks": count, "seconds": seconds, "bytes": size, "serial": time.perf_counter() - start - count * seconds}


def measure(address: str, client: Any) -> dict[str, Any]:
    local, _ = time_training("poet", 2, STEPS, FLAGS, warm_up=0)
    clustered, _ = time_training("poet", 2, STEPS, f"{FLAGS} --cluster {address}", warm_up=0)
    start = time.perf_counter()
    client.gather([client.submit(len, bytes(100_000), pure=False) for _ in range(100)])
    return {
        "local": local,
        "cluster": clustered,
        "handling": (time.perf_counter() - start) / 100,
        "versions": versions("distributed"),
    }


def tables() -> list[str]:
    of = partial(column, read_rows("cluster_speed"))

    def estimate(row: dict[str, Any]) -> list[str]:
        """Tasks run in waves, and the trainer's and the scheduler's shares are serial."""
        count, serial = PAIRS * row["tasks"], PAIRS * (row["serial"] + row["tasks"] * of("handling").mean())
        gains = [count * row["seconds"] / (np.ceil(count / cores) * row["seconds"] + serial) for cores in CORES]
        return [
            row["solver"],
            count,
            f"{row['seconds']:.2f}",
            f"{row['bytes'] / 1000:.0f}",
            *(f"{gain:.0f}x" for gain in gains),
        ]

    header = [
        "Solver",
        "Tasks in a step",
        "Seconds each",
        "kB each",
        *(f"Estimate for {cores} cores" for cores in CORES),
    ]
    lines = [
        ("Time on the cluster against local workers", of("local") / of("cluster"), ".2f"),
        ("Dask's handling of a 100 kB task, ms", 1000 * of("handling"), ".1f"),
    ]
    return [measures(*lines), table(header, map(estimate, read_rows("cluster_tasks")))]


if __name__ == "__main__":
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        on_cores(2),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        Client(cluster) as client,
    ):
        write_rows("cluster_speed", [measure(cluster.scheduler_address, client) for _ in range(ROUNDS)])
    solvers = {"PPO": (poet.ProximalPolicy, "laptop"), "ES of the paper": (poet.EvolutionStrategy, "paper")}
    write_rows("cluster_tasks", [{"solver": name} | task_costs(*solver) for name, solver in solvers.items()])
    print(*tables(), sep="\n\n")
