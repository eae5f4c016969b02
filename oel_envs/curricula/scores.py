"""How a level went, and the published ways to turn that into a priority."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from oel_envs.levels import Level

FORGETTING = 0.7  # What is left of a level's wins and losses at its next visit, by when the agent has changed.
_PRIOR = 0.5  # Jeffreys' prior: half a win and half a loss.
_MOST_UNPROVEN = 0.001


@dataclass(frozen=True)
class LevelRollout:
    """One level's own steps of one visit, in order. Each array has an entry for each step, unfinished episodes too."""

    rewards: np.ndarray
    values: np.ndarray
    advantages: np.ndarray
    """GAE, before normalisation."""
    td_errors: np.ndarray
    dones: np.ndarray
    """Whether the step ended an episode, by termination or by the time limit."""
    discount: float
    gae_lambda: float
    entropies: Any = None
    observations: Any = None
    """What each action was chosen on: an array or, for a `Dict` space, a dict of them."""
    actions: Any = None


class _Totals(NamedTuple):
    wins: float
    losses: float
    mean_return: float
    best_return: float
    mean_value: float = 0.0
    positive_advantage: float = 0.0


class Outcome(_Totals):
    """A visit to one level. As a tuple it is the six totals, of which the last two are a critic's `episode_means`."""

    level: Level
    returns: Sequence[float] = ()
    """Of this visit's episodes."""
    rollout: LevelRollout
    agents: "Sequence[Outcome]" = ()
    """Of a team: each agent's own. The level's wins and losses are their sums, and its other totals their means."""
    earlier: "Outcome | None" = None
    """The totals of the visit before, if the buffer holds the level."""
    typical_return: tuple[float, float] = (0.0, 0.0)
    """The mean and the standard deviation of `mean_return` over the levels in the buffer and on offer."""

    def __getattr__(self, name: str) -> Any:
        if name == "rollout":
            raise AttributeError("this outcome has no rollout: only a trainer's own learner can give one")
        raise AttributeError(f"an outcome has no {name!r}")

    def totals(self) -> "Outcome":
        """Without the level and the steps, which are too large to keep."""
        totals = Outcome(*self)
        if self.agents:
            totals.agents = [agent.totals() for agent in self.agents]
        return totals

    def against(self, par: float) -> "Outcome":
        """This visit, with as many wins as it has returns above `par`, if those are more."""
        agents = [agent.against(par) for agent in self.agents]
        wins = sum(agent.wins for agent in agents) or max(self.wins, sum(one > par for one in self.returns))
        judged = self._replace(wins=wins, losses=self.wins + self.losses - wins)
        vars(judged).update(vars(self), agents=agents)
        return judged

    def after(self, earlier: "Outcome | None") -> "Outcome":
        """This visit, with the best return of all visits and what is left of the earlier wins and losses."""
        joined = self._replace()
        if earlier is not None:
            joined = self._replace(
                wins=self.wins + FORGETTING * earlier.wins,
                losses=self.losses + FORGETTING * earlier.losses,
                best_return=max(self.best_return, earlier.best_return),
            )
        vars(joined).update(vars(self), earlier=None if earlier is None else earlier.totals())
        if self.agents:
            before = earlier.agents if earlier is not None and len(earlier.agents) == len(self.agents) else None
            joined.agents = [
                agent.after(before[number] if before else None) for number, agent in enumerate(self.agents)
            ]
        return joined


def summarise(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """The mean return and solve rate over levels."""
    return {
        "return": float(np.mean([outcome.mean_return for outcome in outcomes])),
        "solve_rate": float(np.mean([outcome.wins / (outcome.wins + outcome.losses) for outcome in outcomes])),
    }


Reads = Literal["totals", "numbers", "all"]
Score = Callable[[Outcome], float]


def episode_means(values: np.ndarray, dones: np.ndarray) -> np.ndarray:
    """For each column of [step, member]: the mean over finished episodes of each one's mean over its steps.

    Where no episode was finished, it is the mean of the unfinished one.
    """
    counted = dones.copy()
    counted[-1] |= ~dones.any(0)
    members, steps = np.nonzero(counted.T)
    is_first = np.concatenate([[True], members[1:] != members[:-1]])
    sums, ends = np.cumsum(values, 0, np.float64)[steps, members], steps + 1
    totals, lengths = (np.where(is_first, part, part - np.roll(part, 1)) for part in (sums, ends))
    return np.bincount(members, totals / lengths) / np.bincount(members)


def learnability(outcome: Outcome) -> float:
    """p (1 - p) for the win rate p (Rutherford et al., 2024). A level that is never won, or never lost, scores 0."""
    return outcome.wins * outcome.losses / (outcome.wins + outcome.losses) ** 2


def expected_learnability(outcome: Outcome) -> float:
    """The mean of p (1 - p) over what the episodes leave open. It ranks an impossible level above an easy one."""
    wins, losses = outcome.wins + _PRIOR, outcome.losses + _PRIOR
    return wins * losses / ((wins + losses) * (wins + losses + 1))


def proven_learnability(outcome: Outcome) -> float:
    """Expected learnability, once the level has been won. Unlike p (1 - p), it can judge a single episode.

    Until then it is next to 0, by positive value loss: that guides a student who has yet to win anything.
    """
    hope = outcome.positive_advantage
    return expected_learnability(outcome) if outcome.wins else _MOST_UNPROVEN * hope / (1 + hope)


def max_monte_carlo(outcome: Outcome) -> float:
    """MaxMC (Jiang et al., 2021): how far the critic's estimates fall short of the best return ever seen."""
    return outcome.best_return - outcome.mean_value


def proven_max_monte_carlo(outcome: Outcome) -> float:
    """MaxMC, once the level has been won. Levels that never were rank below those, in the same order."""
    regret = max(0.0, max_monte_carlo(outcome))
    return regret if outcome.wins else -1 / (1 + regret)


def positive_value_loss(outcome: Outcome) -> float:
    """The mean of the advantages where they are above 0, before any normalisation (Jiang et al., 2021)."""
    return outcome.positive_advantage


def maximised_negative_advantage(outcome: Outcome) -> float:
    """MNA, from DEGen: by how much things went worse than the critic expected; 0 on a level never solved."""
    from oel_envs.curricula.negative_advantage import summed_negative_advantage  # Numba loads slowly.

    steps = outcome.rollout
    return (
        summed_negative_advantage(steps.td_errors, steps.dones, steps.discount, steps.gae_lambda)
        if outcome.wins
        else 0.0
    )


def return_spread(outcome: Outcome) -> float:
    """Learnability with no wins to count, from NCC: how much the returns vary, most where they are typical.

    The last visit's mean counts as one more return, or a level that is played once in a visit would score 0.
    """
    returns = [*outcome.returns, *([] if outcome.earlier is None else [outcome.earlier.mean_return])]
    centre, width = outcome.typical_return
    if not (returns and width):
        return 0.0
    return float(np.std(returns)) / width * math.exp(-(((outcome.mean_return - centre) / width) ** 2) / 2)


ScoreName = Literal[
    "learnability", "proven-learnability", "expected-learnability", "maxmc", "proven-maxmc", "pvl", "mna", "spread"
]
SCORES: dict[str, Score] = {
    "learnability": learnability,
    "proven-learnability": proven_learnability,
    "expected-learnability": expected_learnability,
    "maxmc": max_monte_carlo,
    "proven-maxmc": proven_max_monte_carlo,
    "pvl": positive_value_loss,
    "mna": maximised_negative_advantage,
    "spread": return_spread,
}
_READS: dict[Score, Reads] = dict.fromkeys(SCORES.values(), "totals")
_READS[maximised_negative_advantage] = "numbers"


def reads_of(score: Score) -> Reads:
    """How much of a rollout to keep for a score. Only the stock ones are known to need less than all."""
    return next((reads for stock, reads in _READS.items() if stock is score), "all")
