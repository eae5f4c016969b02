"""The levels of a wrapped environment."""

from collections.abc import Collection, Mapping, Sequence

from oel_envs.levels.parameters import ParameterLevel, ParameterSpace


class WrappedSpace(ParameterSpace):
    """A `ParameterSpace` that starts from the base's `defaults`, or from the nearest numbers within the ranges."""

    def __init__(
        self, ranges: Mapping[str, Sequence[float]], defaults: Mapping[str, float], integers: Collection[str]
    ) -> None:
        nearest = {name: min(max(value, ranges[name][0]), ranges[name][1]) for name, value in defaults.items()}
        super().__init__(ranges, simplest=nearest, integers=integers)
        self._holds_default = nearest == defaults and ranges.keys() == defaults.keys()

    def _named_tests(self) -> dict[str, ParameterLevel]:
        """The base's default setting, and each number at either end."""
        return ({"default": self.simplest()} if self._holds_default else {}) | {
            f"ends/{name}={end:g}": self.simplest().with_values(**{name: end})
            for name, ends in self.ranges.items()
            for end in ends
            if name != "seed"
        }
