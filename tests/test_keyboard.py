import importlib.util

import pygame
import pytest
from helpers import CORRIDOR, refusal

import oel_envs
from oel_envs.cli import main


def press(*names):
    pygame.display.init()
    pygame.event.clear()
    for name in [*names, "escape"]:
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.key.key_code(name)))


def test_keys_play_a_maze_and_restart_it(tmp_path, capsys):
    oel_envs.save_levels(tmp_path / "maze.txt", [CORRIDOR])
    press("left", "r", "x", "right", "left", "up", "up")
    main(["play", str(tmp_path / "maze.txt")])
    assert capsys.readouterr().out.splitlines()[1:] == ["Solved in 4 steps, for a return of 0.986."]


def test_keys_pick_up_a_key_and_unlock_a_door(tmp_path, capsys):
    (tmp_path / "door.txt").write_text("# # # #\n> Ky Ly G\n# # # #\n")
    press("p", "up", "space", "up", "up")
    main(["play", str(tmp_path / "door.txt")])
    assert capsys.readouterr().out.splitlines()[1].startswith("Solved in 5 steps")


@pytest.mark.skipif(not importlib.util.find_spec("griddly"), reason="Griddly needs Python 3.11")
def test_keys_play_a_griddly_game_with_two_kinds_of_action(tmp_path, capsys):
    (tmp_path / "zelda.txt").write_text("wgw\nw+w\nwAw\n")
    press("space", "up", "up")
    main(["play", str(tmp_path / "zelda.txt")])
    keys, verdict = capsys.readouterr().out.splitlines()
    assert keys.startswith("Keys: space, left, up, right, down, 1.") and verdict.startswith("Solved in 3 steps")


def test_a_walker_cannot_be_played(capsys):
    assert "has no keys" in refusal(capsys, "play", "--env-id", "oel/Walker-v0")


def test_the_arrows_play_a_game_that_names_no_keys(tmp_path, capsys):
    (tmp_path / "a.xsb").write_text("#####\n#.$@#\n#####\n")
    press("up", "left")
    main(["play", str(tmp_path / "a.xsb")])
    assert capsys.readouterr().out.splitlines()[1] == "Solved in 2 steps, for a return of 10.8."
