"""Scoring an agent on fixed levels, and on those where it does worst."""

import inspect
import numbers
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from typing import Any

import numpy as np

from oel_envs.errors import InputError, check_float, check_int
from oel_envs.evaluation.agents import Agent, PolicyAgent
from oel_envs.evaluation.episodes import play_in_turn, play_queue
from oel_envs.evaluation.sb3 import SB3Agent
from oel_envs.evaluation.scores import Evaluation, Scores, WorstCase
from oel_envs.evaluation.task import Levels, NamedLevels, Task
from oel_envs.levels import Level, make_env, make_vec

BATCH_SIZE = 256
"""Episodes that are played at once."""
MAX_EPISODES = 10**7
WORST_CASE_LEVELS = 10_000
_SEARCH_QUEUE = 20 * BATCH_SIZE  # Most random levels are won at once, so a long queue keeps the batch busy.


def evaluate(
    agent: Any,
    env_id: str,
    levels: Levels = None,
    *,
    episodes: int = 1,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    workers: Executor | None = None,
) -> Evaluation:
    """Play each level `episodes` times, and give `returns`, `successes` and `lengths`, indexed [level, episode].

    Args:
        agent: One of our policies, anything with `reset()` and `act(observation)`, a Stable-Baselines3 model, or a
            function of one observation. Our policies sample their actions; a model takes its likeliest. Every
            member of a team is played by this agent, with a memory of its own.
        env_id: Any Gymnasium environment. One without levels gives a single row.
        levels: A list, a path, or a suite's name such as `"standard"`; by default the test suite.
        episodes: Episodes on each level.
        seed: Seeds the environments, and the sampling of actions.
        env_kwargs: The environment's arguments.
        workers: Where to play. The agent must then pickle, and the result is the same.
    """
    task = Task(env_id, env_kwargs)
    return _score(as_agent(agent, task), task, task.levels(levels), episodes, _stream(seed), workers, BATCH_SIZE)


def worst_case(
    agent: Any,
    env_id: str,
    share: float = 0.01,
    *,
    levels: int | Levels = WORST_CASE_LEVELS,
    episodes: int = 10,
    seed: int = 0,
    env_kwargs: Mapping[str, Any] | None = None,
    workers: Executor | None = None,
) -> WorstCase:
    """Score an agent on its own worst `share` of many levels (Rutherford et al., 2024).

    Each level is played `episodes` times and ranked by its solve rate, then by its return. The worst are played again
    with new seeds, so that bad luck is not what the result shows. `levels` is how many solvable random levels to draw,
    which are played under the environment's usual time limit, or else as in `evaluate`, as are the other arguments.
    """
    if not 0 < check_float("share", share, -np.inf) <= 1:
        raise InputError(f"the worst share of the levels must be above 0 and at most 1, got {share!r}")
    count: Any = WORST_CASE_LEVELS if levels is None else levels
    task = Task(env_id, env_kwargs, drawn=(drawn := isinstance(count, numbers.Real)))
    player = as_agent(agent, task)
    # No trainer with the same seed may have drawn the same levels.
    drawing, searching, scoring = _stream(seed, *b"worst case").spawn(3)
    named = task.solvable_levels(count, drawing) if drawn else task.levels(count)
    candidates = _score(player, task, named, episodes, searching, workers, _SEARCH_QUEUE)
    ranking = np.lexsort((candidates.returns.mean(1), candidates.successes.mean(1)))
    chosen = {candidates.names[row]: candidates.levels[row] for row in ranking[: max(1, round(share * len(named)))]}
    scores = _score(player, task, chosen, episodes, scoring, workers, BATCH_SIZE)
    return WorstCase(**vars(scores), candidates=candidates)


def as_agent(agent: Any, task: Task) -> Agent:
    """Any kind of agent, checked against the task and ready to play it."""
    act, predict = getattr(agent, "act", None), getattr(agent, "predict", None)
    # A subclass or a wrapper with an `act` of its own must be played through it, and not through `batch`.
    is_ours = getattr(act, "__self__", None) is agent and getattr(act, "__module__", "").startswith("oel_envs.")
    if isinstance(agent, Agent):
        return agent.fitted(task)
    if is_ours and hasattr(agent, "batch"):
        return PolicyAgent(agent).fitted(task)
    if not isinstance(agent, type):
        if not callable(act) and callable(predict) and len(inspect.signature(predict).parameters) > 1:
            return SB3Agent(agent).fitted(task)
        if callable(act) or callable(agent):
            return Agent(agent).fitted(task)
    raise InputError(
        "an agent is a policy from load_policy, an object with reset() and act(observation), a Stable-Baselines3 "
        f"model, or a function of one observation; got {agent!r:.80}"
    )


def _stream(seed: int, *purpose: int) -> np.random.Generator:
    return np.random.default_rng([check_int("seed", seed, 0), *purpose])


def _score(
    agent: Agent,
    task: Task,
    named: NamedLevels,
    episodes: int,
    rng: np.random.Generator,
    workers: Executor | None,
    queue_size: int,
) -> Evaluation:
    check_int("episodes", episodes, 1, max(1, MAX_EPISODES // len(named)))
    plays = [level for level in named.values() for _ in range(episodes)]
    starts = range(0, len(plays), queue_size)
    jobs = [
        (agent, task.env_id, task.env_kwargs, plays[start : start + queue_size], stream)
        for start, stream in zip(starts, rng.spawn(len(starts)), strict=True)
    ]
    if workers is None:
        parts = [_play(*job) for job in jobs]
    else:
        parts = [future.result() for future in [workers.submit(_play, *job) for job in jobs]]
    return Evaluation(**vars(Scores.joined(parts, episodes)), levels=tuple(named.values()), names=tuple(named))


def _play(
    agent: Agent, env_id: str, env_kwargs: dict[str, Any], levels: Sequence[Level | None], rng: np.random.Generator
) -> Scores:
    if has_levels := None not in levels:
        seeds = (rng.integers(2**31) + np.arange(len(levels))).tolist()
    else:
        seeds = rng.integers(2**31, size=len(levels)).tolist()
    with agent.seeded(rng):
        if agent.plays_batches and has_levels:
            with closing(make_vec(env_id, min(len(levels), BATCH_SIZE), **env_kwargs)) as envs:
                return play_queue(envs, levels, seeds, agent, rng)
        with closing(make_env(env_id, **env_kwargs)) as env:
            return play_in_turn(env, levels, seeds, agent)
