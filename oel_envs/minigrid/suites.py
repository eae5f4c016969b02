"""The fixed suites: tune on "validation", report on "test". Released suites never change.

Their levels are lattices of rooms joined by a random tree of openings, which is not how the sampler makes levels. They
draw only from `random.Random.random`, whose stream Python keeps the same in every version.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from oel_envs.grids.gridworld import STEP_X, STEP_Y
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.level import MinigridLevel
from oel_envs.minigrid.scene import Scene

Room = tuple[int, int]
Pick = Callable[[Sequence[Any]], Any]
LEVELS_PER_FAMILY = 8


@dataclass(frozen=True)
class Family:
    side: int
    rooms: int
    """Along each side."""
    material: int = c.GREY_WALL
    has_doors: bool = False
    locks: int = 0
    """Locked doors on the way to the goal. Each one's key lies before it."""
    is_chain: bool = False
    """Whether only the rooms on the way to the goal can be entered."""
    ends_with_pickup: bool = False


FAMILIES = {
    "open-rooms": Family(19, 3),
    "lava": Family(13, 3, material=c.LAVA),
    "room-chain": Family(21, 3, has_doors=True, is_chain=True),
    "small-lock": Family(9, 2, locks=1),
    "large-lock": Family(19, 2, locks=1),
    "two-locks": Family(15, 3, has_doors=True, locks=2),
    "locked-maze": Family(11, 5, locks=1),
    "pick-up": Family(11, 2, has_doors=True, locks=1, ends_with_pickup=True),
}


@cache
def suite(name: str) -> dict[str, MinigridLevel]:
    """64 solvable levels, named as in "two-locks/3"."""
    names = [(family, f"{family}/{number}") for family in FAMILIES for number in range(1, LEVELS_PER_FAMILY + 1)]
    return {label: generate(FAMILIES[family], f"{name}/{label}") for family, label in names}


def generate(family: Family, seed: int | str) -> MinigridLevel:
    uniform = random.Random(seed).random

    def pick(items: Sequence[Any]) -> Any:
        return items[int(uniform() * len(items))]

    cells = c.walled_room(family.side, family.side)
    xs, ys = _lines(family, pick), _lines(family, pick)
    cells[ys[1:-1], 1:-1] = cells[1:-1, xs[1:-1]] = family.material

    def free_cell(room: Room) -> tuple[int, int]:
        inside = [(y, x) for y in range(*_span(ys, room[1])) for x in range(*_span(xs, room[0]))]
        return pick([place for place in inside if cells[place] == c.EMPTY])

    routes = _routes(family.rooms, pick)
    way = max(routes, key=len)
    colours = sorted(range(c.COLOUR_COUNT), key=lambda _: uniform())
    locked = dict(zip(sorted(way[2:], key=lambda _: uniform())[: family.locks], colours, strict=False))
    for *_, (x, y), room in (route for route in routes[1:] if route[-1] in way or not family.is_chain):
        across = (pick(range(*_span(ys, y))), xs[max(x, room[0])])
        opening = across if room[1] == y else (ys[max(y, room[1])], pick(range(*_span(xs, x))))
        if room in locked:
            cells[opening] = c.coloured(c.LOCKED_DOOR, locked[room])
        else:
            cells[opening] = c.coloured(c.CLOSED_DOOR, pick(colours)) if family.has_doors else c.EMPTY
    cells[free_cell(way[-1])] = c.coloured(c.BALL, pick(colours)) | c.WINS if family.ends_with_pickup else c.GREEN_GOAL
    for room, colour in locked.items():
        later = [other for other in locked if way.index(other) >= way.index(room)]
        holder = pick([route[-1] for route in routes[1:] if not set(later) & set(route)])
        cells[free_cell(holder)] = c.coloured(c.KEY, colour)
    y, x = free_cell(way[0])
    return MinigridLevel.from_scene(Scene(cells, (x, y, pick(range(4)))))


def _span(lines: list[int], index: int) -> tuple[int, int]:
    return lines[index] + 1, lines[index + 1]


def _lines(family: Family, pick: Pick) -> list[int]:
    """Where the lines stand along one side, borders included: evenly, give or take a cell if the rooms are wide."""
    even = [index * (family.side - 1) // family.rooms for index in range(family.rooms + 1)]
    play = (-1, 0, 1) if min(high - low for low, high in pairwise(even)) >= 4 else (0,)
    return [0, *(at + pick(play) for at in even[1:-1]), even[-1]]


def _routes(rooms: int, pick: Pick) -> list[list[Room]]:
    """The route to each room from a random one, which comes first, along a random depth-first tree."""
    route = [(pick(range(rooms)), pick(range(rooms)))]
    routes, seen = [route], set(route)
    while route:
        beside = [(route[-1][0] + step_x, route[-1][1] + step_y) for step_x, step_y in zip(STEP_X, STEP_Y, strict=True)]
        if new := [room for room in beside if min(room) >= 0 and max(room) < rooms and room not in seen]:
            routes.append(route := [*route, pick(new)])
            seen.add(route[-1])
        else:
            route = route[:-1]
    return routes
