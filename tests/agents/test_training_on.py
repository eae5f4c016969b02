import gymnasium as gym
import pytest
import torch
from helpers import assert_same

import oel_envs
from oel_envs import InputError
from oel_envs.agents import PPOConfig, plain_path_reason, student_from


def test_a_student_starts_as_a_copy_of_the_agent():
    policy = oel_envs.load_policy("pretrained:minigrid")
    student = student_from(policy, gym.make("oel/Minigrid-v0").unwrapped, PPOConfig(), compiled=False)
    assert_same(student.network.arrays(), policy.network.arrays())
    assert student.network is not policy.network and student.network.config == policy.network.config
    assert plain_path_reason(student) == "compiling is turned off"


def test_an_agent_without_noise_explores_again():
    policy = oel_envs.load_policy("pretrained:walker")
    policy.network.distribution.log_std.data[:2] = torch.tensor([-14.0, -3.0])
    student = student_from(policy, gym.make("oel/Walker-v0").unwrapped, PPOConfig())
    assert student.network.distribution.log_std[:2].tolist() == [-2, -3]


@pytest.mark.parametrize(
    ("agent", "env_kwargs", "cause"),
    [("minigrid", {}, "actions are"), ("minigrid", {"n_actions": 7}, "of shape"), ("hard-pendulum", {}, "by PPO")],
)
def test_an_agent_that_does_not_fit_is_refused(agent, env_kwargs, cause):
    env = gym.make("oel/Maze-v0", **env_kwargs).unwrapped
    with pytest.raises(InputError, match=cause):
        student_from(oel_envs.load_policy(f"pretrained:{agent}"), env, PPOConfig())
