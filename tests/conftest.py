import os

import pytest
import torch
from helpers import TINY_RUN
from hypothesis import settings

os.environ["SDL_VIDEODRIVER"] = "dummy"
torch.set_num_threads(1)  # Threads only slow networks this small.
settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A short PAIRED run. Tests that change it must copy it first."""
    from oel_envs.cli import main

    run_dir = tmp_path_factory.mktemp("trained") / "run"
    main(["train", "paired", "--run-dir", str(run_dir), "--total-steps", "3000", *TINY_RUN])
    return run_dir


@pytest.fixture(scope="module")
def cluster():
    """A real Dask scheduler and two worker processes. Every address is named, or Dask would look for a public one."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **loopback) as cluster:
        yield cluster
