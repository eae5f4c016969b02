"""The `rng` of a rule: SplitMix64 (Steele et al., 2014), whose whole state is one number for each episode."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload_method

from oel_envs.compiled import kernel

_GAMMA, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))


@kernel
def _uniform(stream: Any) -> float:
    stream["seed"] += _GAMMA
    bits = stream["seed"]
    bits = (bits ^ (bits >> np.uint64(30))) * _FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * _SECOND
    return ((bits ^ (bits >> np.uint64(31))) >> np.uint64(11)) * 2.0**-53


class Noise(NamedTuple):
    """Draws single numbers, under the names that NumPy's `Generator` has for them."""

    stream: Any

    def random(self) -> float:
        return _uniform(self.stream)

    def uniform(self, low: float = 0.0, high: float = 1.0) -> float:
        return low + (high - low) * self.random()

    def integers(self, low: int, high: int | None = None) -> int:
        if high is None:
            return int(self.random() * low)
        return low + int(self.random() * (high - low))

    def normal(self, loc: float = 0.0, scale: float = 1.0) -> float:
        radius = math.sqrt(-2 * math.log(1 - self.random()))
        return loc + scale * radius * math.cos(2 * math.pi * self.random())


def _teach_numba(method: Callable[..., Any]) -> None:
    @overload_method(types.BaseNamedTuple, method.__name__)
    @functools.wraps(method)
    def choose(self: Any, *args: Any, **kwargs: Any) -> Any:
        return method if self.instance_class is Noise else None


for _method in (Noise.random, Noise.uniform, Noise.integers, Noise.normal):
    _teach_numba(_method)
