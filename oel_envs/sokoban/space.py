"""Sokoban's two generators."""

from collections import deque
from itertools import islice
from typing import Any, Literal

import numpy as np

from oel_envs.errors import LevelError, check_choice, check_int
from oel_envs.grids import GridSpace
from oel_envs.sokoban.level import MAX_SIDE, SokobanLevel

_LEVELS_PER_FAMILY, _PULLS_PER_BOX, _LONGEST_PULL = 32, 3, 3


class SokobanSpace(GridSpace):
    """Rooms of `size` x `size`, border included, with 1 to `max_boxes` boxes and up to `max_walls` walls.

    The "naive" generator puts them anywhere, so that most levels cannot be solved. "backward" starts from the solved
    state and pulls every box off its target, so that all can. A mutation may spoil that.
    """

    largest = MAX_SIDE
    """The longest side that the environment's view allows."""

    def __init__(
        self,
        size: int = 10,
        max_boxes: int = 4,
        max_walls: int = 35,
        generator: Literal["naive", "backward"] = "naive",
        seed: int | None = None,
    ) -> None:
        check_choice("generator", generator, ("naive", "backward"))
        self.size, self.generator = check_int("size", size, 5, MAX_SIDE), generator
        room = (size - 2) ** 2 - 1
        self.max_boxes = check_int("max_boxes", max_boxes, 1, room // 2)
        self.max_walls = check_int(f"max_walls, at size {size},", max_walls, 0, room - 2 * max_boxes)
        tiles = {"@": (1, 1), "$.": (1, max_boxes), "#": (0, max_walls)}
        super().__init__("sokoban", size, size, tiles, shared={"*": "$.", "+": "@."}, seed=seed)

    def from_seeds(self, seeds: np.ndarray) -> list[Any]:
        if self.generator == "naive":
            return super().from_seeds(seeds)
        return [self._play_backward(np.random.default_rng(seed)) for seed in seeds]

    def mutate(self, level: Any, rng: np.random.Generator | None = None) -> Any:
        child = super().mutate(level, rng)
        return child if child.count("$") else level  # With every box placed, any move would win.

    def simplest(self) -> SokobanLevel:
        cells = np.pad(np.full((self.size - 2, self.size - 2), ord(" ")), 1, constant_values=ord("#"))
        cells[self.size // 2, self.size // 2 - 1 : self.size // 2 + 2] = list(b"@$.")
        return SokobanLevel.from_cells(cells)

    def describe(self, level: Any) -> dict[str, float]:
        """The numbers of `boxes`, of those that start `placed` on a target, and of inner `walls`."""
        walls, placed = super().describe(level)["walls"], float(level.count("*"))
        return {"boxes": level.count("$") + placed, "placed": placed, "walls": walls}

    def suite(self, name: str) -> dict[str, Any]:
        """Solvable 10 x 10 levels, 32 each with 1 to 4 boxes, whatever this space's arguments."""
        check_choice("suite", name, self.suite_names)
        space, rng = SokobanSpace(generator="backward"), np.random.default_rng(list(name.encode()))
        suite: dict[str, Any] = {}
        samples = iter(lambda: space.sample(rng), None)
        for boxes in range(1, 5):
            family = islice((level for level in samples if level.count("$") == boxes), _LEVELS_PER_FAMILY)
            suite |= {f"boxes-{boxes}/{number}": level for number, level in enumerate(family, 1)}
        return suite

    def check(self, level: Any) -> None:
        if (side := max(level.cells.shape)) > self.largest:
            raise LevelError(f'the level is {side} cells across: use view="centred", or a view_size that large')

    def __repr__(self) -> str:
        return f"SokobanSpace({self.size}, {self.max_boxes}, {self.max_walls}, generator={self.generator!r})"

    def _play_backward(self, rng: np.random.Generator) -> SokobanLevel:
        """Pull boxes off a naive sample's targets, through an empty room. Its walls go where the player did not."""
        cells, steps = self.simplest().cells.flatten(), (1, -1, self.size, -self.size)
        room = set(np.flatnonzero(cells != ord("#")).tolist())
        while True:
            naive = super().from_seeds(rng.bit_generator.random_raw(1))[0]
            player, targets = int(np.argmax(naive.cells == ord("@"))), np.flatnonzero(naive.cells == ord(".")).tolist()
            boxes, used = list(targets), {player, *targets}
            for number in list(range(len(boxes))) * _PULLS_PER_BOX:
                box, routes = boxes[number], _routes(player, room.difference(boxes), used, steps)
                if ways := [step for step in steps if box + step in routes and box + 2 * step in routes]:
                    step = ways[int(rng.random() * len(ways))]
                    used.update(routes[box + step])
                    for _ in range(1 + int(rng.random() * _LONGEST_PULL)):
                        box += step * (box + 2 * step in routes)
                        used.add(box + step)
                    boxes[number], player = box, box + step
            if set(boxes).isdisjoint(targets):
                break
        player = rng.choice(list(_routes(player, used.difference(boxes), used, steps)))
        cells[list(room)] = ord(" ")
        cells[rng.permutation(sorted(room - used)).astype(int)[: naive.count("#") - 4 * (self.size - 1)]] = ord("#")
        cells[targets], cells[boxes], cells[player] = ord("."), ord("$"), ord("+" if player in targets else "@")
        return SokobanLevel.from_cells(cells.reshape(self.size, self.size))


def _routes(start: int, free: set[int], used: set[int], steps: tuple[int, ...]) -> dict[int, tuple[int, ...]]:
    """A way to each cell in reach, which keeps to the `used` cells where it can."""
    routes: dict[int, tuple[int, ...]] = {start: (start,)}
    queue = deque([start])
    while queue:
        place = queue.popleft()
        for step in steps:
            if (near := place + step) in free and near not in routes:
                routes[near] = (*routes[place], near)
                (queue.appendleft if near in used else queue.append)(near)
    return routes
