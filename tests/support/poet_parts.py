"""A user's own parts, for the tests of POET."""

import shlex

import gymnasium as gym
import numpy as np
from slider import SliderEnv
from torch import nn

from oel_envs import LevelEnv, ParameterSpace
from oel_envs.agents import MLP, ActorCritic, MLPConfig
from oel_envs.evaluation import Scores

TINY = shlex.split(
    "--solver-steps 1 --score-episodes 2 --children 3 --reproduce-every 1 --transfer-every 2 --capacity 2 "
    "--hidden-size 8 --parent-score -999 --min-score -999"
)


def size_of(flags=""):
    """These flags, with a tiny step of the solver that they name."""
    return [*flags.split(), *("--population 8" if "--solver es" in flags else "--ppo-rollouts 1 --ppo-envs 4").split()]


class Aim:
    """A solver that we can follow by hand: an agent is a number, which a step moves by 1 towards the target."""

    def __init__(self, *_):
        self.mlp = MLP(gym.spaces.Discrete(1), gym.spaces.Discrete(1), MLPConfig(1))

    def new_agent(self, rng):
        return 0.0

    def optimize(self, jobs, rng):
        return [(agent + float(np.clip(level.target - agent, -1, 1)), 10) for agent, level in jobs]

    def evaluate(self, jobs, seeds):
        returns = np.array([[-abs(level.target - agent)] * len(seeds) for agent, level in jobs])
        return Scores(returns, returns == 0, np.zeros_like(returns))

    def moved(self, agent, optimiser_of=None):
        return agent

    def network(self, agent):
        return self.mlp


class Climber(Aim):
    """An agent is the height that it can climb, which a step raises by 0.25. It slips now and then."""

    def optimize(self, jobs, rng):
        return [(min(agent + 0.25, level.height), 10) for agent, level in jobs]

    def evaluate(self, jobs, seeds):
        returns = np.array([[min(agent - level.height, 0)] * len(seeds) for agent, level in jobs])
        return Scores(returns, (returns > -0.5) & (np.array(seeds) % 8 > 0), np.ones(returns.shape, int))


class Ladder(LevelEnv):
    """Only `Climber` knows how it is played."""

    observation_space = action_space = gym.spaces.Discrete(1)
    start = advance = None

    def __init__(self):
        super().__init__(ParameterSpace(height=(0, 20), width=(0, 100), simplest={"height": 1}, step=0.01), max_steps=1)


class Encoder(nn.Sequential):
    def __init__(self, observation_space):
        super().__init__(nn.Linear(observation_space.shape[0], 4), nn.LayerNorm(4), nn.Dropout(0.1))


class Pushing(ActorCritic):
    """Its outputs are so high that the weights have no say."""

    def forward(self, inputs, state, keep):
        outputs, values, state = super().forward(inputs, state, keep)
        return outputs + 100, values, state


class Faulty(SliderEnv):
    """Its actions are discrete, since any output would then pass for a valid one."""

    def __init__(self, fault):
        super().__init__()
        self.fault, self.action_space = fault, gym.spaces.Discrete(2)

    def advance(self, action):
        observation, reward = (np.nan if self.fault == name else 0 for name in ("observation", "reward"))
        return np.array([observation], np.float32), reward, False, False


gym.register("Faulty-v0", Faulty, disable_env_checker=True)
gym.register("Ladder-v0", Ladder)
