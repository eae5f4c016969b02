"""The record that holds one episode, and what a level puts into it."""

import math
import re
from functools import lru_cache
from typing import Any

import numpy as np

from oel_envs.navigation.level import MAX_ROBOTS, MAX_SIDE, NavigationLevel

PATH_POINTS, PATH_EVERY = 1024, 3

ROBOT = np.dtype(
    [
        *((name, "f4") for name in ("x", "y", "heading", "cos", "sin", "goal_x", "goal_y", "speed", "turn_rate")),
        ("reward", "f4"),  # Its own in the last step, before sharing.
        ("arrived", "?"),
        ("crashed", "?"),
    ],
    align=True,
)
# Every array has room for the limit, so that the rules are compiled once, whatever the settings.
STATE = np.dtype(
    [
        ("num_robots", "i4"),
        ("num_boxes", "i4"),
        ("steps", "i4"),
        ("robots", ROBOT, (MAX_ROBOTS,)),
        ("boxes", "u1", (MAX_SIDE**2 // 2, 4)),  # The walls as rectangles: left, top, right, bottom.
        ("path", "u2", (PATH_POINTS, 2)),  # For pictures: a ring of past places in millimetres, robot after robot.
    ],
    align=True,
)


def load_level(level: NavigationLevel, state: Any) -> None:
    boxes, robots = _boxes(level.walls), state["robots"]
    state["num_robots"], state["num_boxes"] = len(level.starts), len(boxes)
    state["boxes"][: len(boxes)] = boxes
    for number, ((x, y, heading), goal) in enumerate(zip(level.starts, level.goals, strict=True)):
        heading = math.remainder(heading, math.tau)
        robots[number] = x, y, heading, math.cos(heading), math.sin(heading), *goal, 0, 0, 0, False, False


def paths(state: Any) -> np.ndarray:
    """Where the robots have lately been, in metres, indexed [robot, time, axis]."""
    count, marks = int(state["num_robots"]), int(state["steps"]) // PATH_EVERY
    ring = state["path"][: PATH_POINTS // count * count].reshape(-1, count, 2)
    return ring[np.arange(max(marks - len(ring), 0), marks) % len(ring)].swapaxes(0, 1) / 1000


@lru_cache(4096)
def _boxes(walls: tuple[str, ...]) -> np.ndarray:
    """The border's sides, and each run of wall with the equal runs below it. The lidar's time goes by their number."""
    width, height = len(walls[0]), len(walls)
    edges = [0, 0, width, 1, 0, height - 1, width, height, 0, 0, 1, height, width - 1, 0, width, height]
    above: dict[tuple[int, int], int] = {}  # For each run in the last row, where its box's bottom stands in `edges`.
    for y in range(1, height - 1):
        here = {}
        for run in _inner_runs(walls[y]):
            if run not in above:
                edges += run[0], y, run[1], 0
            here[run] = above.get(run, len(edges) - 1)
            edges[here[run]] = y + 1
        above = here
    return np.frombuffer(bytes(edges), np.uint8).reshape(-1, 4)


@lru_cache(4096)
def _inner_runs(row: str) -> list[tuple[int, int]]:
    return [run.span() for run in re.compile("#+").finditer(row, 1, len(row) - 1)]
