"""A grid and its agent as numbers: what a level holds, and what an episode has made of it."""

from typing import NamedTuple

import numpy as np

DEFAULT_VIEW_SIZE, DEFAULT_MAX_STEPS = 7, 640
MISSION = "reach the goal"  # In the words that Minigrid's wrappers know. A goal may be a marked object.

Pose = tuple[int, int, int]
"""An agent's x, y and direction."""


class Scene(NamedTuple):
    cells: np.ndarray
    """Indexed [y, x], in the form that `cells.py` describes. The agent is not among them."""
    pose: Pose
    carried: int = 0
    pickup_toggles: bool = False
