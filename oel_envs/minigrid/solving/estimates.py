"""Lower bounds on the actions that are left, from an easier game. They guide the solver, and prove levels unsolvable.

In the easier game the agent walks through closed doors and all that can be carried, and keeps every key that it has
touched. Cells are those of a `Scene` with a border added, laid flat, and a pose is `4 * place + direction`.
"""

import numpy as np

from oel_envs.compiled import kernel
from oel_envs.minigrid import cells as c

NEVER = 1 << 30
_MAX_ENTRIES = 1 << 23
_ALL_COLOURS = (1 << c.COLOUR_COUNT) - 1


@kernel
def keys_in(cell: int) -> int:
    """The colours of the keys that a cell is or holds, as bits."""
    colours = 0
    while cell:
        if cell & c.KIND == c.KEY:
            colours |= 1 << ((cell & c.COLOUR) >> c.COLOUR_SHIFT)
        cell >>= c.CONTENTS_SHIFT
    return colours


@kernel
def may_win(cell: int) -> bool:
    """Whether a cell is or holds something that wins."""
    while cell:
        if cell & c.KIND == c.GOAL or cell & c.MARK == c.WINS:
            return True
        cell >>= c.CONTENTS_SHIFT
    return False


@kernel
def estimate(cells: np.ndarray, width: int, carried: int, uses_keys: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds, indexed [layer, pose], and the layer of each set of key colours.

    Only colours that have both a key and a lock make layers. On a huge grid, some keys count as held from the start.
    """
    keys, locks = keys_in(carried), 0
    for cell in cells:
        keys |= keys_in(c.signed(cell))
        if cell & c.KIND == c.LOCKED_DOOR:
            locks |= 1 << ((cell & c.COLOUR) >> c.COLOUR_SHIFT)
    keys *= uses_keys
    layer_of, layers, poses = np.zeros(_ALL_COLOURS + 1, np.int64), 1, 4 * len(cells)
    for colour in range(c.COLOUR_COUNT):
        if (keys & locks) >> colour & 1 and 2 * layers * poses <= _MAX_ENTRIES:
            for colours in range(_ALL_COLOURS + 1):
                layer_of[colours] += layers * (colours >> colour & 1)
            layers *= 2

    # For each cell, the bits that a layer needs to stand on it, and those that it gains by facing it.
    needs, gives = np.zeros(len(cells), np.int64), np.zeros(len(cells), np.int64)
    bounds, queue, tail = np.full(layers * poses, NEVER, np.int32), np.empty(layers * poses, np.int32), 0
    offsets = np.array([1, width, -1, -width])
    for place in range(len(cells)):
        cell = c.signed(cells[place])
        kind, lock = cell & c.KIND, 1 << ((cell & c.COLOUR) >> c.COLOUR_SHIFT)
        if kind in (c.WALL, c.LAVA) or (cell & c.MARK == c.LOSES and kind != c.BOX):
            needs[place] = NEVER
        elif kind == c.LOCKED_DOOR:
            needs[place] = layer_of[lock] if keys & lock else NEVER
        else:
            gives[place] = layer_of[keys_in(cell)]
    for place in range(len(cells)):
        if may_win(c.signed(cells[place])):
            for layer in range(layers):
                for direction in range(4):
                    behind = place - offsets[direction]
                    if not (needs[place] | needs[behind]) & ~layer:
                        queue[tail] = layer * poses + 4 * behind + direction
                        bounds[queue[tail]], tail = 1, tail + 1

    head = 0
    while head < tail:  # Breadth first, backwards from the win.
        state, head = c.signed(queue[head]), head + 1
        layer, pose = divmod(state, poses)
        direction, offset = pose & 3, offsets[pose & 3]
        gained = gives[(pose >> 2) + offset] & layer
        for earlier in (
            state - direction + (direction + 1 & 3),
            state - direction + (direction + 3 & 3),
            state if needs[(pose >> 2) - offset] & ~layer else state - 4 * offset,
            state if needs[pose >> 2] & gained else state - gained * poses,
        ):
            if bounds[earlier] == NEVER:
                bounds[earlier], queue[tail], tail = bounds[state] + 1, earlier, tail + 1
    return bounds.reshape(layers, poses), layer_of
