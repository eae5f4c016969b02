import gymnasium as gym
import numpy as np
import pytest
from helpers import assert_same
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import InputError, MazeSpace
from oel_envs.maze import to_minigrid

WALL, GOAL, AGENT = range(3)


def build(actions, **kwargs):
    env = gym.make("oel/MazeBuilder-v0", size=3, n_walls=len(actions) - 2, **kwargs)
    env.reset(seed=0)
    steps = [env.step(action) for action in actions]
    assert [step[2] for step in steps] == [False] * (len(actions) - 1) + [True]
    return env.unwrapped.level, [step[1] for step in steps], steps[-1][0]


def test_the_fixed_builder_places_goal_agent_and_walls_and_ignores_occupied_cells():
    level, rewards, observation = build([2, 3, 1, 2, 3, 1], score=lambda level: 7.0)
    assert (level.goal, level.start) == ((3, 1), (1, 2))
    assert np.argwhere(level.walls[1:-1, 1:-1]).tolist() == [[0, 1]]
    assert rewards == [0, 0, 0, 0, 0, 7]

    minigrid = to_minigrid(level)
    minigrid.reset()
    whole_grid = minigrid.grid.encode()
    whole_grid[level.start] = (10, 0, level.direction)
    assert_same(observation["image"], whole_grid)


def test_an_agent_aimed_at_the_goal_lands_on_any_other_cell():
    rules = MazeSpace(size=3, n_walls=0).builder("fixed")
    rules.reset(200, np.random.default_rng(0))
    rules.step([4] * 200), rules.step([4] * 200)
    assert {level.goal for level in rules.levels()} == {(2, 2)}
    assert len({level.start for level in rules.levels()}) == 8


def test_the_relaxed_builder_may_pass_and_moves_a_second_goal():
    actions = [(1, GOAL, 0), (0, WALL, 4), (1, AGENT, 0), (1, AGENT, 1), (1, GOAL, 8), (1, WALL, 2)]
    level, rewards, _ = build(actions, builder="relaxed")
    assert (level.goal, level.start, level.walls[1:-1, 1:-1].sum()) == ((3, 3), (2, 1), 1)
    assert rewards[-1] == level.shortest_path() / 9


@pytest.mark.parametrize("actions", [[(0, GOAL, 0), (0, AGENT, 1)], [(1, GOAL, 0), (1, AGENT, 0)]])
def test_a_level_without_goal_or_agent_is_none_and_pays_nothing(actions):
    assert build(actions, builder="relaxed", score=lambda level: 1.0)[:2] == (None, [0, 0])


@given(st.sampled_from(["fixed", "relaxed"]), st.integers(0, 999))
def test_members_of_a_batch_see_their_own_level(mode, seed):
    rules = MazeSpace(size=3, n_walls=8).builder(mode)
    rules.action_space.seed(seed)
    rules.reset(4, np.random.default_rng(seed))
    while not rules.done:
        images = rules.step([rules.action_space.sample() for _ in range(4)])["image"]
    for level, image in zip(rules.levels(), images, strict=True):
        assert (level is not None) == ({8, 10} <= set(image[..., 0].flat))
        if level is not None:
            assert_same(image[..., 0] == 2, level.walls.T)
            assert (image[level.goal][0], image[level.start][0]) == (8, 10)


def test_set_score_shares_state_with_the_caller_and_bad_input_is_refused():
    env, seen = gym.make("oel/MazeBuilder-v0", n_walls=0).unwrapped, []
    env.set_score(lambda level: seen.append(level) or 1)
    env.reset()
    with pytest.raises(InputError, match="169 is out of range"):
        env.step(169)
    env.step(0), env.step(1)
    assert seen == [env.level]
    with pytest.raises(gym.error.ResetNeeded):
        env.step(2)
    with pytest.raises(InputError, match="score must be a function"):
        env.set_score(3)
