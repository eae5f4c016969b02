"""The kernel's data: what is kept for each walker, the scratch space of the lanes, and constant tables."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from oel_envs import compiled
from oel_envs.walker import model
from oel_envs.walker.batched.simd import REGISTER

LANES = 2 * REGISTER
PARTS, JOINTS = len(model.PARTS), len(model.JOINTS)
MAX_CONTACTS = 6
"""Contact points for each part. A foot in the corner of two obstacles and the ground has about five."""
MAX_SHAPES = 320
"""Edges and boxes in a course. Stairs without a break would make 250."""
RAYS = REGISTER  # The ten rays, padded.

# A lone Python float would turn a whole expression into float64, and halve its speed.
f32: Callable[[Any], float] = np.float32  # type: ignore[assignment]
ZERO, HALF, ONE, HUGE = f32(0), f32(0.5), f32(1), f32(1e30)
TIME_STEP = f32(1 / model.STEPS_PER_SECOND)
SLOP, ANGULAR_SLOP = f32(0.005), f32(np.radians(2))
SKIN = f32(0.02)
"""Box2D wraps each shape in a skin of 0.01 m, so two shapes touch at this distance."""

Record = Any  # One element of a structured array.
# The kernels allocate nothing, and counting references to their views of arrays would take an eighth of the time.
kernel = partial(compiled.kernel, fastmath={"contract"}, _nrt=False)
inline = partial(kernel, forceinline=True)


# Kept between steps. Positions are those of each part's centre of mass.
PART = np.dtype(
    [
        *((name, np.float32) for name in ("x", "y", "angle", "vx", "vy", "spin")),
        ("touched_shapes", np.uint64),  # One bit for each shape, by its number modulo 64.
        ("flag", np.bool_),
        ("contacts", np.int32),
        ("keys", np.int32, (MAX_CONTACTS,)),
        ("pushes", np.float32, (MAX_CONTACTS,)),
        ("grips", np.float32, (MAX_CONTACTS,)),
    ],
    align=True,
)
JOINT = np.dtype([(name, np.float32) for name in ("impulse_x", "impulse_y", "limit_impulse", "motor_impulse", "side")])
WALKER = np.dtype(
    [("potential", np.float64), ("push", np.float32), ("is_new", np.bool_), ("fell", np.bool_)], align=True
)


def _lanes(names: str) -> np.dtype:
    return np.dtype([(name, np.float32, (LANES,)) for name in names.split()])


# Scratch: one value in each field for each lane. `side` is 1 at a joint's lower limit, -1 at its upper, else 0.
BODY_LANES = _lanes("x y angle cos sin vx vy spin old_x old_y old_angle")
JOINT_LANES = _lanes(
    "impulse_x impulse_y limit_impulse motor_impulse side motor_speed max_motor_impulse "
    "parent_x parent_y child_x child_y mass_xx mass_xy mass_yy couple_x couple_y limit_mass"
)
# A contact is a point against a face. The face is the terrain's, in world coordinates, and the point the part's, in
# its own; or the reverse, if `part_has_face`. The other fields serve the velocity solver.
CONTACT_LANES = _lanes(
    "used key part_has_face face_x face_y face_offset point_x point_y "
    "normal_x normal_y push_arm grip_arm push_mass grip_mass push grip"
)
PROGRESS_LANES = _lanes("active unsettled")
LIDAR = np.dtype([("shares", np.float32, (RAYS,))])


class Lanes(NamedTuple):
    """Up to `LANES` walkers in the middle of a step."""

    members: np.ndarray
    bodies: np.ndarray
    joints: np.ndarray
    contacts: np.ndarray
    counts: np.ndarray
    """For each part, the most contacts that any lane uses."""
    progress: np.ndarray


# A convex polygon, anticlockwise, with each face's outward normal. An edge has two corners and two faces.
SHAPE = np.dtype(
    [
        *((name, np.float32) for name in ("left", "right", "bottom", "top")),
        ("corners", np.int32),
        *((name, np.float32, (5,)) for name in ("x", "y", "normal_x", "normal_y")),
    ]
)
# How many shapes a course has, and for each column of the ground the first shape that reaches into it.
COURSE = np.dtype([("shapes", np.int32), ("first_shapes", np.int32, (model.POINTS,))])


def make_shapes(outlines: np.ndarray) -> np.ndarray:
    """Shapes from an array (shape, corner, x and y)."""
    shapes, corners = np.zeros(len(outlines), SHAPE), outlines.shape[1]
    sides = np.roll(outlines, -1, 1) - outlines
    sides /= np.linalg.norm(sides, axis=2, keepdims=True)
    shapes["corners"] = corners
    shapes["x"][:, :corners], shapes["y"][:, :corners] = outlines[..., 0], outlines[..., 1]
    shapes["normal_x"][:, :corners], shapes["normal_y"][:, :corners] = sides[..., 1], -sides[..., 0]
    (shapes["left"], shapes["bottom"]), (shapes["right"], shapes["top"]) = outlines.min(1).T, outlines.max(1).T
    return shapes


def _mass_properties(part: model.Part) -> tuple[float, ...]:
    """Inverse mass, inverse inertia and centre, by the shoelace formulas."""
    here = np.array(part.outline)
    following = np.roll(here, -1, 0)
    crosses = here[:, 0] * following[:, 1] - here[:, 1] * following[:, 0]
    mass, centre = part.density * crosses.sum() / 2, crosses @ (here + following) / (3 * crosses.sum())
    inertia = part.density * crosses @ (here**2 + here * following + following**2).sum(1) / 12 - mass * centre @ centre
    return 1 / mass, 1 / inertia, *centre


_PROPERTIES = np.array([_mass_properties(part) for part in model.PARTS])
INVERSE_MASS, INVERSE_INERTIA = _PROPERTIES[:, 0].astype(np.float32), _PROPERTIES[:, 1].astype(np.float32)
CENTRES = _PROPERTIES[:, 2:].astype(np.float32)
FRICTION = np.sqrt([part.friction * model.GROUND_FRICTION for part in model.PARTS]).astype(np.float32)
OUTLINES = np.concatenate(
    [make_shapes(np.array([part.outline]) - centre) for part, centre in zip(model.PARTS, CENTRES, strict=True)]
)

PARENT, CHILD = (np.array([joint[end] for joint in model.JOINTS]) for end in (0, 1))
PARENT_ANCHORS = (np.array([joint.parent_anchor for joint in model.JOINTS]) - CENTRES[PARENT]).astype(np.float32)
CHILD_ANCHORS = (np.array([joint.child_anchor for joint in model.JOINTS]) - CENTRES[CHILD]).astype(np.float32)
REST_ANGLES = np.array(
    [model.PARTS[joint.child].angle - model.PARTS[joint.parent].angle for joint in model.JOINTS], np.float32
)
LIMITS = np.array([joint.limits for joint in model.JOINTS], np.float32)
SPEEDS = np.array([joint.speed for joint in model.JOINTS], np.float32)
OBSERVED_OFFSETS = np.array([joint.observed_offset for joint in model.JOINTS], np.float32)

# The order in which Box2D's search of the island meets them. The solver does not fully converge, so it matters.
JOINT_ORDER, PART_ORDER = (3, 2, 0, 1), (4, 3, 0, 1, 2)
