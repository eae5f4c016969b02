"""What a Dask cluster on this machine costs over local workers."""

import time
from functools import partial
from typing import Any

from common import column, measures, on_cores, read_rows, time_training, versions, write_rows

ROUNDS, STEPS = 2, 2_500_000
FLAGS = "--levels 512 --validate-every 0"


def measure(address: str, client: Any) -> dict[str, Any]:
    local, _ = time_training("plr", 2, STEPS, FLAGS, warm_up=0)
    clustered, _ = time_training("plr", 2, STEPS, f"{FLAGS} --cluster {address}", warm_up=0)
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

    lines = [
        ("Time on the cluster against local workers", of("local") / of("cluster"), ".2f"),
        ("Dask's handling of a 100 kB task, ms", 1000 * of("handling"), ".1f"),
    ]
    return [measures(*lines)]


if __name__ == "__main__":
    from distributed import Client, LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        on_cores(2),
        LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster,
        Client(cluster) as client,
    ):
        write_rows("cluster_speed", [measure(cluster.scheduler_address, client) for _ in range(ROUNDS)])
    print(*tables(), sep="\n\n")
