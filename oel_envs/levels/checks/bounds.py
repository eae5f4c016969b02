"""Finding an index out of bounds in a world's rules. Compiled code would read or write a neighbour's memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oel_envs.levels.world.env import World, WorldBatch
from oel_envs.levels.world.faults import users_line

_MEMBERS, _CALLS = 64, 300


def index_fault(world: World, levels: Sequence[Any]) -> str | None:
    """Many episodes are played with Numba's bounds checks. Those name no line, so a fault is replayed in Python."""
    try:
        _play(world, levels, "bounds checked")
    except IndexError as compiled_error:
        try:
            with np.errstate(all="ignore"):
                _play(world, levels, "plain")
        except IndexError as error:
            return f"{error}, at {users_line(error)}"
        except (ArithmeticError, TypeError, ValueError):  # Python may be stricter than Numba about something else.
            pass
        return f"{compiled_error} in rule or see"
    return None


def _play(world: World, levels: Sequence[Any], mode: Any) -> None:
    envs = WorldBatch(world, _MEMBERS, "Disabled", None, mode)
    envs.action_space.seed(0)
    envs.reset(seed=0, options={"levels": [*levels, *[None] * _MEMBERS][:_MEMBERS]})
    for call in range(_CALLS):
        # A random walk seldom gets to the edges, where such faults are, unless some actions are held.
        _, _, terminated, truncated, _ = envs.step_held(envs.action_space.sample(), 1 if call % 4 else 12)
        envs.reset(options={"reset_mask": terminated | truncated})
