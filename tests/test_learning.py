"""The real trainers learn, and would not if the update went the wrong way."""

import json

import pytest

import oel_envs
from oel_envs.agents import PPO
from oel_envs.cli import main

ROOM = {"size": 4, "n_walls": 3, "max_steps": 16}
FLAGS = ["--env-kwargs", json.dumps(ROOM), "--levels", "64", "--update-every", "16", "--minibatches", "4"]
BUDGETS = {"plr": 30_000, "plr --algo accel": 200_000, "paired": 70_000}


def solve_rate(run_dir, trainer):
    flags = [*FLAGS, "--total-steps", str(BUDGETS[trainer]), "--validate-every", "0", "--workers", "1"]
    main(["train", *trainer.split(), "--run-dir", str(run_dir), *flags, "--no-progress"])
    space = oel_envs.MazeSpace(ROOM["size"], ROOM["n_walls"], seed=1)
    levels = [level for level in (space.sample() for _ in range(200)) if level.solvable]
    return oel_envs.evaluate(oel_envs.load_policy(run_dir), "oel/Maze-v0", levels, env_kwargs=ROOM).successes.mean()


@pytest.mark.parametrize("trainer", BUDGETS)
def test_the_student_learns_small_mazes(tmp_path, trainer):
    assert solve_rate(tmp_path, trainer) > 0.7


def test_a_student_whose_loss_is_flipped_does_not(tmp_path, monkeypatch):
    def flipped(*arguments):
        loss, report = right(*arguments)
        return -loss, report

    right = PPO.loss
    monkeypatch.setattr(PPO, "loss", flipped)
    assert solve_rate(tmp_path, "plr") < 0.3
