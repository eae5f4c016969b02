"""Refusing bad actions before they change anything."""

from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError
from oel_envs.levels.observations import layout_fault, outside_choices, parts_of

_INT64, _UINT64 = np.dtype(np.int64), np.dtype(np.uint64)
_WHOLE_TYPES = (int, np.int64)


def check_actions(space: spaces.Space, actions: Any, count: int | None = None) -> Any:
    """Return one action, or a batch of `count`, as arrays.

    Continuous actions may lie outside their bounds, since policies overshoot and environments clip.
    """
    if type(space) is spaces.Discrete and type(actions) is np.ndarray and actions.shape == (count,):
        # The usual case, on every step of a fast batch. Read as unsigned, a negative number is out of range too.
        is_plain = actions.dtype == _INT64 and not space.start
        if is_plain and not np.count_nonzero(actions.view(_UINT64) >= int(space.n)):
            return actions
    if isinstance(space, spaces.Dict | spaces.Tuple):
        if wanted := layout_fault(space, actions):
            raise InputError(f"an action must be {wanted}, got {actions!r:.100}")
        for key, part in parts_of(space).items():
            check_actions(part, actions[key], count)
    if space.shape is None:
        return actions
    shape = space.shape if count is None else (count, *space.shape)
    try:
        array = np.asarray(actions)
    except ValueError:
        raise InputError(f"actions must be an array of shape {shape}, got a ragged one") from None
    if array.shape != shape:
        raise InputError(f"actions must have shape {shape}, got {array.shape}")
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        if array.dtype.kind not in "iu":
            raise InputError(f"an action must be a whole number in {space}, got {actions!r}")
        array = array.astype(np.int64, copy=False)
    elif array.dtype.kind not in "iufb" or not np.isfinite(array).all():
        raise InputError(f"an action must hold finite numbers, with no NaN, got {actions!r}")
    elif np.dtype(space.dtype).kind != "f" and (array.astype(space.dtype) != array).any():
        raise InputError(f"an action must hold whole numbers in {space}, got {actions!r}")
    if (outside := outside_choices(space, array)) is not False and outside.any():
        raise InputError(f"action {array[outside][0]} is out of range for {space}")
    return array


def check_action(space: spaces.Space, action: Any) -> Any:
    """Return a single action: an int if the space is `Discrete`, else an array."""
    if isinstance(space, spaces.Discrete):
        # This runs on every step of a fast environment, so the usual case avoids NumPy.
        if type(action) in _WHOLE_TYPES and 0 <= int(action) - int(space.start) < int(space.n):
            return int(action)
        return int(check_actions(space, action))
    return check_actions(space, action)
