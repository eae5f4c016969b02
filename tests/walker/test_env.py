import copy
import pickle
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.box2d.bipedal_walker import BipedalWalkerHeuristics
from gymnasium.vector import AutoresetMode
from helpers import assert_same

from oel_envs import InputError, WalkerLevel
from oel_envs.walker.drawing import draw_course
from oel_envs.walker.terrain import Terrain

backends = pytest.mark.parametrize("backend", ["box2d", "batched"])


@backends
@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_vector_env_equals_single_envs(backend, mode):
    native = gym.make_vec("oel/Walker-v0", 3, autoreset_mode=mode, max_steps=70, backend=backend)
    singles = gym.make_vec("oel/Walker-v0", 3, "sync", {"autoreset_mode": mode}, max_steps=70, backend=backend)
    assert_same(native.reset(seed=0), singles.reset(seed=0))
    native.action_space.seed(0)
    endings = np.zeros(2)
    for _ in range(300):
        actions = native.action_space.sample()
        ours = native.step(actions)
        assert_same(ours[:4], singles.step(actions)[:4])
        endings += np.sum(ours[2:4], 1)
    assert endings.all()


def test_box2d_is_the_default_and_the_resets_seed_changes_only_the_push():
    assert gym.make("oel/Walker-v0").unwrapped.backend == "box2d"
    assert len(gym.make_vec("oel/Walker-v0", 2).episodes.physics.worlds) == 2
    env = gym.make("oel/Walker-v0", level=WalkerLevel(roughness=5, stump_height=(1, 2)))
    (first, first_info), (second, second_info) = env.reset(seed=0), env.reset(seed=1)
    assert first_info == second_info and first[2] != second[2]
    np.testing.assert_allclose(first[14:], second[14:], atol=1e-3)


@backends
@pytest.mark.parametrize(("wasted_effort", "succeeds"), [(0, True), (200, False)])
def test_success_is_the_finish_with_230_or_more(backend, wasted_effort, succeeds):
    env, script = gym.make("oel/Walker-v0", level=WalkerLevel(), backend=backend), BipedalWalkerHeuristics()
    observation, _ = env.reset(seed=0)
    env.unwrapped.episodes._returns -= wasted_effort
    total, terminated = 0, False
    while not terminated:
        observation, reward, terminated, truncated, info = env.step(script.step_heuristic(observation))
        total += reward
        assert not truncated and (terminated or not info["is_success"])
    assert 280 < total < 350 and info["is_success"] == succeeds


@backends
@pytest.mark.parametrize("action", [[0, 0, 0], [0, 0, 0, np.nan], [[0, 0], [0, 0]], [0, 0, 0, np.inf], "walk"])
def test_a_bad_action_is_refused_and_changes_nothing(backend, action):
    envs = [gym.make("oel/Walker-v0", backend=backend).unwrapped for _ in range(2)]
    for env in envs:
        env.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        envs[0].step(action)
    assert_same(*(env.step([1, 0, 0, 1]) for env in envs))


def test_both_backends_draw_the_same_picture_and_it_moves():
    level = WalkerLevel(roughness=2, pit_gap=(1, 3), stump_height=(1, 2))
    frames = []
    for backend in ("box2d", "batched"):
        env = gym.make("oel/Walker-v0", level=level, backend=backend, render_mode="rgb_array")
        env.reset(seed=0)
        frames.append(env.render())
        for _ in range(5):
            env.step([1, 0, -1, 0])
    assert frames[0].shape == (400, 600, 3) and level.draw().shape == (200, 1200, 3)
    assert (frames[0] != frames[1]).mean() < 0.1 * (env.render() != frames[1]).mean()


@pytest.mark.parametrize(("deep_points", "fills_the_width"), [(3, True), (100, False)])
def test_a_crevasse_does_not_shrink_a_courses_picture_but_a_cliff_does(deep_points, fills_the_width):
    ground = list(WalkerLevel().terrain().ground)
    ground[100 : 100 + deep_points] = [(x, y - 100) for x, y in ground[100 : 100 + deep_points]]
    picture = draw_course(Terrain(tuple(ground)))
    sky, lower_right = picture[0, -1], picture[-1, -5]
    assert (lower_right != sky).any() == fills_the_width


@backends
@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_from_the_middle_of_an_episode(backend, make, duplicate):
    env = make("oel/Walker-v0", backend=backend, start_jitter=0.05).unwrapped
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(20):
        env.step(env.action_space.sample())
    other = duplicate(duplicate(env))
    for _ in range(20):
        action = env.action_space.sample()
        assert_same(other.step(action), env.step(action))
    assert_same(other.reset(), env.reset())


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_an_assigned_attribute_works_or_refuses(make):
    env, made_so = make("oel/Walker-v0").unwrapped, make("oel/Walker-v0", start_jitter=0.1).unwrapped
    env.max_steps, env.start_jitter = 2, 0.1
    assert_same(env.reset(seed=0), made_so.reset(seed=0))
    assert [bool(env.step(env.action_space.sample())[3]) for _ in range(2)] == [False, True]
    with pytest.raises(InputError, match="start_jitter"):
        env.start_jitter = 1
    for name, value in (("backend", "batched"), ("max_pit_gap", 3)):
        with pytest.raises(AttributeError, match=f"{name} cannot be changed"):
            setattr(env, name, value)


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_only_the_box2d_backend_needs_box2d(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "Box2D", None)
    env = make("oel/Walker-v0", backend="batched")
    assert env.reset(seed=0)[0] in env.observation_space
    with pytest.raises(ModuleNotFoundError, match=r"\[box2d\]"):
        make("oel/Walker-v0")
