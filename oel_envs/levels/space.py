"""The space of a domain's levels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, Generic, TypeVar

import gymnasium
import numpy as np

from oel_envs.errors import InputError, LevelError, check_choice
from oel_envs.levels.builder import Builder
from oel_envs.levels.files import load_levels
from oel_envs.levels.level import Level, level_from_dict

LevelT = TypeVar("LevelT", bound=Level)
LevelLike = Level | Mapping[str, Any] | str | PathLike[str]
SUITES = ("validation", "test")
_DRAWS_FOR_A_LEVEL = 200


class LevelSpace(gymnasium.Space[LevelT], ABC, Generic[LevelT]):
    """Samples, mutates and describes levels. Methods without an `rng` use the space's own generator."""

    suite_names: tuple[str, ...] = SUITES
    """The names that `suite` takes. A domain may add its own."""
    default_suite: str = "test"
    """The suite on which agents are scored unless another is named."""
    suite_size = 32
    """The most levels in a default suite."""

    @cached_property
    def level_type(self) -> type[LevelT]:
        """The class of the levels. A subclass need not set it."""
        return type(self.simplest())

    @abstractmethod
    def sample(self, rng: np.random.Generator | None = None) -> LevelT:  # type: ignore[override]
        """A random level."""

    @abstractmethod
    def mutate(self, level: LevelT, rng: np.random.Generator | None = None) -> LevelT:
        """A small random variation of `level`."""

    @abstractmethod
    def simplest(self) -> LevelT:
        """The level that curricula start from."""

    @abstractmethod
    def describe(self, level: LevelT) -> dict[str, float]:
        """Named numbers about a level, for logs and novelty. The names are the same for every level."""

    def summarise(self, levels: Sequence[LevelT]) -> dict[str, float]:
        """The mean description of several levels. That of any `shortest_path` is over the solvable ones."""
        rows = [self.describe(level) for level in levels]
        over = {"shortest_path": [row for row in rows if row.get("solvable")] or rows}
        return {name: float(np.mean([row[name] for row in over.get(name, rows)])) for name in rows[0]} if rows else {}

    def genome(self, level: LevelT) -> Hashable:
        """What tells two levels apart as challenges. A domain leaves out mere noise, such as a terrain's seed."""
        return level

    def is_solvable(self, level: LevelT) -> bool | None:
        """Whether the level can be won, if the space can tell. This may search, and be slower than `describe`."""
        solvable = self.describe(level).get("solvable")
        return None if solvable is None else bool(solvable)

    def builder(self, mode: str = "fixed") -> Builder:
        """The rules by which an agent builds a level of this domain."""
        raise InputError(f"{type(self).__name__} has no builder")

    def default_score(self, level: LevelT) -> float:
        """What a `*Builder` environment pays for a finished level unless it is given a score."""
        raise InputError(f"{type(self).__name__} has no default score: pass score=")

    def suite(self, name: str) -> dict[str, LevelT]:
        """The fixed levels of a suite, by name. Names with the same text before a `/` form a family.

        By default these are distinct samples, none known to be unsolvable. The suites draw in turn, so they share
        no level unless the space has only one.
        """
        check_choice("suite", name, self.suite_names)
        rngs = {one: np.random.default_rng(list(one.encode())) for one in ("test", "validation", name)}
        suites: dict[str, list[LevelT]] = {one: [] for one in rngs}
        seen: set[LevelT] = set()
        for one in list(rngs) * self.suite_size:
            for _ in range(_DRAWS_FOR_A_LEVEL):
                is_new = (level := self.sample(rngs[one])) not in seen
                seen.add(level)
                if is_new and self.is_solvable(level) in (None, True):
                    suites[one].append(level)
                    break
        if not (levels := suites[name] or suites["test"] or suites["validation"]):
            raise InputError(f"{type(self).__name__} samples next to no solvable level, so it needs its own suite()")
        return {f"random/{number}": level for number, level in enumerate(levels, 1)}

    def coerce(self, level: LevelLike) -> LevelT:
        """Turn a level, its dict or a file of one level into a level of this space, or say why not."""
        if not isinstance(level, Level):
            if isinstance(level, Mapping):
                level = level_from_dict(level)
            elif isinstance(level, str) and "\n" in level:
                raise LevelError("a string is read as a file name; make a level from text with from_text()")
            elif isinstance(level, str | PathLike):
                levels = load_levels(level, self.level_type)
                if len(levels) != 1:
                    raise LevelError(f"{level}: expected one level, found {len(levels)}")
                level = levels[0]
        if not isinstance(level, self.level_type):
            raise LevelError(f"this environment plays a {self.level_type.__name__}, got a {type(level).__name__}")
        return level

    def contains(self, x: Any) -> bool:
        """Whether the environment can play `x`, even if `sample` would never give it."""
        try:
            return isinstance(x, self.level_type) and self.coerce(x) is not None
        except LevelError:
            return False

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def _rng(self, rng: np.random.Generator | None) -> np.random.Generator:
        return self.np_random if rng is None else rng


def mutations_of(level: LevelT, mutate: Callable[..., LevelT], most: int, rng: np.random.Generator) -> LevelT:
    """`level` after 1 to `most` calls of `mutate(level, rng)`, with each doubling of their number about as likely."""
    for _ in range(int((most + 1) ** rng.random())):
        level = mutate(level, rng)
    return level
