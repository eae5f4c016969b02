"""What a user replaces is really trained, saved and loaded."""

import copy
import json
import pickle

import gymnasium as gym
import numpy as np
import own_parts
import pytest
import torch
from gymnasium.vector.utils import batch_space
from helpers import TINY_PLR, TINY_RUN, assert_same, metrics_of, outcome, refusal
from oel_trainers import paired, plr

import oel_envs
from oel_envs.agents import Actor, ActorCritic, NetworkConfig, make_network
from oel_envs.agents.memory import GRU
from oel_envs.agents.references import name_of
from oel_envs.cli import main
from oel_envs.runs import parse_args, resolve_args

MAZE = TINY_RUN[:2]
FLAGS = {"plr": [*TINY_PLR, *MAZE], "paired": [*TINY_RUN, "--validate-every", "0"]}
SMALL = {"env_kwargs": MAZE[1], "levels": 8, "update_every": 8, "validate_every": 0, "workers": 1, "progress": False}


def train(trainer, run_dir, *flags, steps=600):
    main(["train", trainer, "--run-dir", str(run_dir), "--total-steps", str(steps), *FLAGS[trainer], *flags])
    return oel_envs.load_policy(run_dir)


@pytest.mark.parametrize("trainer", FLAGS)
def test_own_parts_are_trained_and_come_back_from_a_run(tmp_path, trainer):
    flags = ["--encoder", "own_parts:Noisy", "--network", "own_parts:Tempered"]
    early, late = (train(trainer, tmp_path / str(steps), *flags, steps=steps).network for steps in (1, 600))
    assert (type(late), type(late.encoder)) == (own_parts.Tempered, own_parts.Noisy) and not late.is_stock
    assert early.temperature != late.temperature and (early.encoder.cells.weight != late.encoder.cells.weight).any()
    assert (early.encoder.frozen == late.encoder.frozen).all()


def test_noisy_own_parts_give_one_result_on_any_workers_and_through_a_resume(tmp_path):
    flags = ["--encoder", "own_parts:Noisy", "--network", "own_parts:Tempered", "--anneal-share", "0"]
    train("plr", tmp_path / "whole", *flags)
    train("plr", tmp_path / "parts", *flags, "--workers", "2", steps=300)
    main(["train", "plr", "--run-dir", str(tmp_path / "parts"), "--resume", "--total-steps", "600", "--workers", "1"])
    assert outcome(tmp_path / "parts") == outcome(tmp_path / "whole")


def test_a_subclass_that_changes_nothing_learns_exactly_what_the_plain_stock_class_does(tmp_path):
    class Same(ActorCritic):
        calls = 0

        def forward(self, *inputs):
            Same.calls += 1
            return super().forward(*inputs)

    runs = [
        plr.train(plr.Args(run_dir=tmp_path / str(n), total_steps=300, network=network, compiled=False, **SMALL))
        for n, network in enumerate([None, Same])
    ]
    stock, own = (oel_envs.load_policy(run).network for run in runs)
    assert_same(own.arrays(), stock.arrays())
    assert type(own) is Same and Same.calls > 20


def test_an_encoder_sees_observations_in_their_own_shapes_and_scale():
    seen = []

    class Spy(torch.nn.Module):
        def __init__(self, space):
            super().__init__()

        def forward(self, batch):
            seen.append(batch)
            return batch["picture"].flatten(1)

    parts = gym.spaces.Tuple([gym.spaces.Discrete(3, start=5), gym.spaces.MultiBinary(2)])
    space = gym.spaces.Dict(picture=gym.spaces.Box(3, 200, (2, 4, 3), np.uint8), parts=parts)
    network = make_network(space, gym.spaces.Discrete(2), NetworkConfig(encoder=name_of(Spy)))
    Actor(network, 5, np.random.default_rng(0)).act(observations := batch_space(space, 5).sample())
    assert_same(seen[-1], observations)
    assert seen[-1]["picture"].dtype == seen[-1]["parts"][0].dtype == torch.float32


def test_a_replaced_layer_or_a_hook_survives_copying_and_is_not_stock():
    network = ActorCritic(gym.spaces.Discrete(3), gym.spaces.Discrete(2), NetworkConfig("none", 4, 4))
    inputs = torch.eye(5)[None], torch.zeros(5, 0), torch.ones(1, 5, 1)
    assert network.is_stock
    hooked, wrapped, expected = copy.deepcopy(network), copy.deepcopy(network), network(*inputs)[0]
    hooked.encoder.register_forward_hook(own_parts.silence)
    wrapped.encoder = torch.nn.Sequential(wrapped.encoder)
    hooked, wrapped = (pickle.loads(pickle.dumps(changed)) for changed in (hooked, wrapped))
    assert not (hooked.is_stock or wrapped.is_stock or hooked(*inputs)[0].any())
    torch.testing.assert_close(wrapped(*inputs)[0], expected)


def test_the_fast_gru_equals_the_plain_one():
    class Plain(GRU):
        pass

    torch.manual_seed(0)
    fast, plain = GRU(3, 4), Plain(3, 4)
    plain.load_state_dict(fast.state_dict())
    inputs = torch.randn(7, 5, 3), torch.randn(5, 4), (torch.rand(7, 5, 1) > 0.3).float()
    results = [
        (outputs := gru(*inputs)[0], torch.autograd.grad(outputs.square().sum(), list(gru.parameters())))
        for gru in (fast, plain)
    ]
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("trainer", FLAGS)
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--encoder own_parts:Unflattened", "(batch, width)"),
        ("--encoder nowhere:Encoder", "no module nowhere"),
        ("--encoder own_parts:Missing", "has no Missing"),
        ("--encoder own_parts", "my_module:MyClass"),
        ("--network own_parts:Noisy", "subclass of ActorCritic"),
        ("--network own_parts:Forgetful", "the values and the state"),
    ],
)
def test_bad_parts_are_named_before_anything_is_written(tmp_path, capsys, trainer, flags, cause):
    assert cause in refusal(capsys, "train", trainer, "--run-dir", tmp_path / "run", *flags.split())
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("trainer", [plr, paired])
def test_a_score_sees_its_own_level_and_that_levels_steps(tmp_path, trainer):
    seen, algo = [], {plr: "accel", paired: "repaired"}[trainer]
    room = {"size": 2, "n_walls": 1, "max_steps": 16}
    args = trainer.Args(run_dir=tmp_path, algo=algo, total_steps=400, **SMALL | {"env_kwargs": json.dumps(room)})
    trainer.train(args, score=lambda outcome: seen.append(outcome) or outcome.rollout.entropies.mean())
    env = gym.make("oel/Maze-v0", **room)
    assert len(seen) > 8 and any(outcome.wins for outcome in seen)
    for visit in seen:
        steps, (observation, _) = visit.rollout, env.reset(options={"level": visit.level})
        assert {
            part.shape for part in (steps.rewards, steps.values, steps.advantages, steps.entropies, steps.dones)
        } == {(16,)}
        assert steps.entropies == pytest.approx(np.log(3), abs=0.2)
        for step, action in enumerate(steps.actions):
            assert_same({key: part[step] for key, part in steps.observations.items()}, observation)
            observation, reward, terminated, truncated, _ = env.step(action)
            assert (steps.rewards[step], steps.dones[step]) == (pytest.approx(reward), terminated or truncated)
            if steps.dones[step]:
                observation, _ = env.reset()


@pytest.mark.parametrize("trainer", [plr, paired])
def test_cleanrls_spellings_set_our_arguments_and_beat_a_preset(trainer):
    spellings = {
        **{"gamma": "discount", "num-envs": "levels", "num_steps": "update_every", "update-epochs": "epochs"},
        **{
            "num-minibatches": "minibatches",
            "ent-coef": "entropy",
            "vf-coef": "value_weight",
            "clip-coef": "clip_range",
        },
        **{"max-grad-norm": "max_grad_norm", "total-timesteps": "total_steps"},
    }
    args = parse_args(trainer.Args, ["--preset", "walker", *(f"--{flag}=1" for flag in spellings)])
    resolved = resolve_args("any", args, {"walker": {"epochs": 9}})
    assert {getattr(resolved, name) for name in spellings.values()} == {1}


def test_environment_arguments_are_added_to_a_presets_and_the_same_command_resumes(tmp_path):
    flags = ["--preset", "paper", "--algo", "dr", "--sequence-length", "8"]
    train("plr", tmp_path, *flags, steps=1)
    train("plr", tmp_path, *flags, "--resume", steps=200)
    stored = json.loads((tmp_path / "config.json").read_text())["args"]["env_kwargs"]
    assert stored == {"n_actions": 7} | json.loads(MAZE[1]) and len(metrics_of(tmp_path)) == 2
