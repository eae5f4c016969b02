"""The states of a world's episodes in play, and the calls to its loops. The single environment has one episode."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from gymnasium import spaces
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from oel_envs.errors import InputError
from oel_envs.levels.teams.agents import Agents, idle_action
from oel_envs.levels.world.faults import compile_fault
from oel_envs.levels.world.loops import Mode, loops_for
from oel_envs.levels.world.records import ARRAY_SPACES, as_dicts, checked_state_type, observation_type, with_attributes

NO_LIMIT = 2**62
_STREAM = np.dtype([("seed", "u8")])


class Episodes:
    """Room for `count` episodes of `world`. Making it compiles the rules, or says what is wrong with them."""

    def __init__(self, world: Any, count: int, mode: Mode) -> None:
        self.world, self.count, self.mode = world, count, mode
        self._state_type = checked_state_type(getattr(world, "state_type", None), count)
        self.memory = np.zeros((count, self._state_type.itemsize), np.uint8)
        self._streams = np.zeros(count, _STREAM)
        if not isinstance(space := world.action_space, ARRAY_SPACES):
            raise InputError(f"a World's actions are a Discrete, MultiDiscrete, MultiBinary or Box, got {space}")
        self._action_type = space.dtype if isinstance(space, spaces.Box) else np.dtype(np.int64)
        self._observation_type = observation_type(world.observation_space)
        self._is_scalar = world.observation_space.shape == ()
        given = ["state", "action"] if world.team_size is None else ["state", "actions", "agents"]
        self._rule_settings = _further_parameters(world, "rule", given)
        self._see_settings = _further_parameters(world, "see", ["state", "out"])
        self._is_noisy = self._rule_settings[:1] == ["rng"]
        del self._rule_settings[: self._is_noisy]
        self.settings = [*self._rule_settings, *self._see_settings]
        """The names of the world's attributes that its functions take."""
        self._link()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("states", "_linked")}

    def __getattr__(self, name: str) -> Any:
        """A copy makes its views and loops on first use, when its world is whole again."""
        if name not in ("states", "_linked"):
            raise AttributeError(name)
        self._link()
        return vars(self)[name]

    def load(self, index: int, level: Any, rng: np.random.Generator) -> None:
        self.memory[index] = 0
        self.world.load(level, self.states[index], rng)

    def seed_noise(self, index: int, rng: np.random.Generator) -> None:
        if self._is_noisy:
            self._streams["seed"][index] = rng.bit_generator.random_raw()

    def step(
        self, actions: Any, moving: np.ndarray, steps: int, steps_taken: np.ndarray, limit: int, agents: Agents | None
    ) -> tuple[np.ndarray, ...]:
        """Return rewards, terminated, truncated and successes. `steps_taken` and a team's `agents` change in place."""
        loops, states, _, idle = self._linked
        count, world = self.count, self.world
        results = np.zeros(count), np.zeros(count, bool), np.zeros(count, bool), np.zeros(count, bool)
        settings = tuple([getattr(world, name) for name in self._rule_settings])
        actions = np.array(actions, self._action_type, order="C")  # A copy, since a rule may write to it.
        outputs = results if agents is None else (*results, tuple(agents), idle)
        if not loops.step((states, self._streams, steps_taken), settings, actions, moving, steps, limit, outputs):
            raise InputError(f"{type(world).__name__}.rule gave a reward that is NaN or infinite")
        return results

    def observe(self, count: int | None = None) -> Any:
        loops, states, out_type, _ = self._linked
        out = np.zeros(self.count, out_type)
        settings = tuple([getattr(self.world, name) for name in self._see_settings])
        loops.look(states[:count], settings, out[:, None] if self._is_scalar else out)
        return out if out_type.names is None else as_dicts(out)

    def _link(self) -> None:
        world, size = self.world, self.world.team_size
        for name in self.settings:
            _check_setting(world, name)
        in_loops: Any = with_attributes if self.mode == "plain" else np.dtype
        self.states = self.memory.view(with_attributes(self._state_type))[:, 0]
        idle = None if size is None else idle_action(world.agent_action_space)[None].astype(self._action_type)
        loops, states = loops_for(world, self._is_noisy, self.mode), self.memory.view(in_loops(self._state_type))
        self._linked = loops, states.reshape(-1), in_loops(self._observation_type), idle
        # Calls for no members compile the loops and run none of the user's code.
        agents = None if size is None else Agents.starting(self.count, size)
        actions, nobody = np.zeros((self.count, *world.action_space.shape)), np.zeros(self.count, bool)
        with _naming_the_line(world, "rule", loops.rule):
            self.step(actions, nobody, 1, np.zeros(self.count, np.int64), NO_LIMIT, agents)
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
