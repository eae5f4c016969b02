"""Real processes and real signals."""

import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from helpers import ROOT, TINY_ERL, TINY_PLR, TINY_POET, TINY_RUN, metrics_of, outcome

from oel_envs.cli import main
from oel_envs.tensor_file import read_tensor_file

pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
FLAGS = [*TINY_RUN, "--total-steps", "40000", "--validate-every", "0", "--seed", "3", "--checkpoint-seconds", "0"]


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("unbroken")
    main(["train", "paired", "--run-dir", str(run_dir), *FLAGS])
    return outcome(run_dir)


@pytest.fixture
def start(tmp_path):
    """Start a copy of the trainer, far from the package, and wait until it has logged `lines` lines."""
    metrics, started = tmp_path / "run/metrics.jsonl", []

    def start(lines, *flags, trainer="paired", first_flags=FLAGS):
        script = shutil.copy(ROOT / f"trainers/{trainer}.py", tmp_path)
        command = [sys.executable, script, "--run-dir", "run", *first_flags, *flags]
        started.append(process := psutil.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True))
        while lines and not (metrics.exists() and metrics.read_bytes().count(b"\n") >= lines):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        return process

    yield start
    for process in started:
        if process.poll() is None:
            process.kill()
        process.wait()
        process.stderr.close()


def test_a_run_killed_at_any_moment_ends_as_an_unbroken_one(unbroken, start, tmp_path):
    rng = np.random.default_rng(0)
    moments = [(0, []), (1, ["--checkpoint-seconds", "99"]), (15, []), (30, ["--workers", "2"]), (45, []), (60, [])]
    for lines, flags in moments:
        process = start(lines, "--resume", *flags)
        time.sleep(rng.uniform(0, 0.05))
        children = process.children()
        process.kill()
        assert process.wait() == -signal.SIGKILL
        _, alive = psutil.wait_procs(children, timeout=10 if children else 0)
        assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)
    main(["train", "paired", "--run-dir", str(tmp_path / "run"), "--resume", "--workers", "1"])
    assert outcome(tmp_path / "run") == unbroken


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_save_first(unbroken, start, tmp_path, number):
    process = start(10, "--checkpoint-seconds", "999", "--workers", "2")
    os.killpg(process.pid, number)
    assert b"--resume" in process.communicate()[1] and process.returncode == 128 + number
    saved = read_tensor_file(tmp_path / "run/checkpoint.safetensors", "checkpoint", 1)
    assert 10 <= saved["iteration"] == len(metrics_of(tmp_path / "run")) < len(unbroken[1])
    main(["train", "paired", "--run-dir", str(tmp_path / "run"), "--resume", *FLAGS])
    assert outcome(tmp_path / "run") == unbroken


def test_two_workers_give_the_same_result_even_if_one_dies_and_nobody_else_may_write(unbroken, start, tmp_path, capsys):
    process = start(5, "--workers", "2")
    next(child for child in process.children() if "spawn_main" in " ".join(child.cmdline())).kill()
    with pytest.raises(SystemExit):
        main(["train", "paired", "--run-dir", str(tmp_path / "run"), "--resume"])
    assert "another process is training" in capsys.readouterr().err
    assert process.wait() == 0
    assert outcome(tmp_path / "run") == unbroken


WALKER, MAZE = ["--env-kwargs", '{"max_steps": 40}'], TINY_RUN[:2]
OTHERS = {
    "poet": [*TINY_POET, *WALKER, "--transfer", "one-shot", "--total-steps", "15000"],
    "poet es": [*TINY_POET, *WALKER, "--solver", "es", "--population", "136", "--total-steps", "90000"],
    "plr": [*TINY_PLR, *MAZE, "--total-steps", "3000"],
    "paired repaired": [
        *TINY_RUN,
        "--algo",
        "repaired",
        "--replays",
        "4",
        "--validate-every",
        "0",
        "--total-steps",
        "8000",
    ],
    "erl": [*TINY_ERL, "--learner", "td3", "--buffer-size", "150", "--total-steps", "1500"],
}


@pytest.mark.parametrize("name", OTHERS)
def test_the_other_trainers_are_exact_too(start, tmp_path, name):
    trainer, flags = name.split()[0], OTHERS[name]
    main(["train", trainer, "--run-dir", str(tmp_path / "unbroken"), *flags])
    process = start(5, "--workers", "2", "--checkpoint-seconds", "0", trainer=trainer, first_flags=flags)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    main(["train", trainer, "--run-dir", str(tmp_path / "run"), "--resume", "--workers", "1"])
    assert outcome(tmp_path / "run") == outcome(tmp_path / "unbroken")
