"""What users set on an environment, by argument, attribute or reset option, works or says that it does not."""

import copy
import inspect
import os
import warnings
from collections.abc import Collection, Iterable, Mapping
from operator import attrgetter
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError
from oel_envs.levels.level import Level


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


class JsonSpec:
    """The `spec` attribute. It holds each argument in the plain form that `gym.make` also takes: a level as its dict.

    Gymnasium would write a level's fields without its kind, and cannot write a path or an autoreset mode. It sets
    `spec` right after `__init__`, which is also the moment to refuse what could not play as it was asked to.
    """

    def __get__(self, instance: Any, owner: type | None = None) -> EnvSpec | None:
        return getattr(instance, "_spec", None)

    def __set__(self, instance: Any, spec: EnvSpec | None) -> None:
        instance._spec = spec = copy.copy(spec)
        if spec is not None:
            spec.kwargs = _plain(spec.kwargs)
            _refuse_longer_limit(instance, spec, spec.kwargs.get("max_episode_steps") or _limit_of_gym_make())
            getattr(instance, "_prepare", lambda: None)()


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


def _refuse_longer_limit(env: Any, spec: EnvSpec, limit: Any) -> None:
    """A `TimeLimit` can only shorten episodes. A user who gives both limits gets the shorter."""
    registered = getattr(gymnasium.registry.get(spec.id), "kwargs", {})
    has_given_both = spec.kwargs.get("max_steps") != registered.get("max_steps")
    if isinstance(limit, int | np.integer) and limit > getattr(env, "max_steps", limit) and not has_given_both:
        raise InputError(
            f"max_episode_steps={limit} cannot lengthen the {env.max_steps} steps of {spec.id}: pass max_steps={limit}"
        )


def _limit_of_gym_make() -> Any:
    """`gym.make` keeps `max_episode_steps` from the environment and its spec, so only its frame can tell."""
    frame: Any = inspect.currentframe()
    if (caller := frame.f_back.f_back).f_code is not gymnasium.make.__code__:
        return None
    return caller.f_locals.get("max_episode_steps") or getattr(caller.f_locals.get("env_spec"), "max_episode_steps", 0)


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
