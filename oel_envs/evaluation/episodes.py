"""Playing episodes to their end."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

import gymnasium
import numpy as np

from oel_envs.errors import InputError, check_float
from oel_envs.evaluation.agents import Act, Agent, map_arrays
from oel_envs.evaluation.scores import Scores
from oel_envs.levels import Level, LevelEnv, LevelVectorEnv, check_action

MAX_UNLIMITED_STEPS = 100_000
"""In an environment that declares no time limit, an episode of this many steps is taken to be endless."""


def play_episodes(
    envs: LevelVectorEnv, levels: Sequence[Level], seeds: Sequence[int], act: Callable[[Any, np.ndarray], Any]
) -> Scores:
    """Play one episode in each environment. `act` gets the observations and the mask of those still playing."""
    (returns, successes, lengths), playing = _blank(envs, envs.num_envs), np.ones(envs.num_envs, bool)
    observations, _ = envs.reset(seed=list(seeds), options={"levels": levels})
    while np.count_nonzero(playing):
        observations, rewards, ended, is_success = envs.step_only(act(observations, playing), playing)
        returns += rewards
        lengths += playing
        np.copyto(successes, _success(envs, ended & is_success), where=playing)
        playing &= ~ended
    return _checked(Scores(returns, successes, lengths))


def play_queue(
    envs: LevelVectorEnv, levels: Sequence[Any], seeds: Sequence[int], agent: Agent, rng: np.random.Generator
) -> Scores:
    """Play an episode on each level. An environment that ends one takes the next, so none waits for the slowest."""
    scores, team = Scores(*_blank(envs, len(levels))), envs.team_size
    actor = agent.batch(envs.num_envs * (team or 1), rng)

    def act(observations: Any) -> Any:
        if team is None:
            return actor.act(agent.checked(observations), playing=playing)
        rows = agent.checked(map_arrays(lambda part: part.reshape(-1, *part.shape[2:]), observations))
        actions = actor.act(rows, playing=(envs.agents.playing & playing[:, None]).ravel())
        return actions.reshape(-1, team, *actions.shape[1:])

    places, playing, begun = np.arange(envs.num_envs), np.ones(envs.num_envs, bool), envs.num_envs
    observations, _ = envs.reset(seed=list(seeds[:begun]), options={"levels": levels[:begun]})
    while np.count_nonzero(playing):
        observations, rewards, ended, is_success = envs.step_only(act(observations), playing)
        scores.returns[places] += rewards
        scores.lengths[places] += playing
        scores.successes[places[playing]] = _success(envs, ended & is_success)[playing]
        playing &= ~ended
        if len(free := np.flatnonzero(~playing)[: len(levels) - begun]):
            places[free], begun = np.arange(begun, begun + len(free)), begun + len(free)
            starting = np.zeros_like(playing)
            starting[free] = playing[free] = True
            envs.set_levels([levels[place] for place in places[free]], free)
            observations, _ = envs.reset(seed=[seeds[n] for n in places.tolist()], options={"reset_mask": starting})
            if hasattr(actor, "forget"):
                actor.forget(starting.repeat(team or 1))
    return _checked(scores)


def play_in_turn(env: gymnasium.Env, levels: Sequence[Level | None], seeds: Sequence[int], agent: Agent) -> Scores:
    """Play an episode on each level, in one environment."""
    rows = []
    for level, seed in zip(levels, seeds, strict=True):
        *_, last = steps_of_episode(env, level, seed, agent.episode(env, seed))
        rows.append(last)
    return Scores(*map(np.array, zip(*rows, strict=True)))


def steps_of_episode(env: gymnasium.Env, level: Level | None, seed: int, act: Act) -> Iterator[tuple[float, Any, int]]:
    """The return, the success and the length so far: after the reset, and then after each step.

    Without an `is_success` in its `info`, an episode succeeds if it reaches the registered reward threshold.
    """
    has_levels, spec = isinstance(env.unwrapped, LevelEnv), env.spec
    limit, threshold = (spec.max_episode_steps, spec.reward_threshold) if spec else (None, None)
    observation, _ = env.reset(seed=seed, options={"level": level} if has_levels else None)
    total = 0.0
    yield total, False, 0
    for length in count(1):
        observation, reward, terminated, truncated, info = env.step(_action(env, act(observation)))
        total += check_float("a reward", float(reward), -np.inf)
        is_success = bool(info.get("is_success", threshold is not None and total >= threshold))
        yield total, _success(env.unwrapped, is_success) if has_levels else is_success, length
        if terminated or truncated:
            return
        if not (has_levels or limit) and length >= MAX_UNLIMITED_STEPS:
            raise InputError(
                f"an episode has not ended after {length:,} steps, and the environment has no time limit: "
                'give it one among its arguments, as in {"max_episode_steps": 1000}'
            )


def _action(env: gymnasium.Env, action: Any) -> Any:
    try:
        return check_action(env.action_space, action)
    except (InputError, RuntimeError, TypeError) as error:  # NumPy cannot read every tensor.
        advice = ". Return the action alone, without a state" * isinstance(action, tuple)
        raise InputError(f"the agent returned {action!r:.80}: {error}{advice}") from None


def _blank(envs: LevelVectorEnv, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.zeros(count), np.zeros(count, bool if envs.team_size is None else float), np.zeros(count, np.int64)


def _success(envs: Any, is_success: Any) -> Any:
    """For a team, the share of its agents that have succeeded."""
    return is_success if envs.team_size is None else envs.agents.successes.mean(-1)


def _checked(scores: Scores) -> Scores:
    if not np.isfinite(scores.returns).all():
        raise InputError("the environment gave a reward that is NaN or infinite")
    return scores
