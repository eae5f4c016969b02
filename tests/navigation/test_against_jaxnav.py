"""Episodes that record_jaxnav.py took from jaxmarl 0.2.0, played again here."""

from pathlib import Path
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from oel_envs import NavigationLevel, navigation_v0


def read_episodes(path):
    episodes = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            name, part = key.split("/")
            setattr(episodes.setdefault(name, SimpleNamespace()), part, array)
    return episodes


EPISODES = read_episodes(Path(__file__).with_name("jaxnav_episodes.npz"))


def level_of(episode):
    walls = ["".join(row) for row in np.where(episode.walls, "#", ".")]
    return NavigationLevel(walls=walls, starts=episode.starts, goals=episode.goals)


def assert_same_observations(ours, points, rest):
    """Rounding decides where a point lies on the very edge of a wall, so a rare beam may differ."""
    ours = np.array(ours)
    assert np.mean(abs(ours[:, :200] - (points / 119 - 0.5)) > 1e-6) < 5e-4
    np.testing.assert_allclose(ours[:, 200:], rest, atol=1e-4)


@pytest.mark.parametrize("name", [name for name in EPISODES if name.startswith("1-")])
def test_one_robot_equals_jaxnav(name):
    episode, env = EPISODES[name], gym.make("oel/Navigation-v0")
    seen = [env.reset(options={"level": level_of(episode)})[0]]
    for step, (action,) in enumerate(episode.actions):
        observation, reward, terminated, truncated, info = env.step(action)
        seen.append(observation)
        (arrived,), (crashed,) = episode.arrived[step], episode.crashed[step]
        assert reward == pytest.approx(episode.rewards[step, 0], abs=1e-5)
        assert (terminated, truncated, info["is_success"]) == (arrived or crashed, step == 499, arrived)
    assert_same_observations(seen, episode.points[:, 0], episode.rest[:, 0])


@pytest.mark.parametrize("name", [name for name in EPISODES if name.startswith("4-")])
def test_four_robots_equal_jaxnav(name):
    episode, env = EPISODES[name], navigation_v0.parallel_env(num_robots=4)
    seen = list(env.reset(options={"level": level_of(episode)})[0].values())
    places = [(0, robot) for robot in range(4)]
    for step, actions in enumerate(episode.actions):
        playing = {agent: env.possible_agents.index(agent) for agent in env.agents}
        observations, rewards, ended, _, infos = env.step({agent: actions[robot] for agent, robot in playing.items()})
        for agent, robot in playing.items():
            seen.append(observations[agent])
            places.append((step + 1, robot))
            arrived, crashed = episode.arrived[step, robot], episode.crashed[step, robot]
            assert rewards[agent] == pytest.approx(episode.rewards[step, robot], abs=1e-5)
            assert (ended[agent], infos[agent]["is_success"]) == (arrived or crashed, arrived)
    assert not env.agents
    places = tuple(np.transpose(places))
    assert_same_observations(seen, episode.points[places], episode.rest[places])


def test_the_record_has_robots_that_are_hit_after_their_goal_while_others_play_on():
    def is_hit_late(episode):
        has_arrived, others_play = episode.arrived[:-1], ~(episode.arrived | episode.crashed)[:-1].all(1, keepdims=True)
        return (has_arrived & ~episode.crashed[:-1] & episode.crashed[1:] & others_play).any()

    assert sum(map(is_hit_late, EPISODES.values())) >= 2
