"""Levels that are just named numbers, such as gravity and friction."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from oel_envs.errors import InputError, LevelError, check_choice, check_float
from oel_envs.levels.builder import Builder, NumberBuilder
from oel_envs.levels.level import Level
from oel_envs.levels.space import SUITES, LevelLike, LevelSpace

_HELD_OUT_SEEDS = range(2**31 - 1000, 2**31)  # The same for all ranges, and within every generator's limit.


@dataclass(frozen=True, kw_only=True)
class ParameterLevel(Level):
    """Read a number as `level["gravity"]` or `level.gravity`."""

    kind: ClassVar[str] = "parameters"

    values: tuple[tuple[str, int | float], ...]
    """Names and numbers, sorted by name. A dict is accepted too."""

    def __post_init__(self) -> None:
        try:
            named = dict(self.values)
        except (TypeError, ValueError):
            named = {}
        if not named or len(named) != len(self.values) or set(map(type, named)) != {str}:
            raise LevelError(f"values must map different names to numbers, got {self.values!r:.60}")
        numbers = {name: check_float(name, value, -math.inf, error=LevelError) for name, value in named.items()}
        # Whole numbers become ints, so that 2 and 2.0 are one level, and can count things.
        values = sorted((name, int(value) if value.is_integer() else value) for name, value in numbers.items())
        object.__setattr__(self, "values", tuple(values))

    def __getitem__(self, name: str) -> Any:
        return dict(self.values)[name]

    def __getattr__(self, name: str) -> Any:
        if name not in (named := dict(vars(self).get("values", ()))):
            raise AttributeError(f"this level has no number {name!r}; it has {', '.join(named)}")
        return named[name]

    def with_values(self, /, **values: float) -> "ParameterLevel":
        return ParameterLevel(values=tuple((dict(self.values) | values).items()))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"values": dict(self.values)}

    def draw(self) -> np.ndarray:
        from PIL import Image, ImageDraw, ImageFont

        picture = Image.new("RGB", (240, 20 * len(self.values) + 12), (238, 236, 228))
        for row, (name, value) in enumerate(self.values):
            text = f"{name} = {value:.10g}" if isinstance(value, int) else f"{name} = {value:.4g}"
            ImageDraw.Draw(picture).text((8, 6 + 20 * row), text, "black", ImageFont.load_default(14))
        return np.array(picture)


class ParameterSpace(LevelSpace[ParameterLevel]):
    """Levels from named ranges: `ParameterSpace({"gravity": (5, 20)})`, or `ParameterSpace(gravity=(5, 20))`.

    `simplest` gives the first level's numbers, which are otherwise the low ends. Those in `integers` are whole.
    A mutation moves every number by noise whose spread is `step` of its range. A whole number named `seed` is
    drawn anew instead, and its range holds only the seeds of training: the suites have others.
    """

    level_type = ParameterLevel

    def __init__(
        self,
        ranges: Mapping[str, Sequence[float]] | None = None,
        *,
        simplest: Mapping[str, float] | None = None,
        integers: Collection[str] = (),
        step: float = 0.1,
        seed: int | None = None,
        **named_ranges: Sequence[float],
    ) -> None:
        super().__init__(seed=seed)
        self.step, self.integers, self.ranges = check_float("step", step, 0), frozenset(integers), {}
        for name, ends in {**(ranges or {}), **named_ranges}.items():
            if not (isinstance(ends, Sequence | np.ndarray) and len(ends) == 2):
                raise InputError(f"the range of {name} must be (low, high), got {ends!r}")
            low = check_float(f"the low end of {name}", ends[0], -math.inf)
            high = check_float(f"the high end of {name}", ends[1], -math.inf)
            if high < low:
                raise InputError(f"the high end of {name} is below its low end: the range {ends} is reversed")
            if name in self.integers and not (low.is_integer() and high.is_integer()):
                raise InputError(f"{name} is one of the integers, so its range needs whole ends, got {ends!r}")
            self.ranges[name] = low, high
        if not self.ranges:
            raise InputError("a ParameterSpace needs at least one named range")
        for name in self.integers:
            check_choice("a name in integers", name, self.ranges)
        if "seed" in self.integers and self.ranges["seed"][0] < 0:
            raise InputError(f"a seed cannot be negative, got the range {self.ranges['seed']}")
        self._simplest = self.coerce({name: low for name, (low, _) in self.ranges.items()} | dict(simplest or {}))

    def sample(self, rng: np.random.Generator | None = None) -> ParameterLevel:  # type: ignore[override]
        return self._from_shares(self._rng(rng).random(len(self.ranges)))

    def mutate(self, level: ParameterLevel, rng: np.random.Generator | None = None) -> ParameterLevel:
        level, noise, values = self.coerce(level), self._rng(rng).normal(size=len(self.ranges)).tolist(), {}
        for (name, (low, high)), draw in zip(self.ranges.items(), noise, strict=True):
            spread = self.step * (high - low)
            moved = (
                round(level[name] + draw * max(spread, 0.6)) if name in self.integers else level[name] + draw * spread
            )
            values[name] = min(max(moved, low), high)
        if "seed" in self.integers:
            values["seed"] = self.sample(rng)["seed"]
        return ParameterLevel(values=tuple(values.items()))

    def suite(self, name: str) -> dict[str, ParameterLevel]:
        suite = super().suite(name)
        if seeds := self.held_out_seeds(name):  # Few seeds would have given few levels.
            pairs = zip(itertools.cycle(suite.values()), seeds)
            levels = (level.with_values(seed=seed) for level, seed in pairs)
            solvable = (level for level in levels if self.is_solvable(level) in (None, True))
            return {f"random/{number}": level for number, level in zip(range(1, 33), solvable, strict=False)}
        return suite

    def held_out_seeds(self, suite: str) -> range:
        """The seeds that only this suite has. None are set aside from a range of billions, where a match is rare."""
        if "seed" not in self.integers or suite not in SUITES:
            return range(0)
        (low, high), seeds = map(int, self.ranges["seed"]), _HELD_OUT_SEEDS
        if low < seeds.stop and high >= seeds.start:
            seeds = range(low - len(seeds), low) if low >= len(seeds) else range(0)
        return seeds[SUITES.index(suite) :: len(SUITES)]

    def simplest(self) -> ParameterLevel:
        return self._simplest

    def describe(self, level: ParameterLevel) -> dict[str, float]:
        return {name: float(value) for name, value in self.coerce(level).values}

    def builder(self, mode: str = "fixed") -> Builder:
        check_choice("the builder of a ParameterSpace", mode, ["fixed"])
        return NumberBuilder(len(self.ranges), self._from_shares)

    def coerce(self, level: LevelLike) -> ParameterLevel:
        """A plain dict of the numbers is a level too."""
        if isinstance(level, Mapping) and not isinstance(level.get("kind"), str):
            level = ParameterLevel(values=tuple(level.items()))
        level = super().coerce(level)
        if (named := dict(level.values)).keys() != self.ranges.keys():
            raise LevelError(f"a level here has the numbers {', '.join(self.ranges)}, got {', '.join(named)}")
        for name, value in named.items():
            low, high = (0, math.inf) if name == "seed" and name in self.integers else self.ranges[name]
            check_float(name, value, low, high, error=LevelError)
            if name in self.integers and not isinstance(value, int):
                raise LevelError(f"{name} must be a whole number, got {value}")
        return level

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ParameterSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        options = f"simplest={dict(self._simplest.values)}, integers={sorted(self.integers)}, step={self.step}"
        return f"ParameterSpace({self.ranges}, {options})"

    def _from_shares(self, shares: np.ndarray, _: np.random.Generator | None = None) -> ParameterLevel:
        values = {
            name: min(
                math.floor(low + share * (high + 1 - low)) if name in self.integers else low + share * (high - low),
                high,
            )
            for (name, (low, high)), share in zip(self.ranges.items(), shares.tolist(), strict=True)
        }
        return ParameterLevel(values=tuple(values.items()))
