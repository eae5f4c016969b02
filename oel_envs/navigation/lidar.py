"""The lidar. JaxNav tests 120 points on each beam; this finds the same point from where a beam enters each box.

Each loop across the beams has no branch, so it compiles to vector instructions.
"""

from typing import Any

import numpy as np

from oel_envs.navigation.bodies import HALF_SIDE, float32

RANGE = float32(6)
LAST_POINT = float32(119)
POINTS_PER_METRE = LAST_POINT / RANGE
_POINTS_PER_METRE_OF_ROBOTS = float32(20)  # JaxNav's count for a beam that meets a robot, which it rounds down.
_ZERO, _TINY = float32(0), float32(1e-12)
_LANES = 16


def beam_directions(beams: int) -> np.ndarray:
    """The cosines and sines of the beams. The last is repeated to fill whole vector registers."""
    angles = np.pad(np.linspace(-np.pi, np.pi, beams), (0, -beams % _LANES), "edge")
    return np.array([np.cos(angles), np.sin(angles)], float32)


def is_anything_within(state: Any, robot: int, metres: float) -> bool:
    """False only if no beam can read less."""
    me = state["robots"][robot]
    for box in range(state["num_boxes"]):
        if _is_box_within(state, box, me, metres):
            return True
    for other in range(state["num_robots"]):
        if other != robot and _is_robot_within(state["robots"][other], me, metres):
            return True
    return False


def scan(state: Any, robot: int, directions: np.ndarray, metres: float) -> np.ndarray:
    """The number of the point that each beam reads, from 0 to 119. What is beyond `metres` may be overlooked."""
    me = state["robots"][robot]
    lanes = directions.shape[1]
    work = np.empty((3, lanes), float32)
    points, per_x, per_y = work[0], work[1], work[2]
    points.fill(LAST_POINT)
    _aim(directions, me["cos"], me["sin"], POINTS_PER_METRE, per_x, per_y)
    for box in range(state["num_boxes"]):
        if _is_box_within(state, box, me, metres):
            left, top, right, bottom = _edges(state, box, me)
            for beam in range(lanes):
                enters, leaves = _crossing(left, top, right, bottom, per_x[beam], per_y[beam])
                point = np.ceil(max(enters, _ZERO))
                # A beam may cut a corner between two points, and then misses it.
                points[beam] = min(points[beam], point if point < leaves else LAST_POINT)
    for number in range(state["num_robots"]):
        other = state["robots"][number]
        if number != robot and _is_robot_within(other, me, metres):
            # Seen along its own sides, the other robot is a box too.
            cos, sin, to_x, to_y = other["cos"], other["sin"], other["x"] - me["x"], other["y"] - me["y"]
            x, y = to_x * cos + to_y * sin, to_y * cos - to_x * sin
            turn_cos, turn_sin = me["cos"] * cos + me["sin"] * sin, me["sin"] * cos - me["cos"] * sin
            _aim(directions, turn_cos, turn_sin, _POINTS_PER_METRE_OF_ROBOTS, per_x, per_y)
            left, top, right, bottom = x - HALF_SIDE, y - HALF_SIDE, x + HALF_SIDE, y + HALF_SIDE
            for beam in range(lanes):
                enters, leaves = _crossing(left, top, right, bottom, per_x[beam], per_y[beam])
                enters = max(enters, _ZERO)
                points[beam] = min(points[beam], np.floor(enters) if enters <= leaves else LAST_POINT)
    return points


def _aim(
    directions: np.ndarray, cos: float, sin: float, points_per_metre: float, per_x: np.ndarray, per_y: np.ndarray
) -> None:
    """How many points each beam passes for a metre along each axis."""
    beam_cos, beam_sin = directions[0], directions[1]
    for beam in range(len(per_x)):
        x, y = cos * beam_cos[beam] - sin * beam_sin[beam], sin * beam_cos[beam] + cos * beam_sin[beam]
        per_x[beam] = points_per_metre / (x if abs(x) > _TINY else _TINY)
        per_y[beam] = points_per_metre / (y if abs(y) > _TINY else _TINY)


def _crossing(left: float, top: float, right: float, bottom: float, per_x: float, per_y: float) -> tuple[float, float]:
    """Where a beam from the origin enters and leaves a box. If it misses, it leaves first."""
    at_left, at_right, at_top, at_bottom = left * per_x, right * per_x, top * per_y, bottom * per_y
    return max(min(at_left, at_right), min(at_top, at_bottom)), min(max(at_left, at_right), max(at_top, at_bottom))


def _edges(state: Any, box: int, me: Any) -> tuple[Any, Any, Any, Any]:
    """Left, top, right and bottom, measured from the robot."""
    edges, x, y = state["boxes"][box], me["x"], me["y"]
    return float32(edges[0]) - x, float32(edges[1]) - y, float32(edges[2]) - x, float32(edges[3]) - y


def _is_box_within(state: Any, box: int, me: Any, metres: float) -> bool:
    left, top, right, bottom = _edges(state, box, me)
    x, y = max(left, -right, _ZERO), max(top, -bottom, _ZERO)
    return bool(x * x + y * y <= metres * metres)


def _is_robot_within(other: Any, me: Any, metres: float) -> bool:
    x, y, reach = other["x"] - me["x"], other["y"] - me["y"], metres + 1.5 * HALF_SIDE
    return bool(x * x + y * y <= reach * reach)
