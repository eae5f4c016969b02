"""Naming what is wrong with an observation that a user's environment gave."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError


def check_observation(env: Any, observation: Any) -> None:
    """Refuse what lacks the layout of `env.observation_space`. Bounds and types are left to `check_level_env`."""
    if fault := _fault(env.observation_space, observation, "observation"):
        raise InputError(f"{type(env.unwrapped).__name__}: {fault}")


def _fault(space: spaces.Space, value: Any, name: str) -> str | None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        if isinstance(space, spaces.Dict):
            parts: dict[Any, spaces.Space] = space.spaces
            fits, wanted = isinstance(value, Mapping) and parts.keys() <= value.keys(), f"a dict of {', '.join(parts)}"
        else:
            parts = dict(enumerate(space.spaces))
            fits, wanted = hasattr(value, "__len__") and len(value) == len(parts), f"a tuple of {len(parts)} parts"
        if not fits:
            return f"the {name} must be {wanted}, as observation_space says, got {value!r:.100}"
        return next(filter(None, (_fault(part, value[key], f"{name}[{key!r}]") for key, part in parts.items())), None)
    if space.shape is None:
        return None
    try:
        found: object = "None" if value is None else np.shape(value)
    except ValueError:
        found = f"the ragged {value!r:.100}"
    if found == space.shape:
        return None
    return f"the {name} must have shape {space.shape}, as observation_space says, got {found}"


def part_of(batch: Any, index: int) -> Any:
    """One member's part of a batch of observations, or one agent's part of a team's."""
    if isinstance(batch, dict):
        return {key: part_of(part, index) for key, part in batch.items()}
    return tuple(part_of(part, index) for part in batch) if isinstance(batch, tuple) else batch[index]
