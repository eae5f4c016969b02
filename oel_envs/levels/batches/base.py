"""What every batch of level environments does: pins, masks, held steps and autoreset."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

import gymnasium
import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv

from oel_envs.errors import InputError, check_int
from oel_envs.levels.actions import check_actions
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.level import Level
from oel_envs.levels.observations import MAX_BATCH, part_of
from oel_envs.levels.settings import Fixed, JsonSpec, Shell, as_options
from oel_envs.levels.space import LevelLike, LevelSpace
from oel_envs.levels.teams.agents import Agents

VECTOR_OPTIONS = ("level", "levels", "reset_mask")
_RESET_THE_ENDED = 'an episode has ended: call reset(options={"reset_mask": ended})'
_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # Looking up an enum's member is slow.


class LevelVectorEnv(Shell, VectorEnv, ABC):
    """A Gymnasium vector environment in which each member can be pinned to a level of its own."""

    max_envs = MAX_BATCH
    """The most members that a batch of this class may have."""
    autoreset_mode: AutoresetMode
    agents: Agents
    """For teams: what the last call did to each agent, indexed [member, agent]."""
    spec: Any = JsonSpec()
    team_size, recommended = Fixed("_first.team_size"), Fixed("_first.recommended")

    def _take_in(self, members: list[LevelEnv]) -> None:
        """Finish `__init__`, given the environments that hold the settings."""
        self._members, self._first = members, members[0]
        self._ended, self._everyone = np.zeros(self.num_envs, bool), np.ones(self.num_envs, bool)
        self._started = False
        if self.team_size is not None:
            self.agents = Agents.starting(self.num_envs, self.team_size)
        self._guard_settings(self._first, ["max_episode_steps"])

    @property
    @abstractmethod
    def levels(self) -> tuple[Any, ...]:
        """The levels in play."""

    @abstractmethod
    def hold(self, actions: Any, moving: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        """The masked step under `step`, `step_only` and `step_held`, which check its arguments.

        Return the sums of the rewards, terminated, truncated and `is_success`; all zero for members that wait.
        """

    @abstractmethod
    def observe(self) -> Any:
        """The batch of observations, in new arrays."""

    @abstractmethod
    def _pin(self, index: int, level: Level | None) -> None: ...

    @abstractmethod
    def _begin(self, mask: np.ndarray, seeds: Sequence[int | None] | None, options: Mapping[str, Any]) -> None:
        """Start new episodes for the members in the mask."""

    @abstractmethod
    def _info(self, mask: np.ndarray, stepped: np.ndarray | None = None, successes: Any = None) -> dict[str, Any]:
        """The `info` of the members in the mask. The others among them than the `stepped` have just been reset."""

    @property
    def agent_observation_space(self) -> gymnasium.Space:
        return self.single_observation_space if self.team_size is None else self._first.agent_observation_space

    @property
    def agent_action_space(self) -> gymnasium.Space:
        return self.single_action_space if self.team_size is None else self._first.agent_action_space

    @property
    def level_space(self) -> LevelSpace:
        return self._first.level_space

    @level_space.setter
    def level_space(self, space: LevelSpace) -> None:
        self.share("level_space", space)

    @property
    def max_steps(self) -> int:
        """Every member's time limit. A new one holds at once."""
        return self._first.max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self.share("max_steps", limit)

    @property
    def level(self) -> NoReturn:
        raise AttributeError("a batch has no single level: read levels")

    @level.setter
    def level(self, _: Any) -> NoReturn:
        raise AttributeError("call set_levels(levels), which takes effect at each member's next reset")

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`seed` may be a list with one for each member. The options are "level", "levels" and "reset_mask"."""
        given = as_options(options)
        mask = self._everyone if given.get("reset_mask") is None else self._mask("reset_mask", given["reset_mask"])
        if not self._started and not mask.all():
            raise ResetNeeded("the first reset() must reset every environment")
        seeds = None if seed is None else self.member_seeds(seed)
        self._pin_from(given, mask)
        self._restart(mask, seeds, {name: value for name, value in given.items() if name not in VECTOR_OPTIONS})
        if not self._started:
            self._started = True
        return self.observe(), self._info(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        actions, mode, stepped = self._checked(actions), self.autoreset_mode, ~self._ended
        if np.count_nonzero(self._ended):
            if mode is _DISABLED:
                raise ResetNeeded(_RESET_THE_ENDED)
            self._restart(~stepped, None, {})
        rewards, terminated, truncated, successes = self._step(actions, stepped, 1)
        final: dict[str, Any] = {}
        if mode is _SAME_STEP and np.count_nonzero(self._ended):
            ended = self._ended.copy()
            final = {"final_obs": self._last_observations(ended), "_final_obs": ended, "_final_info": ended.copy()}
            final["final_info"] = self._info(ended, ended.copy(), successes & ended)
            last = self.team_size and self.agents
            self._restart(ended, None, {})
            if last:  # The step's results stay, beside the new episode's players.
                self.agents = last._replace(playing=self.agents.playing)
            stepped, successes = ~ended, successes & ~ended
        return self.observe(), rewards, terminated, truncated, final | self._info(self._everyone, stepped, successes)

    def step_only(self, actions: Any, moving: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Step the members in the mask `moving`, with no autoreset, while the others wait at no cost.

        Return observations, rewards, whether each episode ended on this step, and `is_success`.
        """
        actions, moving = self._checked(actions), self._mask("moving", moving)
        if np.count_nonzero(moving & self._ended):
            raise ResetNeeded("`moving` must be a mask of environments whose episodes are under way")
        rewards, terminated, truncated, successes = self._step(actions, moving, 1)
        return self.observe(), rewards, terminated | truncated, successes

    def step_held(self, actions: Any, steps: int, observe: bool = True) -> tuple[Any, ...]:
        """Hold each action for `steps` steps, or until its episode ends, with no autoreset.

        Return the last observations, the sums of the rewards, terminated, truncated and `is_success`. Without
        `observe` the first is `None`, which spares the work where a reset will observe every member anyway.
        """
        actions, steps = self._checked(actions), check_int("steps", steps, 1, 2**62)
        if np.count_nonzero(self._ended):
            raise ResetNeeded(_RESET_THE_ENDED)
        results = self._step(actions, self._everyone, steps)
        return self.observe() if observe else None, *results

    def set_levels(self, levels: Iterable[LevelLike | None], indices: Iterable[int] | None = None) -> None:
        """Pin one level to each member, or to those in `indices`, from its next reset on. `None` unpins."""
        if isinstance(levels, str | Mapping) or not isinstance(levels, Iterable):
            raise InputError(f"levels must be a list with a level for each environment, got a {type(levels).__name__}")
        checked = [None if level is None else self.coerce(level) for level in levels]
        members: Sequence[int] = range(self.num_envs)
        if indices is not None:
            members = [check_int("an index", index, 0, self.num_envs - 1) for index in indices]
        if len(checked) != len(members):
            raise InputError(f"got {len(checked)} levels for {len(members)} environments")
        for index, level in zip(members, checked, strict=True):
            self._pin(index, level)

    def coerce(self, level: LevelLike) -> Level:
        """Make a level fit to be pinned. A subclass may refuse one for which it has no room."""
        return self.level_space.coerce(level)

    def share(self, name: str, value: Any) -> None:
        """Give all members a setting. A subclass that keeps a copy of one brings it up to date."""
        for member in self._members:
            setattr(member, name, value)

    def member_seeds(self, seed: Any) -> Sequence[int | None]:
        """Each member's seed under `reset(seed=seed)`."""
        if seed is None:
            return [None] * self.num_envs
        if not hasattr(seed, "__len__"):
            first = check_int("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"got {len(seed)} seeds for {self.num_envs} environments")
        return [None if one is None else check_int("a seed", one, 0) for one in seed]

    def _checked(self, actions: Any) -> Any:
        actions = check_actions(self.single_action_space, actions, self.num_envs)
        if not self._started:
            raise ResetNeeded("call reset() before the first step")
        return actions

    def _mask(self, name: str, flags: Any) -> np.ndarray:
        mask = np.array(flags)
        if mask.dtype != bool or mask.shape != self._ended.shape:
            raise InputError(f"{name} must be a boolean array of shape {self._ended.shape}, got {flags!r:.100}")
        return mask

    def _step(self, actions: Any, moving: np.ndarray, steps: int) -> tuple[np.ndarray, ...]:
        _, terminated, truncated, _ = results = self.hold(actions, moving, steps)
        np.logical_or(self._ended, terminated | truncated, out=self._ended)  # An assignment would pay for `Shell`.
        return results

    def _restart(self, mask: np.ndarray, seeds: Sequence[int | None] | None, options: Mapping[str, Any]) -> None:
        self._begin(mask, seeds, options)
        self._ended[mask] = False
        if self._first.team_size is not None:
            self.agents = self.agents.restarted(mask)

    def _pin_from(self, options: Mapping[str, Any], mask: np.ndarray) -> None:
        if "level" in options and "levels" in options:
            raise InputError('give the option "level" or "levels", not both')
        if options.get("levels") is not None:
            self.set_levels(options["levels"])
        elif "level" in options or "levels" in options:
            level = None if options.get("level") is None else self.level_space.coerce(options["level"])
            self.set_levels([level] * int(mask.sum()), np.flatnonzero(mask))

    def _last_observations(self, ended: np.ndarray) -> np.ndarray:
        batch, last = self.observe(), np.full(self.num_envs, None, object)
        for index in ended.nonzero()[0].tolist():
            last[index] = part_of(batch, index)
        return last


def as_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    try:
        return AutoresetMode(mode)
    except ValueError:
        choices = ", ".join(repr(choice.value) for choice in AutoresetMode)
        raise InputError(f"autoreset_mode must be an AutoresetMode or one of {choices}, got {mode!r}") from None
