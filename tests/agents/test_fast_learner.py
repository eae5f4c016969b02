"""The compiled update equals `TD3.update`, and never stands in for anything else."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from oel_trainers import erl
from torch import nn

from oel_envs import InputError
from oel_envs.agents import torch_seeded
from oel_envs.agents.off_policy import TD3, Batch, Embeddings, weights_of
from oel_envs.agents.off_policy.td3 import unscaled

DDPG = {"policy_frequency": 1, "policy_noise": 0}


def learner_of(actor=erl.Actor, critic=erl.Critic, critics=2, kind=TD3, embedding=0, **settings):
    with torch_seeded(0):
        networks = actor(3, 2, 20), nn.ModuleList(critic(3, 2 + embedding, 9, 17) for _ in range(critics))
        settings |= {"embeddings": Embeddings(3, 2, embedding)} if embedding else {}
    return kind(*networks, tau=0.3, weight_decay=3, saturation_penalty=0.1, **settings)


def learn(learner):
    with torch_seeded(0):  # The large rewards have the gradient clipped.
        normal = partial(torch.randn, 13)
        batches = [
            Batch(normal(3), normal(2), n * normal(1), normal(3), torch.rand(13, 1), normal(3)) for n in (1, 99, 1, 1)
        ]
    learner.learn(batches, 1.0, np.random.default_rng(0))


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"critic": erl.BranchedCritic, "critics": 1, **DDPG},
        {"critic": erl.BranchedCritic, "actor": erl.TanhActor},
        {"embedding": 5, "pessimism": 0.5, "rescale": True},
        {"embedding": 16, "critic": erl.BranchedCritic},
    ],
)
def test_the_compiled_update_equals_the_plain_one_even_in_turns(settings):
    ours, plain = learner_of(**settings), learner_of(**settings, compiled=False)
    before = weights_of(ours.actor)
    for ours.compiled in (True, False, True):
        assert (ours.plain_path is None) == ours.compiled and plain.plain_path
        learn(ours), learn(plain)
    assert ours.updates == plain.updates == 12 and np.abs(weights_of(ours.actor) - before).max() > 2e-3
    torch.testing.assert_close(ours.state()["networks"], plain.state()["networks"], atol=2e-5, rtol=1e-3)
    torch.testing.assert_close(ours.state()["optimisers"], plain.state()["optimisers"], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize("compiled", [True, False])
def test_a_rescaled_critic_weighs_a_later_penalty_in_full(compiled):
    learner = learner_of(rescale=True, compiled=compiled, critic_learning_rate=0.02, policy_noise=0)
    learner.critic_optimiser.param_groups[0]["weight_decay"] = 0
    states, last = torch.eye(3).repeat(8, 1), torch.eye(3)[2].expand(24, 3)
    rewards, discounts = (torch.tensor(row).repeat(8)[:, None] for row in ([2.0, 3, -100], [0.0, 0.5, 0]))
    learner.actor_learning_starts, actions = 10**6, learner.actor(states).detach()
    for annealing in (1, 0.3, 0.1):
        batches = [Batch(states, actions, rewards, last, discounts, last)] * 60
        learner.learn(batches, annealing, np.random.default_rng(0))
    values = unscaled(learner.critics[0](states, actions))[:3, 0]
    assert values.tolist() == pytest.approx([2, 3 - 0.5 * 100, -100], rel=0.15)


@pytest.mark.parametrize("compiled", [True, False])
def test_values_are_rescaled_only_from_the_first_large_penalty_on(compiled):
    ours, linear, resumed = (learner_of(rescale=rescale, compiled=compiled) for rescale in (True, False, True))
    states, discounts, alike = torch.eye(3), torch.full((3, 1), 0.99), []
    for reward in (-9.0, 100.0, -11.0, -2.0):
        for learner in (ours, linear):
            batch = Batch(states, states[:, :2], torch.full((3, 1), reward), states, discounts, states)
            learner.learn([batch], 1.0, np.random.default_rng(0))
        resumed.load_state(ours.state())
        alike.append(np.array_equal(weights_of(ours.critics), weights_of(linear.critics)))
        assert resumed.is_rescaled == (not alike[-1]) and not linear.is_rescaled
    assert alike == [True, True, False, False]


def test_the_rewards_that_update_is_given_decide_on_rescaling():
    class Clipped(TD3):
        def update(self, batch):
            super().update(batch._replace(rewards=batch.rewards.clamp(-1, 1)))

    states, direct = torch.eye(3), learner_of(rescale=True)
    batch = Batch(states, states[:, :2], torch.full((3, 1), -11.0), states, torch.full((3, 1), 0.99), states)
    direct.update(batch)
    clipped = Clipped(direct.actor, direct.critics, rescale=True)
    clipped.learn([batch], 1.0, np.random.default_rng(0))
    assert direct.is_rescaled and not clipped.is_rescaled


class Doubting(TD3):
    def update(self, batch):
        super().update(batch._replace(rewards=-batch.rewards))


class Swapped(erl.Critic):
    def forward(self, observations, actions):
        return super().forward(actions, observations)


def with_layer(number, layer):
    def make(*sizes):
        actor = erl.Actor(*sizes)
        actor[number] = copy.deepcopy(layer)
        return actor

    return {"actor": make}


@pytest.mark.parametrize(
    "own",
    [
        {"kind": Doubting},
        {"critic": Swapped},
        with_layer(2, nn.GELU()),
        with_layer(2, nn.ELU(0.5)),
        with_layer(1, nn.LayerNorm(20, eps=0.1)),
        with_layer(0, nn.Linear(3, 20, bias=False)),
    ],
)
def test_a_replaced_part_takes_the_plain_path(own):
    ours, plain = learner_of(**own), learner_of(**own, compiled=False)
    learn(ours), learn(plain)
    assert ours.plain_path and ours.updates == 4
    assert np.array_equal(weights_of(ours.critics), weights_of(plain.critics))


@pytest.mark.parametrize(
    "change",
    [
        lambda learner: learner.actor[0].register_forward_hook(lambda *_: None),
        lambda learner: learner.critics[1].register_forward_pre_hook(lambda *_: None),
        lambda learner: learner.actor[0].weight.register_hook(lambda gradient: -gradient),
        lambda learner: learner.actor[0].requires_grad_(False),
        lambda learner: learner.target_actor.__setitem__(2, nn.Tanh()),
        lambda learner: learner.actor_optimiser.param_groups[0].update(betas=(0.5, 0.9)),
        lambda learner: setattr(learner, "critic_optimiser", torch.optim.SGD(learner.critics.parameters())),
        lambda learner: setattr(learner, "target_actor", learner.actor),
        lambda learner: setattr(learner, "update", lambda batch: None),
        lambda learner: learner.embeddings.dynamics.__setitem__(2, nn.Tanh()),
        lambda learner: setattr(learner.target_embeddings, "of_state", lambda observations: None),
        lambda learner: learner.embedding_optimiser.param_groups[0].update(eps=0.1),
    ],
)
def test_a_learner_that_was_changed_while_it_ran_takes_the_plain_path(change):
    learner = learner_of(embedding=4)
    assert learner.plain_path is None
    change(learner)
    assert learner.plain_path


def test_an_update_that_is_replaced_on_the_class_takes_the_plain_path(monkeypatch):
    monkeypatch.setattr(TD3, "update", lambda self, batch: None)
    learn(learner := learner_of())
    assert learner.updates == 0


@pytest.mark.parametrize("compiled", [True, False])
def test_the_actor_waits_for_its_critic(compiled):
    learner = learner_of(actor_learning_starts=4, compiled=compiled)
    before = weights_of(learner.actor)
    for has_moved in (False, True):
        learn(learner)
        assert (weights_of(learner.actor) != before).any() == has_moved


@pytest.mark.parametrize("compiled", [True, False])
def test_no_activation_hides_a_nan_weight(compiled):
    for number in range(7):
        learner = learner_of(critic=erl.BranchedCritic, critics=1, compiled=compiled, **DDPG)
        layers = [one for one in [*learner.actor, *learner.critics.modules()] if isinstance(one, nn.Linear)]
        layers[number].weight.data[0, 0] = np.nan
        with pytest.raises(InputError, match="gradient is NaN"):
            learn(learner)
