"""Contacts between a part and the terrain, which pushes and grips. Each function treats one contact in one lane."""

from oel_envs.walker.batched.layout import HALF, SKIN, SLOP, ZERO, Record, f32, inline
from oel_envs.walker.batched.motion import clamp, cos_sin, rotate

_MAX_CORRECTION = f32(0.2)


@inline
def newest_first(count: int) -> range:
    """Box2D solves a part's newest contact first: when walking, the rightmost. A first footfall depends on it."""
    return range(count - 1, -1, -1)


@inline
def _locate(contact: Record, body: Record, lane: int, cos: float, sin: float) -> tuple[float, ...]:
    """The normal out of the terrain, the arm from the part's centre to the point, and the distance to the face."""
    face_x, face_y, point_x, point_y = (
        contact.face_x[lane],
        contact.face_y[lane],
        contact.point_x[lane],
        contact.point_y[lane],
    )
    x, y, part_has_face = body.x[lane], body.y[lane], contact.part_has_face[lane] > ZERO
    turned_x, turned_y = rotate(cos, sin, face_x if part_has_face else point_x, face_y if part_has_face else point_y)
    normal_x, normal_y = (-turned_x if part_has_face else face_x), (-turned_y if part_has_face else face_y)
    arm_x, arm_y = (point_x - x if part_has_face else turned_x), (point_y - y if part_has_face else turned_y)
    along = normal_x * arm_x + normal_y * arm_y
    distance = (-along if part_has_face else along + normal_x * x + normal_y * y) - contact.face_offset[lane]
    return normal_x, normal_y, arm_x, arm_y, distance


@inline
def _kick(contact: Record, body: Record, lane: int, mass: float, inertia: float, push: float, grip: float) -> None:
    body.vx[lane] += mass * (push * contact.normal_x[lane] + grip * contact.normal_y[lane])
    body.vy[lane] += mass * (push * contact.normal_y[lane] - grip * contact.normal_x[lane])
    body.spin[lane] += inertia * (push * contact.push_arm[lane] + grip * contact.grip_arm[lane])


@inline
def prepare_contact(contact: Record, body: Record, lane: int, mass: float, inertia: float) -> None:
    """Work out what stays fixed during the velocity iterations, and apply the last step's impulses again.

    `mass` and `inertia` are the part's inverses. An unused contact gets no mass, and so never acts.
    """
    normal_x, normal_y, arm_x, arm_y, distance = _locate(contact, body, lane, body.cos[lane], body.sin[lane])
    midway = HALF * (distance if contact.part_has_face[lane] > ZERO else -distance)  # Impulses act between the shapes.
    arm_x, arm_y = arm_x + midway * normal_x, arm_y + midway * normal_y
    push_arm, grip_arm = arm_x * normal_y - arm_y * normal_x, -arm_x * normal_x - arm_y * normal_y
    contact.normal_x[lane], contact.normal_y[lane] = normal_x, normal_y
    contact.push_arm[lane], contact.grip_arm[lane] = push_arm, grip_arm
    contact.push_mass[lane] = contact.used[lane] / (mass + inertia * push_arm * push_arm)
    contact.grip_mass[lane] = contact.used[lane] / (mass + inertia * grip_arm * grip_arm)
    _kick(contact, body, lane, mass, inertia, contact.push[lane], contact.grip[lane])


@inline
def solve_contact_velocity(
    contact: Record, body: Record, lane: int, mass: float, inertia: float, friction: float
) -> float:
    """Friction first, then the push. Return how much the impulses changed."""
    normal_x, normal_y, push_arm, grip_arm = (
        contact.normal_x[lane],
        contact.normal_y[lane],
        contact.push_arm[lane],
        contact.grip_arm[lane],
    )
    vx, vy, spin, old_push, old_grip = (
        body.vx[lane],
        body.vy[lane],
        body.spin[lane],
        contact.push[lane],
        contact.grip[lane],
    )
    sliding, strongest = vx * normal_y - vy * normal_x + spin * grip_arm, friction * old_push
    contact.grip[lane] = grip = clamp(old_grip - contact.grip_mass[lane] * sliding, -strongest, strongest)
    rising = vx * normal_x + vy * normal_y + (spin + inertia * grip_arm * (grip - old_grip)) * push_arm
    push = old_push - contact.push_mass[lane] * rising
    contact.push[lane] = push = push if push > ZERO else ZERO
    _kick(contact, body, lane, mass, inertia, push - old_push, grip - old_grip)
    return abs(push - old_push) + abs(grip - old_grip)


@inline
def solve_contact_position(
    contact: Record, body: Record, lane: int, mass: float, inertia: float, share: float
) -> float:
    """Undo `share` of the overlap, and return how deep it was."""
    cos, sin = cos_sin(body.angle[lane])
    normal_x, normal_y, arm_x, arm_y, distance = _locate(contact, body, lane, cos, sin)
    depth, arm = contact.used[lane] * (SKIN - distance), arm_x * normal_y - arm_y * normal_x
    impulse = clamp(share * (depth - SLOP), ZERO, _MAX_CORRECTION) / (mass + inertia * arm * arm)
    body.x[lane] += mass * impulse * normal_x
    body.y[lane] += mass * impulse * normal_y
    body.angle[lane] += inertia * impulse * arm
    return depth
