"""The NumPy records that hold a world's states, and its observations if they are dicts."""

from functools import cache
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError

MAX_STATE_BYTES = 2**24
MAX_BATCH_BYTES = 2**32
ARRAY_SPACES = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary


def checked_state_type(state_type: Any, count: int) -> np.dtype:
    """The type of a state, if there is room for `count` of them."""
    try:
        dtype = np.dtype(state_type)
    except (TypeError, ValueError) as error:
        raise InputError(f"state_type is no NumPy dtype: {error}") from None
    if not dtype.names or dtype.hasobject or not dtype.itemsize:
        raise InputError(f'state_type needs named fields of numbers, as in np.dtype([("x", "i8")]), got {state_type}')
    _refuse_arrays_of_flags(dtype, "state_type")
    if dtype.itemsize > MAX_STATE_BYTES:
        raise InputError(f"a state_type of {dtype.itemsize:,} bytes is beyond the limit of {MAX_STATE_BYTES:,}")
    if count * dtype.itemsize > MAX_BATCH_BYTES:
        raise InputError(
            f"{count:,} states of {dtype.itemsize:,} bytes are beyond a batch's limit of {MAX_BATCH_BYTES:,} bytes"
        )
    return dtype


@cache
def with_attributes(dtype: np.dtype) -> np.dtype:
    """The same layout, whose records allow `record.x` in Python as they do in Numba. `np.record` is far slower."""
    if dtype.subdtype is not None:
        return np.dtype((with_attributes(dtype.base), dtype.shape))
    if dtype.fields is None or dtype.names is None:
        return dtype
    formats, offsets = zip(*(dtype.fields[name][:2] for name in dtype.names), strict=True)
    layout = {"names": dtype.names, "formats": list(map(with_attributes, formats)), "offsets": offsets}
    members = {name: property(itemgetter(name)) for name in dtype.names if name != "dtype"}
    record = type("Record", (np.void,), members | {"__setattr__": np.void.__setitem__, "__slots__": ()})
    return np.dtype((record, np.dtype(layout | {"itemsize": dtype.itemsize})))  # type: ignore[call-overload]


def quick_record(dtype: np.dtype) -> tuple[Any, memoryview]:
    """One record and its bytes. A write to a field goes through a ready view, in a third of NumPy's time."""
    memory = np.zeros(dtype.itemsize, np.uint8)
    fields = {name: memory.view(dtype)[name] for name in dtype.names or ()}

    def write(record: Any, name: Any, value: Any) -> None:
        if name in fields:
            fields[name][...] = value
        else:
            np.void.__setitem__(record, name, value)

    plain = with_attributes(dtype)
    quick = type("Record", (plain.type,), {"__setitem__": write, "__setattr__": write, "__slots__": ()})
    return memory.view(np.dtype((quick, plain)))[0], memory.data


def observation_type(space: spaces.Space) -> np.dtype:
    if isinstance(space, spaces.Dict):
        dtype = np.dtype([(name, observation_type(part)) for name, part in space.items()], align=True)
        _refuse_arrays_of_flags(dtype, "observation_space")
        return dtype
    if not isinstance(space, ARRAY_SPACES):
        raise InputError(f"a World observes a Box, Discrete, MultiDiscrete, MultiBinary or Dict of those, got {space}")
    return np.dtype((space.dtype, space.shape))


def as_dicts(records: np.ndarray) -> Any:
    names = records.dtype.names
    return np.ascontiguousarray(records) if names is None else {name: as_dicts(records[name]) for name in names}


def _refuse_arrays_of_flags(dtype: np.dtype, path: str) -> None:
    if dtype.shape and dtype.base.kind == "b":
        raise InputError(f"{path} is an array of bool, which Numba cannot hold in a record: use uint8")
    for name in dtype.base.names or ():
        _refuse_arrays_of_flags(dtype.base[name], f"{path}[{name!r}]")
