"""The tutorial's game. tests/test_docs.py runs the tutorial's commands."""

import gymnasium as gym
from helpers import ROOT

SOURCE = (ROOT / "examples/ice.py").read_text()


def test_the_tutorial_shows_the_whole_example():
    assert f"```py\n{SOURCE}```" in (ROOT / "docs/new_game.md").read_text()


def test_the_game_takes_at_most_60_lines():
    assert len(SOURCE.splitlines()) <= 60


def test_the_agent_slides_to_a_wall_and_wins_with_the_last_gem():
    env = gym.make("ice:Ice-v0")
    rows = ["#########", "#A.G..#.#", *["#.......#"] * 5, "#....G..#", "#########"]
    env.reset(options={"level": env.unwrapped.level_space.level_type(rows=rows)})
    assert [env.step(action)[1:3] for action in (1, 2)] == [(0, False), (1, True)]
