"""What a maze's cells and directions are, as text and in Minigrid's codes."""

import numpy as np
from gymnasium import spaces

WALL, FLOOR, GOAL = b"#.G"
AGENTS = ">v<^"  # By direction: right, down, left, up.
STEP_X = (1, 0, -1, 0)
STEP_Y = (0, 1, 0, -1)

# Minigrid's (type, colour, state) for each character's byte.
CODES = np.zeros((256, 3), np.uint8)
CODES[FLOOR] = (1, 0, 0)
CODES[WALL] = (2, 5, 0)
CODES[GOAL] = (8, 1, 0)
CODES[list(AGENTS.encode())] = [(10, 0, direction) for direction in range(4)]
HIGHEST_CODES = CODES.max(axis=0)


def image_space(side: int) -> spaces.Box:
    """Square pictures in these codes. Bounds of 0 to 255 would make libraries take them for photographs."""
    return spaces.Box(0, np.tile(HIGHEST_CODES, (side, side, 1)), dtype=np.uint8)


def blank_cells(size: int) -> np.ndarray:
    """A floor of `size` x `size` cells inside a border."""
    return np.pad(np.full((size, size), FLOOR, np.uint8), 1, constant_values=WALL)
