import gymnasium as gym
import numpy as np
import pytest
from helpers import FORWARD, LEFT, RIGHT, plan
from hypothesis import given
from hypothesis import strategies as st

from oel_envs import LevelError, MazeSpace
from oel_envs.maze import generators
from oel_envs.maze.suites import GENERATORS

sides, seeds = st.integers(9, 26), st.integers(0, 10**6)


def follows_a_wall_to_the_goal(level, hand):
    """Play the real environment, from its observations alone."""
    env = gym.make("oel/Maze-v0", level=level, view_size=3, max_steps=8 * level.width * level.height)
    observation, _ = env.reset()
    action, terminated, truncated = FORWARD, False, False
    while not (terminated or truncated):
        is_free = observation["image"][..., 0] != 2
        if action != hand and is_free[0 if hand == LEFT else 2, 2]:
            action = hand
        else:
            action = FORWARD if is_free[1, 1] else 1 - hand
        observation, _, terminated, truncated, _ = env.step(action)
    return terminated


def passages(level):
    free = ~level.walls
    return np.sum(free[1:] & free[:-1]) + np.sum(free[:, 1:] & free[:, :-1]), free.sum()


@pytest.mark.parametrize("generator", GENERATORS)
@given(sides, sides, seeds)
def test_generated_mazes_are_solvable_repeatable_and_of_the_size_asked(generator, width, height, seed):
    level = generator(width, height, seed=seed)
    assert (level.width, level.height) == (width, height)
    assert plan(level) and level == generator(width, height, seed=seed)


@pytest.mark.parametrize(("generator", "smallest"), list(zip(GENERATORS, [7, 5, 5, 7, 5, 9], strict=True)))
def test_sizes_work_down_to_a_stated_limit(generator, smallest):
    assert all(generator(smallest, smallest + seed % 4, seed=seed).solvable for seed in range(40))
    for side in (smallest - 1, 2049):
        with pytest.raises(LevelError, match=f"from {smallest} to 2048"):
            generator(side)


@given(sides, seeds, st.sampled_from([LEFT, RIGHT]))
def test_a_perfect_maze_is_a_tree_that_a_wall_follower_solves(side, seed, hand):
    level = generators.perfect(side, seed=seed)
    edges, cells = passages(level)
    assert edges == cells - 1 and follows_a_wall_to_the_goal(level, hand)


@given(sides, seeds, st.sampled_from([LEFT, RIGHT]))
def test_a_loop_maze_defeats_a_wall_follower(side, seed, hand):
    assert not follows_a_wall_to_the_goal(generators.loops(side, seed=seed), hand)


@given(sides, sides, seeds)
def test_a_labyrinth_must_be_walked_in_full(width, height, seed):
    level = generators.labyrinth(width, height, seed=seed)
    assert plan(level).count(FORWARD) == passages(level)[1] - 1


def test_the_suites_share_no_maze():
    validation, test = (MazeSpace().suite(name).values() for name in ("validation", "test"))
    assert len({*validation, *test}) == 2 * 96
