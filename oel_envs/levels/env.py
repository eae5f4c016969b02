"""The environment that plays levels."""

import copy
import math
import reprlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, Generic

import gymnasium
import numpy as np

from oel_envs.errors import InputError, check_int
from oel_envs.levels.actions import check_action
from oel_envs.levels.observations import check_observation
from oel_envs.levels.rendering import FrameSize, Screen
from oel_envs.levels.settings import JsonSpec, check_options
from oel_envs.levels.space import LevelLike, LevelSpace, LevelT
from oel_envs.levels.teams.agents import MAX_TEAM, Agents, idle_action, team_space


class LevelEnv(gymnasium.Env, ABC, Generic[LevelT]):
    """Plays a pinned level or, with none pinned, a fresh sample after every reset.

    A subclass sets its spaces and writes `start` and `advance`, drawing any noise from `self.np_random`. Pinning,
    the time limit, action checks and `info` are handled here.
    """

    evaluation_kwargs: Mapping[str, Any] = MappingProxyType({})
    """Arguments that evaluation uses in place of those of training."""
    training_kwargs: Mapping[str, Any] = MappingProxyType({})
    """Arguments that trainers use unless the user gives others."""
    recommended: Mapping[str, Any] = MappingProxyType({})
    """The student's shape and horizon that suit this environment, by the names of the trainers' settings."""
    team_size: int | None = None
    """The number of agents that share a level, or `None` unless this is a team. See `set_team`."""
    agents: Agents
    """For a team: what the last step did to each agent."""
    solved_return: float | None = None
    """The return that success needs, where success is a matter of return. POET then judges children by their score."""
    reset_options: tuple[str, ...] = ("level",)
    """The options that `reset` takes without a warning. A subclass that reads its own adds them."""
    draws_whole_level = False
    """Whether `draw` gives a picture of the size of `level.draw()`, which differs from level to level."""
    spec: Any = JsonSpec()

    def __init__(
        self,
        level_space: LevelSpace[LevelT],
        *,
        max_steps: int,
        level: LevelLike | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.level_space = level_space
        self.max_steps = max_steps
        self.render_mode = render_mode
        self.steps_taken = 0
        self._screen = Screen(self)
        self._level: LevelT | None = None
        self._level_rng: np.random.Generator | None = None
        self._level_rng_parent: np.random.Generator | None = None
        self._ending: tuple[Any, bool] | None = None  # The last observation and `is_success`, once terminated.
        # A subclass with its own `step` or `reset` may go on to change the observations.
        self._checks_observations = type(self).step is LevelEnv.step and type(self).reset is LevelEnv.reset
        self.set_level(level)
        self._first_pinned = self._pinned

    @abstractmethod
    def start(self, level: LevelT) -> Any:
        """Begin an episode on `level`, and return the first observation."""

    @abstractmethod
    def advance(self, action: Any) -> tuple[Any, float, bool, bool]:
        """Take one step, and return the observation, the reward, `terminated` and `is_success`."""

    def draw(self) -> np.ndarray:
        """An RGB picture of the present state."""
        raise NotImplementedError(f"{type(self).__name__} cannot draw itself")

    def keys(self) -> dict[str, Any]:
        """For `oel play`: the action of each key, by pygame's names."""
        return {}

    def set_team(self, size: int, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        """In `__init__`, in place of setting the spaces: make this a team of `size` agents, each with these spaces.

        Observations and actions get a leading axis of agents, and `advance` gives arrays with an entry for each.
        """
        self.team_size = size = check_int("the size of a team", size, 1, MAX_TEAM)
        if action_space.shape is None:
            raise InputError(f"an agent's action must be a number or an array, got {action_space}")
        self._agent_spaces, self._idle_action = (observation_space, action_space), idle_action(action_space)
        self.observation_space, self.action_space = team_space(observation_space, size), team_space(action_space, size)
        self.agents = Agents.starting(size)

    @property
    def agent_observation_space(self) -> gymnasium.Space:
        """What one agent observes. Unless this is a team, that is `observation_space`."""
        return self.observation_space if self.team_size is None else self._agent_spaces[0]

    @property
    def agent_action_space(self) -> gymnasium.Space:
        """One agent's actions. Unless this is a team, that is `action_space`."""
        return self.action_space if self.team_size is None else self._agent_spaces[1]

    @property
    def max_steps(self) -> int:
        """The time limit. A new one holds at once."""
        return self._max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self._max_steps = check_int("max_steps", limit, 1)

    @cached_property
    def frame_size(self) -> FrameSize | None:
        """The height and width of all `rgb_array` frames, or `None` if the first frame decides."""
        if not self.draws_whole_level:
            return None
        height, width, _ = (self._first_pinned or self.level_space.simplest()).draw().shape
        return height, width

    @property
    def level(self) -> LevelT | None:
        """The level in play. Before the first reset it is the pinned one, if any."""
        return self._pinned if self._level is None else self._level

    @level.setter
    def level(self, _: Any) -> None:
        raise AttributeError("level is read-only: call set_level(level), which takes effect at the next reset")

    def set_level(self, level: LevelLike | None) -> None:
        """Pin a level (or its dict, or its file) from the next reset on. `None` unpins."""
        self._pinned = None if level is None else self.level_space.coerce(level)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        if isinstance(options, Mapping) and "levels" in options:
            raise InputError('the option "levels" is for vector environments; a single one takes "level"')
        if "level" in (given := check_options(options, self.reset_options)):
            self.set_level(given["level"])
        super().reset(seed=seed)
        if self._level_rng_parent is not self.np_random:  # There is a new seed, or the user gave a generator.
            self._level_rng_parent, self._level_rng = self.np_random, level_stream(self.np_random)
        self._level = self.level_space.sample(self._level_rng) if self._pinned is None else self._pinned
        self._level_id, self._ending, self.steps_taken = self._level.id, None, 0
        if self.team_size is not None:
            self.agents = Agents.starting(self.team_size)
        observation = self.start(self._level)
        if self._checks_observations:
            check_observation(self, observation)
        if self.render_mode == "human":
            self.render()
        return observation, {"level_id": self._level_id}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._level is None:
            raise gymnasium.error.ResetNeeded("call reset() before step()")
        action, limit = check_action(self.action_space, action), self.max_steps
        if self._ending is not None:
            warnings.warn("the episode has terminated, so step() does nothing: call reset()", stacklevel=2)
            (observation, is_success), reward, terminated = copy.deepcopy(self._ending), 0.0, True
            if self.team_size is not None:
                self.agents = self.agents.waiting()
        else:
            if self.steps_taken >= limit:  # Play goes on, as under Gymnasium's TimeLimit.
                warnings.warn("step() was called after the time limit: call reset()", stacklevel=2)
            play = self._checked_advance if self.team_size is None else self._advance_team
            observation, reward, terminated, is_success = play(action)
            self.steps_taken += 1
            if terminated:
                self._ending = observation, is_success
        if self.render_mode == "human":
            self.render()
        info = {"level_id": self._level_id, "is_success": bool(is_success)}
        return observation, float(reward), bool(terminated), self.steps_taken >= limit, info

    def render(self) -> Any:
        if self._level is None:
            raise gymnasium.error.ResetNeeded("call reset() before render()")
        return self._screen.render(self, self.draw, self.frame_size)

    def close(self) -> None:
        self._screen.close()

    def _checked_advance(self, action: Any) -> tuple[Any, Any, Any, Any]:
        """The rest of the outcome comes as numbers, or for a team as arrays with one for each agent."""
        outcome = self.advance(action)
        try:
            observation, reward, terminated, is_success = outcome
            if self.team_size is None:
                reward = float(reward if isinstance(reward, float) else np.reshape(reward, ()))
                fits = math.isfinite(reward) and terminated in (0, 1) and is_success in (0, 1)
            else:
                reward, *flags = np.array([reward, terminated, is_success], float).reshape(3, self.team_size)
                fits = bool(np.isfinite(reward[self.agents.playing]).all() and np.isin(flags, (0, 1)).all())
                terminated, is_success = np.array(flags, bool)
        except (TypeError, ValueError):
            fits = False
        if not fits:
            each = "" if self.team_size is None else " for each agent"
            raise InputError(
                f"{type(self).__name__}.advance() must return (observation, reward, terminated, is_success), with a "
                f"reward that is not NaN or infinite and two bools{each}, got {reprlib.repr(outcome)}"
            )
        if self._checks_observations:
            check_observation(self, observation)
        return observation, reward, terminated, is_success

    def _advance_team(self, actions: np.ndarray) -> tuple[Any, Any, Any, Any]:
        """The team earns its agents' mean, ends when all have ended, and succeeds when all have succeeded."""
        playing = self.agents.playing
        actions = np.where(playing.reshape(-1, *[1] * self._idle_action.ndim), actions, self._idle_action)
        observation, *results = self._checked_advance(actions)
        agents = self.agents.after(*results)
        self.agents = agents.timed_out() if self.steps_taken + 1 >= self.max_steps else agents
        # Added in order, as the compiled batch does, so that the two agree to the last bit.
        return observation, agents.rewards.cumsum()[-1] / len(playing), not agents.playing.any(), agents.successes.all()


def level_stream(episode_rng: np.random.Generator) -> np.random.Generator:
    """A separate stream for sampling levels, so that a seed gives the same noise on a sampled and a pinned level."""
    return episode_rng.spawn(1)[0]
