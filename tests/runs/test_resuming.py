"""A run is exact, wherever it is cut off and whatever its workers. Starting a process is slow, so few tests do."""

import itertools
import os
import signal
import sys
import time
from contextlib import suppress

import psutil
import pytest
from helpers import ROOT, TINY_ERL, TINY_PLR, TINY_POET, TINY_RUN, metrics_of, outcome, refusal

from oel_envs.cli import main
from oel_envs.runs import Run
from oel_envs.tensor_file import read_tensor_file
from oel_envs.workers.local import LocalWorkers
from oel_envs.workers.tasks import Setup

FLAGS = [*TINY_RUN, "--algo", "paired", "--total-steps", "4000", "--validate-every", "0", "--seed", "3"]
FLAGS += ["--checkpoint-seconds", "0"]


class Crash(BaseException):
    pass


def train(run_dir, *flags, trainer="paired"):
    main(["train", trainer, "--run-dir", str(run_dir), *flags])


def after_iteration(patch, count, action):
    log = Run.log

    def log_and_act(run, *args, **kwargs):
        log(run, *args, **kwargs)
        if run.iteration + 1 == count:
            action()

    patch.setattr(Run, "log", log_and_act)


def crash():
    raise Crash


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    train(run_dir := tmp_path_factory.mktemp("unbroken"), *FLAGS)
    return outcome(run_dir)


@pytest.fixture(scope="module")
def two_processes():
    """Real workers that stay for the next run."""

    class Lasting(LocalWorkers):
        def __exit__(self, *exception):
            pass

        def abandon(self):
            pass

    workers = Lasting(2, Setup([], send_modules=False))
    yield workers
    workers.shutdown()


def test_a_run_cut_off_before_any_of_its_renames_ends_as_an_unbroken_one(unbroken, tmp_path, monkeypatch):
    """Files change by renames, so between them these are all the states that a crash can leave."""
    replace = os.replace
    for allowed in range(9):
        calls = itertools.count()
        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(os, "replace", lambda *paths, n=allowed, c=calls: replace(*paths) if next(c) < n else crash())
            train(tmp_path, "--resume", *FLAGS)
        with (tmp_path / "metrics.jsonl").open("a") as log:
            log.write('{"step": 12' if (tmp_path / "checkpoint.safetensors").exists() else "")
    train(tmp_path, "--resume", "--workers", "1")
    assert outcome(tmp_path) == unbroken


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_a_real_run_outlives_a_worker_keeps_others_out_and_leaves_no_orphan_when_killed(unbroken, tmp_path, capsys):
    run_dir, script = tmp_path / "run", tmp_path / "paired_copy.py"
    # The copy stops itself after some iterations, so that the test can act at a known point.
    pause = "import os, signal; iteration in (1, 3, 5) and os.kill(os.getpid(), signal.SIGSTOP); run.log("
    script.write_text((ROOT / "trainers/paired.py").read_text().replace(" run.log(", f" {pause}"))
    process = psutil.Popen([sys.executable, script, "--run-dir", run_dir, *FLAGS, "--workers", "2"], cwd=tmp_path)

    def workers_at_the_next_pause():
        while process.status() != psutil.STATUS_STOPPED:
            assert process.poll() is None
            time.sleep(0.01)
        return [child for child in process.children() if "spawn_main" in " ".join(child.cmdline())]

    try:
        first, second = workers_at_the_next_pause()
        assert "another process is training" in refusal(capsys, "train", "paired", "--run-dir", run_dir, "--resume")
        first.send_signal(signal.SIGINT)  # As Ctrl-C does, to the whole group.
        second.kill()
        process.resume()
        assert first in workers_at_the_next_pause()
        process.resume()
        workers = workers_at_the_next_pause()
    finally:
        process.kill()
        process.wait()
    for worker in workers:
        deadline = time.monotonic() + 30
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.monotonic() < deadline
                time.sleep(0.01)
    train(run_dir, "--resume", "--workers", "1")
    assert outcome(run_dir) == unbroken


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_and_sigterm_save_first(unbroken, tmp_path, monkeypatch, capsys, number):
    handler = signal.getsignal(number)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        after_iteration(patch, 3, lambda: signal.raise_signal(number))
        train(tmp_path, *FLAGS, "--checkpoint-seconds", "999")
    assert "--resume" in capsys.readouterr().err and stop.value.code == 128 + number
    assert signal.getsignal(number) == handler
    saved = read_tensor_file(tmp_path / "checkpoint.safetensors", "checkpoint", 1)
    assert 3 == saved["iteration"] == len(metrics_of(tmp_path)) < len(unbroken[1])
    train(tmp_path, "--resume", *FLAGS)
    assert outcome(tmp_path) == unbroken


WALKER, MAZE = ["--env-kwargs", '{"max_steps": 40}'], TINY_RUN[:2]
OTHERS = {
    "poet": [*TINY_POET, *WALKER, "--transfer", "one-shot", "--iterations", "8"],
    "poet es": [
        *TINY_POET[6:],
        *WALKER,
        "--solver",
        "es",
        "--solver-steps",
        "1",
        "--population",
        "136",
        "--iterations",
        "8",
    ],
    "plr": [*TINY_PLR, *MAZE, "--shards", "2", "--total-steps", "3000"],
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
def test_the_other_trainers_are_exact_too(two_processes, tmp_path, monkeypatch, name):
    trainer, flags = name.split()[0], OTHERS[name]
    train(tmp_path / "unbroken", *flags, trainer=trainer)
    pools = []
    with monkeypatch.context() as patch, pytest.raises(Crash):
        patch.setattr("oel_envs.workers.opening.LocalWorkers", lambda *_: pools.append(name) or two_processes)
        after_iteration(patch, 5, crash)
        train(tmp_path / "run", *flags, "--workers", "2", "--checkpoint-seconds", "0", trainer=trainer)
    train(tmp_path / "run", "--resume", "--workers", "1", trainer=trainer)
    assert pools and outcome(tmp_path / "run") == outcome(tmp_path / "unbroken")
