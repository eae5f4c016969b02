import gymnasium as gym
import numpy as np
import own_parts
import pytest
import torch
from gymnasium import spaces
from helpers import ROOT

import oel_envs
from oel_envs import InputError, pretrained
from oel_envs.agents import MLP, MLPConfig, NetworkConfig, Policy, make_network
from oel_envs.agents.distributions import Categorical
from oel_envs.agents.references import name_of
from oel_envs.cli import main
from oel_envs.reports.saved import SavedRun

onnxruntime = pytest.importorskip("onnxruntime")
from oel_envs.agents.saved.export import to_onnx  # noqa: E402

MIXED = spaces.Dict(
    state=spaces.Box(-5, 5, (2,), np.float64),
    map=spaces.Box(0, 255, (3, 4), np.uint8),
    more=spaces.Tuple([spaces.MultiDiscrete([2, 3], start=[-1, 4]), spaces.Box(3, 9, (2,), np.int32)]),
)


class Runtime:
    """Plays an exported model as a program without us would, drawing the noise that `Policy` draws."""

    def __init__(self, model, policy, count=1):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session, self.rng = onnxruntime.InferenceSession(model, options), np.random.default_rng(0)
        self.inputs = {given.name: given for given in self.session.get_inputs()}
        self.state = {}
        if "state" in self.inputs:
            self.state["state"] = np.zeros((count, self.inputs["state"].shape[1]), np.float32)
        self.noise = self.session.get_overridable_initializers()
        self.count, self.steps, self.repeat = count, 0, getattr(policy.network.config, "action_repeat", 1)
        self.is_uniform = isinstance(policy.network.distribution, Categorical) and not isinstance(policy.network, MLP)

    def act(self, observations, samples=True):
        feed = {name: part for name, part in observations.items() if name in self.inputs} | self.state
        if self.noise and samples and self.steps % self.repeat == 0:
            shape = self.count, self.noise[0].shape[1]
            uniform, normal = self.rng.random, self.rng.standard_normal
            feed["noise"] = uniform(shape[::-1], np.float32).T if self.is_uniform else normal(shape, np.float32)
        actions, *state = self.session.run(["action", *["next_state"] * len(self.state)], feed)
        self.state, self.steps = dict(zip(self.state, state, strict=True)), self.steps + 1
        return actions


class Embedded(torch.nn.Module):
    def __init__(self, observation_space):
        super().__init__()
        self.cells, self.dropout = torch.nn.Embedding(11, 2), torch.nn.Dropout(0.5)

    def forward(self, observations):
        return self.dropout(self.cells(observations["image"][..., 0].long())).flatten(1)


def named(observations):
    return observations if isinstance(observations, dict) else {"observation": observations}


def perturbed(network):
    torch.manual_seed(0)
    for weight in network.parameters():
        weight.data += torch.randn_like(weight) / weight.numel() ** 0.5
    network.update_statistics(2 * torch.rand(4, 4, network.input_size), torch.ones(3))
    return network


def assert_acts_alike(network, name_inputs=named):
    policy, observations = Policy(network), gym.vector.utils.batch_space(network.observation_space, 5)
    runtime, actor = Runtime(to_onnx(policy).SerializeToString(), policy, 5), policy.batch(5, np.random.default_rng(0))
    observations.seed(0)
    for batch in (observations.sample() for _ in range(20)):
        found, wanted = runtime.act(name_inputs(batch)), actor.act(batch)
        assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(found, wanted, atol=1e-3)


@pytest.mark.parametrize("name", pretrained.names())
def test_a_shipped_agent_acts_alike_over_a_whole_episode(name, tmp_path):
    policy, out = oel_envs.load_policy(f"pretrained:{name}", seed=0), tmp_path / "agent.onnx"
    main(["export", f"pretrained:{name}", "--out", str(out)])
    run = SavedRun(pretrained.resolve(f"pretrained:{name}"))
    env = gym.make(run.env_id, **run.env_kwargs)
    team_size = getattr(env.unwrapped, "team_size", None)
    runtime, (observation, _), is_over = Runtime(str(out), policy, team_size or 1), env.reset(seed=0), False
    while not is_over:
        batch = {key: np.asarray(part if team_size else [part]) for key, part in named(observation).items()}
        action = runtime.act(batch)[slice(None) if team_size else 0]
        np.testing.assert_allclose(action, policy.act(observation), atol=2e-3)
        observation, _, terminated, truncated, _ = env.step(action)
        is_over = terminated or truncated
    assert runtime.steps > 1


def test_nested_observations_an_lstm_and_held_choices_are_exported():
    def name_inputs(batch):
        more = {f"more.{place}": part for place, part in enumerate(batch["more"])}
        return {"observation.state": batch["state"], "map": batch["map"]} | more

    config = NetworkConfig("lstm", 6, 7, 4, one_hot=True, action_repeat=3)
    network = make_network(MIXED, spaces.MultiDiscrete([3, 2], np.int32, start=[-1, 5]), config)
    assert_acts_alike(perturbed(network), name_inputs)


def test_a_convolution_and_whole_number_actions_are_exported():
    config = NetworkConfig("gru", 6, 7, 4, 2, conv_strides=True)
    seen, acted = spaces.Box(0, 255, (2, 33, 40, 3), np.uint8), spaces.Box(0, 5, (2, 1), np.int64)
    assert_acts_alike(perturbed(make_network(seen, acted, config)))


def test_a_users_own_parts_are_exported():
    config = NetworkConfig("none", 6, encoder=name_of(Embedded))
    seen = gym.make("oel/Maze-v0").observation_space
    assert_acts_alike(perturbed(make_network(seen, spaces.MultiBinary(2), config, network=own_parts.Tempered)))


@pytest.mark.parametrize(
    ("acted", "config"), [(spaces.Discrete(4), MLPConfig(5)), (spaces.Box(0, 3, (2,)), MLPConfig(5, 0.2, True))]
)
def test_an_evolved_mlp_is_exported(acted, config):
    network = MLP(spaces.Box(-1, 1, (3,)), acted, config)
    assert_acts_alike(network.with_weights(np.random.default_rng(0).normal(0, 0.5, network.weights.shape)))


def test_without_noise_the_model_takes_the_likeliest_action():
    network = perturbed(
        make_network(spaces.Box(-1, 1, (3,)), spaces.Discrete(5), NetworkConfig("none", 8, 8, 8, 0, False))
    )
    runtime = Runtime(to_onnx(Policy(network)).SerializeToString(), Policy(network), 64)
    observations = np.random.default_rng(0).normal(0, 3, (64, 3)).astype(np.float32)
    logits = network(torch.from_numpy(observations)[None], torch.zeros(64, 0), torch.ones(1, 64, 1))[0]
    assert list(runtime.inputs) == ["observation"] and len(logits.argmax(1).unique()) > 1
    assert runtime.act(named(observations), samples=False).tolist() == logits.argmax(1).tolist()


def test_an_encoder_that_fixes_the_batch_is_refused():
    class Counting(Embedded):
        def forward(self, observations):
            return super().forward(observations).reshape(len(observations["image"]), -1)

    env = gym.make("oel/Maze-v0")
    network = make_network(env.observation_space, env.action_space, NetworkConfig("none", encoder=name_of(Counting)))
    with pytest.raises(InputError, match="own parts"):
        to_onnx(Policy(network))


def test_a_policy_with_a_trail_is_refused_by_name(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["export", str(ROOT / "tests/released/f77225f/plr-trail"), "--out", str(tmp_path / "agent.onnx")])
    assert "plr-trail: a policy that reads a trail" in capsys.readouterr().err and not list(tmp_path.iterdir())
