"""Enhanced POET's course, whose height is a small network's function of the distance (Wang et al., 2020)."""

import graphlib
import random
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from oel_envs.errors import LevelError, check_float
from oel_envs.levels.level import whole_field
from oel_envs.walker.course import MAX_SEED, Course
from oel_envs.walker.model import BASE_HEIGHT, POINTS, SPACING, START_POINTS
from oel_envs.walker.terrain import Terrain, stretch_length

INPUT, OUTPUT = -1, 0
MAX_NODES, MAX_CONNECTIONS, MAX_NUMBER = 256, 4096, 1e6
MAX_RISE = 100.0
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": lambda x: x,
    "sin": lambda x: np.sin(5 * x),
    "sigmoid": lambda x: (1 + np.tanh(2.5 * x)) / 2,
    "square": np.square,
    "tanh": lambda x: np.tanh(2.5 * x),
}
_BOUNDED = {"sin", "sigmoid", "tanh"}


class Node(NamedTuple):
    """Gives `activation(bias + response * sum of weighted inputs)`."""

    id: int
    activation: str = "identity"
    bias: float = 0.0
    response: float = 1.0


class Connection(NamedTuple):
    source: int
    target: int
    weight: float


NodeRow = tuple[int, str, float, float]  # Plain tuples are quicker to make.
ConnectionRow = tuple[int, int, float]


@dataclass(frozen=True, kw_only=True)
class CppnLevel(Course):
    """A feed-forward network from the input, numbered -1, to the output, node 0. By default the ground is flat."""

    kind: ClassVar[str] = "cppn"

    nodes: tuple[Node, ...] = (Node(OUTPUT),)
    connections: tuple[Connection, ...] = (Connection(INPUT, OUTPUT, 0.0),)
    seed: int = 0
    """Fixes where the ground has its short level stretches."""

    def __post_init__(self) -> None:
        nodes = sorted(_node(*row) for row in _rows("nodes", self.nodes, Node._fields, MAX_NODES))
        rows = _rows("connections", self.connections, Connection._fields, MAX_CONNECTIONS)
        connections = sorted(_connection(*row) for row in rows)
        ids = {node.id for node in nodes}
        if OUTPUT not in ids or len(ids) < len(nodes):
            raise LevelError(f"nodes need distinct ids, one of them the output's, 0; got {[node.id for node in nodes]}")
        for source, target, _ in connections:
            if missing := {source, target} - ids - {INPUT}:
                raise LevelError(f"connections: there is no node {min(missing)}")
        object.__setattr__(self, "nodes", tuple(nodes))
        object.__setattr__(self, "connections", tuple(connections))
        object.__setattr__(self, "seed", whole_field("seed", self.seed, 0, MAX_SEED))
        _check_feeds_forward(connections)

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """The network's output for each input."""
        return outputs_of(self.nodes, self.connections, inputs)

    def terrain(self) -> Terrain:
        outputs = self(np.pi * (np.arange(POINTS) - POINTS / 2) / (POINTS / 2))
        heights = BASE_HEIGHT + (outputs - outputs[START_POINTS + 1]).clip(-MAX_RISE, MAX_RISE)
        heights[: START_POINTS + 1] = BASE_HEIGHT
        rng, point = random.Random(self.seed), START_POINTS
        while point < POINTS:  # As in the published terrain, each stretch starts at the height before it.
            heights[point] = heights[point - 1]
            point += stretch_length(rng)
        return Terrain(tuple((point * SPACING, height) for point, height in enumerate(heights.tolist())))


def outputs_of(nodes: Iterable[NodeRow], connections: Iterable[ConnectionRow], inputs: np.ndarray) -> np.ndarray:
    """What a level of these parts would give. Nothing is checked, so a mutation can try many networks quickly."""
    by_id, values, incoming = {node[0]: node for node in nodes}, {INPUT: inputs}, defaultdict(list)
    for source, target, weight in sorted(connections):
        incoming[target].append((source, weight))

    def value_of(number: int) -> np.ndarray:
        """Each call of NumPy costs more than its arithmetic, so none is made that would change nothing."""
        if number not in values:
            (_, activation, bias, response), total = by_id[number], None
            for source, weight in incoming[number]:
                total = weight * value_of(source) if total is None else total + weight * value_of(source)
            total = np.zeros(len(inputs)) if total is None else total
            found = ACTIVATIONS[activation](bias + (total if response == 1 else response * total))
            values[number] = found if activation in _BOUNDED else np.minimum(np.maximum(found, -MAX_NUMBER), MAX_NUMBER)
        return values[number]

    return value_of(OUTPUT)


def _check_feeds_forward(connections: Iterable[Connection]) -> None:
    graph = graphlib.TopologicalSorter[int]()
    for source, target, _ in connections:
        graph.add(target, source)
    try:
        graph.prepare()
    except graphlib.CycleError as error:
        raise LevelError(f"connections form a cycle: {' -> '.join(map(str, error.args[1]))}") from None


def _rows(name: str, rows: Any, columns: tuple[str, ...], limit: int) -> Any:
    if not isinstance(rows, list | tuple) or len(rows) > limit:
        raise LevelError(f"{name} must be a list of at most {limit}, got {rows!r:.60}")
    for row in rows:
        if not isinstance(row, list | tuple) or len(row) != len(columns):
            raise LevelError(f"each of the {name} must be ({', '.join(columns)}), got {row!r:.60}")
    return rows


def _node(number: Any, activation: Any, bias: Any, response: Any) -> Node:
    number = whole_field("nodes: an id", number, OUTPUT)
    if activation not in list(ACTIVATIONS):
        raise LevelError(f"nodes: an activation must be one of {', '.join(ACTIVATIONS)}, got {activation!r}")
    return Node(number, activation, _number("nodes: a bias", bias), _number("nodes: a response", response))


def _connection(source: Any, target: Any, weight: Any) -> Connection:
    source = whole_field("connections: a source", source, INPUT)
    target = whole_field("connections: a target", target, OUTPUT)
    return Connection(source, target, _number("connections: a weight", weight))


def _number(name: str, value: Any) -> float:
    return check_float(name, value, -MAX_NUMBER, MAX_NUMBER, LevelError)
