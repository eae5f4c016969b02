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

    def suite(self, name: str) -> dict[str, ParameterLevel]:
        """Random levels. The test suite also has the base's default setting, and each number at either end."""
        samples, seeds = super().suite(name), self.held_out_seeds("test")
        default = self.simplest().with_values(seed=seeds[-1]) if seeds else self.simplest()
        named = ({"default": default} if self._holds_default else {}) | {
            f"ends/{number}={end:g}": default.with_values(**{number: end})
            for number, ends in self.ranges.items()
            for end in ends
            if number != "seed"
        }
        validation, test = (
            {key: level for key, level in suite.items() if level not in named.values()}
            for suite in (super().suite("validation"), super().suite("test"))
        )
        if not validation:  # There are so few levels that the named ones have taken all of its own.
            validation, test = test, {}
        return named | test if name == "test" else validation or samples
