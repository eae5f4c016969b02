"""A run records the code that made it, so that runs of other code are never taken for its seeds."""

import importlib
import itertools
import linecache
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tally
from helpers import contents_of

from oel_envs import InputError
from oel_envs.runs.config import read_config

SOURCE = Path(tally.__file__).read_text()


@pytest.fixture
def train(tmp_path):
    seeds = itertools.count()

    def train(gain=None, trainer=None, **flags):
        names, seed = trainer or vars(tally), next(seeds)
        flags = {"run_dir": tmp_path / f"run{seed}", "total_steps": 1, "progress": False} | flags
        return names["train"](names["Args"](**({} if flags.get("resume") else {"seed": seed}), **flags), gain)

    return train


@pytest.fixture
def copy_of(tmp_path):
    def copy_of(source):
        (tmp_path / "mine.py").write_bytes(source.encode())
        return runpy.run_path(str(tmp_path / "mine.py"))

    return copy_of


def sizes(*runs):
    """How many runs have each distinct record of code."""
    records = [str(read_config(run)["code"]) for run in runs]
    return [records.count(record) for record in dict.fromkeys(records)]


def times(factor):
    return lambda iteration: factor * iteration


def test_an_edited_copy_is_stored_and_kept_apart_but_a_true_copy_is_pooled(train, copy_of):
    edited = SOURCE.replace("[:] += ", "[:] -= ")
    runs = [train(), train(trainer=copy_of(SOURCE.replace("\n", "\r\n"))), train(trainer=copy_of(edited))]
    assert sizes(*runs) == [2, 1]
    assert next(runs[2].glob("source-trainer-*.py")).read_text() == edited


def test_a_function_that_is_assigned_over_the_trainers_own_counts(train, monkeypatch):
    stock, real = train(), tally.train
    monkeypatch.setattr(tally, "train", lambda *args: real(*args))
    assert sizes(stock, train()) == [1, 1]


def test_lambdas_and_closures_are_told_apart(train):
    gains = [times(2), times(2), times(3), lambda n: n + 1, lambda n: n - 1, partial(max, 1), partial(max, 2), None]
    runs = [train(gain) for gain in gains]
    assert sizes(*runs) == [2, 1, 1, 1, 1, 1, 1]
    assert "factor * iteration" in next(runs[0].glob("source-gain-*.py")).read_text()


def test_an_object_counts_by_its_attributes(train):
    class Gain:
        def __init__(self, weights):
            self.weights, self.me = np.array(weights), self

        def __call__(self, iteration):
            return self.weights.sum()

    assert sizes(*(train(Gain(weights)) for weights in ([1, 2], [1, 2], [2, 1]))) == [2, 1]


def test_a_notebook_counts_by_what_its_trainer_uses(train, monkeypatch):
    def notebook(extra):
        cell = SOURCE.partition("if __name__")[0].replace("np.zeros(1)", "np.full(1, START)") + extra
        monkeypatch.setitem(
            linecache.cache, "<cell>", (len(cell), None, cell.splitlines(True), "<cell>")
        )  # As IPython.
        exec(compile(cell, "<cell>", "exec"), namespace := {"__name__": "__main__"})
        return train(trainer=namespace)

    assert sizes(notebook("START = 0.0"), notebook("START = 0.0; seed = other = 7"), notebook("START = 1.0")) == [2, 1]


def test_the_users_modules_count_with_those_that_they_import(train, tmp_path, monkeypatch, capsys):
    (tmp_path / "own_task.py").write_text("import counter, own_numbers")
    monkeypatch.syspath_prepend(tmp_path)
    runs = []
    for number, is_reloaded in (("1", True), ("1", True), ("22", False), ("22", True)):
        (tmp_path / "own_numbers.py").write_text(f"NUMBER = {number}")
        if is_reloaded:
            importlib.reload(importlib.import_module("own_numbers"))
        runs.append(train(env_id="own_task:Counter-v0"))
        assert ("has changed since it was imported" in capsys.readouterr().err) != is_reloaded
    assert sizes(*runs) == [2, 1, 1]


def test_a_run_resumed_with_edited_code_is_of_neither_method(train, copy_of, capsys):
    edited = copy_of(SOURCE + "# Edited.\n")
    before, after, mixed = train(total_steps=2), train(trainer=edited, total_steps=2), train()
    train(trainer=edited, run_dir=before, resume=True, total_steps=2)  # It has nothing left to do.
    assert not capsys.readouterr().err and sizes(before, mixed) == [2]
    train(trainer=edited, run_dir=mixed, resume=True, total_steps=2)
    assert "with changed code (trainer)" in capsys.readouterr().err
    assert sizes(before, after, mixed) == [1, 1, 1] and len(list(mixed.glob("source-trainer-*"))) == 2


def test_a_run_does_not_resume_without_its_replacement(train):
    before = contents_of(run_dir := train(abs))
    with pytest.raises(
        InputError, match=r"started with gain=abs passed to train\(\), so it cannot resume with nothing"
    ):
        train(run_dir=run_dir, resume=True, total_steps=2)
    assert contents_of(run_dir) == before


def test_a_score_may_read_its_own_runs_arguments(tmp_path):
    def train(seed):
        args = tally.Args(run_dir=tmp_path / str(seed), seed=seed, total_steps=1, progress=False)
        return tally.train(args, lambda _: args.amount)

    assert sizes(train(0), train(1)) == [2]
