from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import oel_envs
from oel_envs.agents import ActorCritic, Collector, NetworkConfig, Policy
from oel_envs.agents.policy import save_policies
from oel_envs.errors import InputError
from oel_envs.maze.trail import Trail

STEPS = [(1, 0), (0, 1), (-1, 0), (0, -1)]


def position(env):
    return tuple(env.unwrapped.agent_pos)


def expected(path, direction):
    """The trail's three pictures, from the true positions so far."""
    visits, order = Counter(path), list(dict.fromkeys(path))
    here, forward, rightward = path[-1], np.array(STEPS[direction]), np.array(STEPS[(direction + 1) % 4])
    pictures = np.zeros((3, 3, 3))
    for row, column in np.ndindex(3, 3):
        cell = tuple(here + (row - 1) * forward + (column - 1) * rightward)
        if cell in visits:
            more, later = np.clip(visits[cell] - visits[here], -2, 2) / 2, order.index(cell) - order.index(here)
            pictures[:, row, column] = 1, more, np.sign(later)
    return pictures.ravel()


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.sampled_from([3, 5, 7]), st.sampled_from([3, 7]))
def test_dead_reckoning_agrees_with_the_true_positions(seed, view_size, n_actions):
    env, rng = gym.make("oel/Maze-v0", view_size=view_size, n_actions=n_actions), np.random.default_rng(seed)
    assert Trail.fits(env.observation_space, env.action_space)
    trail, out = Trail(1), np.full((1, Trail.size), np.nan, np.float32)
    for episode in range(2):
        observation, _ = env.reset(seed=seed + episode)
        path = [position(env)]
        for action in rng.choice([2, 2, *range(n_actions)], 100):
            trail.write(observation, out)
            np.testing.assert_array_equal(out[0], expected(path, observation["direction"]))
            trail.follow(observation, np.array([action]))
            observation, _, terminated, _, _ = env.step(action)
            if terminated:
                break
            if position(env) != path[-1]:
                path.append(position(env))
        trail.forget(np.array([True]))


def network_for(env):
    return ActorCritic(env.observation_space, env.action_space, NetworkConfig("gru", 8, 8, trail=True))


def test_each_episode_of_a_batch_starts_with_a_clean_trail():
    network = network_for(gym.make("oel/Maze-v0"))
    envs = oel_envs.make_vec("oel/Maze-v0", 8, "Disabled", max_steps=20)
    rollout = Collector(network, envs, np.random.default_rng(0)).collect(50)
    entered = rollout.inputs[..., network.trail_columns].numpy()[..., :9].sum(-1)
    assert rollout.first[1:].any() and (entered[rollout.first] == 1).all()
    assert entered.max() > 2


def test_a_saved_policy_keeps_its_trail(tmp_path):
    env = gym.make("oel/Maze-v0")
    before = Policy(network_for(env), seed=0)
    save_policies(tmp_path, {"student": before.network})
    after = oel_envs.load_policy(tmp_path)
    after.reset(seed=0)
    assert after.network.config.trail
    observation, _ = env.reset(seed=0)
    for _ in range(30):
        action = before.act(observation)
        assert after.act(observation) == action
        observation = env.step(action)[0]


@pytest.mark.parametrize("env_id", ["CartPole-v1", "MountainCar-v0", "oel/MazeBuilder-v0"])
def test_other_environments_have_no_trail(env_id):
    with pytest.raises(InputError, match="a trail needs"):
        network_for(gym.make(env_id))
