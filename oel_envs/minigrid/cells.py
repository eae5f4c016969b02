"""A cell as one number, and how it looks in Minigrid's codes.

From the lowest bit up, a cell has 4 bits for its kind, 3 for its colour and 2 for its mark. A box's contents follow in
the same form, so opening one is a shift. Level ids hash these numbers, which therefore never change.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from gymnasium import spaces

from oel_envs.grids.gridworld import Colour, Thing

CELL = np.dtype("<u4")
signed = cast(Callable[[Any], int], np.int64)
"""For kernels, where `int` would leave a stored number narrow or unsigned."""

EMPTY, WALL, FLOOR, OPEN_DOOR, CLOSED_DOOR, LOCKED_DOOR, KEY, BALL, BOX, GOAL, LAVA = range(11)
KIND, COLOUR, MARK = 0b1111, 0b111 << 4, 0b11 << 7
COLOUR_SHIFT, CONTENTS_SHIFT = 4, 9
MAX_LAYERS = 3
"""A box may hold a box, which may hold one more thing."""

WINS, LOSES, COMES_FIRST = 1 << 7, 2 << 7, 3 << 7
"""Marks. Picking up, opening or entering the cell wins or loses; a door that comes first must be open at the win."""

AGENT = 1 << 31
"""A flag on the agent's cell, only while a grid is being edited or built."""

DOORS, PORTABLE = (OPEN_DOOR, CLOSED_DOOR, LOCKED_DOOR), (KEY, BALL, BOX)
COLOUR_COUNT = len(Colour)


def coloured(kind: int, colour: int) -> int:
    return kind | int(colour) << COLOUR_SHIFT


GREY_WALL, GREEN_GOAL = coloured(WALL, Colour.GREY), coloured(GOAL, Colour.GREEN)

THING_AND_STATE = {
    EMPTY: (Thing.EMPTY, 0),
    WALL: (Thing.WALL, 0),
    FLOOR: (Thing.FLOOR, 0),
    OPEN_DOOR: (Thing.DOOR, 0),
    CLOSED_DOOR: (Thing.DOOR, 1),
    LOCKED_DOOR: (Thing.DOOR, 2),
    KEY: (Thing.KEY, 0),
    BALL: (Thing.BALL, 0),
    BOX: (Thing.BOX, 0),
    GOAL: (Thing.GOAL, 0),
    LAVA: (Thing.LAVA, 0),
}
LOOK = KIND | COLOUR
CODES = np.zeros((LOOK + 1, 3), np.uint8)
"""Minigrid's (type, colour, state) for `cell & LOOK`. Marks and contents cannot be seen."""
for _kind, (_thing, _state) in THING_AND_STATE.items():
    for _colour in Colour:
        CODES[coloured(_kind, _colour)] = _thing, _colour, _state


def image_space(side: int, *, shows_agent: bool = False) -> spaces.Box:
    """Square pictures in these codes. Bounds of 0 to 255 would make libraries take them for photographs."""
    highest = np.maximum(CODES.max(axis=0), (Thing.AGENT, 0, 3) if shows_agent else 0).astype(np.uint8)
    return spaces.Box(0, np.tile(highest, (side, side, 1)), dtype=np.uint8)


def walled_room(width: int, height: int) -> np.ndarray:
    """Empty cells inside a border, indexed [y, x]. The sides count the border."""
    cells = np.full((height, width), GREY_WALL, CELL)
    cells[1:-1, 1:-1] = EMPTY
    return cells


def can_stand_on(cell: int) -> bool:
    """Whether an episode can begin on this cell."""
    return cell & KIND in (EMPTY, FLOOR, OPEN_DOOR) and cell & MARK in (0, COMES_FIRST)
