import signal
import sys
import threading
import time
import types
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import tally
import torch

from oel_envs import InputError, load_levels
from oel_envs.errors import exit_on_bad_input
from oel_envs.levels import make_env
from oel_envs.runs import Run
from oel_envs.workers import open_workers
from oel_envs.workers.arithmetic import flushes_denormals
from oel_envs.workers.borrowing import borrowed_envs

CELL = """
import gymnasium as gym

PRIZE = 7

class Dial(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def prize(self):
        return PRIZE

class Picky(Exception):
    def __init__(self, first, second):
        super().__init__(first)

def fail(kind):
    if kind == "file":
        open("heights-that-were-never-saved.csv")
    raise Picky("too picky", 2) if kind == "picky" else NotImplementedError
"""


@pytest.fixture(scope="module")
def notebook():
    exec(compile(CELL, "my_cell", "exec"), namespace := {"__name__": "__main__"})
    gym.register("CellDial-v0", namespace["Dial"])
    yield namespace
    del gym.registry["CellDial-v0"]


@pytest.fixture(scope="module")
def process(notebook):
    """One real worker. It is left out of this thread's arithmetic, which other tests look at."""
    opened = open_workers(2, 2, env_id="CellDial-v0", busy_trainer=True)
    with ThreadPoolExecutor(1) as thread:
        yield thread.submit(opened.__enter__).result()
        thread.submit(opened.__exit__, None, None, None).result()


@pytest.fixture(params=["inline", "process"])
def workers(request):
    if request.param == "process":
        yield request.getfixturevalue("process")
    else:
        with open_workers(1, 1) as inline:
            yield inline


def test_what_a_notebook_defines_goes_to_a_worker_and_comes_back_as_itself(notebook, process):
    env, prize = process.submit(lambda: (env := make_env("CellDial-v0").unwrapped, env.prize())).result()
    assert prize == 7 and type(env) is notebook["Dial"]
    notebook["PRIZE"] = 8
    assert env.prize() == 8


@pytest.mark.parametrize("kind", ["file", "unfinished", "picky"])
def test_a_fault_in_a_users_code_keeps_its_traceback(notebook, workers, kind):
    with pytest.raises(Exception) as fault, exit_on_bad_input():
        workers.submit(notebook["fail"], kind).result()
    assert "my_cell" in str(fault.getrepr(style="native"))


def test_our_own_refusals_are_one_line(workers, tmp_path, capsys):
    for task, cause in ((make_env, "Absent-v0"), (load_levels, str(tmp_path / "absent.txt"))):
        with pytest.raises(SystemExit, match="2"), exit_on_bad_input():
            workers.submit(task, cause).result()
        (line,) = capsys.readouterr().err.splitlines()
        assert cause in line


def test_every_task_flushes_denormals_whichever_thread_gave_it(workers):
    def underflows():
        return float(torch.tensor(1e-30) * 1e-10) == 0 and np.float32(1e-30) * np.float32(1e-10) == 0

    def give():
        torch.set_flush_denormal(False)  # On Linux a thread inherits the setting; elsewhere it does not.
        return workers.submit(underflows).result(), underflows()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(give).result() == (True, False)


def test_denormals_are_flushed_only_while_a_run_lasts(tmp_path):
    run_dir = tally.train(tally.Args(run_dir=tmp_path, total_steps=1), lambda _: float(flushes_denormals()))
    assert '"total": 1.0' in (run_dir / "metrics.jsonl").read_text() and not flushes_denormals()


def test_environments_are_kept_within_a_run_but_not_for_the_next():
    def borrow():
        with borrowed_envs("oel/Maze-v0", {}, 1) as (env,):
            return env

    with open_workers(1, 1) as workers:
        first = workers.submit(borrow).result()
        assert workers.submit(borrow).result() is first
    with open_workers(1, 1) as workers:
        assert workers.submit(borrow).result() is not first


def test_an_episode_that_might_never_end_is_warned_of(notebook, capsys):
    for arguments, is_warned in (({"max_episode_steps": 5}, False), ({}, True)):
        with borrowed_envs("CellDial-v0", arguments, 1):
            assert ("no time limit" in capsys.readouterr().err) == is_warned


def test_a_class_that_no_worker_can_import_is_refused_at_once(monkeypatch):
    monkeypatch.setitem(sys.modules, "ghost", ghost := types.ModuleType("ghost"))
    exec("class Encoder: pass", vars(ghost))
    with (
        pytest.raises(InputError, match="a worker cannot import ghost:Encoder"),
        open_workers(2, 2, imports=["ghost:Encoder"], busy_trainer=True),
    ):
        pytest.fail("a trainer would have gone on to write its folder")


@pytest.mark.parametrize("count", [1, 2])
def test_a_second_ctrl_c_waits_for_no_task_even_of_another_thread(tmp_path, count):
    def endless(sleep=time.sleep):
        for _ in range(6000):
            sleep(0.01)

    def play():
        has_begun.set()
        return workers.submit(endless).result()

    has_begun, args = threading.Event(), tally.Args(run_dir=tmp_path, total_steps=1, progress=False)
    with (
        pytest.raises(SystemExit, match="130"),
        open_workers(count, count, busy_trainer=True) as workers,
        ThreadPoolExecutor(1) as background,
        Run("tally", args),
    ):
        playing = background.submit(play)
        has_begun.wait()
        time.sleep(0.05)
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)
    assert playing.exception() is not None
