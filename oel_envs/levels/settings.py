"""What users set on an environment, by attribute or by reset option, either works or says that it does not."""

import inspect
import warnings
from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter
from typing import Any

import numpy as np

from oel_envs.errors import InputError


class Fixed:
    """An attribute that cannot change: set once, in `__init__`, or else read from the dotted path `source`."""

    def __init__(self, source: str | None = None, advice: str = "pass it when you make the environment") -> None:
        self._source, self._advice = source, advice

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else attrgetter(self._source or f"_fixed_{self._name}")(instance)

    def __set__(self, instance: Any, value: Any) -> None:
        if self._source is None and not hasattr(instance, self._name):
            setattr(instance, f"_fixed_{self._name}", value)
        elif np.any(getattr(instance, self._name, None) != value):
            raise AttributeError(f"{self._name} cannot be changed: {self._advice}")


class Shell:
    """Holds level environments, and refuses an assignment that is meant for them but would not reach them."""

    _inner_settings: frozenset[str] = frozenset()

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._inner_settings:
            raise AttributeError(f"{name} cannot be changed on a {type(self).__name__}: pass it when you make one")
        super().__setattr__(name, value)

    def _guard_settings(self, env: object, arguments: Iterable[str] = ()) -> None:
        """Guard the arguments and properties of `env`, and further `arguments`, unless this object has its own."""
        properties = (name for name, _ in inspect.getmembers(type(env), inspect.isdatadescriptor))
        names = {*inspect.signature(type(env)).parameters, *properties, *arguments}
        self._inner_settings = frozenset(names - set(dir(self))) | self._inner_settings


def as_options(options: Any) -> Mapping[str, Any]:
    if options is not None and not isinstance(options, Mapping):
        raise InputError(f'options must be a dict, such as {{"level": level}}, got a {type(options).__name__}')
    return options or {}


def check_options(options: Any, known: Collection[str]) -> Mapping[str, Any]:
    """Return a reset's options. An unknown one gets only a warning, since wrappers may hand down their own."""
    for name in (given := as_options(options)):
        if name not in known:
            takes = ", ".join(map(repr, known)) or "none"
            warnings.warn(f"reset() ignores the unknown option {name!r}; it takes {takes}", stacklevel=3)
    return given
