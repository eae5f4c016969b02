"""What a maze's cells are, as text, in Minigrid's codes and in pictures."""

import numpy as np
from gymnasium import spaces

from oel_envs.grids.gridworld import AGENTS, Colour, Thing
from oel_envs.grids.tiles import AGENT_COLOUR, GOAL_COLOUR, arrow_mask, draw_tiles

WALL, FLOOR, GOAL = b"#.G"
MISSION = "get to the green goal square"

# Minigrid's (type, colour, state) for each character's byte.
CODES = np.zeros((256, 3), np.uint8)
CODES[FLOOR] = (Thing.EMPTY, 0, 0)
CODES[WALL] = (Thing.WALL, Colour.GREY, 0)
CODES[GOAL] = (Thing.GOAL, Colour.GREEN, 0)
CODES[list(AGENTS.encode())] = [(Thing.AGENT, Colour.RED, direction) for direction in range(4)]
HIGHEST_CODES = CODES.max(axis=0)


def image_space(side: int) -> spaces.Box:
    """Square pictures in these codes. Bounds of 0 to 255 would make libraries take them for photographs."""
    return spaces.Box(0, np.tile(HIGHEST_CODES, (side, side, 1)), dtype=np.uint8)


def blank_cells(size: int) -> np.ndarray:
    """A floor of `size` x `size` cells inside a border."""
    return np.pad(np.full((size, size), FLOOR, np.uint8), 1, constant_values=WALL)


def draw_cells(cells: np.ndarray) -> np.ndarray:
    return draw_tiles(cells, _paint)


def _paint(character: str, tile: np.ndarray) -> None:
    if character == "G":
        tile[:] = GOAL_COLOUR
    elif character in AGENTS:
        tile[arrow_mask(len(tile), AGENTS.index(character))] = AGENT_COLOUR
