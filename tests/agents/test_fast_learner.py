"""The compiled update equals the trainer's own, and never stands in for anything else."""

import copy
import sys
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
import torch
from oel_trainers import erl
from torch import nn

from oel_envs import InputError
from oel_envs.agents.fast.learner import update_if_stock
from oel_envs.agents.fast.matmul import matmul
from oel_envs.agents.network import torch_seeded
from oel_envs.agents.off_policy.deterministic import weights_of
from oel_envs.agents.off_policy.replay import Batch


def edited(monkeypatch, old, new):
    source = Path(erl.__file__).read_text()
    assert old in source
    monkeypatch.setitem(sys.modules, "my_erl", module := ModuleType("my_erl"))
    exec(compile(source.replace(old, new), erl.__file__, "exec"), vars(module))
    return module


def learner_of(trainer=erl, critic="Critic", **settings):
    args = trainer.Args(tau=0.3, weight_decay=3, saturation_penalty=0.1, **settings)
    with torch_seeded(0):
        critics = [getattr(trainer, critic)(3, 2, 9, 17) for _ in range(1 + (args.learner == "td3"))]
        return trainer.Learner(args, trainer.Actor(3, 2, 20), critics)


def batches():
    with torch_seeded(0):  # The large rewards have the gradient clipped.
        normal = partial(torch.randn, 13)
        return [Batch(normal(3), normal(2), size * normal(1), normal(3), torch.rand(13, 1)) for size in (1, 99, 1, 1)]


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 3, 16), (13, 7, 33), (6, 20, 2)])
def test_the_matrix_product_is_numpys_at_every_edge(shape):
    rng = np.random.default_rng(0)
    left, right = rng.random(shape[:2], np.float32), rng.random(shape[1:], np.float32)
    for turn_left, turn_right in np.ndindex(2, 2):
        given = (left.T.copy() if turn_left else left), (right.T.copy() if turn_right else right)
        matmul(given[0], bool(turn_left), given[1], bool(turn_right), out := np.empty(shape[::2], np.float32))
        np.testing.assert_allclose(out, left @ right, rtol=1e-5)


@pytest.mark.parametrize(
    ("critic", "algorithm", "edit"),
    [
        ("Critic", "td3", None),
        ("BranchedCritic", "ddpg", None),
        ("BranchedCritic", "td3", ("self.activation()", "nn.Tanh()")),
    ],
)
def test_the_compiled_update_equals_the_plain_one_and_they_can_take_turns(monkeypatch, critic, algorithm, edit):
    ours = learner_of(edited(monkeypatch, *edit) if edit else erl, critic, learner=algorithm)
    plain, before = copy.deepcopy(ours), weights_of(ours.actor)
    with torch_seeded(1):
        assert update_if_stock(ours, batches())
        ours.update(batches()[0])
        assert update_if_stock(ours, batches())
    with torch_seeded(1):
        for batch in [*batches(), batches()[0], *batches()]:
            plain.update(batch)
    assert ours.updates == plain.updates == 9 and np.abs(weights_of(ours.actor) - before).max() > 2e-3
    torch.testing.assert_close(ours.state()["networks"], plain.state()["networks"], atol=2e-5, rtol=1e-3)
    torch.testing.assert_close(ours.state()["optimisers"], plain.state()["optimisers"], atol=1e-5, rtol=1e-3)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("actor_loss = -self", "actor_loss = self"),
        ("clamp(-1, 1)", "clamp(-2, 1)"),
        ("reduce(torch.minimum", "reduce(torch.maximum"),
        ("mse_loss(value, target)", "mse_loss(value, -target)"),
        ("import mse_loss", "import huber_loss as mse_loss"),
        ("torch.cat([observations, actions], 1))", "torch.cat([actions, observations], 1))"),
        ("nn.Tanh()", "nn.GELU()"),
        ("nn.ReLU()", "nn.ELU(0.5)"),
        ("nn.LayerNorm(width)", "nn.LayerNorm(width, eps=0.1)"),
        ("nn.Linear(width, 1)", "nn.Linear(width, 1, bias=False)"),
        ("torch.optim.AdamW,", "torch.optim.Adam,"),
        ("1.001 - actions", "1.5 - actions"),
        ("fused=True", "betas=(0.5, 0.9)"),
    ],
)
def test_an_edited_copy_takes_the_plain_path(monkeypatch, old, new):
    ours, stock = learner_of(edited(monkeypatch, old, new)), learner_of()
    assert not update_if_stock(ours, batches()) and ours.updates == 0
    for learner in (ours, stock):
        learner.learn(batches(), 1.0, np.random.default_rng(0))
    assert ours.updates == 4
    assert new == "clamp(-2, 1)" or not np.array_equal(weights_of(ours.actor), weights_of(stock.actor))


@pytest.mark.parametrize(
    "change",
    [
        lambda learner: learner.actor[0].register_forward_hook(lambda *_: None),
        lambda learner: learner.critics[1].register_forward_pre_hook(lambda *_: None),
        lambda learner: learner.actor[0].weight.register_hook(lambda gradient: -gradient),
        lambda learner: learner.actor[0].requires_grad_(False),
        lambda learner: learner.target_actor.__setitem__(2, nn.Tanh()),
        lambda learner: setattr(learner, "target_actor", learner.actor),
        lambda learner: setattr(learner, "update", lambda batch: None),
    ],
)
def test_a_learner_that_was_changed_while_it_ran_takes_the_plain_path(change):
    learner = learner_of()
    assert update_if_stock(learner, [])
    change(learner)
    assert not update_if_stock(learner, batches())


@pytest.mark.parametrize("is_compiled", [True, False])
def test_no_activation_hides_a_nan_weight(is_compiled):
    for number in range(7):
        learner = learner_of(critic="BranchedCritic", learner="ddpg")
        layers = [one for one in [*learner.actor, *learner.critics.modules()] if isinstance(one, nn.Linear)]
        layers[number].weight.data[0, 0] = np.nan
        with pytest.raises(InputError, match="gradient is NaN"):
            update_if_stock(learner, batches()) if is_compiled else learner.update(batches()[0])
