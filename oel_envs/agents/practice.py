"""Playing a batch of levels for a while, with or without learning, and summing up how each went."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium.vector import VectorEnv

from oel_envs.agents.acting import Player
from oel_envs.agents.ppo import PPO
from oel_envs.curricula import Outcome
from oel_envs.levels import Level


@dataclass
class Practice:
    """Lists have an entry for each level. An unfinished episode counts, as a loss, only where none was finished."""

    returns: list[list[float]]
    outcomes: list[Outcome]
    metrics: dict[str, float]


def annealed(progress: float, share: float) -> float:
    """1, then falling to 0 over the last `share` of the way."""
    return min(1.0, (1 - progress) / share) if share else 1.0


def practise(
    learner: PPO,
    envs: VectorEnv,
    levels: Sequence[Level],
    rng: np.random.Generator,
    *,
    steps: int,
    update_every: int,
    rate_factor: float | None = 1.0,
    anneal_share: float = 0.0,
) -> Practice:
    """Play each level for `steps`, restarting it when an episode ends. With no `rate_factor`, learn nothing.

    Over the last `anneal_share` of the steps the learning rate falls towards 0, which leaves a steadier policy.
    """
    player, metrics, traces = Player(learner.network, envs, rng, levels), {}, []
    for done in range(0, steps, update_every):
        rollout = player.play(update_every)
        traces.append((rollout.ended, rollout.values, learner.advantages(rollout).clip(min=0)))
        if rate_factor is not None:
            metrics = learner.update(rollout, rng, rate_factor * annealed(done / steps, anneal_share))

    ended, values, gains = map(np.concatenate, zip(*traces, strict=True))
    counted = np.logical_or.accumulate(ended[::-1])[::-1] | ~ended.any(0)
    mean_values, mean_gains = (np.mean(trace, 0, where=counted).tolist() for trace in (values, gains))
    returns, outcomes = [], []
    for member, episodes in enumerate(player.episodes):
        returns.append(played := episodes.returns or [float(player.running_returns[member])])
        wins, mean = sum(episodes.successes), sum(played) / len(played)
        outcomes.append(Outcome(wins, len(played) - wins, mean, max(played), mean_values[member], mean_gains[member]))
    metrics["return"] = float(np.mean([outcome.mean_return for outcome in outcomes]))
    metrics["solve_rate"] = float(np.mean([outcome.wins / (outcome.wins + outcome.losses) for outcome in outcomes]))
    return Practice(returns, outcomes, metrics)
