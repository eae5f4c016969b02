"""A MuJoCo scene drawn without OpenGL, which servers and many containers lack."""

import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

SIZE = (480, 320)
_PLANE, _SPHERE, _CAPSULE, _CYLINDER = 0, 2, 3, 5  # Of `mujoco.mjtGeom`.
_FREE, _HINGE = 0, 3  # Of `mujoco.mjtJoint`.
_SKY, _GROUND, _GRID = (222, 232, 244), (226, 222, 212), (196, 192, 182)
_OUTLINE, _SHADOW = (62, 68, 82), (204, 200, 190)
_OVERSAMPLING = 2  # For smooth edges.
_METRES_IN_VIEW, _METRES_OF_GROUND = 3.1, 5


def can_sketch(env: Any) -> bool:
    """Whether it is a MuJoCo environment with rounded parts only, as Gymnasium's walkers and pendulums are."""
    shapes = getattr(getattr(env, "model", None), "geom_type", None)
    return shapes is not None and set(shapes.tolist()) <= {_PLANE, _SPHERE, _CAPSULE, _CYLINDER}


def sketch(env: Any) -> np.ndarray:
    """The scene from the side, or from above if it turns only on the ground. The view follows a body that travels."""
    model, data = env.model, env.data
    parts: list[int] = np.flatnonzero(model.geom_type != _PLANE).tolist()
    is_free = _FREE in model.jnt_type
    is_flat = not is_free and (model.jnt_axis[model.jnt_type == _HINGE, 2] == 1).all()
    tilt = 90 if is_flat else 25 if is_free else 8
    if not model.jnt_limited[0] and model.jnt_type[0] != _HINGE:
        canvas = _Canvas(np.array([*data.subtree_com[1, :2], _METRES_IN_VIEW / 4]), _METRES_IN_VIEW, tilt)
        canvas.ground()
        for part in parts:
            canvas.capsule(_ends(model, data, part) * (1, 1, 0), model.geom_size[part, 0] / 2, _SHADOW)
    else:
        canvas = _Canvas(np.zeros(3), 3 * model.geom_rbound[parts].max(), tilt)
    for part in sorted(parts, key=lambda part: -canvas.depth(data.geom_xpos[part])):
        ends, radius = _ends(model, data, part), model.geom_size[part, 0]
        canvas.capsule(ends, radius, _OUTLINE, margin=_OVERSAMPLING)
        canvas.capsule(ends, radius, tuple((255 * model.geom_rgba[part, :3]).astype(int).tolist()))
    return np.array(canvas.picture.reduce(_OVERSAMPLING))


class _Canvas:
    """A parallel projection that shows `span` metres from top to bottom, looking down by `tilt` degrees."""

    def __init__(self, centre: np.ndarray, span: float, tilt: float) -> None:
        self.picture = Image.new("RGB", (_OVERSAMPLING * SIZE[0], _OVERSAMPLING * SIZE[1]), _SKY)
        self._pen, self._centre, self._scale = ImageDraw.Draw(self.picture), centre, self.picture.height / span
        sin, cos = math.sin(math.radians(tilt)), math.cos(math.radians(tilt))
        self._view = np.array([[1, 0, 0], [0, -sin, -cos], [0, cos, -sin]])

    def depth(self, point: np.ndarray) -> float:
        return float(self._view[2] @ point)

    def ground(self) -> None:
        """A line every metre shows the motion."""
        (x, y, _), far = self._centre, _METRES_OF_GROUND
        self._pen.rectangle((0, self._pixel((x, y + far, 0))[1], *self.picture.size), _GROUND)
        for offset in range(-far, far):
            along = [(round(x) + offset, y + side, 0) for side in (-9 * far, far)]
            across = [(x + side, round(y) + offset, 0) for side in (-far, far)]
            for line in (along, across):
                self._pen.line(list(map(self._pixel, line)), _GRID, _OVERSAMPLING)

    def capsule(self, ends: np.ndarray, radius: float, colour: tuple[int, ...], margin: int = 0) -> None:
        points, reach = list(map(self._pixel, ends)), radius * self._scale + margin
        self._pen.line(points, colour, round(2 * reach))
        for x, y in points:
            self._pen.ellipse((x - reach, y - reach, x + reach, y + reach), colour)

    def _pixel(self, point: Any) -> tuple[float, float]:
        x, y, _ = self._view @ (point - self._centre) * self._scale
        return x + self.picture.width / 2, y + self.picture.height / 2


def _ends(model: Any, data: Any, part: int) -> np.ndarray:
    half_length = 0 if model.geom_type[part] == _SPHERE else model.geom_size[part, 1]
    return data.geom_xpos[part] + np.outer((-half_length, half_length), data.geom_xmat[part, 2::3])
