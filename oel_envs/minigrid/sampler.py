"""Random levels, compiled. Nothing here searches or checks a level, so many are trivial and some are impossible.

A room is cut into smaller ones by straight lines of wall or lava, each with an opening. Some openings get doors, and
each locked door gets a key somewhere. Walls, lava and clutter are then scattered. Every level first draws its own
amounts of all these, so that levels differ in kind as well as in detail.
"""

import numpy as np

from oel_envs.compiled import kernel
from oel_envs.grids.scattering import between, uniform
from oel_envs.minigrid import cells as c

_CELLS_PER_LINE = 20
_KEEP_CLEAR = c.FLOOR  # Stands on either side of an opening while walls are scattered.
_SCATTER_TRIES = 64


@kernel
def _share(stream: np.ndarray, none: float, every: float) -> float:
    """0 with the chance `none`, 1 with the chance `every`, and otherwise uniform."""
    return min(max((uniform(stream) - none) / (1 - none - every), 0.0), 1.0)


@kernel
def _colour(stream: np.ndarray) -> int:
    return int(uniform(stream) * c.COLOUR_COUNT) << c.COLOUR_SHIFT


@kernel
def _put(stream: np.ndarray, cells: np.ndarray, width: int, rooms: np.ndarray, room: int, cell: int) -> int:
    """Put something on a random empty place of a room. Return the place, or 0 if none turns up."""
    for _ in range(_SCATTER_TRIES):
        place = between(stream, rooms[room, 1], rooms[room, 3]) * width
        place += between(stream, rooms[room, 0], rooms[room, 2])
        if cells[place] == c.EMPTY:
            cells[place] = cell
            return place
    return 0


@kernel
def _cut(
    stream: np.ndarray, cells: np.ndarray, width: int, rooms: np.ndarray, room: int, new: int, material: int
) -> int:
    """Cut a room, given as (left, top, right, bottom), in two. Return the line's opening, or 0 if it did not fit."""
    span_x, span_y = rooms[room, 2] - rooms[room, 0] + 1, rooms[room, 3] - rooms[room, 1] + 1
    axis = int(uniform(stream) * (span_x**2 + span_y**2) >= span_x**2)  # More often across the longer side.
    across, along = (width, 1) if axis else (1, width)
    if rooms[room, axis + 2] - rooms[room, axis] < 2:
        return 0
    at = between(stream, rooms[room, axis] + 1, rooms[room, axis + 2] - 1)
    first, last = rooms[room, 1 - axis], rooms[room, 3 - axis]
    if _KEEP_CLEAR in (cells[at * across + first * along], cells[at * across + last * along]):
        return 0
    for position in range(first, last + 1):
        cells[at * across + position * along] = material
    for side in range(4):
        rooms[new, side] = rooms[room, side]
    rooms[room, axis + 2], rooms[new, axis] = at - 1, at + 1
    opening = 0
    for _ in range(1 + (uniform(stream) < 0.1)):  # A second opening makes a loop.
        opening = at * across + between(stream, first, last) * along
        cells[opening] = cells[opening - across] = cells[opening + across] = _KEEP_CLEAR
    return opening


@kernel
def sample(
    seed: int, min_size: int, max_size: int, parted_share: float, pickup_share: float
) -> tuple[np.ndarray, int, int, int]:
    """Return the cells, and the agent's x, y and direction."""
    stream = np.full(1, seed, np.uint64)
    width = between(stream, min_size, max_size)
    height = width if uniform(stream) < 0.5 else between(stream, min_size, max_size)
    cells, area = np.full(height * width, c.GREY_WALL, np.uint32), (width - 2) * (height - 2)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            cells[y * width + x] = c.EMPTY

    # Rows 0 to 2 are the whole interior and the two sides of its first line. The rooms follow.
    lines = 0 if uniform(stream) < 0.05 else 1 + int(uniform(stream) ** 2 * (1 + area / _CELLS_PER_LINE))
    rooms, count = np.ones((lines + 4, 4), np.int64), 1
    for room in range(4):
        rooms[room, 2], rooms[room, 3] = width - 2, height - 2
    doorways, doorway_count = np.zeros(lines, np.int64), 0
    lava_share, door_share = _share(stream, 0.7, 0.2), _share(stream, 0.3, 0.5)
    for _ in range(4 * lines):
        material = c.LAVA if uniform(stream) < lava_share else c.GREY_WALL
        opening = _cut(stream, cells, width, rooms, between(stream, 3, 2 + count), 3 + count, material)
        if opening and material != c.LAVA:
            doorways[doorway_count], doorway_count = opening, doorway_count + 1
            if uniform(stream) < door_share:
                cells[opening] = (c.OPEN_DOOR if uniform(stream) < 0.05 else c.CLOSED_DOOR) | _colour(stream)
        if opening and count == 1:
            near = int(uniform(stream) < 0.5)
            for side in range(4):
                rooms[1, side], rooms[2, side] = rooms[3 + near, side], rooms[4 - near, side]
        count += opening != 0
        if count > lines:
            break

    wall_density, lava_density = 0.35 * _share(stream, 0.55, 0.0) ** 2, 0.12 * _share(stream, 0.8, 0.0)
    for place in range(len(cells)):
        if cells[place] == _KEEP_CLEAR:
            cells[place] = c.EMPTY
        elif wall_density + lava_density > 0 and cells[place] == c.EMPTY:
            draw = uniform(stream)
            cells[place] = c.GREY_WALL if draw < wall_density else c.LAVA if draw > 1 - lava_density else c.EMPTY

    # In a parted level the agent and the keys are on one side of the first line, and the goal is on the other.
    home = int(uniform(stream) < parted_share)
    agent = _put(stream, cells, width, rooms, home, _KEEP_CLEAR) or width + 1
    cells[agent], goal = _KEEP_CLEAR, c.GREEN_GOAL
    if uniform(stream) < pickup_share:
        goal = between(stream, c.BALL, c.BOX) | _colour(stream) | c.WINS
    if not _put(stream, cells, width, rooms, 2 * home, goal):
        cells[width + 1 + (agent == width + 1)] = goal

    locks = int(1.6 * uniform(stream) + 0.55)  # None, one, or seldom two.
    for _ in range(min(locks, doorway_count)):
        door = doorways[int(uniform(stream) ** 2 * doorway_count)]  # Earlier lines are longer, and matter more.
        if cells[door] & c.KIND in (c.EMPTY, c.OPEN_DOOR, c.CLOSED_DOOR):
            colour = _colour(stream)
            cells[door], key = c.LOCKED_DOOR | colour, c.KEY | colour
            if uniform(stream) < 0.05:
                key = c.BOX | _colour(stream) | key << c.CONTENTS_SHIFT
            _put(stream, cells, width, rooms, home, key)
    while uniform(stream) < 0.15:
        _put(stream, cells, width, rooms, 0, between(stream, c.KEY, c.BOX) | _colour(stream))
    cells[agent] = c.EMPTY
    return cells.reshape(height, width), agent % width, agent // width, between(stream, 0, 3)
