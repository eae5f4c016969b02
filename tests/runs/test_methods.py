"""Runs are pooled only if they differ in their seed alone."""

import itertools
import json
import subprocess
import sys

import pytest
import tally
from helpers import TINY_PLR

from oel_envs.cli import main
from oel_envs.reports.records import RunRecord, group_runs


@pytest.fixture
def train(tmp_path):
    seeds = itertools.count()

    def train(gain=None, **flags):
        seed = next(seeds)
        flags = {"run_dir": tmp_path / f"run{seed}", "total_steps": 2, "progress": False} | flags
        return tally.train(tally.Args(**({} if flags.get("resume") else {"seed": seed}), **flags), gain)

    return train


def rows(*runs):
    return {group.name: len(group.runs) for group in group_runs(list(map(RunRecord, runs)), as_they_end=True)}


def store(run, **changes):
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(config | {"args": config["args"] | changes}))


def test_seeds_are_pooled_but_not_labels_or_settings(train):
    runs = [train(), train(exp_name="mine"), train(amount=2.0), train(checkpoint_seconds=5.0, amount=1.0)]
    assert rows(*runs) == {"tally amount=1.0": 2, "mine": 1, "tally amount=2.0": 1}


def test_a_replacement_is_named_even_with_no_rival(train):
    assert rows(train(abs)) == {"tally gain=abs": 1}


def test_an_extended_run_stands_apart_from_fresh_ones(train):
    extended = train(total_steps=1)
    train(run_dir=extended, resume=True)
    assert rows(train(), train(), extended) == {"tally": 2, "tally extended-from=1": 1}


def test_only_under_the_clock_may_the_defaults_of_seeds_differ(train):
    timed, counted = [train(total_steps=None, minutes=1e-9) for _ in range(2)], [train(), train()]
    for run in (timed[0], counted[0]):
        store(run, amount=3.0)
    assert [len(group_runs(list(map(RunRecord, runs)))) for runs in (timed, counted)] == [1, 2]


def test_a_run_is_named_by_its_method_in_either_spelling(tmp_path):
    for seed, algo in enumerate(["dr", "random", "accel"]):
        flags = ["--algo", algo, "--seed", str(seed), "--run-dir", str(tmp_path / algo), "--total-steps", "1"]
        main(["train", "plr", *TINY_PLR, "--steps-per-level", "8", "--env-kwargs", '{"size": 5, "n_walls": 4}', *flags])
    assert rows(*tmp_path.iterdir()) == {"dr": 2, "accel": 1}


def test_reading_runs_needs_no_torch():
    code = "import sys, oel_envs.reports.rules; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
