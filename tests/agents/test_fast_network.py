import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from oel_envs.agents import PPO, Actor, ActorCritic, NetworkConfig, PPOConfig, Rollout
from oel_envs.agents.fast.network import compiled_forward, unserved_reason

GRID = spaces.Box(0, np.tile([10, 5, 2], (3, 3, 1)), dtype=np.uint8)
MIXED = spaces.Dict(direction=spaces.Discrete(4), image=GRID, place=spaces.Box(-50, 50, (2,)))


def is_served(network):
    return unserved_reason(network) is None


def stepped(network, steps, count):
    actor, rollout = Actor(network, count, np.random.default_rng(0)), Rollout(network, steps, count)
    (observations := batch_space(network.observation_space, count)).seed(0)
    for _ in range(steps):
        actor.act(observations.sample(), rollout)
    return rollout.inputs


@pytest.mark.parametrize("memory", ["gru", "none"])
@pytest.mark.parametrize(
    ("seen", "acted", "one_hot"),
    [
        (MIXED, spaces.Discrete(3), False),
        (MIXED, spaces.MultiDiscrete([9, 8]), True),
        (spaces.Box(-9, 9, (5,)), spaces.Box(-1, 1, (2,)), False),
    ],
)
def test_the_compiled_network_and_its_gradients_equal_the_plain_one(memory, seen, acted, one_hot):
    torch.manual_seed(0)
    network = ActorCritic(seen, acted, NetworkConfig(memory, 32, 80, 8, one_hot=one_hot))
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    inputs = stepped(network, 5, 7)
    network.update_statistics(inputs, torch.full([3], 30.0))
    state, keep = torch.rand(7, network.memory.state_size), (torch.rand(5, 7, 1) > 0.3).float()
    weights, results = torch.randn(35, network.distribution.size + 1), []
    assert is_served(network)
    for forward in (compiled_forward(network), network):
        outputs, values, last = forward(inputs, state, keep)
        loss = (torch.column_stack([outputs, values]) * weights).sum()
        results.append(
            (outputs, values, last, torch.autograd.grad(loss, list(network.parameters()), allow_unused=True))
        )
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("clip_values", [False, True])
@pytest.mark.parametrize("acted", [spaces.Discrete(7), spaces.Box(-1, 1, (2,))])
def test_the_compiled_loss_has_the_gradient_and_the_report_of_the_plain_one(acted, clip_values):
    torch.manual_seed(0)
    network = ActorCritic(MIXED, acted, NetworkConfig("gru", 16, 16, 8))
    for parameter in network.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    network.value_scale.fill_(3)
    learner = PPO(network, PPOConfig(entropy_weight=0.3, clip_values=clip_values))
    states, inputs = torch.rand(20, 16), stepped(network, 5, 20)
    outputs, values, _ = (part.detach() for part in network(inputs, states, torch.ones(5, 20, 1)))
    actions, log_probs = map(torch.from_numpy, network.distribution.sample(outputs, np.random.default_rng(0)))
    # The old numbers are far enough off for about half of the steps to be clipped.
    old = [torch.rand(100) > 0.2, log_probs + 0.3 * torch.randn(100), values + torch.randn(100)]
    numbers, results = torch.stack([*old, torch.randn(100), values + torch.randn(100)], 1).float(), []
    for loss_of in (learner._fast_loss, learner.loss):
        loss, report = loss_of(network, states, inputs.flatten(0, 1), actions, numbers)
        results.append((report.float(), torch.autograd.grad(loss, list(network.parameters()))))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_codes_are_read_as_categories():
    network = ActorCritic(
        spaces.Box(0, 3, (1, 2, 1), np.uint8),
        spaces.Discrete(2),
        NetworkConfig("none", 4, 0, 4, 0, False, one_hot=True),
    )
    assert network.encode(torch.tensor([[0.0, 3], [2, 1], [9, 0]])).tolist() == [
        [0, 0, 0, 0, 0, 1],
        [0, 1, 0, 1, 0, 0],
        [0] * 6,
    ]


def test_a_network_that_was_changed_in_any_way_is_not_served(monkeypatch):
    class Own(ActorCritic):
        pass

    def made(network_type=ActorCritic):
        return network_type(GRID, spaces.Discrete(2), NetworkConfig())

    patched, hooked = made(), made()
    patched.memory.forward = lambda *inputs: None
    hooked.heads.register_forward_hook(print)
    assert is_served(made()) and not any(map(is_served, [made(Own), patched, hooked]))
    monkeypatch.setattr(ActorCritic, "forward", lambda *inputs: None)
    assert not is_served(made())
