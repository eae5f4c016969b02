"""Finding where one part of one walker touches the terrain, by separating axes.

`shapes` is one course's terrain, sorted from left to right. A pose is a part's (x, y, cos, sin).
"""

import numpy as np

from oel_envs.walker.batched.layout import HUGE, MAX_CONTACTS, ONE, SKIN, ZERO, Record, f32, inline, kernel
from oel_envs.walker.batched.motion import clamp, rotate
from oel_envs.walker.model import POINTS, SPACING

Pose = tuple[float, float, float, float]
_PER_COLUMN = f32(1 / SPACING)
_LAST_COLUMN = f32(POINTS - 1)
_FAVOUR, _MARGIN = f32(0.98), f32(0.001)  # The terrain's face wins a near tie, so that contacts do not flicker.


@inline
def first_shape(course: Record, x: float) -> int:
    """A shape's number such that none before it reaches as far right as `x`."""
    return course.first_shapes[int(clamp(x * _PER_COLUMN, ZERO, _LAST_COLUMN))]


@inline
def bounds(outline: Record, pose: Pose) -> tuple[float, float, float, float]:
    """Left, right, bottom and top of all that the part could touch."""
    x, y, cos, sin = pose
    wide, tall = max(outline.right, -outline.left), max(outline.top, -outline.bottom)
    across, up = abs(cos) * wide + abs(sin) * tall + SKIN, abs(sin) * wide + abs(cos) * tall + SKIN
    return x - across, x + across, y - up, y + up


@inline
def inverse(pose: Pose) -> Pose:
    """The pose of the terrain as the part sees it."""
    x, y = rotate(pose[2], -pose[3], -pose[0], -pose[1])
    return x, y, pose[2], -pose[3]


@inline
def clearance(owner: Record, face: int, other: Record, pose: Pose) -> float:
    """How far `other`, standing at `pose` in the owner's frame, is in front of one of the owner's faces."""
    normal_x, normal_y = owner.normal_x[face], owner.normal_y[face]
    seen_x, seen_y = rotate(pose[2], -pose[3], normal_x, normal_y)
    nearest = HUGE
    for corner in range(other.corners):
        nearest = min(nearest, seen_x * other.x[corner] + seen_y * other.y[corner])
    return nearest + normal_x * (pose[0] - owner.x[face]) + normal_y * (pose[1] - owner.y[face])


@inline
def clearest_face(owner: Record, other: Record, pose: Pose) -> tuple[int, float]:
    best_face, best = 0, -HUGE
    for face in range(owner.corners):
        distance = clearance(owner, face, other, pose)
        if distance > best:
            best_face, best = face, distance
    return best_face, best


@kernel
def find_contacts(
    course: Record, shapes: np.ndarray, outline: Record, pose: Pose, contacts: np.ndarray, lane: int
) -> tuple[int, np.uint64]:
    """Fill the first of `contacts` in this lane. Return their number, and a bit for each shape that is touched."""
    left, right, bottom, top = bounds(outline, pose)
    count, touched = 0, np.uint64(0)
    for number in range(first_shape(course, left), course.shapes):
        shape = shapes[number]
        if shape.left > right:
            break
        if shape.right < left or shape.top < bottom or shape.bottom > top:
            continue
        face, distance = clearest_face(shape, outline, pose)
        if distance > SKIN:
            continue
        part_face, part_distance = clearest_face(outline, shape, inverse(pose))
        if part_distance > SKIN:
            continue
        before, overhang = count, SKIN if shape.corners > 2 else ZERO
        if part_distance > _FAVOUR * distance + _MARGIN:
            count = _clip(outline, part_face, shape, inverse(pose), overhang, True, number, contacts, lane, count)
        else:
            count = _clip(shape, face, outline, pose, overhang, False, number, contacts, lane, count)
        if count > before:
            touched |= np.uint64(1) << np.uint64(number & 63)
    return count, touched


@inline
def _clip(
    owner: Record,
    face: int,
    other: Record,
    pose: Pose,
    overhang: float,
    part_has_face: bool,
    shape_number: int,
    contacts: np.ndarray,
    lane: int,
    count: int,
) -> int:
    """Cut the other shape's most opposed side to the face's length, and make contacts of its ends if they touch."""
    normal_x, normal_y = rotate(pose[2], -pose[3], owner.normal_x[face], owner.normal_y[face])
    side, most_opposed = 0, HUGE
    for candidate in range(other.corners):
        facing = normal_x * other.normal_x[candidate] + normal_y * other.normal_y[candidate]
        if facing < most_opposed:
            side, most_opposed = candidate, facing
    side_end, face_end = (side + 1) % other.corners, (face + 1) % owner.corners

    # From here on, in the other's frame: where the face starts, and how far along it each end of the side lies.
    start_x, start_y = rotate(pose[2], -pose[3], owner.x[face] - pose[0], owner.y[face] - pose[1])
    length = (owner.y[face_end] - owner.y[face]) * owner.normal_x[face] - (
        owner.x[face_end] - owner.x[face]
    ) * owner.normal_y[face]
    first = (other.y[side] - start_y) * normal_x - (other.x[side] - start_x) * normal_y
    last = (other.y[side_end] - start_y) * normal_x - (other.x[side_end] - start_x) * normal_y
    if max(first, last) < -overhang or min(first, last) > length + overhang:
        return count
    for corner, along in ((side, first), (side_end, last)):
        x, y, kept = other.x[corner], other.y[corner], clamp(along, -overhang, length + overhang)
        if kept != along:
            share = (kept - first) / (last - first)
            x = other.x[side] + share * (other.x[side_end] - other.x[side])
            y = other.y[side] + share * (other.y[side_end] - other.y[side])
        if count < MAX_CONTACTS and normal_x * (x - start_x) + normal_y * (y - start_y) <= SKIN:
            contact = contacts[count]
            contact.used[lane], contact.part_has_face[lane] = ONE, part_has_face
            contact.face_x[lane], contact.face_y[lane] = owner.normal_x[face], owner.normal_y[face]
            contact.face_offset[lane] = owner.normal_x[face] * owner.x[face] + owner.normal_y[face] * owner.y[face]
            contact.point_x[lane], contact.point_y[lane], contact.push[lane], contact.grip[lane] = x, y, ZERO, ZERO
            # Names the features that meet, so that the next step can find this contact's impulses.
            contact.key[lane] = (((shape_number * 2 + part_has_face) * 2 + (kept != along)) * 8 + face) * 8 + corner
            count += 1
    return count


@inline
def note_touches(part: Record, touched: np.uint64) -> None:
    """BipedalWalker's flag follows the latest event. Box2D reports old contacts last, and it is those that end."""
    if part.touched_shapes & ~touched:
        part.flag = False
    elif touched & ~part.touched_shapes:
        part.flag = True
    part.touched_shapes = touched
