"""Finding the actions that win a level: A* under the kernel's own rules, guided by `estimates.py`."""

from typing import NamedTuple

import numpy as np

from oel_envs.compiled import kernel
from oel_envs.grids.gridworld import FORWARD, PICK_UP, TOGGLE, TURN_LEFT, TURN_RIGHT
from oel_envs.minigrid import cells as c
from oel_envs.minigrid.kernel import GOES_ON, LOST, WON, act, is_waiting
from oel_envs.minigrid.scene import Scene
from oel_envs.minigrid.solving.estimates import NEVER, estimate, keys_in, may_win

MAX_STATES = 1 << 18
_FOUND, _IMPOSSIBLE, _GAVE_UP = range(3)
# A node of the search. Its grid is the level's, but for a chain of nodes that each changed one cell.
_PARENT, _ACTION, _STEPS, _POSE, _CARRIED, _KEYS, _WAITING, _HASH, _CHANGER, _PLACE, _CELL, _NEXT = range(_FIELDS := 12)


class Solution(NamedTuple):
    actions: tuple[int, ...] | None
    """Actions that win, if any were found."""
    needs_key: bool = False
    """Whether the level was solved, and no way round its locked doors exists."""
    gave_up: bool = False
    """Whether the search ran out of room, so that the level may be solvable after all."""


def solve(scene: Scene, *, thorough: bool = False) -> Solution:
    """Search for a win, whatever the time limit.

    The quick search takes states to be the same if they differ only in where things were dropped and in which unlocked
    doors stand open, so now and then its path is a few actions too long. The thorough one tells all states apart. It
    runs if asked for, or if the quick one fails. Either gives up after `MAX_STATES` states, or more on a huge grid.
    """
    height, width = (side + 2 for side in scene.cells.shape)
    grid = np.full((height, width), c.GREY_WALL, c.CELL)
    grid[1:-1, 1:-1] = scene.cells
    cells, (x, y, direction) = grid.ravel(), scene.pose
    start = 4 * ((y + 1) * width + x + 1) + direction
    bounds, layer_of = estimate(cells, width, scene.carried, True)
    if may_win(scene.carried):  # The bounds look for the win on the grid, and it is in the agent's hands.
        bounds[:] = 1
    elif bounds[layer_of[keys_in(scene.carried)], start] == NEVER:
        return Solution(None)

    def search(exact: bool) -> tuple[int, np.ndarray]:
        room = 1 << 11  # Most levels need little, and clearing a large table would cost more than searching.
        while True:
            found = _search(cells, width, start, scene.carried, scene.pickup_toggles, bounds, layer_of, exact, room)
            if found[0] != _GAVE_UP or room >= max(MAX_STATES, 4 * len(cells)):
                return found
            room = 2 * room if room >= MAX_STATES // 2 else 8 * room

    verdict, actions = search(exact=False)
    if verdict != _FOUND or thorough:
        exact = search(exact=True)
        verdict, actions = exact if exact[0] == _FOUND or verdict != _FOUND else (verdict, actions)
    if verdict != _FOUND:
        return Solution(None, gave_up=verdict == _GAVE_UP)
    plan = tuple(actions.tolist())
    needs_key = TOGGLE in plan and not may_win(scene.carried) and estimate(cells, width, 0, False)[0][0, start] == NEVER
    return Solution(plan, bool(needs_key))


@kernel
def _mixed(place: int, value: int) -> int:
    """A hash of one fact about a state. The state's hash is the exclusive or of its facts."""
    bits = (place * 0x1E3779B97F4A7C15 + value + 1) * 0x3F58476D1CE4E5B9
    bits = (bits ^ bits >> 29) * 0x14D049BB133111EB
    return bits ^ bits >> 32


@kernel
def _search(
    cells: np.ndarray,
    width: int,
    start: int,
    held: int,
    pickup_toggles: bool,
    bounds: np.ndarray,
    layer_of: np.ndarray,
    exact: bool,
    room: int,
) -> tuple[int, np.ndarray]:
    """Return the verdict and the actions. `room`, a power of two, is the most nodes that may be made."""
    nodes, count = np.empty((room, _FIELDS), np.int64), 1
    for field in range(_FIELDS):
        nodes[0, field] = 0
    nodes[0, _POSE], nodes[0, _CARRIED], nodes[0, _KEYS], nodes[0, _NEXT] = start, held, keys_in(held), -1
    for cell in cells:
        nodes[0, _WAITING] += is_waiting(c.signed(cell))
    hashes, fewest = np.zeros(2 * room, np.int64), np.zeros(2 * room, np.int32)  # An open hash table of states.
    stacks, cost = np.full(room, -1, np.int32), 0  # The open nodes, by their bound on the path beyond the start's.
    stacks[0], least = 0, bounds[layer_of[nodes[0, _KEYS]], start]
    offsets = np.array([1, width, -1, -width])
    while cost < room:
        node = c.signed(stacks[cost])
        if node < 0:
            cost += 1
            continue
        stacks[cost] = nodes[node, _NEXT]
        pose, steps, place = nodes[node, _POSE], nodes[node, _STEPS] + 1, nodes[node, _POSE] >> 2
        place += offsets[pose & 3]
        changer = nodes[node, _CHANGER]
        while changer and nodes[changer, _PLACE] != place:
            changer = nodes[nodes[changer, _PARENT], _CHANGER]
        before = nodes[changer, _CELL] if changer else c.signed(cells[place])
        for action in range(TOGGLE + 1):
            if (action == PICK_UP and pickup_toggles) or (action == TOGGLE and before & c.KIND == c.OPEN_DOOR):
                continue
            advances, after, carried, outcome = act(action, before, nodes[node, _CARRIED])
            if outcome == LOST or (action >= FORWARD and not advances and after == before):
                continue
            waiting = nodes[node, _WAITING] - is_waiting(before) + is_waiting(after)
            if outcome == WON and not waiting:
                actions = np.full(steps, action)
                for index in range(steps - 2, -1, -1):
                    actions[index], node = nodes[node, _ACTION], nodes[node, _PARENT]
                return _FOUND, actions
            turn = (action == TURN_RIGHT) - (action == TURN_LEFT)
            reached = 4 * (place if advances else pose >> 2) + (pose + turn & 3)
            keys = nodes[node, _KEYS] | (keys_in(before) if after != before else 0)
            bound = bounds[layer_of[keys], reached]
            if outcome != GOES_ON or bound == NEVER:
                continue

            world, opens_door = nodes[node, _HASH], before & (c.KIND | c.MARK) == c.CLOSED_DOOR
            if after != before and (exact or not (changer or opens_door or before == c.EMPTY)):
                world ^= _mixed(place, before) ^ _mixed(place, after)
            # Standing before a door that is open differs from standing before it shut, even in the quick search.
            state = world ^ _mixed(-1 - reached, 2 * carried + (after != before and not exact)) | 1
            slot = state >> 1 & 2 * room - 1
            while hashes[slot] != 0 and hashes[slot] != state:
                slot = slot + 1 & 2 * room - 1
            if hashes[slot] and fewest[slot] <= steps:
                continue
            due = max(steps + bound - least, cost)
            if count == room or due >= room:
                return _GAVE_UP, np.zeros(0, np.int64)
            hashes[slot], fewest[slot], new, count = state, steps, count, count + 1
            nodes[new, _PARENT], nodes[new, _ACTION], nodes[new, _STEPS], nodes[new, _POSE] = (
                node,
                action,
                steps,
                reached,
            )
            nodes[new, _CARRIED], nodes[new, _KEYS], nodes[new, _WAITING], nodes[new, _HASH] = (
                carried,
                keys,
                waiting,
                world,
            )
            nodes[new, _CHANGER] = new if after != before else nodes[node, _CHANGER]
            nodes[new, _PLACE], nodes[new, _CELL], nodes[new, _NEXT], stacks[due] = place, after, stacks[due], new
    return _IMPOSSIBLE, np.zeros(0, np.int64)
