"""Batches and PettingZoo games as TorchRL environments. TorchRL puts every entry of an `info` into a tensor."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorWrapper
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper
from torchrl.envs import EnvBase, GymWrapper, PettingZooWrapper

__all__ = ["to_torchrl"]

_ID_DIGITS = 15  # So many fit an int64.


def to_torchrl(env: Any, **options: Any) -> EnvBase:
    """A single environment, a batch or a parallel game, in TorchRL's own wrapper, which gets the `options`.

    A batch needs `autoreset_mode="SameStep"`, and its `level_id` arrives as the number `int(level.id[:15], 16)`.
    A game's `info` keeps the numbers that it has at the reset.
    """
    if isinstance(env, ParallelEnv):
        return PettingZooWrapper(_Game(env), **options)
    if isinstance(env, VectorEnv):
        env = _Batch(env, is_one_hot=not options.get("categorical_action_encoding"))
    return GymWrapper(env, **options)


class _Batch(VectorWrapper):
    def __init__(self, env: VectorEnv, is_one_hot: bool) -> None:
        super().__init__(env)
        self.autoreset_mode, self._is_one_hot = env.metadata["autoreset_mode"], is_one_hot

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observations, info = self.env.reset(**kwargs)
        return observations, self._adapted(info, observations)

    def step(self, actions: Any) -> Any:
        observations, *outcome, info = self.env.step(actions)
        return observations, *outcome, self._adapted(info, observations)

    def _adapted(self, info: dict[str, Any], observations: Any) -> dict[str, Any]:
        for entries in (info, info.get("final_info", {})):
            if "level_id" in entries:
                entries["level_id"] = np.array([int((text or "0")[:_ID_DIGITS], 16) for text in entries["level_id"]])
        # TorchRL looks only in `final_info` for the parts of a dict, and would take zeros for every episode's end.
        if isinstance(self.single_observation_space, spaces.Dict):
            for key, part in self.single_observation_space.items():
                last = observations[key].copy()
                for index in np.flatnonzero(info.get("_final_obs", ())):
                    last[index] = info["final_obs"][index][key]
                if self._is_one_hot and isinstance(part, spaces.Discrete):
                    last = np.eye(part.n, dtype=np.int64)[last]
                info.setdefault("final_info", {})[key] = last
        return info


class _Game(BaseParallelWrapper):
    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, Any]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self._kept = {name for info in infos.values() for name, value in info.items() if not isinstance(value, str)}
        return observations, self._numbers(infos)

    def step(self, actions: dict[str, Any]) -> Any:
        *outcome, infos = self.env.step(actions)
        return *outcome, self._numbers(infos)

    def _numbers(self, infos: dict[str, Any]) -> dict[str, Any]:
        return {agent: {name: info[name] for name in info if name in self._kept} for agent, info in infos.items()}
