"""Continuous collision: a part that would sink into the terrain within a step is stopped where it first hits.

As in Box2D, the part then finishes the step alone, without its joints. Every footfall goes this way.
"""

import numpy as np

from oel_envs.walker.batched.collision import (
    Pose,
    bounds,
    clearance,
    clearest_face,
    find_contacts,
    first_shape,
    inverse,
    note_touches,
)
from oel_envs.walker.batched.contacts import (
    newest_first,
    prepare_contact,
    solve_contact_position,
    solve_contact_velocity,
)
from oel_envs.walker.batched.layout import (
    FRICTION,
    HALF,
    INVERSE_INERTIA,
    INVERSE_MASS,
    ONE,
    SLOP,
    TIME_STEP,
    ZERO,
    Record,
    f32,
    inline,
    kernel,
)
from oel_envs.walker.batched.motion import coast, cos_sin, place
from oel_envs.walker.model import VELOCITY_ITERATIONS

_MAX_IMPACTS, _MAX_SEARCHES, _POSITION_ITERATIONS = 9, 20, 20
_NEAREST, _FARTHEST = f32(0.75 * SLOP), f32(1.25 * SLOP)  # An impact is at a distance between these.
_CORRECTION_SHARE, _SETTLED_DEPTH, _SETTLED_IMPULSE = f32(0.75), f32(1.5 * SLOP), f32(1e-6)


@inline
def _state_at(body: Record, lane: int, time: float) -> tuple[float, float, float]:
    """Position and angle, from the old ones at time 0 to the present ones at time 1."""
    x, y, angle = body.old_x[lane], body.old_y[lane], body.old_angle[lane]
    return x + time * (body.x[lane] - x), y + time * (body.y[lane] - y), angle + time * (body.angle[lane] - angle)


@inline
def _pose_at(body: Record, lane: int, time: float) -> Pose:
    x, y, angle = _state_at(body, lane, time)
    cos, sin = cos_sin(angle)
    return x, y, cos, sin


@inline
def _clearance(shape: Record, outline: Record, part_has_face: bool, face: int, pose: Pose) -> float:
    return clearance(outline, face, shape, inverse(pose)) if part_has_face else clearance(shape, face, outline, pose)


@kernel
def _impact_time(shape: Record, outline: Record, body: Record, lane: int, pose: Pose, last_pose: Pose) -> float:
    """When the part first hits the shape; 1 if it does not, or if it overlaps it already."""
    time = ZERO
    for _ in range(_MAX_SEARCHES):
        face, distance = clearest_face(shape, outline, pose)
        if distance > _FARTHEST and clearance(shape, face, outline, last_pose) > _NEAREST:
            return ONE
        part_face, part_distance = clearest_face(outline, shape, inverse(pose))
        part_has_face = part_distance > distance
        if part_has_face:
            face, distance = part_face, part_distance
        if distance < _FARTHEST:
            return time if distance > ZERO else ONE
        # Advance to where this face stops separating the two; another may take over there.
        late, late_distance = ONE, _clearance(shape, outline, part_has_face, face, last_pose)
        if late_distance > _NEAREST:
            return ONE
        for search in range(_MAX_SEARCHES):
            middle = time + (late - time) * (HALF if search & 1 else (distance - SLOP) / (distance - late_distance))
            pose = _pose_at(body, lane, middle)
            found = _clearance(shape, outline, part_has_face, face, pose)
            if found <= _NEAREST:
                late, late_distance = middle, found
                continue
            time, distance = middle, found
            if found < _FARTHEST:
                break
    return ONE


@inline
def _first_impact(course: Record, shapes: np.ndarray, outline: Record, body: Record, lane: int) -> float:
    pose, last_pose = _pose_at(body, lane, ZERO), (body.x[lane], body.y[lane], body.cos[lane], body.sin[lane])
    before, after = bounds(outline, pose), bounds(outline, last_pose)
    left, right, bottom = min(before[0], after[0]), max(before[1], after[1]), min(before[2], after[2])
    earliest = ONE
    for number in range(first_shape(course, left), course.shapes):
        shape = shapes[number]
        if shape.left > right:
            break
        if shape.right >= left and shape.top >= bottom:
            earliest = min(earliest, _impact_time(shape, outline, body, lane, pose, last_pose))
    return earliest


@kernel
def resolve_impacts(
    course: Record,
    shapes: np.ndarray,
    outline: Record,
    part: Record,
    number: int,
    body: Record,
    contacts: np.ndarray,
    lane: int,
) -> None:
    """Redo the end of one part's step after each impact. `contacts` is scratch space."""
    mass, inertia, seconds_left = INVERSE_MASS[number], INVERSE_INERTIA[number], TIME_STEP
    for _ in range(_MAX_IMPACTS):
        time = _first_impact(course, shapes, outline, body, lane)
        if not time < ONE:
            return
        count, touched = find_contacts(course, shapes, outline, _pose_at(body, lane, time), contacts, lane)
        if count == 0:
            return
        note_touches(part, touched)
        body.x[lane], body.y[lane], body.angle[lane] = _state_at(body, lane, time)
        for _ in range(_POSITION_ITERATIONS):
            deepest = ZERO
            for index in newest_first(count):
                deepest = max(
                    deepest, solve_contact_position(contacts[index], body, lane, mass, inertia, _CORRECTION_SHARE)
                )
            if deepest <= _SETTLED_DEPTH:
                break
        place(body, lane, body.x[lane], body.y[lane], body.angle[lane])
        for index in newest_first(count):
            prepare_contact(contacts[index], body, lane, mass, inertia)
        for _ in range(VELOCITY_ITERATIONS):
            change = ZERO
            for index in newest_first(count):
                change += solve_contact_velocity(contacts[index], body, lane, mass, inertia, FRICTION[number])
            if change < _SETTLED_IMPULSE:
                break
        seconds_left *= ONE - time
        coast(body, lane, seconds_left)
