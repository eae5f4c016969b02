from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array
from helpers import assert_same

from oel_envs import InputError
from oel_envs.agents import (
    MLP,
    PPO,
    Actor,
    ActorCritic,
    MLPConfig,
    NetworkConfig,
    Policy,
    PPOConfig,
    Rollout,
    suited_settings,
)
from oel_envs.agents.off_policy.deterministic import DeterministicConfig, DeterministicPolicy
from oel_envs.agents.policy import POLICY_FILE, load_policy, save_policies
from oel_envs.tensor_file import read_tensor_file, write_tensor_file

SMALL = NetworkConfig("gru", 8, 8, 4)
VECTOR, CHOICE = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)
SEEN = spaces.Dict(direction=spaces.Discrete(4), image=spaces.Box(0, 9, (5, 4, 3), np.uint8))
GOOD = {"direction": 1, "image": np.zeros((5, 4, 3), np.uint8)}
KINDS = {
    "actor-critic": partial(ActorCritic, config=NetworkConfig("gru", 8, 8, 4, action_repeat=3)),
    "mlp": partial(MLP, config=MLPConfig(4)),
    "module": lambda seen, acted: DeterministicPolicy(
        seen, acted, DeterministicConfig([(spaces.flatdim(seen), 3, False, "tanh")])
    ),
}


def suited(space, actions=CHOICE):
    settings = suited_settings(space).items()
    return ActorCritic(space, actions, NetworkConfig(**{k: v for k, v in settings if hasattr(NetworkConfig, k)}))


def learned_from(network):
    rng, space = np.random.default_rng(0), network.observation_space
    actor, rollout = Actor(network, 3, rng), Rollout(network, 4, 3)
    for _ in range(4):
        actor.act(concatenate(space, [space.sample() for _ in range(3)], create_empty_array(space, 3)), rollout)
    rollout.rewards[:] = rng.normal(size=(4, 3))
    return PPO(network, PPOConfig(minibatches=1)).update(rollout, rng)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "slip",
    [
        (GOOD, {}),
        GOOD["image"],
        None,
        {"image": GOOD["image"]},
        GOOD | {"image": GOOD["image"].transpose(2, 0, 1)},
        GOOD | {"image": GOOD["image"].ravel()},
        GOOD | {"image": np.full((5, 4, 3), np.nan)},
        GOOD | {"direction": 4},
        GOOD | {"direction": -1},
        GOOD | {"direction": 0.5},
        GOOD | {"direction": "north"},
        {key: np.stack([value] * 2) for key, value in GOOD.items()},
    ],
)
def test_a_policy_refuses_what_is_not_one_of_its_observations(kind, slip):
    policy = Policy(KINDS[kind](SEEN, VECTOR))
    assert policy.act(GOOD) in VECTOR
    with pytest.raises(InputError, match="observation"):
        policy.act(slip)


@pytest.mark.parametrize(
    ("space", "observation"), [(VECTOR, np.zeros(3)), (CHOICE, 0), (spaces.Tuple([CHOICE] * 2), (0, 1))]
)
def test_a_policy_refuses_the_pair_that_reset_returns(space, observation):
    with pytest.raises(InputError, match="observation"):
        Policy(ActorCritic(space, CHOICE, SMALL)).act((observation, {}))


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.MultiDiscrete([[2, 3], [4, 2]], np.int8, start=[[-1, 0], [5, 0]]),
        spaces.MultiBinary((2, 2)),
        spaces.Box(-2, 2, ()),
        spaces.Box(0, 1, (2,), bool),
        spaces.Box(-128, 127, (2,), np.int8),
        spaces.Box(np.float32([5, -np.inf]), np.float32([np.inf, -5])),
        spaces.Box(0, np.inf, (2,), np.int64),
    ],
)
def test_an_unusual_space_serves_for_observations_and_actions(space, tmp_path):
    network = ActorCritic(spaces.Tuple([spaces.Dict(inner=spaces.Tuple([space])), CHOICE]), space, SMALL)
    assert abs(learned_from(network)["approx_kl"]) < 1e-6
    save_policies(tmp_path, {"agent": network})
    policy = load_policy(tmp_path, seed=0)
    observations, unsaved = [network.observation_space.sample() for _ in range(40)], Policy(network, seed=0)
    actions = list(map(policy.act, observations))
    assert_same(actions, list(map(unsaved.act, observations)))
    assert all(np.asarray(action) in space for action in actions)
    assert np.std(actions, 0).all()


@pytest.mark.parametrize("space", [spaces.Text(4), spaces.Sequence(CHOICE), spaces.OneOf([CHOICE, VECTOR])])
def test_a_space_of_no_fixed_shape_is_refused_by_name(space):
    for both in ((spaces.Dict(odd=space), CHOICE), (VECTOR, space)):
        with pytest.raises(InputError, match=type(space).__name__):
            ActorCritic(*both, SMALL)


def test_whole_number_actions_start_around_the_middle_of_their_bounds():
    space = spaces.Box(np.uint8([0, 100]), np.uint8([1, 200]), dtype=np.uint8)
    actor = Actor(ActorCritic(VECTOR, space, SMALL), 2000, np.random.default_rng(0))
    assert actor.act(np.zeros((2000, 3))).mean(0) == pytest.approx([0.5, 150], rel=0.06)


@pytest.mark.parametrize("space", [spaces.Box(0, 255, (1, 2), np.uint8), spaces.Box(-3, 4, (1, 2), np.int64)])
def test_every_code_of_a_grid_has_one_hot_columns_of_its_own(space):
    assert suited_settings(space)["one_hot"]
    network = ActorCritic(space, CHOICE, NetworkConfig("none", 4, 0, 4, 0, False, one_hot=True))
    grids = np.arange(int(space.low.min()), int(space.high.max()) + 1).repeat(2).reshape(-1, 1, 2).astype(space.dtype)
    network.features.write(grids, rows := np.empty((len(grids), network.input_size), np.float32))
    encoded = network.encode(torch.from_numpy(rows))
    assert encoded.unique().tolist() == [0, 1] and len(encoded.unique(dim=0)) == len(grids)


@pytest.mark.parametrize("shape", [(96, 96, 3), (4, 64, 64), (84, 84), (2, 33, 47, 3)])
def test_a_picture_gets_a_small_convolution(shape):
    network = suited(spaces.Dict(picture=spaces.Box(0, 255, shape, np.uint8), map=SEEN["image"], speed=VECTOR))
    assert network.config.one_hot and len(network.convolutions) == 1
    assert network.convolutions[0][0].in_channels == np.prod(shape) // np.prod(sorted(shape)[-2:])
    assert sum(weight.numel() for weight in network.parameters()) < 300_000
    assert abs(learned_from(network)["approx_kl"]) < 1e-6


@pytest.mark.parametrize("space", [VECTOR, CHOICE, spaces.Box(-1, 1, (4, 24))])
def test_vectors_get_a_dense_network(space):
    assert suited(space).config == NetworkConfig("none", 64, 64, sees_last_action=False)


def test_an_older_policy_still_reads_a_flat_grid_as_amounts(tmp_path):
    space = spaces.Dict(view=SEEN["image"], map=spaces.Box(0, 9, (3, 3), np.uint8))
    older = ActorCritic(space, CHOICE, NetworkConfig(one_hot=True, any_grid=False))
    save_policies(tmp_path, {"agent": older})
    agents = read_tensor_file(tmp_path / POLICY_FILE, "policy", 1)
    del agents["agent"]["config"]["any_grid"]
    write_tensor_file(tmp_path / POLICY_FILE, "policy", 1, agents)
    assert load_policy(tmp_path).network.features.first_columns[-1] == 5 * 4 * 3 * 9
