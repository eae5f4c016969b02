import json
import shutil
import socket
import subprocess
import sys
import time

import psutil
import pytest
from distributed import Client
from helpers import ROOT, TINY_ERL, TINY_POET, metrics_of, outcome, refusal

from oel_envs.cli import main

POET = [*TINY_POET, "--env-id", "elsewhere:Elsewhere-v0", "--validator", "score-range", "--transfer", "one-shot"]
RUNS = {
    "poet": [*POET, "--total-steps", "15000"],
    "poet es": [*POET, "--solver", "es", "--population", "136", "--total-steps", "60000"],
    "erl": [*TINY_ERL, "--env-id", "elsewhere:Elsewhere-v0", "--population", "20", "--total-steps", "6000"],
}


@pytest.mark.parametrize("name", RUNS)
def test_a_copied_trainer_on_a_users_module_gives_one_result_anywhere_even_if_a_worker_dies(
    cluster, tmp_path, monkeypatch, name
):
    trainer, module = name.split()[0], (ROOT / "examples/my_pendulum.py").read_text()
    (tmp_path / "elsewhere.py").write_text(
        module.replace("WindyPendulum-v0", "Elsewhere-v0")
    )  # No worker can import it.
    command = [sys.executable, shutil.copy(ROOT / f"trainers/{trainer}.py", tmp_path), *RUNS[name], "--run-dir"]
    with subprocess.Popen([*command, "far", "--cluster", cluster.scheduler_address], cwd=tmp_path) as process:
        if name == "poet":
            while process.poll() is None and not (
                (tmp_path / "far/metrics.jsonl").exists() and metrics_of(tmp_path / "far")
            ):
                time.sleep(0.01)
            psutil.Process(cluster.workers[0].pid).kill()
            assert process.poll() is None
    assert process.returncode == 0
    monkeypatch.syspath_prepend(tmp_path)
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


def test_an_address_with_no_cluster_gives_a_clear_error(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("oel_envs.runs.cluster.CONNECT_SECONDS", 1)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        for given, cause in ((address, f"no Dask scheduler answers at {address}"), ("127.0.0.1", "host and port")):
            assert cause in refusal(capsys, "train", "poet", "--run-dir", tmp_path / "run", "--cluster", given)
    assert not (tmp_path / "run").exists()
