"""A student's stay on a batch of levels, summed up for each level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import VectorEnv

from oel_envs.agents.acting import Rollout
from oel_envs.agents.ppo import PPO, td_errors
from oel_envs.agents.rollouts import Collector
from oel_envs.curricula import LevelRollout, Outcome, episode_means
from oel_envs.curricula.scores import Reads
from oel_envs.levels import Level


class Visit:
    """Each member of `envs` plays its own level, again and again. Only what the score `reads` is kept."""

    def __init__(
        self, student: PPO, envs: VectorEnv, levels: Sequence[Level], rng: np.random.Generator, reads: Reads = "totals"
    ) -> None:
        self._student, self._levels, self._reads = student, levels, reads
        self._collector = Collector(student.network, envs, rng, levels)
        self._traces: list[dict[str, Any]] = []

    def collect(self, steps: int) -> Rollout:
        """The next `steps` steps on every level. Nothing is learned from them unless the caller does so."""
        rollout, config = self._collector.collect(steps, in_full=self._reads == "all"), self._student.config
        trace = {"dones": rollout.ended & rollout.playing, "playing": rollout.playing, "values": rollout.values}
        trace["advantages"] = self._student.advantages(rollout)
        if self._reads != "totals":
            trace |= {"rewards": rollout.rewards, "td_errors": td_errors(rollout, config.discount, config.reward_floor)}
        if self._reads == "all":
            actions = [self._student.network.distribution.for_env(step) for step in rollout.actions]
            trace |= {"actions": np.stack(actions), "entropies": np.asarray(rollout.entropies)}
            trace["observations"] = _leafwise(self._stacked, rollout.observations)
        self._traces.append(trace)
        return rollout

    def outcomes(self) -> list[Outcome]:
        """One for each level. An unfinished episode counts, as a loss, only where none was finished.

        A team's lists its agents' own in `agents`. It has the sum of their wins and losses, and the mean of the rest.
        """
        outcomes, size = self._of_agents(), self._collector.team_size
        if not size:
            return outcomes
        totals = np.array(outcomes).reshape(len(self._levels), size, -1).sum(1) / [1, 1, size, size, size, size]
        teams = list(map(Outcome._make, totals.tolist()))
        for member, team in enumerate(teams):
            team.level, team.agents = self._levels[member], outcomes[member * size : (member + 1) * size]
            team.returns = [sum(own) / size for own in zip(*(agent.returns for agent in team.agents), strict=False)]
        return teams

    def _of_agents(self) -> list[Outcome]:
        trace, config = _leafwise(np.concatenate, self._traces), self._student.config
        playing, size = trace.pop("playing"), self._collector.team_size
        steps = [trace["dones"], trace["values"], trace["advantages"].clip(min=0)]
        if size:  # An agent's own steps first. Those of waiting then count as an unfinished episode.
            order = np.argsort(~playing, 0, kind="stable")
            steps = [np.take_along_axis(part, order, 0) for part in steps]
        values, gains = (episode_means(part, steps[0]).tolist() for part in steps[1:])
        outcomes, running = [], self._collector.running_returns.tolist()
        for column, episodes in enumerate(self._collector.episodes):
            returns, wins = episodes.returns or [running[column]], sum(episodes.successes)
            mean = sum(returns) / len(returns)
            outcome = Outcome(wins, len(returns) - wins, mean, max(returns), values[column], gains[column])
            outcome.level, outcome.returns = self._levels[column // (size or 1)], returns
            if self._reads != "totals":
                own = _column(trace, playing[:, column], column)
                outcome.rollout = LevelRollout(**own, discount=config.discount, gae_lambda=config.gae_lambda)
            outcomes.append(outcome)
        return outcomes

    def _stacked(self, steps: Sequence[np.ndarray]) -> np.ndarray:
        """Indexed [step, column], as a rollout is."""
        stacked = np.stack(steps)
        return stacked.reshape(len(steps), -1, *stacked.shape[3:]) if self._collector.team_size else stacked


def _leafwise(join: Any, parts: Sequence[Any]) -> Any:
    """Join the arrays at each place of equally nested dicts and tuples."""
    if isinstance(parts[0], dict):
        return {key: _leafwise(join, [part[key] for part in parts]) for key in parts[0]}
    if isinstance(parts[0], tuple):
        return tuple(_leafwise(join, place) for place in zip(*parts, strict=True))
    return join(parts)


def _column(trace: Any, steps: np.ndarray, column: int) -> Any:
    return _leafwise(lambda arrays: arrays[0][:, column][steps], [trace])
