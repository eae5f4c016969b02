"""What worlds under Minigrid's rules share: directions, actions, codes and the view."""

from enum import IntEnum

import numpy as np

from oel_envs.errors import InputError, check_int

AGENTS = ">v<^"  # By direction: right, down, left, up.
STEP_X = (1, 0, -1, 0)
STEP_Y = (0, 1, 0, -1)
STEPS_X, STEPS_Y = np.array(STEP_X), np.array(STEP_Y)  # For kernels, where indexing a tuple would branch.

TURN_LEFT, TURN_RIGHT, FORWARD, PICK_UP, DROP, TOGGLE, DONE = range(7)
MAX_VIEW_SIZE = 255


class Thing(IntEnum):
    """The first of the three numbers by which Minigrid encodes a cell."""

    UNSEEN, EMPTY, WALL, FLOOR, DOOR, KEY, BALL, BOX, GOAL, LAVA, AGENT = range(11)


class Colour(IntEnum):
    """The second. The third is a door's state or an agent's direction."""

    RED, GREEN, BLUE, PURPLE, YELLOW, GREY = range(6)


def check_view_size(view_size: int) -> int:
    if check_int("view_size", view_size, 3, MAX_VIEW_SIZE) % 2 == 0:
        raise InputError(f"view_size must be odd, got {view_size}")
    return int(view_size)


def view_corner(x: int, y: int, direction: int, view_size: int) -> tuple[int, int]:
    """The top-left cell of the square that an agent at (x, y) has in view. It may lie outside the grid."""
    half = view_size // 2
    return x + (STEP_X[direction] - 1) * half, y + (STEP_Y[direction] - 1) * half
