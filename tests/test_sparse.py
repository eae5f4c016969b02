import copy
import ctypes.util
import os
import pickle
import subprocess
import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics
from gymnasium.envs.mujoco.hopper_v5 import HopperEnv
from helpers import assert_same

from oel_envs import DelayedReward, DistanceReward, InputError, WalkerLevel
from oel_envs.levels import make_env
from oel_envs.sparse.delayed import HARD_TASKS
from oel_envs.sparse.simulations import simulations_of
from oel_envs.sparse.vector import HardVectorEnv


@pytest.fixture(autouse=True)
def away_from_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # HalfCheetah writes a log into the working folder.


class Track(gym.Env):
    """The action is the new position, and also the reward."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Box(-99, 99, ())

    def reset(self, *, seed=None, options=None):
        return 0, {"x_position": 10.0}

    def step(self, action):
        return 0, action, False, False, {"x_position": action}


@pytest.mark.parametrize("task", HARD_TASKS)
@pytest.mark.parametrize("limit", [{}, {"max_episode_steps": 3}])
def test_a_hard_task_has_the_dense_tasks_observations_and_return(task, limit):
    hard, dense = gym.make(f"oel/Hard{task}-v0", **limit), gym.make(f"{task}-v5", **limit)
    dense.action_space.seed(0)
    for seed in range(2):
        hard.reset(), hard.step(dense.action_space.sample())  # What an abandoned episode earned is dropped.
        assert_same(hard.reset(seed=seed), dense.reset(seed=seed))
        total, over = 0, False
        while not over:
            action = dense.action_space.sample()
            ours, theirs = hard.step(action), dense.step(action)
            total, over = total + float(theirs[1]), theirs[2] or theirs[3]
            assert_same(ours, (theirs[0], total if over else 0, *theirs[2:4], theirs[4] | {"dense_reward": theirs[1]}))


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_episode_is_paid_under_autoreset_and_arguments_pass_through(mode):
    kwargs = {"vector_kwargs": {"autoreset_mode": mode}, "max_episode_steps": 4, "healthy_reward": 100}
    hard, dense = (gym.make_vec(env_id, 2, **kwargs) for env_id in ("oel/HardHopper-v0", "Hopper-v5"))
    hard.reset(seed=0), dense.reset(seed=0)
    owed, payouts = np.zeros(2), 0
    for _ in range(15):
        (_, paid, _, ended, _), (_, rewards, *_) = hard.step(np.zeros((2, 3))), dense.step(np.zeros((2, 3)))
        owed += rewards
        assert_same(paid, owed * ended)
        owed, payouts = owed * ~ended, payouts + np.sum(paid > 300)
    assert payouts == 6


def assert_close(ours, theirs):
    """Observations must be equal. A batched sum may round its last bit otherwise."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            (assert_same if key == "final_obs" else assert_close)(ours[key], theirs[key])
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("task", "mode", "kwargs"),
    [
        *((task, "NextStep", {}) for task in HARD_TASKS),
        (
            "Hopper",
            "SameStep",
            {"healthy_angle_range": (-0.02, 0.02), "exclude_current_positions_from_observation": False},
        ),
        ("Walker2d", "Disabled", {"healthy_angle_range": (-0.1, 0.1), "frame_skip": 2}),
        (
            "Ant",
            "SameStep",
            {"main_body": "aux_1", "include_cfrc_ext_in_observation": False, "healthy_z_range": (0.5, 1)},
        ),
        ("Humanoid", "SameStep", {"include_cvel_in_observation": False, "terminate_when_unhealthy": False}),
    ],
)
def test_the_native_batch_equals_gymnasiums_step_for_step(task, mode, kwargs):
    env_id, kwargs = f"oel/Hard{task}-v0", kwargs | {"max_episode_steps": 25}
    native = gym.make_vec(env_id, 3, "vector_entry_point", autoreset_mode=mode, **kwargs)
    theirs = gym.make_vec(env_id, 3, vector_kwargs={"autoreset_mode": mode}, **kwargs)
    assert (type(native), type(theirs)) == (HardVectorEnv, gym.vector.SyncVectorEnv)
    assert (native.observation_space, native.action_space) == (theirs.observation_space, theirs.action_space)
    theirs.action_space.seed(0)
    results = [(native.reset(seed=4), theirs.reset(seed=4))]
    for _ in range(40):
        actions = theirs.action_space.sample()
        results.append((native.step(actions), theirs.step(actions)))
        if mode == "Disabled" and (ended := results[-1][1][2] | results[-1][1][3]).any():
            results.append(tuple(envs.reset(options={"reset_mask": ended}) for envs in (native, theirs)))
    for ours, expected in results:
        assert_same(ours[0], expected[0])
        for part, expected_part in zip(ours[1:], expected[1:], strict=True):
            assert_close(part, expected_part)


def test_make_vec_is_native_when_asked_and_otherwise_gymnasiums_own_as_released():
    make = partial(gym.make_vec, "oel/HardReacher-v0", 2)
    for envs in (
        native := make("vector_entry_point"),
        make(gym.VectorizeMode.VECTOR_ENTRY_POINT),
        gym.make_vec(native.spec),
    ):
        assert type(envs) is HardVectorEnv and envs.num_envs == 2
    from_spec = gym.make_vec(gym.make("oel/HardReacher-v0").spec, 2)
    for envs in (make(), make("sync"), make(wrappers=[gym.wrappers.ClipAction]), from_spec):
        assert envs.get_attr("every") == (None, None)
    with pytest.raises(InputError, match="num_envs"):
        gym.make_vec("oel/HardReacher-v0", 10**8, "vector_entry_point")
    with pytest.raises(InputError, match="shape"):
        native.reset(), native.step(np.zeros(2))


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_tasks_wrappers_and_batches_copy(duplicate):
    envs, actions = gym.make_vec("oel/HardAnt-v0", 2, "vector_entry_point", max_episode_steps=3), np.ones((2, 8))
    envs.reset(seed=0), envs.step(actions)
    other = duplicate(envs)
    for _ in range(4):
        assert_same(other.step(actions), envs.step(actions))

    hard = gym.make("oel/HardHopper-v0", max_episode_steps=1)
    remade = gym.make(gym.envs.registration.EnvSpec.from_json(hard.spec.to_json()))
    by_distance = DistanceReward(gym.make("Hopper-v5"), 1e-5)
    for pair in ((hard, duplicate(hard)), (hard, remade), (by_distance, duplicate(by_distance))):
        assert_same(*((env.reset(seed=0), env.step(np.ones(3))) for env in pair))


@pytest.mark.parametrize("task", HARD_TASKS)
def test_a_spec_that_went_through_json_still_makes_a_batch_that_delays(task):
    envs = gym.make_vec(gym.envs.registration.EnvSpec.from_json(gym.spec(f"oel/Hard{task}-v0").to_json()), 2)
    assert envs.get_attr("every") == (None, None)


def test_a_task_whose_arguments_its_spec_does_not_hold_gets_no_batch():
    spec = gym.envs.registration.EnvSpec("Hidden-v0", lambda: HopperEnv(healthy_reward=5))
    assert simulations_of(gym.make(spec), 2) is None and simulations_of(gym.make("Hopper-v5"), 2) is not None


gym.register("LateTrack-v0", lambda: DelayedReward(Track()), max_episode_steps=3, disable_env_checker=True)


def rewards_of(env, steps):
    env.reset()
    return [env.step(1)[1] for _ in range(steps)]


def test_a_registered_time_limit_outside_the_wrapper_pays():
    env = gym.make("LateTrack-v0")
    assert rewards_of(env, 3) == rewards_of(copy.deepcopy(env), 3) == rewards_of(env, 3) == [0, 0, 3]


@pytest.mark.parametrize("limit", [2, 5])
def test_any_outer_time_limit_pays_where_we_make_the_environment(limit):
    assert rewards_of(make_env("LateTrack-v0", max_episode_steps=limit), limit) == [0] * (limit - 1) + [limit]


def test_an_episode_that_outlasts_the_expected_limit_is_refused():
    with pytest.raises(InputError, match="limit of 3 steps"):
        rewards_of(gym.make("LateTrack-v0", max_episode_steps=5), 4)


def test_an_inner_time_limit_may_be_longer_than_the_registered_one():
    env = DelayedReward(gym.make("Pendulum-v1", max_episode_steps=202))
    env.reset(seed=0)
    assert np.flatnonzero([env.step(np.zeros(1))[1] for _ in range(202)]).tolist() == [201]


def test_an_outer_time_limit_that_cannot_be_known_warns_that_rewards_go_unpaid():
    env = gym.wrappers.TimeLimit(DelayedReward(Track()), 2)
    env.reset(), env.step(1), env.step(1)
    with pytest.warns(UserWarning, match="max_episode_steps"):
        env.reset()


@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="needs OSMesa")
def test_a_hard_task_renders_with_no_display():
    program = """
import gymnasium as gym
frames = []
for env_id in ("oel_envs:oel/HardHopper-v0", "Hopper-v5"):
    with gym.make(env_id, render_mode="rgb_array", width=64, height=48) as env:
        env.reset(seed=0)
        frames.append(env.render())
assert frames[0].shape == (48, 64, 3) and frames[0].std() > 10 and (frames[0] == frames[1]).all()
envs = gym.make_vec("oel/HardHopper-v0", 2, "vector_entry_point", render_mode="rgb_array", width=64, height=48)
envs.reset(seed=0)
assert (envs.render()[0] == frames[0]).all()
envs.close()
"""
    subprocess.run([sys.executable, "-c", program], env=os.environ | {"MUJOCO_GL": "osmesa"}, check=True)


def test_every_pays_at_intervals_and_the_rest_at_the_end():
    env = DelayedReward(gym.wrappers.TimeLimit(Track(), 5), every=2)
    env.reset()
    assert [env.step(reward)[1] for reward in (1, 2, 3, 4, 5)] == [0, 3, 0, 7, 5]


def test_ground_is_paid_for_once():
    env = DistanceReward(Track(), stretch=2)
    for _ in range(2):
        env.reset()
        assert [env.step(x)[1] for x in (11.9, 12, 3, 12.5, 18.5, 19)] == [0, 1, 0, 0, 3, 0]


def test_distance_pays_our_walker_and_mujocos():
    walker, script = DistanceReward(gym.make("oel/Walker-v0", level=WalkerLevel()), 5), BipedalWalkerHeuristics()
    (observation, _), rewards, terminated = walker.reset(seed=0), [], False
    while not terminated:
        observation, reward, terminated, _, _ = walker.step(script.step_heuristic(observation))
        rewards.append(reward)
    assert sum(rewards) == 84 // 5 and set(rewards) == {0, 1}

    hopper = DistanceReward(gym.make("Hopper-v5"), 0.001)
    start = hopper.reset(seed=0)[1]["x_position"]
    steps = [hopper.step(np.ones(3)) for _ in range(20)]
    assert sum(step[1] for step in steps) == (max(step[4]["x_position"] for step in steps) - start) // 0.001 > 0


def test_bad_input_is_named():
    with pytest.raises(InputError, match="every"):
        DelayedReward(Track(), every=0)
    with pytest.raises(InputError, match="stretch"):
        DistanceReward(Track(), stretch=float("nan"))
    with pytest.raises(InputError, match="x_position"):
        DistanceReward(gym.make("oel/HardReacher-v0")).reset()
