import json
import pickle
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from oel_envs import CppnLevel, CppnSpace, LevelError, WalkerLevel, WalkerSpace, level_from_dict
from oel_envs.walker.batched.layout import MAX_SHAPES
from oel_envs.walker.model import BASE_HEIGHT, FINISH_X, SPACING
from oel_envs.walker.suites import HardcoreLevel, VariedStairsLevel

seeds = st.integers(0, 2**32 - 1)


def ranges(limit):
    return st.lists(st.floats(0, limit), min_size=2, max_size=2).map(sorted)


walker_levels = st.builds(
    lambda level_type, **fields: level_type(**fields),
    st.sampled_from([WalkerLevel, WalkerLevel, HardcoreLevel, VariedStairsLevel]),
    roughness=st.floats(0, 10),
    pit_gap=ranges(10),
    stump_height=ranges(5),
    stair_height=ranges(5),
    stair_steps=st.integers(0, 9),
    seed=seeds,
)
levels = walker_levels | seeds.map(lambda seed: CppnSpace(10).sample(np.random.default_rng(seed)))


@given(levels)
def test_a_course_survives_every_form_with_its_terrain(level):
    for copy in (level_from_dict(json.loads(json.dumps(level.to_dict()))), pickle.loads(pickle.dumps(level))):
        assert {copy} == {level} and copy.id == level.id and copy.terrain() == level.terrain()


@given(levels)
@example(WalkerLevel(pit_gap=(0, 2**-52)))
def test_every_course_runs_left_to_right_from_a_flat_start_and_both_backends_can_play_it(level):
    terrain = level.terrain()
    assert len(terrain.ground) == 200 and len(terrain.boxes) + 199 <= MAX_SHAPES
    assert all(here[0] <= there[0] and here != there for here, there in pairwise(terrain.ground))
    assert {y for _, y in terrain.ground[:21]} == {BASE_HEIGHT}
    env_id = "oel/Walker-v0" if isinstance(level, WalkerLevel) else "oel/WalkerCppn-v0"
    first, second = (
        gym.make(env_id, level=level, backend=backend).reset(seed=0)[0] for backend in ("box2d", "batched")
    )
    np.testing.assert_allclose(first, second, atol=0.01)


def test_equal_numbers_give_one_id():
    assert WalkerLevel(roughness=1, pit_gap=[-0.0, 2]).id == WalkerLevel(roughness=np.float32(1), pit_gap=(0, 2.0)).id


def test_obstacles_have_the_sizes_asked():
    stumps = np.array(WalkerLevel(stump_height=(1, 2)).terrain().boxes) / SPACING
    heights = stumps[:, 3] - stumps[:, 1]
    assert 1 < heights.min() < 1.2 and 1.8 < heights.max() < 2 and np.allclose(stumps[:, 2] - stumps[:, 0], 1)

    walls = np.array(WalkerLevel(pit_gap=(2.5, 2.5)).terrain().boxes[:10]) / SPACING
    assert np.allclose(walls[1::2, 0] - walls[0::2, 2], 2.5) and np.allclose(walls[:, 3] - walls[:, 1], 4)

    flights = (
        np.array(WalkerLevel(stair_height=(0.5, 0.5), stair_steps=3).terrain().boxes[:24]).reshape(8, 3, 4) / SPACING
    )
    assert set(np.diff(flights[..., 3]).round(6).flat) == {0.5, -0.5} and np.allclose(np.diff(flights[..., 0]), 4)


def test_difficulty_as_built_counts_only_the_obstacles_before_the_finish():
    counts = set()
    for seed in range(30):
        level = WalkerLevel(roughness=4.5, stump_height=(0.1, 2.5), seed=seed)
        heights = [(top - low) / SPACING for _, low, right, top in level.terrain().boxes if right < FINISH_X + 0.1]
        assert level.obstacles().stumps == pytest.approx(heights)
        assert (level.challenges, level.built_challenges) == (2, 1 + (max(heights) >= 2.4))
        counts.add(level.built_challenges)
    assert counts == {1, 2}
    assert WalkerLevel(pit_gap=(6, 6)).built_challenges == 1 and WalkerLevel().obstacles() == ([], [], [])


def test_the_published_suites_have_the_published_numbers():
    dcd, rose = WalkerSpace().suite("dcd"), WalkerSpace(max_roughness=1).suite("rose")
    assert len(set(dcd.values())) == len(set(rose.values())) == 6 * 20
    assert (dcd["basic/1"], dcd["roughness/2"]) == (WalkerLevel(roughness=1, seed=1), WalkerLevel(roughness=5, seed=2))
    assert set(dcd["pit-gap/1"].obstacles().pits) == {5} and set(dcd["stump/1"].obstacles().stumps) == {2}
    assert rose["1a/1"] == WalkerLevel(roughness=5.6, stump_height=(2.4, 2.82), pit_gap=(4.48, 6.4), seed=1)
    assert [rose[f"{name}/1"].challenges for name in ("1a", "1b", "2a", "2b", "3a", "3b")] == [3, 3, 3, 3, 3, 2]

    boxes = np.array(dcd["stairs/1"].terrain().boxes) / SPACING
    flights = np.split(boxes, np.flatnonzero(boxes[1:, 0] > boxes[:-1, 2] + 1) + 1)
    assert set(map(len, flights)) == {1, 2, 3, 4} and np.allclose(boxes[:, 3] - boxes[:, 1], 2)


def test_a_cppn_is_its_function():
    level = CppnLevel(
        nodes=[(0, "identity", 1, 2), (7, "square", 0.5, 1)], connections=[(7, 0, 3), (-1, 7, 2), (-1, 0, 1)]
    )
    assert level(np.array([0.0, 1.0])).tolist() == [1 + 2 * (3 * 0.25), 1 + 2 * (3 * 2.5**2 + 1)]
    assert CppnLevel().terrain() == WalkerLevel().terrain()


@pytest.mark.parametrize(
    ("level_type", "fields", "message"),
    [
        (WalkerLevel, {"roughness": -1}, "roughness"),
        (WalkerLevel, {"roughness": float("nan")}, "roughness"),
        (WalkerLevel, {"pit_gap": (3, 1)}, "pit_gap is reversed"),
        (WalkerLevel, {"pit_gap": 3}, "pit_gap must be a pair"),
        (WalkerLevel, {"stump_height": (0, float("inf"))}, "stump_height"),
        (WalkerLevel, {"stair_height": "ab"}, "stair_height"),
        (WalkerLevel, {"stair_steps": 1.5}, "stair_steps"),
        (WalkerLevel, {"seed": -1}, "seed"),
        (CppnLevel, {"connections": [(0, 0, 1)]}, "cycle: 0 -> 0"),
        (CppnLevel, {"nodes": [(0, "sin", 0, 1), (1, "sin", 0, 1)], "connections": [(0, 1, 1), (1, 0, 1)]}, "cycle"),
        (CppnLevel, {"connections": [(4, 0, 1)]}, "no node 4"),
        (CppnLevel, {"connections": [(-1, 0, float("nan"))]}, "weight"),
        (CppnLevel, {"nodes": [(0, "cos", 0, 1)]}, "activation"),
        (CppnLevel, {"nodes": []}, "output"),
        (CppnLevel, {"nodes": [0]}, "each of the nodes"),
    ],
)
def test_a_malformed_course_is_refused_with_its_field(level_type, fields, message):
    with pytest.raises(LevelError, match=message):
        level_type(**fields)


@given(walker_levels, seeds)
def test_mutation_keeps_to_the_limits_of_the_space(level, seed):
    space = WalkerSpace(max_roughness=2, max_pit_gap=0.5, max_stair_steps=0)
    child = space.mutate(level, np.random.default_rng(seed))
    assert child.roughness <= 2 and child.pit_gap[1] <= 0.5 and (child.stair_steps, child.stair_height) == (0, (0, 0))


@given(walker_levels, seeds)
def test_hardening_lowers_no_number_and_raises_none_beyond_its_limit(level, seed):
    space = WalkerSpace(max_roughness=2, max_pit_gap=0.5, max_stump_height=0, max_stair_steps=3)
    before, after = (
        list(space.describe(one).values()) for one in (level, space.harden(level, np.random.default_rng(seed)))
    )
    limits = [2, max(0.5, before[2]), 0.5, before[4], 0, 5, 5, 3]
    assert np.all(np.array(before) <= after) and np.all(after <= np.maximum(before, limits))


def test_hardening_nears_every_limit_in_ever_smaller_steps():
    space = WalkerSpace(seed=0)
    levels = [space.simplest()]
    for _ in range(300):
        levels.append(space.harden(levels[-1]))
    numbers = np.array([list(space.describe(level).values()) for level in levels])
    np.testing.assert_allclose(numbers[-1], [10, 10, 10, 5, 5, 5, 5, 9], rtol=0.02)
    assert np.all(numbers[100] - numbers[0] > 4 * (numbers[200] - numbers[100]) - 4)


def test_mutation_takes_poets_steps():
    space = WalkerSpace(seed=0)
    first = space.mutate(space.simplest())
    assert (first.pit_gap, first.stump_height, first.stair_height, first.stair_steps) == (
        (0, 0.8),
        (0, 0.4),
        (0, 0.4),
        1,
    )
    assert {space.mutate(first).pit_gap for _ in range(100)} == {(0, 1.2), (0.4, 0.8), (0.4, 1.2)}


def test_cppn_mutations_grow_the_network_and_keep_the_rise_in_bounds():
    space, level, sizes = CppnSpace(seed=0), CppnLevel(), set()
    for _ in range(800):
        level = space.mutate(level)
        outputs = level(np.linspace(-1, 1, 200, endpoint=False))
        assert 0.2499 < outputs.max() - outputs[0] < 16.001
        sizes.add(len(level.nodes))
    assert max(sizes) == 24


def test_mutations_shorten_a_long_cppn_and_keep_its_chain_whole():
    chain = [-1, *range(1, 40), 0]
    level = CppnLevel(
        nodes=[(n, "identity", 0, 1) for n in range(40)], connections=[(*ends, 1) for ends in pairwise(chain)]
    )
    space = CppnSpace(seed=0)
    for _ in range(200):
        level = space.mutate(level)
        assert len(level.connections) == len(level.nodes) and np.ptp(level(np.linspace(-1, 1, 200))) > 0.2
    assert len(level.nodes) in (23, 24)


def test_the_builder_sets_one_number_a_step():
    env = gym.make("oel/WalkerBuilder-v0", max_roughness=6)
    env.reset(seed=0)
    rewards = [env.step(np.array([action], np.float32))[1] for action in (1, 0.5, -1, 0, 0, -1, -1, 9)]
    level = env.unwrapped.level
    assert level == WalkerLevel(roughness=6, pit_gap=(0, 7.5), stump_height=(2.5, 2.5), stair_steps=9, seed=level.seed)
    assert rewards == [0] * 7 + [1]
