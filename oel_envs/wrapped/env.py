"""Any Gymnasium environment as a level environment."""

import copy
import io
import math
import warnings
from collections.abc import Mapping
from contextlib import closing, redirect_stdout
from itertools import islice
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode

from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.levels.env import LevelEnv
from oel_envs.levels.making import find_spec
from oel_envs.levels.parameters import ParameterLevel
from oel_envs.levels.settings import Fixed
from oel_envs.levels.space import LevelLike
from oel_envs.mujoco_batch.simulations import task_of
from oel_envs.wrapped.base import Base, Knobs, Recipe, own_limit
from oel_envs.wrapped.observations import texts_in
from oel_envs.wrapped.physics import FIELDS
from oel_envs.wrapped.survey import Ranges, Survey, survey
from oel_envs.wrapped.trials import play
from oel_envs.wrapped.vector import WrappedMujocoBatch
from oel_envs.wrapped.wrappers import Wrappers

SEEDS = {"seed": (0, 2**32 - 1)}
_PACKAGE_OF_PREFIX = {"MiniGrid-": "minigrid", "BabyAI-": "minigrid", "ALE/": "ale_py"}
_LONGEST_TRIAL = 1000
_last_survey: dict[str, Survey] = {}


class WrappedEnv(LevelEnv[ParameterLevel]):
    """Play the registered environment `base`, made with `base_kwargs`, on levels that are its settings or its seeds.

    ## Levels
    `ranges` gives each number's `(low, high)`. A name is an argument of the base's constructor, or else an attribute
    of the unwrapped base. On MuJoCo it may be a factor on `mass`, `friction`, `damping`, `gear` or `gravity`, or on one
    part's, as in `mass.torso`. With no `ranges`, a level is the reset's seed, `{"seed": 7}`. Unless `trials` is false,
    a few episodes are played first, to see that seeds fix the episode and that each range changes it.
    ## Actions and observations
    The base's, after `wrappers`. Text, such as a mission, is given as numbers if it varies, and is otherwise left out;
    `text` overrules that.
    ## Rewards and episode end
    The base's. `max_steps` is its time limit by default. An episode succeeds if the base's `info["is_success"]` says
    so, or else if it ends with a return of `solved_return` or more, by default the registered reward threshold.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 30}  # noqa: RUF012
    base_kwargs, ranges = Fixed(), Fixed("level_space.ranges")
    wrappers, text, trials = Fixed(), Fixed(), Fixed()

    def __init__(
        self,
        base: str | None = None,
        base_kwargs: Mapping[str, Any] | None = None,
        ranges: Ranges | None = None,
        *,
        wrappers: Wrappers | None = None,
        text: bool | None = None,
        trials: bool = True,
        solved_return: float | None = None,
        max_steps: int | None = None,
        level: LevelLike | None = None,
        render_mode: str | None = None,
    ) -> None:
        spec, kwargs = _spec_of(base), _as_dict("base_kwargs", base_kwargs)
        self.base_kwargs, self.wrappers, self.text, self.trials = dict(kwargs), wrappers, text, trials
        if max_steps is not None:
            kwargs["max_episode_steps"] = check_int("max_steps", max_steps, 1)
        check_choice("text", text, (None, False, True))
        check_choice("trials", trials, (False, True))
        recipe = Recipe(spec, kwargs, wrappers or (), Knobs())
        found = _shared_survey(recipe, _as_dict("ranges", ranges) or SEEDS, text, trials)
        for suspicion in found.suspicions:
            warnings.warn(suspicion, stacklevel=1)
        given_limit = kwargs.get("max_episode_steps") or spec.max_episode_steps
        if not (max_steps := given_limit or found.own_limit):
            raise InputError(f"{spec.id} has no time limit, and its episodes might never end: give max_steps")
        self._base, self._read, self._constant_text = Base(found.recipe), found.reader, found.constant_text
        can_draw = "rgb_array" in found.metadata.get("render_modes", ())
        if render_mode is not None:
            if not can_draw:
                raise InputError(f"{spec.id} cannot draw itself: it has no rgb_array render mode")
            self._base.change(render_mode="rgb_array")
        self.metadata = {
            "render_modes": ["human", "rgb_array"] if can_draw else [],
            "render_fps": found.metadata.get("render_fps") or 30,
        }
        # Each space has a generator, which the members of a batch must not share.
        level_space, self.observation_space, self.action_space = copy.deepcopy(
            (found.level_space, found.observation_space, found.action_space)
        )
        super().__init__(level_space, max_steps=max_steps, level=level, render_mode=render_mode)
        threshold = spec.reward_threshold if solved_return is None else solved_return
        self.solved_return = None if threshold is None else check_float("solved_return", threshold, -math.inf)
        self._follows_own_limit = not given_limit
        self._next_seed: int | None = None
        self._seed = 0
        self._actions: list[Any] = []

    @property
    def base(self) -> gymnasium.Env:
        """The wrapped environment, set to the level in play. A reset may replace it by a new one."""
        if self._base.env is None:
            self._base.prepare(dict((self.level or self.level_space.simplest()).values))
        return self._base.env

    @property
    def tells_success(self) -> bool:
        """Whether an episode can succeed at all. Finding out may play one at random, on a base of its own."""
        if self.solved_return is not None:
            return True
        with closing(copy.copy(self._base)) as base:
            steps = islice(play(base, self.level_space.simplest(), seed=0), 1, 1 + min(self.max_steps, _LONGEST_TRIAL))
            return any(is_success is not None for *_, is_success in steps)

    @property
    def max_steps(self) -> int:
        return self._max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self._max_steps, self._follows_own_limit = check_int("max_steps", limit, 1), False
        self._base.change(max_episode_steps=self._max_steps)

    def native_batch(self, count: int, autoreset_mode: AutoresetMode) -> WrappedMujocoBatch | None:
        """Gymnasium's own MuJoCo tasks have one, if the levels are factors or seeds."""
        knobs = self._base.recipe.knobs
        is_plain = type(self) is WrappedEnv and self.render_mode is None and not (knobs.arguments or knobs.attributes)
        if self.wrappers or not (is_plain and task_of(self.base)):
            return None
        varied = {field: None for name in knobs.factors for field in FIELDS[name.partition(".")[0]]}
        return WrappedMujocoBatch(self, count, autoreset_mode, tuple(varied))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._next_seed = seed  # The base gets the same seed, so that it plays as it would alone.
        observation, info = super().reset(seed=seed, options=options)
        return observation, self._base_info | info

    def start(self, level: ParameterLevel) -> Any:
        self._seed = int(self.np_random.integers(2**32)) if self._next_seed is None else self._next_seed
        self._actions, self._return = [], 0.0
        observation, self._base_info = self._base.reset(dict(level.values), self._seed)
        if self._follows_own_limit and own_limit(self._base.env) > self.max_steps:
            self._max_steps = own_limit(self._base.env)
        return self._readable(observation)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated, truncated or self._base_truncated, self._base_info | info

    def advance(self, action: Any) -> tuple[Any, float, bool, bool]:
        self._actions.append(copy.copy(action))
        observation, reward, terminated, truncated, self._base_info = self._base.env.step(action)
        self._base_truncated = bool(truncated)
        self._return += float(reward)
        is_success = self._base_info.get("is_success")
        if is_success is None:
            is_over = terminated or truncated or self.steps_taken + 1 >= self.max_steps
            is_success = is_over and self.solved_return is not None and self._return >= self.solved_return
        return self._readable(observation), reward, terminated, is_success

    def draw(self) -> np.ndarray:
        if self.base.render_mode != "rgb_array":  # `render_mode` was assigned after the base was made.
            self._base.change(render_mode="rgb_array")
            self._replay()
        return np.asarray(self.base.render())

    def close(self) -> None:
        self._base.close()
        super().close()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._level is not None and self._base.env is None:
            self._replay()

    def _readable(self, observation: Any) -> Any:
        if self._constant_text and (found := texts_in(observation)) != self._constant_text:
            raise InputError(
                f"a mission or other text was left out since it was always {self._constant_text}, but now it is "
                f"{found}: give text=True to show it to the agent, or text=False"
            )
        return self._read(observation)

    def _replay(self) -> None:
        """Bring a new base to where the episode stands."""
        self._base.reset(dict((self.level or self.level_space.simplest()).values), self._seed)
        for action in self._actions:
            self.base.step(action)


def _spec_of(base: Any) -> EnvSpec:
    if not isinstance(base, str):
        raise InputError(f'base must be the id of a Gymnasium environment, such as "LunarLander-v3", got {base!r}')
    for prefix, package in _PACKAGE_OF_PREFIX.items():
        if base.startswith(prefix):  # These are registered by an import, which a command has no other reason to make.
            return find_spec(f"{package}:{base}")
    return find_spec(base)


def _as_dict(name: str, value: Any) -> dict[str, Any]:
    if value is not None and not (isinstance(value, Mapping) and all(isinstance(key, str) for key in value)):
        raise InputError(f"{name} must be a dict with names for keys, got {value!r}")
    return dict(value or {})


def _shared_survey(recipe: Recipe, *arguments: Any) -> Survey:
    """A survey makes the base several times, so the members of a batch share one."""
    key = repr((recipe, arguments))
    found = _last_survey.get(key)
    # A notebook may register a changed class under the same names.
    if found is None or found.recipe.spec is not recipe.spec:
        with redirect_stdout(io.StringIO()):  # BabyAI prints as it draws levels.
            found = survey(recipe, *arguments)
        _last_survey.clear()
        _last_survey[key] = found
    return found
