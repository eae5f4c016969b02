"""The states of a world's episodes in play, and the calls to its loops. The single environment has one episode."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from oel_envs.errors import InputError
from oel_envs.levels.teams.agents import Agents, idle_action
from oel_envs.levels.world.faults import compile_fault
from oel_envs.levels.world.loops import Loops, Mode, loops_for
from oel_envs.levels.world.records import (
    ARRAY_SPACES,
    as_dicts,
    checked_state_type,
    observation_type,
    quick_record,
    with_attributes,
)

_STREAM = np.dtype([("seed", "u8")])


class Episodes:
    """Room for `count` episodes of `world`. Making it compiles the rules, or says what is wrong with them."""

    def __init__(self, world: Any, count: int, mode: Mode) -> None:
        self.world, self.count, self.mode = world, count, mode
        self._state_type = checked_state_type(world.state_type, count)
        self.memory = np.zeros((count, self._state_type.itemsize), np.uint8)
        self._streams = np.zeros(count, _STREAM)
        self._levels: list[Any] = [None] * count
        if not isinstance(space := world.action_space, ARRAY_SPACES):
            raise InputError(f"a World's actions are a Discrete, MultiDiscrete, MultiBinary or Box, got {space}")
        self._action_type = space.dtype if isinstance(space, spaces.Box) else np.dtype(np.int64)
        self._idle = idle_action(world.agent_action_space)[None].astype(self._action_type)
        self._observation_type = observation_type(world.observation_space)
        given = ["state", "action"] if world.team_size is None else ["state", "actions", "agents"]
        self._rule_settings = _further_parameters(world, "rule", given)
        self._see_settings = _further_parameters(world, "see", ["state", "out"])
        self._is_noisy = self._rule_settings[:1] == ["rng"]
        del self._rule_settings[: self._is_noisy]
        self.settings = [*self._rule_settings, *self._see_settings]
        """The names of the world's attributes that its functions take."""
        for name in self.settings:
            _check_setting(world, name)
        self._compile()

    def __getstate__(self) -> dict[str, Any]:
        """A copy makes its views and loops anew, and loads its levels again."""
        own = {name: value for name, value in vars(self).items() if not hasattr(Episodes, name)}
        return own | {"_levels": [None] * self.count}

    @cached_property
    def states(self) -> np.ndarray:
        return self.memory.view(with_attributes(self._state_type))[:, 0]

    @cached_property
    def start(self) -> Callable[[int, Any, np.random.Generator], None]:
        """`start(index, level, rng)`. It is a closure, since with short episodes each look-up of an attribute shows.

        A level that comes again, and whose `load` draws no noise, starts from a copy of its first state.
        """
        world, load, levels = self.world, self.world.load, self._levels
        seeds = self._streams["seed"] if self._is_noisy else None
        (draft, drafted), zeros = quick_record(self._state_type), bytes(self._state_type.itemsize)
        rows = [row.data for row in self.memory]
        first_states: list[Any] = [None] * self.count

        def start(index: int, level: Any, rng: np.random.Generator) -> None:
            comes_again = level is levels[index]
            if comes_again and first_states[index]:
                rows[index][:] = first_states[index]
            else:
                before, drafted[:] = comes_again and rng.bit_generator.state, zeros
                world._np_random = rng  # For a `load` that draws from `self.np_random`, as a `start` would.
                load(level, draft, rng)
                levels[index], rows[index][:] = level, drafted
                first_states[index] = before and before == rng.bit_generator.state and bytes(drafted)
            if seeds is not None:
                seeds[index] = rng.bit_generator.random_raw()

        return start

    def forget_levels(self) -> None:
        """For when a setting, which `load` may read, has changed."""
        self._levels[:] = [None] * self.count

    def step(
        self, actions: Any, moving: np.ndarray, steps: int, steps_taken: np.ndarray, limit: int, agents: Agents | None
    ) -> tuple[np.ndarray, ...]:
        """Return rewards, terminated, truncated and successes. `steps_taken` and a team's `agents` change in place."""
        count, world, (loops, states, _) = self.count, self.world, self._linked
        results = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool), np.zeros(count, bool)
        settings = tuple([getattr(world, name) for name in self._rule_settings])
        actions = np.array(actions, self._action_type, order="C")  # A copy, since a rule may write to it.
        outputs = results if agents is None else (*results, tuple(agents), self._idle)
        if not loops.step((states, self._streams, steps_taken), settings, actions, moving, steps, limit, outputs):
            raise InputError(f"{type(world).__name__}.rule gave a reward that is NaN or infinite")
        return results

    def observe(self, count: int | None = None) -> Any:
        loops, states, out_type = self._linked
        out = np.zeros(self.count, out_type)
        loops.look(states[:count], tuple([getattr(self.world, name) for name in self._see_settings]), out)
        return out if out_type.names is None else as_dicts(out)

    @cached_property
    def _linked(self) -> tuple[Loops, np.ndarray, np.dtype]:
        """The loops, and the states and the type of `out` as those take them."""
        seen = self._observation_type
        loops = loops_for(self.world, self._is_noisy, () if seen.names else seen.shape or (1,), self.mode)
        if self.mode == "plain":
            return loops, self.states, with_attributes(seen)
        return loops, self.memory.view(self._state_type).reshape(-1), seen

    def _compile(self) -> None:
        """Calls for no members, which run none of the user's code."""
        world, count = self.world, self.count
        agents = None if world.team_size is None else Agents.starting(count, world.team_size)
        actions, nobody = np.zeros((count, *world.action_space.shape)), np.zeros(count, bool)
        with _naming_the_line(world, "rule", self._linked[0].rule):
            self.step(actions, nobody, 1, np.zeros(count, np.int64), 1, agents)
        with _naming_the_line(world, "see"):
            self.observe(0)


@contextmanager
def _naming_the_line(world: Any, name: str, rule: Any = None) -> Iterator[None]:
    try:
        yield
    except (NumbaError, UnsupportedBytecodeError, KeyError) as error:
        returned = next((signature.return_type for signature in getattr(rule, "nopython_signatures", ())), None)
        raise compile_fault(world, name, error, returned) from error


def _further_parameters(world: Any, name: str, given: list[str]) -> list[str]:
    function, title = getattr(world, name), f"{type(world).__name__}.{name}"
    parameters = inspect.signature(function).parameters.values()
    are_plain = all(parameter.kind <= parameter.POSITIONAL_OR_KEYWORD for parameter in parameters)
    if inspect.ismethod(function) or len(parameters) < len(given) or not are_plain:
        raise InputError(f"{title} must be a @staticmethod that takes ({', '.join(given)}), and then any settings")
    return [parameter.name for parameter in parameters][len(given) :]


def _check_setting(world: Any, name: str) -> None:
    if name == "rng":
        raise InputError("only rule can take rng, before any settings. For noise in see, let rule keep it in the state")
    if not hasattr(world, name):
        raise InputError(f"the rules of {type(world).__name__} take the setting {name}: set self.{name} in __init__")
    if not isinstance(value := getattr(world, name), int | float | str | tuple | np.ndarray | np.generic | None):
        raise InputError(f"the setting {name} must be a number, text, tuple or array, got a {type(value).__name__}")
