import importlib.util
import os
import re

import pytest
from hypothesis import settings

# What extras and the tests' peers provide. Some have no wheel on some platforms.
OPTIONAL_MODULES = [
    *("Box2D", "distributed", "filelock", "griddly", "matplotlib", "mujoco", "pygame", "safetensors", "tensorboardX"),
    *("torch", "tqdm", "tyro", "wandb", "yaml"),
    *("minigrid", "mkdocs", "nbclient", "nbformat", "psutil", "sb3_contrib", "stable_baselines3", "supersuit"),
    *("cv2", "onnx", "onnxruntime", "onnxscript", "tensordict", "torchrl"),
]
MISSING_MODULES = [name for name in OPTIONAL_MODULES if not importlib.util.find_spec(name)]

os.environ["SDL_VIDEODRIVER"] = "dummy"
settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
if "torch" not in MISSING_MODULES:
    import torch

    import oel_envs.runs.run

    torch.set_num_threads(1)  # Threads only slow networks this small.
    oel_envs.runs.run.PATIENCE_SECONDS = 600  # Or a busy machine would change when a run saves.


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return skip_if_a_module_is_missing((yield), item.path)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return skip_if_a_module_is_missing((yield), collector.path)


def skip_if_a_module_is_missing(report, path):
    """Go by the failure's words, since the error may have come through a command, a worker or a subprocess."""
    for name in MISSING_MODULES if report.failed else ():
        lacks_it = rf"No module named '{name}\b|\b{name} (is not installed|has no wheel)"
        if re.search(lacks_it, report.longreprtext + report.capstderr, re.IGNORECASE):
            report.outcome, report.longrepr = "skipped", (str(path), 1, f"{name} is not installed")
            break
    return report


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory):
    """A short PAIRED run. Tests that change it must copy it first."""
    from helpers import TINY_RUN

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
