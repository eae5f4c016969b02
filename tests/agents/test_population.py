import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.vector.utils import batch_space
from poet_parts import Pushing

import oel_envs
from oel_envs.agents import Actor, ActorCritic, NetworkConfig, PopulationActor
from oel_envs.agents.fast.crowd import CompiledNetworks

SEEN = gym.spaces.Dict({"flags": gym.spaces.MultiBinary(5), "place": gym.spaces.Box(-50, 50, (3,))})


class Unchanged(ActorCritic):
    pass


def trained_look(network):
    network.update_statistics(torch.rand(4, 4, network.input_size) * 3, torch.ones(4))
    network.policy_head.weight.data *= 100
    return network


@pytest.mark.parametrize("network_type", [ActorCritic, Pushing])
@pytest.mark.parametrize("memory", ["gru", "lstm", "none"])
def test_each_member_acts_by_its_own_network(memory, network_type):
    config, actions = NetworkConfig(memory, 8, 6, 4, 0, False), gym.spaces.Box(-np.inf, np.inf, (3,))
    networks = [
        trained_look(made(SEEN, actions, config, seed)) for seed, made in enumerate([ActorCritic, network_type])
    ]
    for network in networks:
        network.distribution.log_std.data[:] = -12
    owners, batches = [1, 0, 1], batch_space(SEEN, 3)
    batches.seed(0)
    crowd, steps = PopulationActor(networks, owners, np.random.default_rng(0)), [batches.sample() for _ in range(5)]
    outputs = np.stack([crowd.act(step, np.ones(3, bool)) for step in steps])
    inputs = torch.tensor(np.stack([np.hstack([step["flags"], step["place"]]) for step in steps]))
    for member, network in enumerate(networks[owner] for owner in owners):
        expected = network(inputs[:, [member]], torch.zeros(1, network.memory.state_size), torch.ones(5, 1, 1))[0]
        np.testing.assert_allclose(outputs[:, member], expected.detach(), atol=2e-3)


def test_a_network_that_is_not_to_be_compiled_takes_the_plain_path():
    assert not CompiledNetworks.fits(ActorCritic(SEEN, gym.spaces.Discrete(2), NetworkConfig(compiled=False)))


@pytest.mark.parametrize("memory", ["gru", "none"])
def test_the_compiled_and_the_plain_path_act_alike_while_members_drop_out(memory):
    actors, batches = [], batch_space(SEEN, 4)
    for network_type in (ActorCritic, Unchanged):
        torch.manual_seed(0)
        config = NetworkConfig(memory, 8, 6, 4)
        networks = [trained_look(network_type(SEEN, gym.spaces.Box(-1, 1, (2,)), config, seed)) for seed in (0, 1)]
        for network in networks:
            network.distribution.log_std.data[:] = -12
        assert CompiledNetworks.fits(networks[0]) == (network_type is ActorCritic)
        actors.append(PopulationActor(networks, [1, 0, 0, 1], np.random.default_rng(0)))
    batches.seed(0)
    for step in range(6):
        seen, playing = batches.sample(), np.array([6, 2, 3, 6]) > step
        np.testing.assert_allclose(*(actor.act(seen, playing)[playing] for actor in actors), atol=5e-3)


@pytest.mark.parametrize("network_type", [ActorCritic, Unchanged])
def test_a_population_reads_the_trail_as_a_single_actor_does(network_type):
    envs, rng = oel_envs.make_vec("oel/Maze-v0", 2), np.random.default_rng(0)
    config = NetworkConfig("none", 8, 16, 8, trail=True)
    network = network_type(envs.single_observation_space, envs.single_action_space, config)
    network.policy_head.weight.data *= 1e8
    population, single, seen = PopulationActor([network], [0, 0], rng), Actor(network, 2, rng), envs.reset(seed=0)[0]
    for _ in range(20):
        actions = single.act(seen)
        assert population.act(seen, np.ones(2, bool)).tolist() == actions.tolist()
        seen = envs.step(actions)[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda network: network.heads.register_forward_hook(lambda *_: None),
        lambda network: setattr(network, "encoder", torch.nn.Sequential(network.encoder)),
        lambda network: setattr(network, "policy_head", torch.nn.Linear(4, 2, bias=False)),
    ],
)
def test_a_changed_stock_network_takes_the_plain_path(change):
    network = ActorCritic(SEEN, gym.spaces.Discrete(2), NetworkConfig("none", 4, 4, 4))
    change(network)
    assert not CompiledNetworks.fits(network)


@pytest.mark.parametrize("network_type", [ActorCritic, Unchanged])
def test_actions_follow_the_networks_distribution(network_type):
    network = network_type(gym.spaces.Discrete(1), gym.spaces.Discrete(2), NetworkConfig("none", 4, 4, 4))
    network.policy_head.bias.data[:] = torch.tensor([0.2, 0.8]).log()
    actions = PopulationActor([network], [0] * 4000, np.random.default_rng(0)).act(
        np.zeros(4000, int), np.ones(4000, bool)
    )
    assert actions.mean() == pytest.approx(0.8, abs=0.03)
