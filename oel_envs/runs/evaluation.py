"""Scoring a policy on fixed levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space

from oel_envs.agents import Policy
from oel_envs.errors import InputError, check_int
from oel_envs.levels import Level, inspect_env, make_vec

BATCH_SIZE = 256


@dataclass(frozen=True)
class Scores:
    """Arrays indexed [level, episode]."""

    returns: np.ndarray
    successes: np.ndarray
    lengths: np.ndarray


def evaluation_arguments(env_id: str, env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of training, less any pinned level, plus the environment's own rules for evaluation."""
    arguments = {name: value for name, value in env_kwargs.items() if name not in ("level", "max_episode_steps")}
    return arguments | dict(inspect_env(env_id, **arguments).evaluation_kwargs)


def evaluate(
    policy: Policy,
    env_id: str,
    levels: Sequence[Level],
    *,
    episodes: int = 1,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
) -> Scores:
    """Play each level `episodes` times with sampled actions. The policy is left unchanged."""
    check_int("episodes", episodes, 1)
    if not levels:
        raise InputError("there are no levels to evaluate on")
    arguments = evaluation_arguments(env_id, env_kwargs or {})
    rng = np.random.default_rng(check_int("seed", seed, 0))
    plays = [level for level in levels for _ in range(episodes)]
    starts = range(0, len(plays), BATCH_SIZE)
    batches = [_play_once(policy, env_id, arguments, plays[start : start + BATCH_SIZE], rng) for start in starts]
    return Scores(*(np.concatenate(parts).reshape(len(levels), episodes) for parts in zip(*batches, strict=True)))


def check_fit(policy: Policy, env_id: str, observation_space: Space, action_space: Space) -> None:
    if (observation_space, action_space) != (policy.observation_space, policy.action_space):
        raise InputError(f"this agent cannot play {env_id}: it has other observations or actions")


def _play_once(
    policy: Policy, env_id: str, arguments: dict[str, Any], levels: Sequence[Level], rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(levels)
    returns, successes, lengths = np.zeros(count), np.zeros(count, bool), np.zeros(count, np.int64)
    playing = np.ones(count, bool)
    envs = make_vec(env_id, count, **arguments)
    try:
        check_fit(policy, env_id, envs.single_observation_space, envs.single_action_space)
        actor = policy.batch(count, rng)
        observations, _ = envs.reset(seed=int(rng.integers(2**31)), options={"levels": levels})
        while playing.any():
            observations, rewards, terminated, truncated, info = envs.step(actor.act(observations))
            returns += rewards * playing
            lengths += playing
            ended = playing & (terminated | truncated)
            if ended.any():
                successes |= ended & info["is_success"]
                playing &= ~ended
    finally:
        envs.close()
    return returns, successes, lengths
