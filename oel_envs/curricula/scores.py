"""How a level went, and the published ways to turn that into a priority."""

from collections.abc import Callable
from typing import NamedTuple

FORGETTING = 0.7  # What is left of a level's wins and losses at its next visit, by when the agent has changed.
_PRIOR = 0.5  # Jeffreys' prior: half a win and half a loss.


class Outcome(NamedTuple):
    """The finished episodes of a visit to one level. The last two fields need a critic, and are means over steps."""

    wins: float
    losses: float
    mean_return: float
    best_return: float
    mean_value: float = 0.0
    positive_advantage: float = 0.0

    def after(self, earlier: "Outcome | None") -> "Outcome":
        """This visit, with the best return of all visits and what is left of the earlier wins and losses."""
        if earlier is None:
            return self
        return self._replace(
            wins=self.wins + FORGETTING * earlier.wins,
            losses=self.losses + FORGETTING * earlier.losses,
            best_return=max(self.best_return, earlier.best_return),
        )


Score = Callable[[Outcome], float]


def learnability(outcome: Outcome) -> float:
    """p (1 - p) for the chance p of winning (Rutherford et al., 2024), averaged over what the episodes leave open.

    The plain win rate would give 0 to every level that was played only once.
    """
    wins, losses = outcome.wins + _PRIOR, outcome.losses + _PRIOR
    return wins * losses / ((wins + losses) * (wins + losses + 1))


def max_monte_carlo(outcome: Outcome) -> float:
    """MaxMC (Jiang et al., 2021): how far the critic's estimates fall short of the best return ever seen."""
    return outcome.best_return - outcome.mean_value


def positive_value_loss(outcome: Outcome) -> float:
    """The mean of the advantages where they are above 0, before any normalisation (Jiang et al., 2021)."""
    return outcome.positive_advantage


SCORES: dict[str, Score] = {"learnability": learnability, "maxmc": max_monte_carlo, "pvl": positive_value_loss}
