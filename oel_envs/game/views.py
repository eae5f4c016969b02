"""How the game's agents see and act: in their own spaces, or all in one flat pair of spaces."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import InputError
from oel_envs.levels import check_action

_MOST_CHOICES = 2**20  # A team's joint actions soon pass this.


class View:
    """Each agent keeps the spaces of its role, which is anything with an observation and an action space."""

    def __init__(self, roles: Mapping[str, Any]) -> None:
        # Copies, since roles may share a space, and with it the generator that `sample` draws from.
        self.observation_spaces = {agent: copy.deepcopy(role.observation_space) for agent, role in roles.items()}
        self.action_spaces = {agent: copy.deepcopy(role.action_space) for agent, role in roles.items()}

    def observation(self, agent: str, observation: Any) -> Any:
        """What the agent is shown. `None` stands for waiting."""
        return _zeros(self.observation_spaces[agent]) if observation is None else observation

    def action(self, agent: str, action: Any) -> Any:
        """Check the agent's action, and return it as its role takes it."""
        if action is None:
            raise InputError(f"it is the {agent}'s move, but no action was given for it")
        try:
            return check_action(self.action_spaces[agent], action)
        except InputError as error:
            raise InputError(f"{agent}: {error}") from None


class FlatView(View):
    """One padded `Box` of observations and one action space for all.

    If all actions are discrete and not too many, the space is the largest `Discrete`, and smaller roles take the
    remainder. Otherwise it is a `Box` from -1 to 1: a role reads its first entries, and splits the range evenly for a
    choice.
    """

    def __init__(self, roles: Mapping[str, Any]) -> None:
        self._own = View(roles)
        boxes = [spaces.flatten_space(space) for space in self._own.observation_spaces.values()]
        self._size = max(map(spaces.flatdim, boxes))
        low, high = (np.array([self._padded(getattr(box, side)) for box in boxes]) for side in ("low", "high"))
        # Padding is 0 in some roles; the upper bound stays above the lower, as Gymnasium asks.
        observation_space = spaces.Box(low.min(0, initial=0), high.max(0, initial=1), dtype=np.float32)
        own_actions = self._own.action_spaces.values()
        action_space: spaces.Space
        if (choices := max(map(_joint_choices, own_actions))) > _MOST_CHOICES:
            action_space = spaces.Box(-1, 1, (max(int(np.prod(space.shape)) for space in own_actions),), np.float32)
        else:
            action_space = spaces.Discrete(int(choices))
        self.observation_spaces = {agent: copy.deepcopy(observation_space) for agent in roles}
        self.action_spaces = {agent: copy.deepcopy(action_space) for agent in roles}

    def observation(self, agent: str, observation: Any) -> np.ndarray:
        return self._padded(
            [] if observation is None else spaces.flatten(self._own.observation_spaces[agent], observation)
        )

    def action(self, agent: str, action: Any) -> Any:
        action, own = super().action(agent, action), self._own.action_spaces[agent]
        if isinstance(action, int):
            choices = _choices(own)
            picked = np.array(np.unravel_index(action % choices.prod(), choices))
        else:
            shares = (action[: int(np.prod(own.shape))].clip(-1, 1) + 1) / 2
            if isinstance(own, spaces.Box):
                low, high = np.where(own.bounded_below, own.low, -1), np.where(own.bounded_above, own.high, 1)
                return (low + shares.reshape(own.shape) * (high - low)).astype(own.dtype)
            picked = np.minimum((shares * _choices(own)).astype(np.int64), _choices(own) - 1)
        return picked.reshape(own.shape) + own.start

    def _padded(self, values: Any) -> np.ndarray:
        padded = np.zeros(self._size, np.float32)
        padded[: len(values)] = values
        return padded


def _choices(space: spaces.Space) -> np.ndarray:
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        raise InputError(f"flat=True needs Discrete, MultiDiscrete or Box actions, got {space}")
    return np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)


def _joint_choices(space: spaces.Space) -> float:
    return math.inf if isinstance(space, spaces.Box) else math.prod(_choices(space).tolist())


def _zeros(space: spaces.Space) -> Any:
    """Zeros, or the nearest value that the space holds."""
    if isinstance(space, spaces.Dict):
        return {key: _zeros(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_zeros(part) for part in space)
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.clip(0, space.start, space.start + _choices(space).reshape(space.shape or ()) - 1)
    zeros = np.zeros(space.shape or (), space.dtype)
    return zeros.clip(space.low, space.high) if isinstance(space, spaces.Box) else zeros
