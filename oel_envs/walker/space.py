"""Sampling, mutating and building POET's courses."""

import dataclasses
import itertools
from collections.abc import Sequence

import numpy as np

from oel_envs.errors import check_choice, check_float, check_int
from oel_envs.levels import Builder, LevelSpace, NumberBuilder
from oel_envs.walker.course import MAX_SEED
from oel_envs.walker.level import MAX_ROUGHNESS, MAX_STAIR_STEPS, RANGE_LIMITS, WalkerLevel
from oel_envs.walker.suites import FAMILIES, published_suite

_STEPS = {"pit_gap": 0.4, "stump_height": 0.2, "stair_height": 0.2}
_ROUGHNESS_STEP, _HARDENING = 0.6, 0.05
_NUMBERS = 8


class WalkerSpace(LevelSpace[WalkerLevel]):
    """Courses up to the given limits. A limit of 0 switches that feature off."""

    level_type = WalkerLevel
    suite_names = (*LevelSpace.suite_names, *FAMILIES)

    def __init__(
        self,
        max_roughness: float = MAX_ROUGHNESS,
        max_pit_gap: float = RANGE_LIMITS["pit_gap"],
        max_stump_height: float = RANGE_LIMITS["stump_height"],
        max_stair_height: float = RANGE_LIMITS["stair_height"],
        max_stair_steps: int = MAX_STAIR_STEPS,
        seed: int | None = None,
    ) -> None:
        super().__init__(seed=seed)
        self.max_roughness = check_float("max_roughness", max_roughness, 0, MAX_ROUGHNESS)
        self.max_stair_steps = check_int("max_stair_steps", max_stair_steps, 0, MAX_STAIR_STEPS)
        self.max_pit_gap = check_float("max_pit_gap", max_pit_gap, 0, RANGE_LIMITS["pit_gap"])
        self.max_stump_height = check_float("max_stump_height", max_stump_height, 0, RANGE_LIMITS["stump_height"])
        self.max_stair_height = check_float("max_stair_height", max_stair_height, 0, RANGE_LIMITS["stair_height"])
        if not (self.max_stair_steps and self.max_stair_height):
            self.max_stair_steps, self.max_stair_height = 0, 0.0

    @property
    def limits(self) -> dict[str, float]:
        """The highest upper end of each range."""
        return {name: getattr(self, f"max_{name}") for name in RANGE_LIMITS}

    def sample(self, rng: np.random.Generator | None = None) -> WalkerLevel:  # type: ignore[override]
        """Every number is uniform up to its limit. With the default limits most courses are impossible."""
        rng = self._rng(rng)
        return self._from_shares(rng.random(_NUMBERS), rng)

    def mutate(self, level: WalkerLevel, rng: np.random.Generator | None = None) -> WalkerLevel:
        """POET's mutation: every feature moves by a small step, or starts at its smallest. The seed is new."""
        rng, level = self._rng(rng), self.coerce(level)
        roughness = round(level.roughness + rng.uniform(-_ROUGHNESS_STEP, _ROUGHNESS_STEP), 1)
        ranges = {name: _nudged(getattr(level, name), _STEPS[name], limit, rng) for name, limit in self.limits.items()}
        stair_steps = level.stair_steps + int(rng.integers(-1, 2))
        return WalkerLevel(
            roughness=min(max(roughness, 0), self.max_roughness),
            stair_steps=min(max(stair_steps, 1), self.max_stair_steps),
            seed=int(rng.integers(MAX_SEED)),
            **ranges,
        )

    def harden(self, level: WalkerLevel, rng: np.random.Generator | None = None) -> WalkerLevel:
        """A mutation that lowers nothing, and whose steps shrink near the limits. The seed is new.

        Each number goes up to a twentieth of the way to its limit, which for a range's lower end is the upper end.
        """
        rng, level = self._rng(rng), self.coerce(level)

        def raised(number: float, limit: float) -> float:
            return max(number, min(round(number + rng.uniform(0, _HARDENING) * (limit - number), 3), limit))

        ranges = {name: getattr(level, name) for name in RANGE_LIMITS}
        ranges = {name: (raised(low, high), raised(high, self.limits[name])) for name, (low, high) in ranges.items()}
        stairs_grow = rng.random() < _HARDENING / 2 * (self.max_stair_steps - level.stair_steps)
        return WalkerLevel(
            roughness=raised(level.roughness, self.max_roughness),
            stair_steps=level.stair_steps + stairs_grow,
            seed=int(rng.integers(MAX_SEED)),
            **ranges,
        )

    def simplest(self) -> WalkerLevel:
        return WalkerLevel()

    def describe(self, level: WalkerLevel) -> dict[str, float]:
        """The level's eight numbers."""
        level = self.coerce(level)
        ends = {
            f"{name}_{end}": getattr(level, name)[index]
            for name in RANGE_LIMITS
            for index, end in enumerate(("low", "high"))
        }
        return {"roughness": level.roughness, **ends, "stair_steps": float(level.stair_steps)}

    def genome(self, level: WalkerLevel) -> WalkerLevel:
        """As in POET, the same numbers with another seed are no new challenge."""
        return dataclasses.replace(level, seed=0)

    def suite(self, name: str) -> dict[str, WalkerLevel]:
        """Also "dcd" and "rose", which do not depend on the limits."""
        return published_suite(name) if name in FAMILIES else super().suite(name)

    def builder(self, mode: str = "fixed") -> Builder:
        check_choice("a walker's builder", mode, ["fixed"])
        return NumberBuilder(_NUMBERS, self._from_shares)

    def default_score(self, level: WalkerLevel) -> float:
        """The share of POET's three marks of difficulty that the level meets."""
        return level.challenges / 3

    def _from_shares(self, shares: Sequence[float] | np.ndarray, rng: np.random.Generator) -> WalkerLevel:
        """The level whose numbers, in the order of `describe`, are these shares of their limits."""
        roughness, *ends, steps = map(float, shares)
        pairs = zip(self.limits.items(), ends[::2], ends[1::2], strict=True)
        return WalkerLevel(
            roughness=roughness * self.max_roughness,
            stair_steps=min(1 + int(steps * self.max_stair_steps), self.max_stair_steps),
            seed=int(rng.integers(MAX_SEED)),
            **{name: (limit * min(one, other), limit * max(one, other)) for (name, limit), one, other in pairs},
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, WalkerSpace) and repr(self) == repr(other)

    def __repr__(self) -> str:
        limits = {"roughness": self.max_roughness, **self.limits, "stair_steps": self.max_stair_steps}
        return f"WalkerSpace({', '.join(f'max_{name}={limit}' for name, limit in limits.items())})"


def _nudged(ends: tuple[float, float], step: float, limit: float, rng: np.random.Generator) -> tuple[float, float]:
    """Move either end, or both, by one step. The upper end never falls below its first value, which is two steps."""
    floor = min(2 * step, limit)
    low, high = (min(end, limit) for end in ends)
    if high < floor:
        return 0.0, floor
    moves = [move for move in itertools.product((-step, 0, step), repeat=2) if any(move)]
    options = [(round(low + down, 1), round(high + up, 1)) for down, up in moves]
    options = [(low, high) for low, high in options if 0 <= low <= high and floor <= high <= limit]
    return options[rng.integers(len(options))] if options else (low, high)
