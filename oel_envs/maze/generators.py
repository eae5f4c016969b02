"""Generators of structured, solvable mazes, for testing agents that trained on other levels.

Each takes a `width` and `height` that count the border, and a `seed`. Most lay corridors along odd coordinates, so
an even side has a double wall at its far end. They draw only from `random.Random.random`, whose stream Python keeps
the same in every version.
"""

import random
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from oel_envs.errors import LevelError, check_int
from oel_envs.grids.gridworld import STEP_X, STEP_Y
from oel_envs.maze.level import MAX_SIDE, MazeLevel

Item = TypeVar("Item")
Cell = tuple[int, int]


def rooms(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """A grid of rooms about 3 cells wide. Doors connect them all, and half of the other neighbours."""
    walls, draw = _solid(width, height, smallest=7), _Draws(seed)
    xs, ys = (
        np.linspace(0, side - 1, max(2, (side + 1) // 4) + 1).round().astype(int).tolist() for side in walls.shape[::-1]
    )
    walls[:] = False
    walls[ys] = walls[:, xs] = True
    tree, spare = _spanning_tree(len(xs) - 1, len(ys) - 1, draw)
    for (column, row), (next_column, _) in tree + spare[: len(spare) // 2]:
        if next_column > column:
            walls[draw.pick(range(ys[row] + 1, ys[row + 1])), xs[column + 1]] = False
        else:
            walls[ys[row + 1], draw.pick(range(xs[column] + 1, xs[column + 1]))] = False
    start = draw.pick(range(1, xs[1])), draw.pick(range(1, ys[1]))
    goal = draw.pick(range(xs[-2] + 1, xs[-1])), draw.pick(range(ys[-2] + 1, ys[-1]))
    return _mirrored(walls, start, goal, draw)


def labyrinth(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """One corridor that spirals in to the goal. At each new ring it may double back."""
    walls, draw = _solid(width, height, smallest=5), _Draws(seed)
    left, top, (right, bottom) = 1, 1, _last_room(walls)
    rings = []
    while left < right and top < bottom:
        ring = [(x, top) for x in range(left, right, 2)] + [(right, y) for y in range(top, bottom, 2)]
        ring += [(x, bottom) for x in range(right, left, -2)] + [(left, y) for y in range(bottom, top, -2)]
        rings.append(ring)
        left, top, right, bottom = left + 2, top + 2, right - 2, bottom - 2
    centre = [(x, y) for x in range(left, right + 1, 2) for y in range(top, bottom + 1, 2)]
    # Walk outwards from the goal. Whichever room a ring ends on, the next ring has a room beside it.
    path = centre or [draw.pick(rings[-1])]
    for ring in reversed(rings):
        x, y = path[-1]
        entry = path.pop() if (x, y) in ring else draw.pick([c for c in ring if abs(c[0] - x) + abs(c[1] - y) == 2])
        ring = ring[:: draw.pick((1, -1))]
        path += ring[ring.index(entry) :] + ring[: ring.index(entry)]
    _carve(walls, pairwise(path))
    return _mirrored(walls, path[-1], path[0], draw)


def perfect(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """Corridors with exactly one route between any two cells (Kruskal's method), from one corner to another."""
    walls, draw = _solid(width, height, smallest=5), _Draws(seed)
    _carve_tree(walls, draw, spare_share=0)
    right, bottom = _last_room(walls)
    return _mirrored(walls, (1, 1), draw.pick([(right, 1), (1, bottom), (right, bottom)]), draw)


def corridors(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """Two combs of dead ends, back to back, open to the top and the bottom. The goal ends one of them."""
    walls, draw = _solid(width, height, smallest=7), _Draws(seed)
    right, bottom = _last_room(walls)
    middle = (bottom + 1) // 2
    walls[(1, bottom), 1 : right + 1] = walls[1 : bottom + 1, 1 : right + 1 : 2] = False
    walls[middle, 2:] = True
    goal = draw.pick(range(3, right + 1, 2)), middle + draw.pick((-1, 1))
    return _mirrored(walls, (1, middle), goal, draw)


def crossing(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """Open ground cut by full-length walls, with gaps along one route from a corner to the opposite one."""
    walls, draw = _solid(width, height, smallest=5), _Draws(seed)
    walls[1:-1, 1:-1] = False
    sides = walls.shape[::-1]
    lines = draw.shuffled((axis, at) for axis in (0, 1) for at in range(2, sides[axis] - 2, 2))
    lines = lines[: max(1, len(lines) * 5 // 8)]
    xs, ys = ([0, *sorted(at for axis, at in lines if axis == wanted), sides[wanted] - 1] for wanted in (0, 1))
    walls[ys] = walls[:, xs] = True
    column = row = 0
    for axis, _ in lines:
        if axis == 0:
            column += 1
            walls[draw.pick(range(ys[row] + 1, ys[row + 1])), xs[column]] = False
        else:
            row += 1
            walls[ys[row], draw.pick(range(xs[column] + 1, xs[column + 1]))] = False
    return _mirrored(walls, (1, 1), (sides[0] - 2, sides[1] - 2), draw)


def loops(width: int, height: int | None = None, *, seed: int = 0) -> MazeLevel:
    """Corridors with loops. No wall beside the start leads to the goal, with either hand, nor does the border."""
    draw = _Draws(seed)
    while True:
        walls = _solid(width, height, smallest=9)
        _carve_tree(walls, draw, spare_share=0.2)
        right, bottom = _last_room(walls)
        start = 1, draw.pick(range(1, bottom + 1, 2))
        followed = _followed_cells(walls, start)
        hidden = [(x, y) for y in range(3, bottom, 2) for x in range(3, right, 2) if (x, y) not in followed]
        if hidden:
            return _mirrored(walls, start, draw.pick(hidden), draw)


class _Draws:
    def __init__(self, seed: int) -> None:
        self._uniform = random.Random(check_int("seed", seed, 0)).random

    def pick(self, items: Sequence[Item]) -> Item:
        return items[int(self._uniform() * len(items))]

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self._uniform())


def _solid(width: int, height: int | None, smallest: int) -> np.ndarray:
    width = check_int("width", width, smallest, MAX_SIDE, LevelError)
    height = width if height is None else check_int("height", height, smallest, MAX_SIDE, LevelError)
    return np.ones((height, width), bool)


def _last_room(walls: np.ndarray) -> Cell:
    """The largest odd coordinates inside the border."""
    return (walls.shape[1] - 3) | 1, (walls.shape[0] - 3) | 1


def _spanning_tree(columns: int, rows: int, draw: _Draws) -> tuple[list[tuple[Cell, Cell]], list[tuple[Cell, Cell]]]:
    """Split a grid's edges, in random order, into a tree and the rest."""
    edges = [((x, y), (x + 1, y)) for y in range(rows) for x in range(columns - 1)]
    edges += [((x, y), (x, y + 1)) for y in range(rows - 1) for x in range(columns)]
    parents = list(range(columns * rows))

    def root(cell: Cell) -> int:
        index = cell[1] * columns + cell[0]
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    tree: list[tuple[Cell, Cell]] = []
    spare: list[tuple[Cell, Cell]] = []
    for edge in draw.shuffled(edges):
        first, second = root(edge[0]), root(edge[1])
        (spare if first == second else tree).append(edge)
        parents[first] = second
    return tree, spare


def _carve_tree(walls: np.ndarray, draw: _Draws, spare_share: float) -> None:
    right, bottom = _last_room(walls)
    tree, spare = _spanning_tree(right // 2 + 1, bottom // 2 + 1, draw)
    edges = tree + draw.shuffled(spare)[: round(spare_share * len(spare))]
    _carve(walls, (((2 * x + 1, 2 * y + 1), (2 * to_x + 1, 2 * to_y + 1)) for (x, y), (to_x, to_y) in edges))


def _carve(walls: np.ndarray, passages: Iterable[tuple[Cell, Cell]]) -> None:
    for (x, y), (to_x, to_y) in passages:
        walls[y, x] = walls[(y + to_y) // 2, (x + to_x) // 2] = walls[to_y, to_x] = False


def _followed_cells(walls: np.ndarray, start: Cell) -> set[Cell]:
    """Every cell that a wall follower visits from `start`, with either hand and facing any way."""
    seen: set[tuple[int, int, int, int]] = set()
    for hand in (1, -1):
        for direction in range(4):
            x, y = start
            while (x, y, direction, hand) not in seen:
                seen.add((x, y, direction, hand))
                direction = (direction + hand) % 4
                while walls[y + STEP_Y[direction], x + STEP_X[direction]]:
                    direction = (direction - hand) % 4
                x, y = x + STEP_X[direction], y + STEP_Y[direction]
    return {(x, y) for x, y, _, _ in seen}


def _mirrored(walls: np.ndarray, start: Cell, goal: Cell, draw: _Draws) -> MazeLevel:
    """Finish a maze: mirror it at random, and turn the agent a random way."""
    cells = MazeLevel.from_walls(walls, start=start, goal=goal, direction=draw.pick(range(4))).cells
    return MazeLevel.from_cells(cells[:: draw.pick((1, -1)), :: draw.pick((1, -1))])
