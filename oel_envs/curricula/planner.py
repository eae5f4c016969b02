"""A filter around any level space, by what that space can work out about its levels."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from oel_envs.errors import check_int
from oel_envs.levels import Builder, Level, LevelSpace

ATTEMPTS = 20


class Planner(LevelSpace):
    """`space`, but its samples and mutations are solvable, and lean to a high `prefer` in their description.

    Each is the highest of 1 to `candidates`, since always the best of many would leave a novice nothing to win. If 20
    in a row are unsolvable, the last is taken. To its builder an unsolvable level is no valid level. This is help that
    most domains cannot give, so a result that used it should say so.
    """

    def __init__(
        self, space: LevelSpace, *, solvable_only: bool = True, candidates: int = 1, prefer: str = "shortest_path"
    ) -> None:
        super().__init__()
        self.space, self.solvable_only, self.prefer = space, solvable_only, prefer
        self.candidates = check_int("candidates", candidates, 1)
        self.level_type, self.suite_names, self.default_suite = space.level_type, space.suite_names, space.default_suite

    def sample(self, rng: np.random.Generator | None = None) -> Level:  # type: ignore[override]
        return self._best(lambda: self.space.sample(self._rng(rng)), self._rng(rng))

    def mutate(self, level: Level, rng: np.random.Generator | None = None) -> Level:
        return self._best(lambda: self.space.mutate(level, self._rng(rng)), self._rng(rng))

    def builder(self, mode: str = "fixed") -> Builder:
        rules: Any = self.space.builder(mode)
        unfiltered = rules.levels
        rules.levels = lambda: [level if level and self._passes(level, {}) else None for level in unfiltered()]
        return rules

    def simplest(self) -> Level:
        return self.space.simplest()

    def describe(self, level: Level) -> dict[str, float]:
        return self.space.describe(level)

    def summarise(self, levels: Sequence[Level]) -> dict[str, float]:
        return self.space.summarise(levels)

    def genome(self, level: Level) -> Hashable:
        return self.space.genome(level)

    def is_solvable(self, level: Level) -> bool | None:
        return self.space.is_solvable(level)

    def suite(self, name: str) -> dict[str, Level]:
        return self.space.suite(name)

    def coerce(self, level: Any) -> Level:
        return self.space.coerce(level)

    def _passes(self, level: Level, description: dict[str, float]) -> bool:
        """A description that tells spares the search, which may be slow."""
        if not self.solvable_only:
            return True
        description = description or self.describe(level)
        return bool(description["solvable"]) if "solvable" in description else self.is_solvable(level) is not False

    def _best(self, propose: Callable[[], Level], rng: np.random.Generator) -> Level:
        found, wanted = [], round(self.candidates ** rng.random())
        for _ in range(ATTEMPTS * wanted):
            if self._passes(level := propose(), description := self.describe(level)):
                found.append((description.get(self.prefer, 0), level))
                if len(found) == wanted or self.prefer not in description:
                    break
        return max(found, key=lambda candidate: candidate[0])[1] if found else level
