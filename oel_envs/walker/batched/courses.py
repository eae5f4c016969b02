"""A terrain as the kernel's shapes."""

from functools import lru_cache
from itertools import chain

import numpy as np

from oel_envs.compiled import inline, kernel
from oel_envs.walker.batched.layout import COURSE, SHAPE, Record
from oel_envs.walker.model import POINTS, SPACING
from oel_envs.walker.terrain import Terrain


@lru_cache(maxsize=512)
def compile_terrain(terrain: Terrain) -> tuple[np.ndarray, np.ndarray]:
    """The course, and its shapes from left to right."""
    ground = np.fromiter(chain.from_iterable(terrain.ground), float).reshape(-1, 2)
    boxes = np.fromiter(chain.from_iterable(terrain.boxes), float).reshape(-1, 4)
    lefts = np.concatenate([np.minimum(ground[:-1, 0], ground[1:, 0]), boxes[:, 0]])
    course, shapes = np.zeros(1, COURSE), np.zeros(len(lefts), SHAPE)
    _fill(course, shapes, ground, boxes, np.argsort(lefts.astype(np.float32), kind="stable"))
    return course, shapes


@kernel
def _fill(course: np.ndarray, shapes: np.ndarray, ground: np.ndarray, boxes: np.ndarray, order: np.ndarray) -> None:
    edges, column = len(ground) - 1, 0
    for number, source in enumerate(order):
        if source < edges:
            _outline(
                shapes[number], (ground[source, 0], ground[source + 1, 0]), (ground[source, 1], ground[source + 1, 1])
            )
        else:
            left, bottom, right, top = boxes[source - edges]
            _outline(shapes[number], (left, right, right, left), (bottom, bottom, top, top))
        while column < POINTS and column * SPACING - 1e-3 <= shapes[number].right:
            course[0].first_shapes[column] = number
            column += 1
    course[0].shapes = len(shapes)
    for beyond in range(column, POINTS):
        course[0].first_shapes[beyond] = len(shapes)


@inline
def _outline(shape: Record, x: tuple[float, ...], y: tuple[float, ...]) -> None:
    shape.corners, shape.left, shape.right, shape.bottom, shape.top = len(x), min(x), max(x), min(y), max(y)
    for corner in range(len(x)):
        across, up = x[(corner + 1) % len(x)] - x[corner], y[(corner + 1) % len(x)] - y[corner]
        length = np.sqrt(across * across + up * up)
        shape.x[corner], shape.y[corner] = x[corner], y[corner]
        shape.normal_x[corner], shape.normal_y[corner] = up / length, -across / length
