"""Sampling, mutating and building CPPN courses."""

import dataclasses
import math
from typing import Any

import numpy as np

from oel_envs.errors import check_choice, check_int
from oel_envs.levels import Builder, LevelSpace, NumberBuilder
from oel_envs.walker.course import MAX_SEED
from oel_envs.walker.cppn import (
    ACTIVATIONS,
    INPUT,
    MAX_CONNECTIONS,
    OUTPUT,
    Connection,
    CppnLevel,
    Node,
    outputs_of,
)
from oel_envs.walker.model import SPACING

_BUILT_ACTIVATIONS = ("sin", "sin", "tanh", "sigmoid")
_ATTEMPTS = 100
DEEPEST = 24
"""From so many nodes on, a mutation takes one out of the chain and adds none. Much longer chains carry no signal."""
_MIDDLE = np.linspace(-1, 1, 200, endpoint=False)  # The inputs on which a mutation measures the rise.


class CppnSpace(LevelSpace[CppnLevel]):
    """A sample is flat ground after 1 to `max_mutations` mutations."""

    level_type = CppnLevel

    def __init__(self, max_mutations: int = 30, seed: int | None = None) -> None:
        super().__init__(seed=seed)
        self.max_mutations = check_int("max_mutations", max_mutations, 1, 10_000)

    def sample(self, rng: np.random.Generator | None = None) -> CppnLevel:  # type: ignore[override]
        rng, level = self._rng(rng), self.simplest()
        for _ in range(rng.integers(1, self.max_mutations + 1)):
            level = self.mutate(level, rng)
        return level

    def mutate(self, level: CppnLevel, rng: np.random.Generator | None = None) -> CppnLevel:
        """Enhanced POET's mutation: perhaps add or delete a node, perturb the numbers, and keep the rise in bounds."""
        rng, level = self._rng(rng), self.coerce(level)
        for _ in range(_ATTEMPTS):
            (nodes, connections), seed = _perturbed(level, rng), int(rng.integers(MAX_SEED))
            outputs = outputs_of(nodes, connections, _MIDDLE)
            rise = float(outputs.max() - outputs[0])
            if rise > 1e-5:  # It is 0 if the input no longer reaches the output, or if the ground only falls.
                wanted = rng.uniform(0.25, 0.75) if rise < 0.25 else rng.uniform(12, 16) if rise > 16 else rise
                nodes[0] = Node(*nodes[0])._replace(response=wanted / rise)
                break
        # The last attempt stands, since a user's level may fall too steeply for any small change to make it rise.
        return CppnLevel(nodes=tuple(nodes), connections=tuple(connections), seed=seed)

    def simplest(self) -> CppnLevel:
        return CppnLevel()

    def describe(self, level: CppnLevel) -> dict[str, float]:
        """The number of `nodes`, the `height_range` in metres, and the mean and the steepest slope."""
        heights = np.array(self.coerce(level).terrain().ground)[:, 1]
        slopes = np.abs(np.diff(heights)) / SPACING
        numbers = {
            "nodes": len(level.nodes),
            "height_range": np.ptp(heights),
            "mean_slope": slopes.mean(),
            "max_slope": slopes.max(),
        }
        return {name: float(number) for name, number in numbers.items()}

    def genome(self, level: CppnLevel) -> CppnLevel:
        """The same network with another seed is no new challenge."""
        return dataclasses.replace(level, seed=0)

    def builder(self, mode: str = "fixed") -> Builder:
        check_choice("a walker's builder", mode, ["fixed"])
        return NumberBuilder(3 * len(_BUILT_ACTIVATIONS), _from_shares)

    def default_score(self, level: CppnLevel) -> float:
        return self.describe(level)["mean_slope"]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CppnSpace) and self.max_mutations == other.max_mutations

    def __repr__(self) -> str:
        return f"CppnSpace(max_mutations={self.max_mutations})"


def _perturbed(level: CppnLevel, rng: np.random.Generator) -> tuple[list[Any], list[Any]]:
    """The rows of a variation whose output has the response 1."""

    random, normal = rng.random, rng.standard_normal

    def nudged(number: float) -> float:
        if random() >= 0.75:
            return number
        number += 0.1 * normal()
        return number if -10 <= number <= 10 else math.copysign(10, number)

    nodes, connections = [level.nodes[0]._replace(response=1.0), *level.nodes[1:]], list(level.connections)
    change, is_deep = rng.random(), len(nodes) >= DEEPEST
    if change < 0.1 and not is_deep and 0 < len(connections) < MAX_CONNECTIONS:
        source, target, weight = connections.pop(rng.integers(len(connections)))
        nodes.append(new := Node(nodes[-1].id + 1, list(ACTIVATIONS)[rng.integers(len(ACTIVATIONS))]))
        connections += [Connection(source, new.id, 1.0), Connection(new.id, target, weight)]
    elif (0 if is_deep else 0.1) <= change < 0.175 and len(nodes) > 1:
        gone = nodes.pop(rng.integers(1, len(nodes))).id
        if is_deep and (into := next((one for one in connections if one.target == gone), None)):
            connections += [out._replace(source=into.source) for out in connections if out.source == gone]
        connections = [connection for connection in connections if gone not in connection[:2]]
    return (
        [(number, activation, nudged(bias), response) for number, activation, bias, response in nodes],
        [(source, target, nudged(weight)) for source, target, weight in connections],
    )


def _from_shares(shares: np.ndarray, rng: np.random.Generator) -> CppnLevel:
    """A sum of two waves and two steps, each with a frequency, a phase and a height."""
    nodes, connections = [Node(OUTPUT)], []
    numbers = (4 * shares - 2).reshape(-1, 3).tolist()
    for number, (activation, (frequency, phase, height)) in enumerate(zip(_BUILT_ACTIVATIONS, numbers, strict=True), 1):
        nodes.append(Node(number, activation, phase))
        connections += [Connection(INPUT, number, frequency), Connection(number, OUTPUT, height)]
    return CppnLevel(nodes=tuple(nodes), connections=tuple(connections), seed=int(rng.integers(MAX_SEED)))
