"""Comparing runs on a file of many levels, as Sokoban's collections are."""

import json

import pytest
from helpers import TINY_PLR, refusal
from studies import copy_run, printed_by

from oel_envs.cli import main

COLLECTION = "; 0\r\n#####\r\n#@$.#\r\n#####\r\n\r\n; 1\r\n######\r\n#.$ @#\r\n######\r\n"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("sokoban") / "run"
    flags = ["--env-id", "oel/Sokoban-v0", "--steps-per-level", "8", "--total-steps", "1", "--run-dir", str(run_dir)]
    main(["train", "plr", *TINY_PLR, *flags])
    return run_dir


def test_runs_of_either_generator_play_the_same_collection(run, tmp_path, capsys):
    other = copy_run(run, tmp_path / "other", env_kwargs={"generator": "backward"})
    (tmp_path / "rooms.txt").write_bytes(COLLECTION.encode())
    result = json.loads(printed_by(capsys, "eval", run, other, "--levels", tmp_path / "rooms.txt", "--json"))
    first, second = (own["levels"] for own in result["runs"])
    assert first == second and len(first) == 2 and first[0]["solve_rate"] > 0
    assert [group["name"] for group in result["groups"]] == ["blend", "blend env.generator=backward"]


def test_a_bad_level_is_named_with_its_line(run, tmp_path, capsys):
    (tmp_path / "rooms.txt").write_bytes(COLLECTION.replace(" @", "  ").encode())
    assert "line" in refusal(capsys, "eval", run, "--levels", tmp_path / "rooms.txt")
