"""Single environments for a task. Loading a MuJoCo model takes longer than a short episode, so some are kept."""

import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any

import gymnasium

from oel_envs.errors import warn
from oel_envs.levels import make_env

_kept = threading.local()


@contextmanager
def borrowed_envs(env_id: str, arguments: Mapping[str, Any], count: int) -> Iterator[list[gymnasium.Env]]:
    """`count` environments, to be reset with a seed. They then behave as new ones."""
    lender = getattr(_kept, "lender", None)
    key = lender, env_id, json.dumps(arguments, sort_keys=True)
    envs, _kept.envs = getattr(_kept, "envs", []), []
    if getattr(_kept, "key", None) != key:
        _close(envs)
    envs += [make_env(env_id, **arguments) for _ in range(count - len(envs))]
    if not (getattr(envs[0].spec, "max_episode_steps", None) or hasattr(envs[0].unwrapped, "max_steps")):
        _warn_of_no_limit(env_id)
    try:
        yield envs[:count]
    finally:
        if lender is not None and _forgets_at_reset(envs[0]):
            _kept.key, _kept.envs = key, envs
        else:
            _close(envs)


@contextmanager
def lending(lender: str) -> Iterator[None]:
    """Keep this thread's environments for `lender` alone: by the next run, a game's file may have changed."""
    before, _kept.lender = getattr(_kept, "lender", None), lender
    try:
        yield
    finally:
        _kept.lender = before


@cache
def _warn_of_no_limit(env_id: str) -> None:
    warn(
        f"{env_id} has no time limit, and a run looks at its budget only between episodes; "
        """--env-kwargs '{"max_episode_steps": 1000}' sets one"""
    )


def _close(envs: list[gymnasium.Env]) -> None:
    while envs:
        envs.pop().close()


def _forgets_at_reset(env: gymnasium.Env) -> bool:
    """Not all do: Gymnasium's BipedalWalker gives other rewards once it has been used."""
    name = type(env.unwrapped).__module__
    return name.startswith(("gymnasium.envs.mujoco.", "oel_envs."))
