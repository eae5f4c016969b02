"""A model of Stable-Baselines3 is scored as its own evaluator scores it."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import CORRIDOR
from sb3_contrib import MaskablePPO, RecurrentPPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy as evaluate_masked
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from oel_envs import InputError, LevelEnv, ParameterSpace, evaluate
from oel_envs.evaluation import SB3Agent, scoring

PICTURE = gym.spaces.Box(0, 255, (4, 5, 3), np.uint8)
NUMBERS = gym.spaces.Box(-9, 9, (3,))
SPACES = {"numbers": NUMBERS, "picture": PICTURE, "both": gym.spaces.Dict({"numbers": NUMBERS, "picture": PICTURE})}
SMALL = {"device": "cpu", "seed": 0}


class Replay(LevelEnv):
    """Shows the same observations in every episode, and pays each action by a weight of its step's own."""

    def __init__(self, shows="numbers", is_discrete=False, **kwargs):
        super().__init__(ParameterSpace({"unused": (0, 1)}), max_steps=6, **kwargs)
        self.observation_space = SPACES[shows]
        self.action_space = gym.spaces.Discrete(5) if is_discrete else gym.spaces.Box(-9, 9, (1,))
        self.observation_space.seed(0)
        self.frames = [self.observation_space.sample() for _ in range(7)]

    def start(self, level):
        return self.frames[0]

    def advance(self, action):
        return self.frames[self.steps_taken + 1], float(np.sum(action)) * 2**self.steps_taken, False, False

    def action_masks(self):
        return np.arange(5) == self.steps_taken % 5


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(gym.registry, "Replay-v0", gym.envs.registration.EnvSpec("Replay-v0", Replay))
    monkeypatch.setattr(scoring, "BATCH_SIZE", 2)


def normalised(envs):
    envs = VecNormalize(envs, training=False)
    envs.obs_rms.mean[:] = 3
    return envs


def stacked(envs):
    return VecFrameStack(envs, 3)


def returns(agent, **env_kwargs):
    """Through the queue, so that later episodes follow earlier ones in one environment."""
    return scoring.worst_case(agent, "Replay-v0", 1, levels=3, episodes=2, env_kwargs=env_kwargs).candidates.returns


@pytest.mark.parametrize(
    ("algorithm", "policy", "options", "wrappers", "env_kwargs"),
    [
        (PPO, "MlpPolicy", {}, [], {}),
        (PPO, "MlpPolicy", {"use_sde": True}, [], {}),
        (SAC, "MlpPolicy", {"buffer_size": 8}, [normalised], {}),
        (DQN, "MlpPolicy", {"buffer_size": 8}, [], {"is_discrete": True}),
        (RecurrentPPO, "MlpLstmPolicy", {"policy_kwargs": {"lstm_hidden_size": 4}}, [], {}),
        (PPO, "MlpPolicy", {}, [normalised, stacked], {}),
        (PPO, "MlpPolicy", {}, [stacked, normalised], {}),
        (PPO, "MlpPolicy", {}, [stacked], {"shows": "picture"}),
        (PPO, "MultiInputPolicy", {"policy_kwargs": {"normalize_images": False}}, [], {"shows": "both"}),
    ],
)
def test_a_model_scores_what_evaluate_policy_gives(algorithm, policy, options, wrappers, env_kwargs, monkeypatch):
    monkeypatch.setattr("stable_baselines3.common.torch_layers.is_image_space", lambda *_, **__: False)  # No CNN.
    envs = make_vec_env(lambda: Replay(**env_kwargs))
    for wrapper in wrappers:
        envs = wrapper(envs)
    model = algorithm(policy, envs, **options, **SMALL)
    theirs, _ = evaluate_policy(model, model.get_env(), 2)
    assert theirs != 0 and returns(model, **env_kwargs) == pytest.approx(theirs, abs=1e-5, rel=1e-4)
    if not wrappers:
        assert returns(model.policy, **env_kwargs) == pytest.approx(theirs, abs=1e-5, rel=1e-4)


def test_stacked_frames_are_the_same_without_levels():
    envs = stacked(make_vec_env("Pendulum-v1"))
    model, seen = PPO("MlpPolicy", envs, **SMALL), []
    model.predict = lambda observation, **_: seen.append(observation) or (np.zeros(1), None)
    evaluate(model, "Pendulum-v1", episodes=2, env_kwargs={"max_episode_steps": 2})
    assert [np.count_nonzero(stack) for stack in seen] == [3, 6, 3, 6] and (seen[1][3:6] == seen[0][6:]).all()


def test_a_maskable_model_gets_the_masks():
    model = MaskablePPO("MlpPolicy", Replay(is_discrete=True), **SMALL)
    assert returns(model, is_discrete=True) == pytest.approx(evaluate_masked(model, model.get_env(), 1)[0])
    with pytest.raises(InputError, match="action_masks"):
        evaluate(MaskablePPO("MlpPolicy", "CartPole-v1", **SMALL), "CartPole-v1")


def test_a_model_that_was_loaded_without_its_normaliser_is_refused(tmp_path):
    envs = normalised(make_vec_env(Replay))
    model = PPO("MlpPolicy", envs, n_steps=8, batch_size=8, n_epochs=1, **SMALL).learn(8)
    model.save(tmp_path / "model.zip")
    with pytest.raises(InputError, match="VecNormalize"):
        returns(PPO.load(tmp_path / "model.zip"))
    assert returns(PPO.load(tmp_path / "model.zip", envs)) == pytest.approx(returns(model))


def test_a_model_of_other_observations_is_told_about_wrappers():
    with pytest.raises(InputError, match=r"cannot play Replay-v0: its observations .* wrappers"):
        returns(PPO("MlpPolicy", stacked(make_vec_env(Replay)), **SMALL).policy)


def test_sampling_follows_the_seed_and_leaves_torchs_generator_alone():
    agent = SB3Agent(PPO("MultiInputPolicy", gym.make("oel/Maze-v0"), **SMALL), deterministic=False)
    before = torch.get_rng_state()
    first, again, other = (evaluate(agent, "oel/Maze-v0", CORRIDOR, episodes=6, seed=n).lengths for n in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist() and torch.equal(before, torch.get_rng_state())


def test_sampling_one_frozen_draw_of_noise_is_refused():
    with pytest.raises(InputError, match="use_sde"):
        SB3Agent(PPO("MlpPolicy", Replay(), use_sde=True, **SMALL), deterministic=False)
