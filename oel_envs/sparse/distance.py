"""Rewards only for new ground covered."""

from typing import Any

import gymnasium

from oel_envs.errors import InputError, check_float


class DistanceReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """Pay 1 for each new `stretch` of metres ahead of the start, and nothing else. Ground is paid for only once.

    It works on MuJoCo's locomotion tasks and on our walkers: on whatever has an `x_position` in its `info` or as an
    attribute. `info["dense_reward"]` is the step's own reward.
    """

    def __init__(self, env: gymnasium.Env, stretch: float = 1.0) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, stretch=stretch)
        super().__init__(env)
        self.stretch = check_float("stretch", stretch, 1e-6)
        self._start, self._paid = 0.0, 0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._start, self._paid = self._position(info), 0
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        new_stretches = max(0, int((self._position(info) - self._start) // self.stretch) - self._paid)
        self._paid += new_stretches
        return observation, float(new_stretches), terminated, truncated, {**info, "dense_reward": float(reward)}

    def _position(self, info: dict[str, Any]) -> float:
        position = info["x_position"] if "x_position" in info else getattr(self.unwrapped, "x_position", None)
        if position is None:
            raise InputError(f"DistanceReward needs an x_position, which {self.unwrapped} does not give")
        return check_float("x_position", position, float("-inf"))
