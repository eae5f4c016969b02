"""Keeping an environment's `spec` fit for `to_json`."""

import copy
import os
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from oel_envs.levels.level import Level


class JsonSpec:
    """The `spec` attribute. It holds each argument in the plain form that `gym.make` also takes: a level as its dict.

    Gymnasium would write a level's fields without its kind, and cannot write a path or an autoreset mode.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> EnvSpec | None:
        return getattr(instance, "_spec", None)

    def __set__(self, instance: Any, spec: EnvSpec | None) -> None:
        instance._spec = spec = copy.copy(spec)
        if spec is not None:
            spec.kwargs = _plain(spec.kwargs)
            if hasattr(instance, "on_made"):
                instance.on_made()


def _plain(value: Any) -> Any:
    if isinstance(value, Level):
        return value.to_dict()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, AutoresetMode):
        return value.value
    if isinstance(value, np.generic):
        return value.item()
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
