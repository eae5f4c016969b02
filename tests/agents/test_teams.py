import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import assert_same

import oel_envs
from oel_envs import InputError
from oel_envs.agents import PPO, Collector, NetworkConfig, PPOConfig, Visit, make_network
from oel_envs.agents.policy import save_policies

RUNNERS = 3


def made(memory="gru", count=8, **config):
    envs = oel_envs.make_vec("worlds:Race-v0", count, "Disabled", runners=RUNNERS)
    layers = NetworkConfig(memory, 16, 16, 8, team=True, **config)
    network = make_network(envs.agent_observation_space, envs.agent_action_space, layers)
    return PPO(network, PPOConfig(sequence_length=8, minibatches=2)), envs, np.random.default_rng(0)


def visited(reads, **config):
    student, envs, rng = made(**config)
    visit = Visit(student, envs, [envs.level_space.sample(rng) for _ in range(8)], rng, reads)
    for _ in range(2):
        visit.collect(24)
    return visit.outcomes()


@pytest.mark.parametrize("action_repeat", [1, 2])
def test_each_agent_has_its_own_episodes(action_repeat):
    for team in visited("all", action_repeat=action_repeat):
        for agent in team.agents:
            steps = agent.rollout
            episodes = np.split(steps.rewards, np.flatnonzero(steps.dones) + 1)[:-1]
            assert agent.returns == pytest.approx([episode.sum() for episode in episodes])
            assert agent.wins == sum(episode[-1] > 0 for episode in episodes)
            assert steps.rewards.all() and (steps.observations[:, 0] < team.level.goal).all()


def test_a_teams_outcome_sums_its_agents_wins_and_averages_the_rest():
    for team in visited("totals"):
        totals = np.array(team.agents)
        assert len(totals) == RUNNERS
        assert team == pytest.approx([*totals[:, :2].sum(0), *totals[:, 2:].mean(0)])


def test_an_agents_mean_value_leaves_out_its_waiting():
    for agent in (agent for team in visited("numbers") for agent in team.agents):
        episodes = np.split(agent.rollout.values, np.flatnonzero(agent.rollout.dones) + 1)[:-1]
        assert agent.mean_value == pytest.approx(np.mean([values.mean() for values in episodes]), abs=1e-6)


def test_an_agent_bootstraps_only_from_its_own_time_out():
    student, envs, rng = made()
    rollout = Collector(student.network, envs, rng).collect(13)
    assert rollout.final_values[11].any() and not rollout.final_values[~rollout.playing].any()
    assert not rollout.final_values[rollout.rewards > 0].any()


@pytest.mark.parametrize("compiled", [True, False])
@pytest.mark.parametrize("memory", ["gru", "none"])
def test_nothing_is_learned_from_agents_that_have_finished(memory, compiled):
    student, envs, rng = made(memory, compiled=compiled)
    rollout, other = Collector(student.network, envs, rng).collect(24), student.copy()
    waiting = ~rollout.playing
    assert 0.1 < waiting.mean() < 0.9
    student.update(rollout, np.random.default_rng(1))
    rollout.inputs[torch.from_numpy(waiting)] = 7
    rollout.rewards[waiting] = rollout.values[waiting] = rollout.log_probs[waiting] = -3
    other.update(rollout, np.random.default_rng(1))
    assert_same(other.state(), student.state())


def test_training_replays_each_agents_memory():
    student, envs, rng = made()
    student.network.policy_head.weight.data *= 100  # So that any slip in the memory shows in the probabilities.
    collector = Collector(student.network, envs, rng)
    collector.collect(5)
    learner = PPO(student.network, PPOConfig(learning_rate=0, sequence_length=8))
    assert learner.update(collector.collect(24), rng)["approx_kl"] < 1e-7


def test_a_team_learns():
    student, envs, rng = made(count=16)
    collector, rates = Collector(student.network, envs, rng), []
    for _ in range(30):
        rollout = collector.collect(16)
        student.update(rollout, rng, 5)
        rates.append((rollout.rewards > 0).sum() / (rollout.ended & rollout.playing).sum())
    assert rates[0] < 0.6 and rates[-1] > 0.95


def test_a_saved_teams_policy_plays_one_agent_or_all(tmp_path):
    save_policies(tmp_path, {"team": made()[0].network})
    policy, env = oel_envs.load_policy(tmp_path), gym.make("worlds:Race-v0")
    observations, _ = env.reset(seed=0)
    assert policy.act(observations) in env.action_space
    with pytest.raises(InputError, match="3 observations"):
        policy.act(observations[0])
    policy.reset()
    assert policy.act(observations[0]) in env.unwrapped.agent_action_space
