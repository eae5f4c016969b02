import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sokoban_solver import solve

import oel_envs
from oel_envs import InputError, LevelError, SokobanLevel, SokobanSpace
from oel_envs.levels.level import hash_of

EPISODES = json.loads(Path(__file__).with_name("jumanji.json").read_text())["episodes"]
RIGHT = 1


def corridor(row):
    return SokobanLevel.from_text(f"{'#' * (len(row) + 2)}\n#{row}#\n{'#' * (len(row) + 2)}")


@pytest.mark.parametrize("compiled", [True, False])
def test_boards_rewards_and_endings_equal_jumanjis(compiled):
    assert {reward for episode in EPISODES for reward in episode["rewards"]} == {-0.1, 0.9, -1.1, 10.9}
    env = gym.make("oel/Sokoban-v0", view="board", compiled=compiled)
    for episode in EPISODES:
        env.reset(options={"level": SokobanLevel(rows=episode["rows"])})
        actions = episode["actions"][: len(episode["rewards"])]
        boards, rewards, terminated, truncated, infos = zip(*(env.step(int(a)) for a in actions), strict=True)
        assert [int(board.ravel() @ np.arange(1, 101) ** 2) for board in boards] == episode["board_sums"]
        assert rewards == pytest.approx(episode["rewards"])
        assert (terminated[-1], infos[-1]["is_success"]) == (episode["solved"],) * 2
        assert np.flatnonzero(np.logical_or(terminated, truncated)).tolist() == [len(actions) - 1]


def test_it_passes_the_checks_of_a_level_environment():
    oel_envs.check_level_env(gym.make("oel/Sokoban-v0"))


def test_the_view_is_centred_on_the_player():
    env = gym.make("oel/Sokoban-v0", level=corridor("+$* "), view_size=5)
    assert env.reset()[0].tolist() == [[1] * 5, [1] * 5, [1, 1, 5, 4, 6], [1] * 5, [1] * 5]


def test_a_level_of_the_largest_size_is_played_with_the_centred_view():
    env = gym.make("oel/Sokoban-v0", level=corridor("@$".ljust(61) + "."), render_mode="rgb_array")
    env.reset()
    before = env.render()
    assert [env.step(RIGHT)[2] for _ in range(60)] == [False] * 59 + [True]
    assert env.render().shape == before.shape and not np.array_equal(env.render(), before)


def test_the_whole_board_refuses_a_level_that_it_cannot_show():
    with pytest.raises(LevelError, match=r"11 cells across.*view_size"):
        gym.make("oel/Sokoban-v0", view="board", level=corridor("@$      ."))
    assert gym.make("oel/Sokoban-v0", view="board", view_size=11, level=corridor("@$      .")).reset()[0][1, 9] == 2


def test_naive_samples_have_every_count_of_boxes_and_walls():
    space = SokobanSpace()
    rows = [space.describe(level) for level in space.from_seeds(np.arange(1000, dtype=np.uint64))]
    assert {row["boxes"] for row in rows} == {1, 2, 3, 4} and {row["walls"] for row in rows} == set(range(36))


@settings(max_examples=30, deadline=None)
@given(st.integers(0, 2**32), st.sampled_from([(5, 2, 3), (7, 3, 12), (10, 2, 35)]))
def test_every_backward_level_can_be_solved(seed, arguments):
    level = SokobanSpace(*arguments, generator="backward").sample(np.random.default_rng(seed))
    assert solve(level) and not level.count("*")


def test_a_mutation_never_leaves_a_level_that_is_already_solved():
    space, rng = SokobanSpace(5, 1, 0), np.random.default_rng(0)
    assert all(space.mutate(space.simplest(), rng).count("$") for _ in range(300))


def test_the_suites_never_change():
    suites = [SokobanSpace(size=7, max_walls=3).suite(name) for name in ("validation", "test")]
    ids = [[level.id for level in suite.values()] for suite in suites]
    assert len({*ids[0], *ids[1]}) == 256
    assert [hash_of("".join(part)) for part in ids] == ["972728cfce3019aa", "5f2836e46fee831c"]


def test_the_builder_drops_a_box_that_has_no_target():
    env = gym.make("oel/SokobanBuilder-v0", size=5, max_boxes=2, max_walls=1)
    env.reset(seed=0)
    for cell in (0, 1, 2, 4, 4, 8):  # The player, a box and its target, one more of each, and a wall.
        env.step(cell)
    assert env.unwrapped.level.rows == ("#####", "#@$.#", "#   #", "#  ##", "#####")


@pytest.mark.parametrize("kwargs", [{"size": 65}, {"size": 6}, {"max_boxes": 0}, {"generator": "x"}, {"view": "x"}])
def test_a_bad_argument_is_refused_by_name(kwargs):
    with pytest.raises(InputError, match=next(iter(kwargs))):
        gym.make("oel/Sokoban-v0", **kwargs)
