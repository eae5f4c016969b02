"""Pictures of courses and of the walker."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from PIL import Image, ImageDraw

from oel_envs.walker.model import FINISH_X, HULL, LIDAR_RAYS, PARTS, POINTS, SPACING, Point
from oel_envs.walker.terrain import Terrain, corners

Pose = tuple[float, float, float]  # A part's origin and angle.
VIEW_SIZE, COURSE_SIZE = (600, 400), (1200, 200)
_CREVASSE_POINTS = 8
_SKY, _SOIL, _STONE, _LINE, _RED = (222, 232, 244), (110, 156, 92), (226, 222, 212), (62, 68, 82), (222, 66, 52)
_PART_COLOURS = [(96, 84, 200), *[(214, 130, 90)] * 2, *[(160, 84, 60)] * 2]


def draw_course(terrain: Terrain) -> np.ndarray:
    """The whole course with the walker at its start, to scale. A very tall course is drawn narrower."""
    ground = sorted(y for _, y in terrain.ground)
    boxes = [y for box in terrain.boxes for y in box[1::2]]
    bottom, top = min(ground + boxes) - 1, max(ground + boxes) + 3.5
    room = (POINTS - 1) * SPACING * COURSE_SIZE[1] / COURSE_SIZE[0]
    if top - bottom > room:
        # A crevasse may run out of the picture: some are 100 m deep, and would shrink the rest to a sliver.
        bottom = min(min(ground[_CREVASSE_POINTS:] + boxes) - 1, top - room)
    scale = min(COURSE_SIZE[0] / ((POINTS - 1) * SPACING), COURSE_SIZE[1] / (top - bottom))
    poses = [(*part.position, part.angle) for part in PARTS]
    return _draw(terrain, poses, (), COURSE_SIZE, (0, (bottom + top - COURSE_SIZE[1] / scale) / 2), scale)


def draw_view(terrain: Terrain, poses: Sequence[Pose], lidar: Sequence[float]) -> np.ndarray:
    """The walker and what lies ahead of it."""
    x, y, _ = poses[HULL]
    return _draw(terrain, poses, lidar, VIEW_SIZE, (x - 4, y - 5.5), 30)


def _draw(
    terrain: Terrain, poses: Sequence[Pose], lidar: Sequence[float], size: tuple[int, int], corner: Point, scale: float
) -> np.ndarray:
    def pixels(points: Iterable[Point]) -> list[Point]:
        return [(2 * scale * (x - corner[0]), 2 * (size[1] - scale * (y - corner[1]))) for x, y in points]

    picture = Image.new("RGB", (2 * size[0], 2 * size[1]), _SKY)  # Drawn at twice the size, for smooth edges.
    pen = ImageDraw.Draw(picture)
    floor = min(corner[1], *(y for _, y in terrain.ground))
    pen.polygon(pixels([*terrain.ground, (terrain.ground[-1][0], floor), (0, floor)]), _SOIL)
    for box in terrain.boxes:
        pen.polygon(pixels(corners(box)), _STONE, _LINE)
    finish_y = next(y for x, y in terrain.ground if x >= FINISH_X)
    flag = [(0, 0), (0, 2.4), (0.9, 2.1), (0, 1.8)]
    pen.polygon(pixels(map(_placer((FINISH_X, finish_y, 0)), flag)), _RED, _LINE)
    x, y, _ = poses[HULL]
    for share, (reach_x, reach_y) in zip(lidar, LIDAR_RAYS, strict=False):
        pen.line(pixels([(x, y), (x + share * reach_x, y + share * reach_y)]), _RED)
    for index in (1, 2, HULL, 3, 4):
        pen.polygon(pixels(map(_placer(poses[index]), PARTS[index].outline)), _PART_COLOURS[index], _LINE)
    return np.array(picture.reduce(2))


def _placer(pose: Pose) -> Callable[[Point], Point]:
    x, y, angle = pose
    cos, sin = math.cos(angle), math.sin(angle)
    return lambda point: (x + cos * point[0] - sin * point[1], y + sin * point[0] + cos * point[1])
