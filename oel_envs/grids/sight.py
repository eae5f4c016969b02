"""Minigrid's rule of what an agent cannot see, compiled."""

import numpy as np

from oel_envs.compiled import kernel
from oel_envs.grids.gridworld import Thing

_WALL = int(Thing.WALL)


@kernel
def hide_unseen(images: np.ndarray) -> None:
    """Zero the cells that walls hide, in a batch of views of shape (count, size, size, 3)."""
    size = images.shape[1]
    seen = np.empty((size, size), np.bool_)
    for member in range(len(images)):
        seen[:] = False
        seen[size // 2, size - 1] = True
        for y in range(size - 1, -1, -1):
            # Light spreads along the row, to the right and then to the left, and on to the row ahead.
            for first, last, sense in ((0, size - 1, 1), (size - 1, 0, -1)):
                for x in range(first, last, sense):
                    if seen[x, y] and images[member, x, y, 0] != _WALL:
                        seen[x + sense, y] = True
                        if y > 0:
                            seen[x, y - 1] = seen[x + sense, y - 1] = True
            for x in range(size):
                if not seen[x, y]:
                    images[member, x, y, 0] = images[member, x, y, 1] = images[member, x, y, 2] = 0
