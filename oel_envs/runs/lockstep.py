"""Tasks with continuous actions: one episode in each of several copies, with observations as rows of features."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import gymnasium
import numpy as np

from oel_envs.agents.features import Features
from oel_envs.errors import InputError, warn
from oel_envs.levels import make_env
from oel_envs.mujoco_batch.simulations import Simulations
from oel_envs.runs.arguments import RunArgs
from oel_envs.sparse.delayed import delays_rewards
from oel_envs.sparse.simulations import simulations_of
from oel_envs.workers.borrowing import borrowed_envs

_LARGEST = 1e12  # Larger observations and rewards are clipped, so that their squares fit a float32.


class Task(NamedTuple):
    env_id: str
    arguments: dict[str, Any]
    observation_space: gymnasium.Space
    action_space: gymnasium.spaces.Box
    is_delayed: bool
    is_limit_final: bool = False
    """Whether a learner should take value to end at the time limit."""


def inspect_task(args: RunArgs, max_episode_steps: int) -> Task:
    """Check the environment, and give it a time limit if it has none or a longer one."""
    env_id, arguments = args.env_id, args.training_arguments()
    with make_env(env_id, **arguments) as env:
        actions, observations, is_delayed = env.action_space, env.observation_space, delays_rewards(env)
        limit = (env.spec and env.spec.max_episode_steps) or getattr(env.unwrapped, "max_steps", None)
    if not (isinstance(actions, gymnasium.spaces.Box) and actions.dtype is not None and actions.dtype.kind == "f"):
        raise InputError(f"ERL needs continuous actions (a Box of floats), but {env_id} has {actions}")
    if not actions.is_bounded():
        raise InputError(f"ERL needs bounded actions, but those of {env_id} are unbounded: {actions}")
    if not (isinstance(limit, int) and 0 < limit <= max_episode_steps):
        arguments |= {"max_episode_steps": max_episode_steps}
        if "max_episode_steps" not in args.chosen():
            warn(f"episodes of {env_id} will be cut at {max_episode_steps:,} steps: see --max-episode-steps")
    elif limit < max_episode_steps:
        args.warn_unused(f"since {env_id} has a time limit of {limit:,}", "max_episode_steps")
    return Task(env_id, arguments, observations, actions, is_delayed)


class Lockstep:
    def __init__(self, env_id: str, envs: Sequence[gymnasium.Env] | Simulations, features: Features, count: int):
        self._env_id, self._envs, self._features, self._count = env_id, envs, features, count

    def reset(self, seeds: Sequence[int]) -> np.ndarray:
        rows, envs = np.zeros((self._count, self._features.size), np.float32), self._envs
        for index, seed in enumerate(seeds):
            if isinstance(envs, Simulations):
                observation, _ = envs.reset(index, np.random.default_rng(seed))
            else:
                observation, _ = envs[index].reset(seed=seed)
            self._features.write(observation, rows[index : index + 1])
        return self._checked(rows, np.zeros(0))

    def step(self, actions: np.ndarray, playing: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Features, rewards, terminations and truncations. Rows outside the mask `playing` mean nothing."""
        if isinstance(self._envs, Simulations):
            observations, rewards, terminated, truncated, _ = self._envs.step(actions, playing)
            return self._checked(observations.astype(np.float32), rewards), rewards, terminated, truncated
        rows, rewards = np.zeros((self._count, self._features.size), np.float32), np.zeros(self._count)
        terminated, truncated = np.zeros((2, self._count), bool)
        for index in playing.nonzero()[0].tolist():
            observation, rewards[index], terminated[index], truncated[index], _ = self._envs[index].step(actions[index])
            self._features.write(observation, rows[index : index + 1])
        return self._checked(rows, rewards), rewards, terminated, truncated

    def _checked(self, rows: np.ndarray, rewards: np.ndarray) -> np.ndarray:
        if np.abs(rows).max() <= _LARGEST and np.abs(rewards).max(initial=0) <= _LARGEST:  # NaN fails too.
            return rows
        if not (np.isfinite(rows).all() and np.isfinite(rewards).all()):
            raise InputError(f"{self._env_id} gave an observation or a reward that is NaN or infinite")
        rewards.clip(-_LARGEST, _LARGEST, out=rewards)
        return rows.clip(-_LARGEST, _LARGEST)


@contextmanager
def lockstep(task: Task, features: Features, count: int) -> Iterator[Lockstep]:
    """MuJoCo's tasks are stepped as one batch, and other environments in turn."""
    with borrowed_envs(task.env_id, task.arguments, 1) as (env,):
        if (simulations := simulations_of(env, count)) is not None:
            yield Lockstep(task.env_id, simulations, features, count)
            return
    with borrowed_envs(task.env_id, task.arguments, count) as envs:
        yield Lockstep(task.env_id, envs, features, count)
