"""A plain environment whose observation counts its steps, with odd action bounds and optional faults."""

import gymnasium as gym
import numpy as np


class CounterEnv(gym.Env):
    """A step pays less the further the action is from 17. An action above 19.5 ends the episode."""

    def __init__(self, high=20.0, nan_after=None):
        self.observation_space = gym.spaces.Box(0, 99, (1,))
        self.action_space = gym.spaces.Box(10, float(high), (1,))
        self.nan_after = nan_after

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        self.count += 1
        is_faulty = self.nan_after is not None and self.np_random.random() < 1 / self.nan_after
        reward = np.nan if is_faulty else 1000 - 100 * abs(action[0] - 17)
        return np.full(1, self.count, np.float32), reward, bool(action[0] > 19.5), False, {}


gym.register("Counter-v0", CounterEnv, max_episode_steps=5)
