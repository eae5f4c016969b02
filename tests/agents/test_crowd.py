import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector.utils import batch_space

from oel_envs.agents import ActorCritic, Crowd, NetworkConfig

SEEN = gym.spaces.Dict({"flags": gym.spaces.MultiBinary(5), "place": gym.spaces.Box(-50, 50, (3,))})


@pytest.mark.parametrize("memory", ["gru", "none"])
def test_each_member_gets_the_outputs_of_its_own_network(memory):
    networks = [ActorCritic(SEEN, gym.spaces.Discrete(3), NetworkConfig(memory, 8, 6, 4, 0, False), s) for s in (0, 1)]
    for network in networks:
        network.update_statistics(torch.rand(4, 4, 8) * 3, torch.ones(4))
        network.policy_head.weight.data *= 100
    owners, batches = [1, 0, 1], batch_space(SEEN, 3)
    batches.seed(0)
    crowd, steps = Crowd(networks, owners, np.random.default_rng(0)), [batches.sample() for _ in range(5)]
    outputs = np.stack([crowd.outputs(step, np.ones(3, bool)) for step in steps])
    inputs = torch.tensor(np.stack([np.hstack([step["flags"], step["place"]]) for step in steps]))
    for member, network in enumerate(networks[owner] for owner in owners):
        expected = network(inputs[:, [member]], torch.zeros(1, network.memory.state_size), torch.ones(5, 1, 1))[0]
        np.testing.assert_allclose(outputs[:, member], expected.detach(), atol=2e-3)


def test_actions_follow_the_networks_distribution():
    network = ActorCritic(gym.spaces.Discrete(1), gym.spaces.Discrete(2), NetworkConfig("none", 4, 4, 4))
    network.policy_head.bias.data[:] = torch.tensor([0.2, 0.8]).log()
    actions = Crowd([network], [0] * 4000, np.random.default_rng(0)).act(np.zeros(4000, int), np.ones(4000, bool))
    assert actions.mean() == pytest.approx(0.8, abs=0.03)
