import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space
from helpers import assert_same

import oel_envs
from oel_envs.agents import PPO, Actor, ActorCritic, Collector, NetworkConfig, Policy, PPOConfig, Rollout
from oel_envs.agents.memory import GRU
from oel_envs.agents.policy import save_policies

OBSERVATIONS = [
    spaces.Box(0, 255, (6, 5, 3), np.uint8),
    spaces.Box(-np.inf, np.inf, (4,), np.float64),
    spaces.Discrete(3, start=-1),
    spaces.Dict(a=spaces.Box(0, 9, (4, 4, 2), np.uint8), b=spaces.Tuple([spaces.MultiBinary(2), spaces.Box(-5, 5)])),
]
ACTIONS = [spaces.Discrete(3, start=2), spaces.MultiDiscrete([2, 5]), spaces.Box(-3, 0, (2, 2))]


@pytest.mark.parametrize("observation_space", OBSERVATIONS)
@pytest.mark.parametrize("action_space", ACTIONS)
@pytest.mark.parametrize(
    "config", [NetworkConfig(), NetworkConfig("lstm", 8, 0, conv_filters=2), NetworkConfig("none")]
)
def test_any_spaces_can_be_acted_in_learned_from_and_saved(observation_space, action_space, config, tmp_path):
    network, rng = ActorCritic(observation_space, action_space, config), np.random.default_rng(0)
    actor, rollout, observations = Actor(network, 3, rng), Rollout(network, 4, 3), batch_space(observation_space, 3)
    for _ in range(4):
        assert actor.act(observations.sample(), rollout) in batch_space(action_space, 3)
    rollout.rewards[:] = 100 * rng.normal(size=(4, 3))
    before = network.arrays()
    PPO(network, PPOConfig()).update(rollout, rng)
    assert all((network.arrays()[name] != before[name]).any() for name, _ in network.named_parameters())

    save_policies(tmp_path, {"agent": network})
    policies = [oel_envs.load_policy(tmp_path, seed=1), Policy(pickle.loads(pickle.dumps(network)), seed=1)]
    original, trained = Policy(network, seed=1), network.arrays()
    for observation in [observation_space.sample() for _ in range(10)]:
        assert_same([policy.act(observation) for policy in policies], [original.act(observation)] * 2)
    assert_same(policies[0].network.arrays(), trained)


def test_the_gru_and_its_gradients_equal_torchs_with_resets_in_mid_sequence():
    torch.manual_seed(0)
    ours, theirs = GRU(3, 4).double(), torch.nn.GRUCell(3, 4).double()
    halved = torch.tensor([1.0] * 8 + [0.5] * 4)  # Our candidate is tanh(x / 2).
    with torch.no_grad():
        ours.recurrent.copy_(theirs.weight_hh.T / halved)
        ours.from_input.weight.copy_(theirs.weight_ih / halved[:, None])
        ours.from_input.bias.copy_(theirs.bias_ih / halved)
        theirs.bias_hh.zero_()
    inputs, state, weights = torch.randn(7, 5, 3).double().requires_grad_(), *torch.randn(2, 5, 4).double()
    keep = (torch.rand(7, 5, 1) > 0.3).double()

    outputs, _ = ours(inputs, state, keep)
    expected = torch.stack([state := theirs(step, state * kept) for step, kept in zip(inputs, keep, strict=True)])
    torch.testing.assert_close(outputs, expected)
    gradients = torch.autograd.grad((outputs * weights).sum(), [inputs, ours.recurrent])
    expected_gradients = torch.autograd.grad((expected * weights).sum(), [inputs, theirs.weight_hh])
    torch.testing.assert_close(gradients, (expected_gradients[0], expected_gradients[1].T * halved))


@pytest.mark.parametrize("memory", ["gru", "lstm"])
def test_training_replays_the_memory_that_acting_had(memory):
    envs = oel_envs.make_vec("oel/Maze-v0", 16, "Disabled", size=3, n_walls=1, max_steps=9)
    network = ActorCritic(envs.single_observation_space, envs.single_action_space, NetworkConfig(memory, 16))
    network.policy_head.weight.data *= 300  # So that any slip in the memory shows in the probabilities.
    player = Collector(network, envs, np.random.default_rng(0))
    player.collect(5)
    report = PPO(network, PPOConfig(learning_rate=0, sequence_length=8)).update(player.collect(24), player.actor.rng)
    assert report["approx_kl"] < 1e-7


def test_a_reset_policy_remembers_nothing():
    env = gym.make("oel/Maze-v0")
    network = ActorCritic(env.observation_space, env.action_space, NetworkConfig())
    used, fresh = (Actor(network, 1, np.random.default_rng(0)) for _ in range(2))
    observation, _ = env.reset(seed=0)
    used.act(observation)
    assert used.values(observation) != fresh.values(observation)
    used.forget(np.array([True]))
    assert used.values(observation) == fresh.values(observation)
