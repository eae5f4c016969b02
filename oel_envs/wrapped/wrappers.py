"""Gymnasium wrappers, named in a form that survives JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium.wrappers import RecordVideo

from oel_envs.errors import InputError
from oel_envs.imports import import_module

Wrappers = Sequence[str | Mapping[str, Any]]
_EXAMPLE = '["GrayscaleObservation", {"name": "my_module:Mine", "kwargs": {"size": 4}}]'


def wrap(env: gymnasium.Env, wrappers: Wrappers) -> gymnasium.Env:
    """Apply the wrappers, the first innermost."""
    if not isinstance(wrappers, list | tuple):
        raise InputError(f"wrappers must be a list, such as {_EXAMPLE}, got {wrappers!r}")
    for entry in wrappers:
        given = entry if isinstance(entry, Mapping) else {"name": entry}
        name, kwargs = given.get("name"), given.get("kwargs", {})
        if not (isinstance(name, str) and isinstance(kwargs, Mapping) and given.keys() <= {"name", "kwargs"}):
            raise InputError(f"each of the wrappers must be a name, or a name with kwargs: {_EXAMPLE}, got {entry!r}")
        wrapper = _find(name)
        # JSON turns tuples into lists, and Gymnasium refuses a list for a shape.
        kwargs = {key: tuple(value) if isinstance(value, list) else value for key, value in kwargs.items()}
        try:
            env = wrapper(env, **kwargs)
        except Exception as error:  # Wrappers refuse in their own ways, often by an assertion.
            raise InputError(f"the wrapper {name} failed with {kwargs}: {type(error).__name__}: {error}") from error
    return env


def _find(name: str) -> type[gymnasium.Wrapper]:
    module, _, attribute = name.rpartition(":")
    try:
        found = getattr(import_module(module or "gymnasium.wrappers"), attribute)
    except (ImportError, AttributeError, TypeError, gymnasium.error.Error) as error:
        raise InputError(f"cannot find the wrapper {name!r}; write your own as module:Class ({error})") from None
    if not (isinstance(found, type) and issubclass(found, gymnasium.Wrapper)):
        raise InputError(f"wrappers names {name!r}, which is no subclass of gymnasium.Wrapper")
    if issubclass(found, RecordVideo):  # A run that someone else made must not choose where files are written.
        raise InputError(f"the wrapper {name} writes files: put it around oel/Wrapped-v0 instead")
    return found
