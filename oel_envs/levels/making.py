"""Making level environments and batches of them from an id."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError, check_int, require_extra
from oel_envs.imports import import_module
from oel_envs.levels.batches.base import LevelVectorEnv, as_autoreset_mode
from oel_envs.levels.batches.copies import SyncLevelVectorEnv
from oel_envs.levels.env import LevelEnv


class UnknownArgumentError(InputError, TypeError):
    """Also a `TypeError`, which libraries expect when they try out an argument, as TorchRL does with `frameskip`."""


def parse_env_kwargs(text: str) -> dict[str, Any]:
    try:
        arguments = json.loads(text)
    except ValueError as error:
        raise InputError(f"--env-kwargs is not valid JSON ({error}): {text}") from None
    if not isinstance(arguments, dict):
        raise InputError(f"--env-kwargs must be a JSON object, got {text}")
    return arguments


def make_env(env_id: str, **kwargs: Any) -> gymnasium.Env:
    """`gym.make`, but a wrong id or a wrong argument raises `InputError`."""
    spec = find_spec(env_id)
    try:
        with _naming_unknown_arguments(env_id):
            env = gymnasium.make(spec.id, **kwargs)
    except gymnasium.error.DependencyNotInstalled as error:
        if "mujoco" in str(spec.entry_point):
            require_extra("mujoco")
        raise ModuleNotFoundError(f"{env_id}: {error}") from None
    if env.has_wrapper_attr("expect_time_limit") and env.spec and env.spec.max_episode_steps:
        env.get_wrapper_attr("expect_time_limit")(env.spec.max_episode_steps)  # A wrapper cannot see outside itself.
    return env


@contextmanager
def _naming_unknown_arguments(env_id: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        if "keyword argument" not in str(error):
            raise
        raise UnknownArgumentError(f"{env_id}: {str(error).partition(' was raised from')[0]}") from None


def make_level_env(env_id: str, **kwargs: Any) -> gymnasium.Env:
    """`make_env` for an environment that must have levels."""
    env = make_env(env_id, **kwargs)
    if not isinstance(env.unwrapped, LevelEnv):
        env.close()
        raise InputError(f"{env_id} is not a LevelEnv, so it has no levels to choose")
    return env


def inspect_env(env_id: str, **kwargs: Any) -> LevelEnv:
    """A closed environment, for reading its spaces and limits."""
    env = make_level_env(env_id, **kwargs)
    env.close()
    return cast(LevelEnv, env.unwrapped)


def make_vec(
    id: str, num_envs: int = 1, autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP, **kwargs: Any
) -> LevelVectorEnv:
    """A batch of any level environment: its native one if it has one, else copies stepped in turn."""
    mode, spec = as_autoreset_mode(autoreset_mode), find_spec(id)
    if _has_native_batch(spec):
        with _naming_unknown_arguments(id):
            return cast(LevelVectorEnv, gymnasium.make_vec(spec.id, num_envs, autoreset_mode=mode, **kwargs))
    is_bare = not (spec.additional_wrappers or spec.max_episode_steps or "max_episode_steps" in kwargs)
    envs = _batch_or_copies(partial(make_level_env, id, **kwargs), num_envs, mode, is_bare)
    batching = {"num_envs": num_envs, "vectorization_mode": "sync", "vector_kwargs": {"autoreset_mode": mode}}
    envs.spec = dataclasses.replace(spec, kwargs=spec.kwargs | kwargs | batching)
    return envs


def batch_of(
    entry_point: type[LevelEnv] | str,
    num_envs: int = 1,
    autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
    max_episode_steps: int | None = None,
    **kwargs: Any,
) -> LevelVectorEnv:
    """The vector entry point of a class that `register` was given."""
    creator: Any = load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point
    spec = EnvSpec(creator.__name__, creator, disable_env_checker=True)
    make = partial(gymnasium.make, spec, max_episode_steps, **kwargs)
    limit = [max_episode_steps] if max_episode_steps else []
    return _batch_or_copies(make, num_envs, as_autoreset_mode(autoreset_mode), True, *limit)


def _batch_or_copies(make: Any, count: int, mode: AutoresetMode, is_bare: bool, *limit: int) -> LevelVectorEnv:
    """A class may offer `native_batch`, which gives `None` where there is no batch for its arguments."""
    check_int("num_envs", count, 1, LevelVectorEnv.max_envs)
    first = make()
    offer = getattr(first.unwrapped, "native_batch", None) if is_bare else None
    if offer is not None and (batch := offer(count, mode, *limit)) is not None:
        return batch
    return SyncLevelVectorEnv([make] * count, autoreset_mode=mode, first=first)


def _has_native_batch(spec: EnvSpec) -> bool:
    creator: Any = spec.vector_entry_point
    if isinstance(creator, str):
        creator = load_env_creator(creator)
    is_class = isinstance(creator, type) and issubclass(creator, LevelVectorEnv)
    return (is_class or getattr(creator, "func", None) is batch_of) and not spec.additional_wrappers


def find_spec(env_id: str) -> EnvSpec:
    module, _, name = env_id.rpartition(":")
    try:
        if module:
            import_module(module)
        return gymnasium.spec(name)
    except (gymnasium.error.Error, ModuleNotFoundError) as error:
        raise InputError(f"cannot make {env_id!r}: {error}") from None
