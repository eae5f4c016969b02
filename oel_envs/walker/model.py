"""The figures of Gymnasium's BipedalWalker, which both physics backends and the drawing share. Units are SI."""

import math
from typing import NamedTuple

STEPS_PER_SECOND, VELOCITY_ITERATIONS, POSITION_ITERATIONS = 50, 180, 60
GRAVITY = -10.0

SPACING = 14 / 30
"""The distance between points of the ground, and the unit of every obstacle's size."""
POINTS, START_POINTS = 200, 20
BASE_HEIGHT, GROUND_FRICTION = 400 / 30 / 4, 2.5
FINISH_X = 190 * SPACING

MAX_PUSH, MAX_TORQUE = 5.0, 80.0
LIDAR_RAYS = tuple((math.sin(0.15 * ray) * (160 / 30), -math.cos(0.15 * ray) * (160 / 30)) for ray in range(10))
VELOCITY_SCALES = 0.3 * 20 / 50, 0.3 * (400 / 30) / 50
SPIN_SCALE = 2 / 50
DISTANCE_REWARD, TILT_COST, TORQUE_COST, FALL_REWARD = 130 / 30, 5.0, 0.028, -100.0
SOLVED_RETURN = 230.0

Point = tuple[float, float]


class Part(NamedTuple):
    outline: tuple[Point, ...]
    """Anticlockwise, around the part's origin."""
    density: float
    friction: float
    position: Point
    angle: float


class Joint(NamedTuple):
    parent: int
    child: int
    parent_anchor: Point
    child_anchor: Point
    limits: tuple[float, float]
    speed: float
    observed_offset: float


_LEG_LENGTH, _HIP_HEIGHT = 34 / 30, -8 / 30
_START_X, _START_Y = 10 * SPACING, BASE_HEIGHT + 2 * _LEG_LENGTH


def _leg(width: float, drop: float, angle: float) -> Part:
    x, y = width / 2, _LEG_LENGTH / 2
    return Part(((-x, -y), (x, -y), (x, y), (-x, y)), 1.0, 0.2, (_START_X, _START_Y - drop - _HIP_HEIGHT), angle)


_HULL_OUTLINE = tuple((x / 30, y / 30) for x, y in ((-30, -8), (34, -8), (34, 1), (6, 9), (-30, 9)))
HULL, FEET = 0, (2, 4)
PARTS = (
    Part(_HULL_OUTLINE, 5.0, 0.1, (_START_X, _START_Y), 0.0),
    *(
        part
        for angle in (-0.05, 0.05)
        for part in (_leg(8 / 30, _LEG_LENGTH / 2, angle), _leg(0.8 * 8 / 30, _LEG_LENGTH * 3 / 2, angle))
    ),
)
JOINTS = tuple(
    joint
    for thigh in (1, 3)
    for joint in (
        Joint(HULL, thigh, (0, _HIP_HEIGHT), (0, _LEG_LENGTH / 2), (-0.8, 1.1), 4.0, 0.0),
        Joint(thigh, thigh + 1, (0, -_LEG_LENGTH / 2), (0, _LEG_LENGTH / 2), (-1.6, -0.1), 6.0, 1.0),
    )
)
