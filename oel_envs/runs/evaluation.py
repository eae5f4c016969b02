"""Scoring a policy on fixed levels."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from gymnasium import Space

from oel_envs.agents import Policy
from oel_envs.agents.policy import Network
from oel_envs.errors import InputError, check_float, check_int
from oel_envs.levels import Level, LevelEnv, LevelVectorEnv, make_env, make_vec
from oel_envs.runs.workers import InlineExecutor

BATCH_SIZE = 256


@dataclass(frozen=True)
class Scores:
    """The results of episodes. From `evaluate`, the arrays are indexed [level, episode]."""

    returns: np.ndarray
    successes: np.ndarray
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self], episodes: int) -> Self:
        """Batches of episodes laid end to end, in rows of `episodes`."""
        columns = zip(*((part.returns, part.successes, part.lengths) for part in parts), strict=True)
        return cls(*(np.concatenate(column).reshape(-1, episodes) for column in columns))

    def means(self, prefix: str) -> dict[str, float]:
        return {f"{prefix}solve_rate": float(self.successes.mean()), f"{prefix}return": float(self.returns.mean())}


def evaluation_arguments(env_id: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of training, less any pinned level, plus the environment's own rules for evaluation."""
    arguments = {name: value for name, value in env_kwargs.items() if name not in ("level", "max_episode_steps")}
    with make_env(env_id, **arguments) as env:
        inner = env.unwrapped
    return arguments | dict(inner.evaluation_kwargs) if isinstance(inner, LevelEnv) else dict(env_kwargs)


def evaluate(
    policy: Policy,
    env_id: str,
    levels: Sequence[Level | None],
    *,
    episodes: int = 1,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    workers: Executor | None = None,
) -> Scores:
    """Play each level `episodes` times with sampled actions. The policy is left unchanged.

    `None` stands for the environment as it is made, which need not have levels. `workers` do not change the result.
    """
    check_int("episodes", episodes, 1)
    if not levels:
        raise InputError("there are no levels to evaluate on")
    arguments = evaluation_arguments(env_id, env_kwargs or {})
    rng = np.random.default_rng(check_int("seed", seed, 0))
    plays = [level for level in levels for _ in range(episodes)]
    starts = range(0, len(plays), BATCH_SIZE)
    workers = workers or InlineExecutor()
    tasks = [
        workers.submit(_play_once, policy.network, env_id, arguments, plays[start : start + BATCH_SIZE], stream)
        for start, stream in zip(starts, rng.spawn(len(starts)), strict=True)
    ]
    return Scores.joined([task.result() for task in tasks], episodes)


def check_fit(policy: Policy, env_id: str, observation_space: Space, action_space: Space) -> None:
    if (observation_space, action_space) != (policy.observation_space, policy.action_space):
        raise InputError(f"this agent cannot play {env_id}: it has other observations or actions")


def play_episodes(
    envs: LevelVectorEnv,
    levels: Sequence[Level],
    seeds: Sequence[int],
    act: Callable[[Any, np.ndarray], Any],
    patience: int = 0,
) -> Scores:
    """Play one episode in each environment. `act` gets the observations and the mask of those still playing.

    With `patience`, an episode is cut short once its return has not reached a new high for that many steps.
    """
    count = envs.num_envs
    returns, successes, lengths = np.zeros(count), np.zeros(count, bool), np.zeros(count, np.int64)
    highs, high_steps, playing = np.zeros(count), np.zeros(count, np.int64), np.ones(count, bool)
    observations, _ = envs.reset(seed=list(seeds), options={"levels": levels})
    while np.count_nonzero(playing):
        observations, rewards, ended, is_success = envs.step_only(act(observations, playing), playing)
        returns += rewards
        lengths += playing
        successes |= ended & is_success
        playing &= ~ended
        if patience:
            np.copyto(high_steps, lengths, where=returns > highs)
            np.maximum(highs, returns, out=highs)
            playing &= lengths - high_steps < patience
    if not np.isfinite(returns).all():
        raise InputError("the environment gave a reward that is NaN or infinite")
    return Scores(returns, successes, lengths)


def _play_once(
    network: Network, env_id: str, arguments: dict[str, Any], levels: Sequence[Any], rng: np.random.Generator
) -> Scores:
    policy = Policy(network)
    if None in levels:
        return _play_in_turn(policy, env_id, arguments, levels, rng)
    with closing(make_vec(env_id, len(levels), **arguments)) as envs:
        check_fit(policy, env_id, envs.single_observation_space, envs.single_action_space)
        actor, first_seed = policy.batch(len(levels), rng), int(rng.integers(2**31))
        seeds = range(first_seed, first_seed + len(levels))
        return play_episodes(envs, levels, seeds, lambda observations, _: actor.act(observations))


def _play_in_turn(
    policy: Policy, env_id: str, arguments: dict[str, Any], levels: Sequence[Level | None], rng: np.random.Generator
) -> Scores:
    """Without an `is_success` in its `info`, an episode succeeds if it reaches the registered reward threshold."""
    rows = []
    with make_env(env_id, **arguments) as env:
        check_fit(policy, env_id, env.observation_space, env.action_space)
        threshold = env.spec.reward_threshold if env.spec else None
        for level, seed in zip(levels, rng.integers(2**31, size=len(levels)).tolist(), strict=True):
            observation, _ = env.reset(
                seed=seed, options={"level": level} if isinstance(env.unwrapped, LevelEnv) else None
            )
            policy.reset(seed)
            total, length, is_over = 0.0, 0, False
            while not is_over:
                observation, reward, terminated, truncated, info = env.step(policy.act(observation))
                total, length, is_over = (
                    total + check_float("a reward", float(reward), -np.inf),
                    length + 1,
                    terminated or truncated,
                )
            rows.append((total, bool(info.get("is_success", threshold is not None and total >= threshold)), length))
    return Scores(*map(np.array, zip(*rows, strict=True)))
