"""Giving a domain its ids."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

import gymnasium
from gymnasium.envs.registration import get_env_id, load_env_creator, parse_env_id

from oel_envs.errors import InputError
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.making import batch_of


def register(
    id: str, entry_point: type[LevelEnv] | str, kwargs: Mapping[str, Any] | None = None, builder: bool = True
) -> None:
    """Register a level environment, its batch and, unless `builder` is off, the id with `Builder` after its name.

    `entry_point` is the class, or its `module:Name`. `kwargs` are arguments that the id stands for.
    """
    batch: Any
    if isinstance(entry_point, str) and entry_point.startswith("__main__:"):  # A worker has another `__main__`.
        entry_point = cast(type[LevelEnv], load_env_creator(entry_point))
    if isinstance(entry_point, str) and entry_point.count(":") == 1:
        batch = f"{__name__}:{entry_point.replace(':', '.')}"
    elif isinstance(entry_point, type) and issubclass(entry_point, LevelEnv):
        batch = partial(batch_of, entry_point) if hasattr(entry_point, "native_batch") else None
    else:
        raise InputError(f'register takes a subclass of World or LevelEnv, or its "module:Name", got {entry_point!r}')
    try:
        namespace, name, version = parse_env_id(id)
    except gymnasium.error.Error as error:
        raise InputError(str(error)) from None
    gymnasium.register(id, cast(Any, entry_point), vector_entry_point=batch, kwargs=dict(kwargs or {}))
    if builder:
        builder_id = get_env_id(namespace, f"{name}Builder", version)
        gymnasium.register(builder_id, "oel_envs.levels.builder_env:BuilderEnv", kwargs={"env_id": id})


def __getattr__(name: str) -> Callable[..., Any]:
    """The batch of the class with this dotted name. A spec survives JSON only if its entry points are text.

    The class must be registered, or a stored file could have any module imported through this one.
    """
    entry_point = ":".join(name.rsplit(".", 1))
    if all(spec.entry_point != entry_point for spec in gymnasium.registry.values()):
        raise AttributeError(f"no environment is registered with the entry point {entry_point!r}")
    return partial(batch_of, entry_point)
