"""A level environment of your own: keep a pendulum upright, whatever its gravity, length and wind."""

from typing import Any

import gymnasium as gym
import numpy as np

from oel_envs import LevelEnv, ParameterLevel, ParameterSpace


class WindyPendulum(LevelEnv):
    def __init__(self, **kwargs: Any) -> None:
        space = ParameterSpace(gravity=(5, 20), length=(0.3, 2), wind=(0, 10), simplest={"length": 2})
        super().__init__(space, max_steps=100, **kwargs)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def start(self, level: ParameterLevel) -> np.ndarray:
        self.gravity, self.length, self.wind = level["gravity"], level["length"], level["wind"]
        self.angle, self.spin = self.np_random.uniform(-0.1, 0.1), 0.0
        return np.array([self.angle, self.spin], np.float32)

    def advance(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool]:
        push = 10 * np.clip(action[0], -1, 1) + self.wind * self.np_random.normal()
        self.spin += 0.05 * (self.gravity * np.sin(self.angle) + push) / self.length
        self.angle += 0.05 * self.spin
        has_fallen = abs(self.angle) > 1
        has_lasted = not has_fallen and self.steps_taken + 1 == self.max_steps
        return np.array([self.angle, self.spin], np.float32), 0.01, has_fallen, has_lasted


gym.register("WindyPendulum-v0", WindyPendulum)
