"""The results of episodes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from oel_envs.evaluation.table import Table
from oel_envs.levels import Level

MAX_LEVEL_ROWS = 40
"""A table of more levels has a row for each family of them."""


@dataclass(frozen=True)
class Scores:
    """The results of episodes. From `evaluate`, the arrays are indexed [level, episode]."""

    returns: np.ndarray
    successes: np.ndarray
    """For a team, the share of its agents that succeeded."""
    lengths: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self], episodes: int) -> Self:
        """Batches of episodes laid end to end, in rows of `episodes`."""
        columns = zip(*((part.returns, part.successes, part.lengths) for part in parts), strict=True)
        return cls(*(np.concatenate(column).reshape(-1, episodes) for column in columns))

    def means(self, prefix: str = "") -> dict[str, float]:
        """The `solve_rate` and `return` over all episodes."""
        return {f"{prefix}solve_rate": float(self.successes.mean()), f"{prefix}return": float(self.returns.mean())}


@dataclass(frozen=True, repr=False)
class Evaluation(Scores):
    """An agent's `returns`, `successes` and `lengths`, each indexed [level, episode]. It displays as a table."""

    levels: tuple[Level | None, ...]
    """The level of each row; `None` for an environment without levels."""
    names: tuple[str, ...]
    """The name of each row's level."""

    def table(self) -> Table:
        """A row for each level, or for each family if there are many, and the mean."""
        rows = [_row(name, self, numbers) for name, numbers in table_rows(self.names).items()]
        return Table(["level", "solved", "return", "steps"], [*rows, _row("mean", self, slice(None))])

    def __repr__(self) -> str:
        return self.table().text()

    def _repr_html_(self) -> str:
        return self.table().html()


@dataclass(frozen=True, repr=False)
class WorstCase(Evaluation):
    """Fresh episodes on the levels where an agent did worst, the very worst first."""

    candidates: Evaluation
    """The episodes on all levels, by which the worst were chosen."""

    def table(self) -> Table:
        parts = {f"worst {len(self.levels):,}": self, f"all {len(self.candidates.levels):,}": self.candidates}
        return Table(["levels", "solved", "return", "steps"], [_row(*part, slice(None)) for part in parts.items()])


def table_rows(names: Sequence[str], most: int = MAX_LEVEL_ROWS) -> dict[str, list[int]]:
    """The levels that each row stands for: one, or among more than `most`, those with the same text before a `/`."""
    return _places(names if len(names) <= most else (name.partition("/")[0] for name in names))


def _places(keys: Iterable[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for number, key in enumerate(keys):
        places[key].append(number)
    return dict(places)


def _row(name: str, scores: Scores, rows: list[int] | slice) -> list[str]:
    solved, total, steps = (array[rows].mean() for array in (scores.successes, scores.returns, scores.lengths))
    return [name, f"{solved:.2f}", f"{total:.2f}", f"{steps:.0f}"]
