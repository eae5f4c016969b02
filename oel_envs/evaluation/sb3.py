"""Playing a model of Stable-Baselines3 or sb3-contrib as their `evaluate_policy` does, without importing either."""

import inspect
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gymnasium
import numpy as np
from gymnasium import Space, spaces

from oel_envs.errors import InputError
from oel_envs.evaluation.agents import Act, Agent

Stacks = dict[Any, np.ndarray]


class SB3Agent(Agent):
    """A model, or its policy. `evaluate` wraps one by itself; do so yourself to sample, with `deterministic=False`.

    Observations reach it as they do through the `VecNormalize`, `VecFrameStack` and the like around its environment.
    """

    advice = ". If it was trained through wrappers, register the environment with them, or load it with env="

    def __init__(self, model: Any, deterministic: bool = True) -> None:
        super().__init__(model)
        if not deterministic and getattr(getattr(model, "actor", model), "use_sde", False):
            raise InputError("a model with use_sde keeps one draw of its noise, so it needs deterministic=True")
        self.deterministic = deterministic
        self.plays_batches = "action_masks" not in inspect.signature(model.predict).parameters
        self.wrappers: list[Any] = []
        envs: Any = getattr(model, "env", None)
        while _is(envs, "VecEnvWrapper"):
            self.wrappers.insert(0, envs)
            envs = envs.venv
            self.observation_space = envs.observation_space
        # Saving a model drops its normaliser, and leaves this trace of it.
        was_normalised = getattr(model, "_last_original_obs", None) is not None
        if was_normalised and not any(_is(wrapper, "VecNormalize") for wrapper in self.wrappers):
            raise InputError(
                "this model was trained under VecNormalize, whose statistics are not saved with it: "
                "load it with env=VecNormalize.load(path, envs)"
            )

    def wanted_observations(self, given: Space) -> Any:
        return self.observation_space if self.wrappers else _in_order_of(given, self.observation_space)

    def batch(self, count: int, rng: np.random.Generator) -> "_Actor":
        return _Actor(self, count)

    def begin(self, env: gymnasium.Env, rng: np.random.Generator, teammate: int) -> Act:
        act = _Actor(self, 1).act  # Given a single observation, `predict` gives a single action.
        if self.plays_batches:
            return act
        if not env.has_wrapper_attr("action_masks"):
            raise InputError("this model masks its actions, so register the environment with its action_masks()")
        return lambda observation: act(observation, action_masks=env.get_wrapper_attr("action_masks")())

    @contextmanager
    def seeded(self, rng: np.random.Generator) -> Iterator[None]:
        if self.deterministic or (torch := sys.modules.get("torch")) is None:
            yield
            return
        with torch.random.fork_rng():  # Scoring in a callback must not disturb the training around it.
            torch.manual_seed(int(rng.spawn(1)[0].integers(2**63)))
            yield


class _Actor:
    def __init__(self, agent: SB3Agent, count: int) -> None:
        self._agent, self._state, self._first = agent, None, np.ones(count, bool)
        self._stacks: Stacks = {}
        # Q-learning's random actions are no part of its policy.
        self._is_greedy = agent.deterministic or hasattr(agent.inner, "exploration_rate")

    def act(self, observations: Any, playing: Any = None, **masks: Any) -> Any:
        if isinstance(space := self._agent.observation_space, spaces.Dict):
            observations = {key: observations[key] for key in space.spaces}
        for wrapper in self._agent.wrappers:
            observations = _through(wrapper, observations, self._stacks)
        actions, self._state = self._agent.inner.predict(
            observations, state=self._state, episode_start=self._first, deterministic=self._is_greedy, **masks
        )
        self._first = np.zeros_like(self._first)
        return actions

    def forget(self, members: np.ndarray) -> None:
        self._first[members] = True
        for stack in self._stacks.values():
            stack[members] = 0


def _through(wrapper: Any, observations: Any, stacks: Stacks) -> Any:
    """What a `VecEnvWrapper` would make of observations. Its own state is left alone, since it may be training."""
    if _is(wrapper, "VecNormalize"):
        return wrapper.normalize_obs(observations)
    if _is(wrapper, "VecExtractDictObs"):
        return observations[wrapper.key]
    if _is(wrapper, "VecFrameStack"):
        return _stacked(wrapper.stacked_obs, observations, stacks)
    if _is(wrapper, "VecTransposeImage"):
        return wrapper.transpose_observations(observations)
    if not type(wrapper).__module__.startswith("stable_baselines3."):
        warnings.warn(f"the model is scored as if its {type(wrapper).__name__} changed nothing", stacklevel=1)
    return observations


def _stacked(stacker: Any, frame: Any, stacks: Stacks) -> Any:
    if isinstance(frame, dict):
        return {key: _stacked(stacker.sub_stacked_observations[key], part, stacks) for key, part in frame.items()}
    axis = -len(stacker.stacked_shape) if stacker.channels_first else -1
    if stacker not in stacks:
        stacks[stacker] = np.zeros_like(frame).repeat(stacker.n_stack, axis)
    _, kept = np.split(stacks[stacker], [frame.shape[axis]], axis)
    stacks[stacker] = np.concatenate([kept, frame], axis)
    return stacks[stacker]


def _is(wrapper: Any, name: str) -> bool:
    return any(base.__name__ == name for base in type(wrapper).__mro__)


def _in_order_of(given: Any, own: Any) -> Any:
    """A model keeps the space of a picture with its channels first, and `predict` takes either order."""
    if isinstance(own, spaces.Dict) and isinstance(given, spaces.Dict):
        return spaces.Dict({key: _in_order_of(given.spaces.get(key), part) for key, part in own.items()})
    is_picture = isinstance(own, spaces.Box) and len(own.shape) == 3 and own.dtype == np.uint8
    if is_picture and own.shape != getattr(given, "shape", None):
        return spaces.Box(np.moveaxis(own.low, 0, 2), np.moveaxis(own.high, 0, 2), dtype=np.uint8)
    return own
