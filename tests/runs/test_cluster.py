import json
import runpy
import shutil
import socket
import sys
import time
from importlib import import_module

import psutil
import pytest
from distributed import Client
from helpers import ROOT, TINY_ERL, TINY_POET, metrics_of, outcome, refusal

from oel_envs.cli import main
from oel_envs.runs import Run
from oel_envs.workers import open_workers
from oel_envs.workers.borrowing import borrowed_envs

POET = [*TINY_POET, "--env-id", "elsewhere:Elsewhere-v0", "--validator", "score-range", "--transfer", "one-shot"]
RUNS = {
    "poet": [*POET, "--iterations", "6"],
    "poet es": [*POET[6:], "--solver", "es", "--solver-steps", "1", "--population", "136", "--iterations", "4"],
    "erl": [*TINY_ERL, "--env-id", "elsewhere:Elsewhere-v0", "--population", "20", "--total-steps", "6000"],
}


@pytest.mark.parametrize("name", RUNS)
def test_a_copied_trainer_on_a_users_module_gives_one_result_anywhere_even_if_a_worker_dies(
    cluster, tmp_path, monkeypatch, name
):
    trainer, module = name.split()[0], (ROOT / "examples/my_pendulum.py").read_text()
    (tmp_path / "elsewhere.py").write_text(module.replace("WindyPendulum-v0", "Elsewhere-v0"))
    monkeypatch.syspath_prepend(tmp_path)  # No worker looks there.
    monkeypatch.delitem(sys.modules, "elsewhere", raising=False)
    script, log = shutil.copy(ROOT / f"trainers/{trainer}.py", str(tmp_path)), Run.log

    def log_and_kill_a_worker(run, *args, **kwargs):
        if name == "poet" and run.iteration == 1:
            psutil.Process(cluster.workers[0].pid).kill()
        log(run, *args, **kwargs)

    with monkeypatch.context() as patch:
        patch.setattr(Run, "log", log_and_kill_a_worker)
        far = ["--run-dir", str(tmp_path / "far"), "--cluster", cluster.scheduler_address]
        patch.setattr(sys, "argv", [script, *" ".join(RUNS[name]).replace("--workers 1", "").split(), *far])
        runpy.run_path(script, run_name="__main__")
    main(["train", trainer, *RUNS[name], "--run-dir", str(tmp_path / "near")])
    assert outcome(tmp_path / "far") == outcome(tmp_path / "near") and len(metrics_of(tmp_path / "far")) > 3


def test_eval_gives_the_same_scores_on_the_cluster(cluster, trained_run, capsys):
    outputs = []
    with Client(cluster) as client:
        client.get_task_stream()
        start = time.time()
        for flags in ([], ["--cluster", cluster.scheduler_address]):
            main(["eval", str(trained_run), "--json", "--episodes", "3", *flags])
            outputs.append(json.loads(capsys.readouterr().out))
        assert len(client.get_task_stream(start)) >= 2
    assert outputs[0] == outputs[1]


def test_a_worker_that_outlives_a_run_forgets_its_modules_and_environments(cluster, tmp_path, monkeypatch):
    def task():
        with borrowed_envs("oel/Maze-v0", {}, 1) as (env,):
            env.unwrapped.uses = getattr(env.unwrapped, "uses", 0) + 1
            return import_module("edited").VERSION, env.unwrapped.uses

    monkeypatch.syspath_prepend(tmp_path)
    for version in (1, 22):
        (tmp_path / "edited.py").write_text(f"VERSION = {version}")
        monkeypatch.delitem(sys.modules, "edited", raising=False)
        import_module("edited")
        with open_workers(None, 2, cluster=cluster.scheduler_address) as workers:
            versions, uses = zip(*(workers.submit(task).result() for _ in range(5)), strict=True)
        assert set(versions) == {version} and uses[0] == 1 and max(uses) > 1


def test_an_address_with_no_cluster_gives_a_clear_error(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("oel_envs.workers.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        causes = {
            address: f"no Dask scheduler answers at {address}",
            address.replace("tcp", "tls"): "needs certificates",
            "127.0.0.1": "host and port",
        }
        for given, cause in causes.items():
            assert cause in refusal(capsys, "train", "poet", "--run-dir", tmp_path / "run", "--cluster", given)
    assert not (tmp_path / "run").exists()
