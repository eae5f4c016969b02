"""The kinds of agent that can be scored, behind one interface."""

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import reduce
from operator import getitem, itemgetter
from typing import Any, Self

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from oel_envs.errors import InputError
from oel_envs.evaluation.task import Task

Act = Callable[[Any], Any]


class Agent:
    """Anything with `reset()` and `act(observation)`, or a function of one observation. It plays episodes in turn."""

    plays_batches = False
    advice = ""
    """What may help if its spaces are not the environment's."""

    def __init__(self, inner: Any) -> None:
        self.inner = inner
        self.observation_space = getattr(inner, "observation_space", None)
        self.team_size: int | None = None
        self._bounds: dict[tuple[str, ...], spaces.Box] = {}

    def fitted(self, task: Task) -> Self:
        """The agent, ready for this task. One that declares other spaces than the environment's is refused."""
        agent, actions = copy.copy(self), getattr(self.inner, "action_space", None)
        agent.team_size, agent._bounds = task.team_size, {}
        if isinstance(self.observation_space, Space):
            own = self.wanted_observations(task.observation_space)
            for path, wanted, given in _differences(own, task.observation_space):
                if not _holds_like_codes(wanted, given):
                    raise self._misfit(task, "observations", own, task.observation_space)
                agent._bounds[path] = wanted
        if isinstance(actions, Space) and actions != task.action_space:
            raise self._misfit(task, "actions", actions, task.action_space)
        return agent

    def wanted_observations(self, given: Space) -> Any:
        return self.observation_space

    def episode(self, env: gymnasium.Env, seed: int) -> Act:
        """Begin an episode, and return the function that chooses its actions. In a team, each has its own memory."""
        rng = np.random.default_rng(seed)
        if self.team_size is None:
            act = self.begin(env, rng, 0)
            return lambda observation: act(self.checked(observation))
        acts = [self.begin(env, rng, number) for number in range(self.team_size)]
        return lambda team: [act(self.checked(map_arrays(itemgetter(n), team))) for n, act in enumerate(acts)]

    def begin(self, env: gymnasium.Env, rng: np.random.Generator, teammate: int) -> Act:
        """The function that chooses one agent's actions in a new episode."""
        if not hasattr(inner := self.inner, "reset"):
            return getattr(inner, "act", inner)
        inner = copy.deepcopy(inner) if teammate else inner
        inner.reset()
        return getattr(inner, "act", inner)

    def batch(self, count: int, rng: np.random.Generator) -> Any:
        """An actor for several at once: it has `act(observations, playing)` and, if it has a memory, `forget(mask)`."""
        return self.inner.batch(count, rng)

    def seeded(self, rng: np.random.Generator) -> AbstractContextManager[None]:
        """Within this context, chance that the agent takes from a global generator follows from `rng`."""
        return nullcontext()

    def checked(self, observations: Any) -> Any:
        """An environment may declare wider bounds than it uses, as Minigrid does. Then its values decide."""
        for path, box in self._bounds.items():
            values = reduce(getitem, path, observations)
            if np.any((values < box.low) | (values > box.high)):
                found = f"from {values.min()} to {values.max()}"
                raise InputError(f"this agent's observations are {_brief(box)}, and the environment gave some {found}")
        return observations

    def _misfit(self, task: Task, what: str, own: Space, given: Space) -> InputError:
        whose = "the environment's" if task.team_size is None else "those of one member of the team"
        return InputError(
            f"this agent cannot play {task.env_id}: its {what} are {_brief(own)}, and {whose} are {_brief(given)}"
            + self.advice
        )


class PolicyAgent(Agent):
    """One of our policies. It plays many episodes at once, and is left unchanged."""

    plays_batches = True

    def begin(self, env: gymnasium.Env, rng: np.random.Generator, teammate: int) -> Act:
        actor = self.batch(1, rng)
        return lambda observation: actor.act(observation)[0]


def map_arrays(function: Callable[[Any], Any], observations: Any) -> Any:
    if isinstance(observations, Mapping):
        return {key: map_arrays(function, part) for key, part in observations.items()}
    if isinstance(observations, tuple):
        return tuple(map_arrays(function, part) for part in observations)
    return function(observations)


def _differences(wanted: Space, given: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(wanted, spaces.Dict) and isinstance(given, spaces.Dict):  # Further parts do no harm.
        for key, part in wanted.items():
            yield from _differences(part, given.spaces.get(key), (*path, key))
    elif wanted != given:
        yield path, wanted, given


def _holds_like_codes(*both: Any) -> bool:
    """Real numbers with other bounds are likely to be scaled otherwise."""
    are_whole = all(isinstance(space, spaces.Box) and space.low.dtype.kind in "iu" for space in both)
    return are_whole and both[0].shape == both[1].shape


def _brief(space: Space) -> str:
    """A space in one short line. Bounds that differ by element would take a page."""
    if isinstance(space, Mapping):
        return "{" + ", ".join(f"{key}: {_brief(part)}" for key, part in space.items()) + "}"
    if isinstance(space, spaces.Box):
        return f"Box({space.low.min():g}, {space.high.max():g}, {space.shape}, {space.dtype})"
    return str(space)
