"""Observations: naming what is wrong with one, stacking them into batches, and the limits on those."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from oel_envs.errors import InputError, check_int

MAX_BATCH = 2**18
MAX_OBSERVED_NUMBERS = 2**28


def check_observation(env: Any, observation: Any) -> None:
    """Refuse what lacks the layout of `env.observation_space`. Bounds and types are left to `check_level_env`."""
    space = env.observation_space
    if not _plainly_fits(space, observation) and (fault := _fault(space, observation, "observation")):
        raise InputError(f"{type(env.unwrapped).__name__}: {fault}")


def stacked(space: spaces.Space, values: Sequence[Any]) -> Any:
    """A batch of observations in the space's own types. What those cannot hold is refused."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        parts = {key: stacked(part, [value[key] for value in values]) for key, part in parts_of(space).items()}
        return parts if isinstance(space, spaces.Dict) else tuple(parts.values())
    if space.shape is None:
        empty: Any = create_empty_array(space, len(values))
        return concatenate(space, values, empty)
    given = np.array(values).reshape(len(values), *space.shape)
    batch = given.astype(space.dtype, copy=False)
    wrong = batch != given if batch is not given and batch.dtype.kind != "f" else False
    if np.any(wrong := wrong | outside_choices(space, batch)):
        raise InputError(f"an observation holds {given[wrong][0]}, which is not in {space}")
    return batch


def outside_choices(space: spaces.Space, array: np.ndarray) -> Any:
    """Which numbers are none of the choices of a discrete space. `False` for a `Box`."""
    if isinstance(space, spaces.MultiBinary):
        return (array != 0) & (array != 1)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return (array < space.start) | (array - space.start >= getattr(space, "nvec", getattr(space, "n", 0)))
    return False


def part_of(batch: Any, index: int) -> Any:
    """One member's part of a batch of observations, or one agent's part of a team's."""
    if isinstance(batch, dict):
        return {key: part_of(part, index) for key, part in batch.items()}
    return tuple(part_of(part, index) for part in batch) if isinstance(batch, tuple) else batch[index]


def parts_of(space: spaces.Dict | spaces.Tuple) -> dict[Any, spaces.Space]:
    return space.spaces if isinstance(space, spaces.Dict) else dict(enumerate(space.spaces))


def check_batch_size(name: str, count: int, most: int, observation_space: spaces.Space) -> int:
    """Refuse a few zeros too many before they eat the memory."""
    count = check_int(name, count, 1, most)
    if (numbers := count * _count_numbers(observation_space)) > MAX_OBSERVED_NUMBERS:
        raise InputError(
            f"{name} is {count}: that is {numbers:,} numbers to observe, and the limit is {MAX_OBSERVED_NUMBERS:,}"
        )
    return count


def layout_fault(space: spaces.Dict | spaces.Tuple, value: Any) -> str | None:
    """What `value` should be, if it lacks the parts of the space."""
    if isinstance(space, spaces.Dict):
        fits = isinstance(value, Mapping) and space.keys() <= value.keys()
        return None if fits else f"a dict of {', '.join(space.keys())}"
    return None if hasattr(value, "__len__") and len(value) == len(space) else f"a tuple of {len(space)} parts"


def _count_numbers(space: spaces.Space) -> int:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        return sum(map(_count_numbers, parts_of(space).values()))
    return math.prod(space.shape or ())


def _plainly_fits(space: Any, value: Any) -> bool:
    """The usual case, quickly, since this runs on every step."""
    if type(value) is not dict or type(space) is not spaces.Dict:
        return getattr(value, "shape", 0) == space.shape
    for key, part in space.spaces.items():  # noqa: SIM110  # A generator would double the time.
        if getattr(value.get(key), "shape", 0) != part.shape:
            return False
    return True


def _fault(space: spaces.Space, value: Any, name: str) -> str | None:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        if wanted := layout_fault(space, value):
            return f"the {name} must be {wanted}, as observation_space says, got {value!r:.100}"
        faults = (_fault(part, value[key], f"{name}[{key!r}]") for key, part in parts_of(space).items())
        return next(filter(None, faults), None)
    if space.shape is None:
        return None
    try:
        found: object = "None" if value is None else np.shape(value)
    except ValueError:
        found = f"the ragged {value!r:.100}"
    if found == space.shape:
        return None
    return f"the {name} must have shape {space.shape}, as observation_space says, got {found}"
