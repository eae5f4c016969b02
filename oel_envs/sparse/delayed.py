"""Rewards that are held back (Khadka and Tumer, 2018)."""

import warnings
from typing import Any

import gymnasium

from oel_envs.errors import InputError, check_int

HARD_TASKS = ("InvertedDoublePendulum", "HalfCheetah", "Swimmer", "Reacher", "Ant", "Hopper", "Walker2d", "Humanoid")

_REMEDY = "Put the time limit inside DelayedReward, as in DelayedReward(gym.make(..., max_episode_steps=N))."


class DelayedReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Pay 0 until the episode ends, then the sum of its rewards; with `every`, also pay up after each that many steps.

    `info["dense_reward"]` is the step's own reward. No wrapper can see a time limit outside itself, so this one looks
    up the limit that its entry point is registered with, and must be told of any other by `expect_time_limit`.
    """

    def __init__(self, env: gymnasium.Env, every: int | None = None) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, every=every)
        super().__init__(env)
        self.every = None if every is None else check_int("every", every, 1)
        self._owed, self._steps = 0.0, 0
        self._outer_limit: int | None = None
        self._known_spec = env.unwrapped.spec

    def expect_time_limit(self, steps: int | None) -> None:
        """Also pay at this step of each episode, where a time limit outside this wrapper ends it."""
        self._known_spec, inner = self.unwrapped.spec, self.env.spec and self.env.spec.max_episode_steps
        self._outer_limit = None if steps and inner and inner <= steps else steps

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        spec = self.unwrapped.spec  # It is new if `gym.make` has since wrapped what an entry point gave it.
        if spec is not None and spec is not self._known_spec:
            self.expect_time_limit(gymnasium.registry.get(spec.id, spec).max_episode_steps)
        result = self.env.reset(seed=seed, options=options)
        if self._owed and self._steps > 1:  # Checkers abandon episodes after a single step.
            warnings.warn(f"An episode was reset before its end, and so went unpaid. {_REMEDY}", stacklevel=2)
        self._owed, self._steps = 0.0, 0
        return result

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._steps == self._outer_limit:
            raise InputError(f"an episode went on past its expected limit of {self._steps} steps. {_REMEDY}")
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._owed += float(reward)
        self._steps += 1
        paid = 0.0
        if terminated or truncated or self._steps == self._outer_limit or (self.every and not self._steps % self.every):
            paid, self._owed = self._owed, 0.0
        return observation, paid, terminated, truncated, {**info, "dense_reward": float(reward)}


def delays_rewards(env: gymnasium.Env) -> bool:
    return env.has_wrapper_attr("expect_time_limit")
