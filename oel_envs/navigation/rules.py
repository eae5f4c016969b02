"""JaxNav's rules. Like JaxNav they use 32-bit floats, so that a robot which just touches a wall does in both."""

from typing import Any

import numpy as np

from oel_envs.navigation.bodies import GOAL_RADIUS, float32, touches_box, touches_robot
from oel_envs.navigation.lidar import LAST_POINT, POINTS_PER_METRE, RANGE, is_anything_within, scan
from oel_envs.navigation.state import PATH_EVERY, PATH_POINTS

STEP_SECONDS, MAX_SPEED, MAX_TURN_RATE, MAX_ACCELERATION = float32(0.1), float32(1), float32(0.6), float32(1)
TOO_NEAR = float32(0.4)
FOR_GOAL, FOR_APPROACH, FOR_CRASH, FOR_STEP, FOR_NEARNESS = 4.0, 0.25, -4.0, -0.01, -0.1
_PI, _ZERO, _HALF = float32(np.pi), float32(0), float32(0.5)


def drive(state: Any, number: int, speed: float, turn_rate: float) -> None:
    """Move one robot, and start its reward. One that has arrived brakes, and one that has crashed is stuck."""
    robot = state["robots"][number]
    robot["reward"] = 0
    if robot["crashed"]:
        robot["speed"] = robot["turn_rate"] = 0
        return
    if robot["arrived"]:
        speed = turn_rate = 0
    robot["speed"] = min(max(_accelerated(robot["speed"], float32(speed)), _ZERO), MAX_SPEED)
    robot["turn_rate"] = min(max(_accelerated(robot["turn_rate"], float32(turn_rate)), -MAX_TURN_RATE), MAX_TURN_RATE)
    before = _distance_to_goal(robot)
    robot["x"] += robot["speed"] * robot["cos"] * STEP_SECONDS
    robot["y"] += robot["speed"] * robot["sin"] * STEP_SECONDS
    _face(robot, _wrapped(robot["heading"] + robot["turn_rate"] * STEP_SECONDS))
    if not robot["arrived"]:
        after = _distance_to_goal(robot)
        robot["arrived"] = after <= GOAL_RADIUS
        robot["reward"] = FOR_STEP + (FOR_GOAL if robot["arrived"] else FOR_APPROACH * (before - after))


def settle(state: Any, directions: np.ndarray) -> float:
    """Once all have moved: find the collisions and finish each robot's own reward. Return the mean of those."""
    total = 0.0
    for number in range(state["num_robots"]):
        robot = state["robots"][number]
        if is_anything_within(state, number, TOO_NEAR):
            if not robot["crashed"] and _collides(state, number):
                robot["crashed"] = True
                robot["reward"] += FOR_CRASH
            if _is_any_below(scan(state, number, directions, TOO_NEAR), TOO_NEAR * POINTS_PER_METRE):
                robot["reward"] += FOR_NEARNESS
        total += robot["reward"]
    state["steps"] += 1
    if state["steps"] % PATH_EVERY == 0:
        _mark_path(state)
    return total / state["num_robots"]


def observe(state: Any, number: int, directions: np.ndarray, own_share: float, out: np.ndarray) -> None:
    robot, points, beams = state["robots"][number], scan(state, number, directions, RANGE), len(out) - 5
    for beam in range(beams):
        out[beam] = points[beam] / LAST_POINT - _HALF
    direction = np.arctan2(robot["goal_y"] - robot["y"], robot["goal_x"] - robot["x"])
    out[beams] = robot["speed"] / MAX_SPEED - _HALF
    out[beams + 1] = robot["turn_rate"] / MAX_TURN_RATE
    out[beams + 2] = min(_distance_to_goal(robot), RANGE) / RANGE - _HALF
    out[beams + 3] = _wrapped(direction - robot["heading"]) / _PI
    out[beams + 4] = own_share - _HALF


def _collides(state: Any, number: int) -> bool:
    me, boxes = state["robots"][number], state["boxes"]
    x, y, cos, sin = me["x"], me["y"], me["cos"], me["sin"]
    for box in range(state["num_boxes"]):
        if touches_box(x, y, cos, sin, int(boxes[box, 0]), int(boxes[box, 1]), int(boxes[box, 2]), int(boxes[box, 3])):
            return True
    for other_number in range(state["num_robots"]):
        other = state["robots"][other_number]
        to_x, to_y = other["x"] - x, other["y"] - y
        if other_number != number and touches_robot(to_x, to_y, cos, sin, other["cos"], other["sin"]):
            return True
    return False


def _is_any_below(points: np.ndarray, limit: float) -> bool:
    """Counting, unlike returning at the first, compiles to vector instructions."""
    count = 0
    for beam in range(len(points)):
        count += points[beam] <= limit
    return count > 0


def _accelerated(rate: float, wanted: float) -> float:
    return rate + min(max((wanted - rate) / STEP_SECONDS, -MAX_ACCELERATION), MAX_ACCELERATION) * STEP_SECONDS


def _face(robot: Any, heading: float) -> None:
    robot["heading"], robot["cos"], robot["sin"] = heading, np.cos(heading), np.sin(heading)


def _wrapped(angle: float) -> float:
    if angle >= _PI:
        return angle - (_PI + _PI)
    return angle + (_PI + _PI) if angle < -_PI else angle


def _distance_to_goal(robot: Any) -> float:
    x, y = robot["goal_x"] - robot["x"], robot["goal_y"] - robot["y"]
    return np.sqrt(x * x + y * y)


def _mark_path(state: Any) -> None:
    count = state["num_robots"]
    first = (state["steps"] // PATH_EVERY - 1) % (PATH_POINTS // count) * count
    for number in range(count):
        robot = state["robots"][number]
        state["path"][first + number, 0], state["path"][first + number, 1] = 1000 * robot["x"], 1000 * robot["y"]
