"""What a walker observes."""

import numpy as np

from oel_envs.walker import model
from oel_envs.walker.batched.collision import first_shape
from oel_envs.walker.batched.layout import (
    CENTRES,
    CHILD,
    JOINTS,
    OBSERVED_OFFSETS,
    ONE,
    PARENT,
    RAYS,
    REST_ANGLES,
    SPEEDS,
    ZERO,
    Record,
    f32,
    inline,
    kernel,
)
from oel_envs.walker.batched.motion import cos_sin, rotate
from oel_envs.walker.batched.simd import padded
from oel_envs.walker.model import HULL, SPIN_SCALE, VELOCITY_SCALES

_REACH_X, _REACH_Y = np.resize(np.array(model.LIDAR_RAYS, np.float32), (RAYS, 2)).T.copy()
_FARTHEST_X = _REACH_X.max()
_LIDAR_RAYS = len(model.LIDAR_RAYS)
_SEAM = f32(1e-5)  # Faces overlap by this share, so that no ray slips between two.


@inline
def hull_origin(hull: Record) -> tuple[float, float]:
    cos, sin = cos_sin(hull.angle)
    x, y = rotate(cos, sin, CENTRES[HULL, 0], CENTRES[HULL, 1])
    return hull.x - x, hull.y - y


@kernel
def observe(course: Record, shapes: np.ndarray, parts: np.ndarray, lidar: Record, out: np.ndarray) -> None:
    hull = parts[HULL]
    out[0], out[1] = hull.angle, SPIN_SCALE * hull.spin
    out[2], out[3] = VELOCITY_SCALES[0] * hull.vx, VELOCITY_SCALES[1] * hull.vy
    for joint in range(JOINTS):
        parent, child, column = parts[PARENT[joint]], parts[CHILD[joint]], 4 + 2 * joint + joint // 2
        out[column] = child.angle - parent.angle - REST_ANGLES[joint] + OBSERVED_OFFSETS[joint]
        out[column + 1] = (child.spin - parent.spin) / SPEEDS[joint]
        if joint % 2:
            out[column + 2] = child.flag

    x, y = hull_origin(hull)
    for ray in range(RAYS):
        lidar.shares[ray] = ONE
    for number in range(first_shape(course, x), course.shapes):
        shape = shapes[number]
        if shape.left > x + _FARTHEST_X:
            break
        for face in range(shape.corners):
            start_x, start_y = shape.x[face] - x, shape.y[face] - y
            if start_x * shape.normal_x[face] + start_y * shape.normal_y[face] < ZERO:  # It faces the hull.
                end = face + 1 if face + 1 < shape.corners else 0
                _cast(lidar, start_x, start_y, shape.x[end] - shape.x[face], shape.y[end] - shape.y[face])
    for ray in range(_LIDAR_RAYS):
        out[len(out) - _LIDAR_RAYS + ray] = lidar.shares[ray]


@kernel
def _cast(lidar: Record, start_x: float, start_y: float, side_x: float, side_y: float) -> None:
    """Shorten the rays that cross one face."""
    for ray in range(padded(_LIDAR_RAYS)):
        scale = ONE / (_REACH_X[ray] * side_y - _REACH_Y[ray] * side_x)
        on_ray = (start_x * side_y - start_y * side_x) * scale
        on_face = (start_x * _REACH_Y[ray] - start_y * _REACH_X[ray]) * scale
        hits = (on_ray >= ZERO) & (on_ray < lidar.shares[ray]) & (on_face >= -_SEAM) & (on_face <= ONE + _SEAM)
        lidar.shares[ray] = on_ray if hits else lidar.shares[ray]
