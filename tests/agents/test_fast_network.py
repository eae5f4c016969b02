import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import batch_space

from oel_envs.agents import PPO, Actor, ActorCritic, NetworkConfig, PPOConfig, Rollout, plain_path_reason
from oel_envs.agents.distributions import Categorical
from oel_envs.agents.fast.network import compiled_forward, unserved_reason
from oel_envs.agents.memory import GRU
from oel_envs.agents.policy import load_policy, save_policies

GRID = spaces.Box(0, np.tile([10, 5, 2], (3, 3, 1)), dtype=np.uint8)
MIXED = spaces.Dict(direction=spaces.Discrete(4), image=GRID, place=spaces.Box(-50, 50, (2,)))


def stepped(network, steps, count):
    actor, rollout = Actor(network, count, np.random.default_rng(0)), Rollout(network, steps, count)
    (observations := batch_space(network.observation_space, count)).seed(0)
    for _ in range(steps):
        actor.act(observations.sample(), rollout)
    rollout.rewards[:] = actor.rng.normal(size=(steps, count))
    return rollout


@pytest.mark.parametrize(("memory", "widths"), [("gru", (32, 80, 8)), ("gru", (5, 21, 3)), ("none", (17, 70, 9))])
@pytest.mark.parametrize(
    ("seen", "acted", "one_hot"),
    [
        (MIXED, spaces.Discrete(3), False),
        (MIXED, spaces.MultiDiscrete([9, 8]), True),
        (spaces.Box(-9, 9, (5,)), spaces.Box(-1, 1, (2,)), False),
    ],
)
def test_the_compiled_network_and_its_gradients_equal_the_plain_one(memory, widths, seen, acted, one_hot):
    torch.manual_seed(0)
    network = ActorCritic(seen, acted, NetworkConfig(memory, *widths, one_hot=one_hot))
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    inputs = stepped(network, 5, 7).inputs
    network.update_statistics(inputs, torch.full([3], 30.0))
    state, keep = torch.rand(7, network.memory.state_size), (torch.rand(5, 7, 1) > 0.3).float()
    weights, results = torch.randn(35, network.distribution.size + 1), []
    assert unserved_reason(network) is None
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
    states, inputs = torch.rand(20, 16), stepped(network, 5, 20).inputs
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


def student(learner=PPO, **config):
    return learner(ActorCritic(MIXED, spaces.Discrete(3), NetworkConfig("gru", 16, 16, 8, **config)), PPOConfig())


def updated(learner):
    learner.update(stepped(learner.network, 4, 8), np.random.default_rng(0))
    return learner.network.arrays()


@pytest.mark.parametrize("on_class", [False, True])
@pytest.mark.parametrize(
    ("part", "cls", "name"),
    [
        (lambda learner: learner.network.memory, GRU, "cell"),
        (lambda learner: learner.network.distribution, Categorical, "assess"),
        (lambda learner: learner.network, ActorCritic, "normalise"),
        (lambda learner: learner.network.heads, torch.nn.Linear, "forward"),
        (lambda learner: learner, PPO, "loss"),
    ],
)
def test_a_replaced_method_is_called_and_named(part, cls, name, on_class, monkeypatch):
    learner, calls = student(), []
    assert plain_path_reason(learner) is None
    own = getattr(owner := cls if on_class else part(learner), name)
    monkeypatch.setattr(owner, name, lambda *given: calls.append(torch.is_grad_enabled()) or own(*given))
    updated(learner)
    assert any(calls) and plain_path_reason(learner) == f"{cls.__name__}.{name} is replaced"


@pytest.mark.parametrize("kind", ["forward", "forward_pre", "full_backward"])
def test_a_hook_is_called(kind):
    learner, calls = student(), []
    getattr(learner.network.policy_head, f"register_{kind}_hook")(
        lambda *_: calls.append(torch.is_inference_mode_enabled())
    )
    updated(learner)
    assert False in calls and plain_path_reason(learner) == "Linear has a hook"


def test_a_layer_of_another_shape_takes_the_plain_path():
    learner = student()
    learner.network.heads = torch.nn.Linear(16, 16, bias=False)
    assert plain_path_reason(learner) == "a layer is replaced"


@pytest.mark.parametrize("term", ["memory", "gradient"])
def test_a_term_of_ones_own_loss_is_learned_from(term):
    class Penalised(PPO):
        weight = 0

        def loss(self, forward, states, inputs, actions, numbers):
            _, values, penalised = forward(inputs[None, : len(states)], states, torch.ones(1, len(states), 1))
            if term == "gradient":
                (penalised,) = torch.autograd.grad(values.sum(), self.network.encoder.bias, create_graph=True)
            loss, report = super().loss(forward, states, inputs, actions, numbers)
            return loss + self.weight * penalised.square().mean(), report

    without = updated(student(Penalised))
    Penalised.weight = 1000
    assert (updated(student(Penalised))["memory.recurrent"] != without["memory.recurrent"]).all()


def test_the_forced_plain_path_runs_no_kernel_and_learns_alike(monkeypatch):
    compiled, plain = updated(student()), student(compiled=False)
    for twin in (
        "fast.passes.forward",
        "memory.gru_sequence",
        "optimiser.newton_schulz",
        "ppo.compiled_loss",
    ):
        monkeypatch.setattr(f"oel_envs.agents.{twin}", None)
    torch.testing.assert_close(updated(plain), compiled, atol=1e-3, rtol=0)


def test_a_saved_policy_does_not_keep_how_it_was_run(tmp_path):
    save_policies(tmp_path, {"agent": student(compiled=False).network})
    assert load_policy(tmp_path).network.config.compiled
