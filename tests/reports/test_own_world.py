"""The commands on a user's own game, which `--import` names."""

import subprocess
import sys

import gymnasium as gym
import pytest
from PIL import Image
from studies import printed_by

from oel_envs import keyboard
from oel_envs.cli import main

SOURCE = """
import numpy as np
from gymnasium import spaces
import oel_envs
from oel_envs.levels import World, register

class Dash(World):
    state_type = np.dtype([("x", "i8"), ("y", "i8"), ("goal", "i8")])

    def __init__(self, max_steps=4, **kwargs):
        space = oel_envs.GridSpace("dash", 6, 3, {"A": (1, 1), "G": (1, 1)})
        super().__init__(space, max_steps=max_steps, **kwargs | {"compiled": False})
        self.observation_space, self.action_space = spaces.Box(-9, 9, (1,)), spaces.Discrete(2)

    def load(self, level, state, rng):
        (state["x"], state["y"]), (state["goal"], _) = level.find("A"), level.find("G")

    @staticmethod
    def rule(state, action):
        state["x"] += 2 * action - 1
        return float(state["x"] == state["goal"]), state["x"] == state["goal"], state["x"] == state["goal"]

    @staticmethod
    def see(state, out):
        out[0] = state["goal"] - state["x"]

register("Dash-v0", Dash)
"""
TINY = "--levels 4 --steps-per-level 4 --update-every 4 --total-steps 16 --validate-every 0 --workers 1 --no-progress"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("own"))
        patch.setattr(sys, "path", list(sys.path))
        (folder / "dash_game.py").write_text(SOURCE)
        (folder / "by_hand.txt").write_text("######\n#A.G.#\n######\n")
        main(["train", "plr", "--import", "dash_game", "--env-id", "Dash-v0", "--run-dir", "run", *TINY.split()])
        yield folder
    del sys.modules["dash_game"], gym.registry["Dash-v0"], gym.registry["DashBuilder-v0"]


@pytest.mark.parametrize("source", ["run", "by_hand.txt"])
def test_show_prints_its_levels(folder, source, capsys):
    printed = printed_by(capsys, "show", source, "--import", "dash_game")
    assert printed.count("A") == printed.count("G") == printed.count("######") / 2 > 0


def test_watch_films_it(folder, capsys):
    printed_by(capsys, "watch", "run", "--import", "dash_game", "--levels", "by_hand.txt", "--out", "film.gif")
    with Image.open("film.gif") as film:
        assert film.n_frames >= 3


@pytest.mark.parametrize("source", [[], ["run"], ["by_hand.txt"]])
def test_play_opens_it_and_not_the_maze(folder, source, capsys, monkeypatch):
    monkeypatch.setattr(keyboard, "_next_key", iter([*["right"] * 4, "escape"]).__next__)
    printed = printed_by(capsys, "play", *source, "--import", "dash_game")
    assert "Keys: up, right." in printed and "olved in" in printed


def test_workers_score_it_as_one_process_does(folder, capsys):
    words = ["eval", "run", "--import", "dash_game", "--episodes", 1, "--json"]
    assert printed_by(capsys, *words, "--workers", 2) == printed_by(capsys, *words)


def test_a_sweep_ranks_the_environment_that_its_command_names(folder, tmp_path):
    words = ["sweep", "plr", "--env-id", "dash_game:Dash-v0", "--out", tmp_path, *TINY.split()]
    assert "blend" in subprocess.check_output([sys.executable, "-P", "-m", "oel_envs.cli", *words], text=True)
