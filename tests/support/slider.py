"""A domain written as a user would write one: vector observations, continuous actions, no native batch."""

from dataclasses import dataclass
from typing import ClassVar

import gymnasium as gym
import numpy as np

from oel_envs import Builder, Level, LevelEnv, LevelSpace


@dataclass(frozen=True, kw_only=True)
class SliderLevel(Level):
    kind: ClassVar[str] = "slider"
    target: float = 0.0


class SliderBuilder(Builder):
    observation_space = gym.spaces.Box(0, 1, (1,))
    action_space = gym.spaces.Box(-1, 1, (1,))
    n_steps = 1

    def clear(self):
        self.targets = np.zeros(self.count)

    def apply(self, actions):
        self.targets = actions[:, 0].clip(-1, 1)

    def observe(self):
        return np.full((self.count, 1), self.steps_taken, np.float32)

    def levels(self):
        return [SliderLevel(target=float(target)) for target in self.targets]

    def draw(self):
        return np.zeros((1, 1, 3), np.uint8)


class SliderSpace(LevelSpace):
    level_type = SliderLevel

    def sample(self, rng=None):
        return SliderLevel(target=float(self._rng(rng).uniform(-1, 1)))

    def mutate(self, level, rng=None):
        return self.sample(rng)

    def simplest(self):
        return SliderLevel()

    def describe(self, level):
        return {"target": level.target}

    def builder(self, mode="fixed"):
        return SliderBuilder()


class SliderEnv(LevelEnv):
    """Name a number from 10 to 20. The right one is shown with noise, on a large scale, and rewards are large too."""

    def __init__(self, level=None):
        super().__init__(SliderSpace(), max_steps=4, level=level)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
        self.action_space = gym.spaces.Box(10, 20, (1,))

    def start(self, level):
        return np.array([5000 + 1000 * level.target + self.np_random.normal()], np.float32)

    def advance(self, action):
        error = abs((action[0] - 15) / 5 - self.level.target)
        return self.start(self.level), -100 * error, False, error < 0.2


gym.register("Slider-v0", SliderEnv)
