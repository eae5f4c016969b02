"""Hips and knees: hinges with a motor and two limits. Each function treats one joint in all lanes."""

import math

from oel_envs.walker.batched.layout import (
    ANGULAR_SLOP,
    CHILD,
    CHILD_ANCHORS,
    INVERSE_INERTIA,
    INVERSE_MASS,
    LIMITS,
    ONE,
    PARENT,
    PARENT_ANCHORS,
    REST_ANGLES,
    SLOP,
    ZERO,
    Record,
    f32,
    inline,
    kernel,
)
from oel_envs.walker.batched.motion import clamp, cos_sin, rotate
from oel_envs.walker.batched.simd import padded

_MAX_CORRECTION = f32(math.radians(8))


@inline
def _inverse_masses(number: int) -> tuple[float, float, float, float]:
    parent, child = PARENT[number], CHILD[number]
    return INVERSE_MASS[parent], INVERSE_INERTIA[parent], INVERSE_MASS[child], INVERSE_INERTIA[child]


@inline
def _anchors(number: int) -> tuple[float, float, float, float]:
    return PARENT_ANCHORS[number, 0], PARENT_ANCHORS[number, 1], CHILD_ANCHORS[number, 0], CHILD_ANCHORS[number, 1]


@inline
def _hinge_mass(masses: tuple[float, ...], ax: float, ay: float, bx: float, by: float) -> tuple[float, float, float]:
    """The symmetric matrix that turns a gap at the hinge into the impulse that closes it. a and b are the arms."""
    mass_a, inertia_a, mass_b, inertia_b = masses
    xx = mass_a + mass_b + inertia_a * ay * ay + inertia_b * by * by
    yy = mass_a + mass_b + inertia_a * ax * ax + inertia_b * bx * bx
    xy = -inertia_a * ax * ay - inertia_b * bx * by
    scale = ONE / (xx * yy - xy * xy)
    return yy * scale, -xy * scale, xx * scale


@inline
def _kick(
    joint: Record, parent: Record, child: Record, lane: int, masses: tuple[float, ...], x: float, y: float, twist: float
) -> None:
    """Apply an impulse at the hinge to the child, and its opposite to the parent."""
    mass_a, inertia_a, mass_b, inertia_b = masses
    parent.vx[lane] -= mass_a * x
    parent.vy[lane] -= mass_a * y
    parent.spin[lane] -= inertia_a * (joint.parent_x[lane] * y - joint.parent_y[lane] * x + twist)
    child.vx[lane] += mass_b * x
    child.vy[lane] += mass_b * y
    child.spin[lane] += inertia_b * (joint.child_x[lane] * y - joint.child_y[lane] * x + twist)


@kernel
def prepare_joint(joint: Record, parent: Record, child: Record, number: int, used: int) -> None:
    """Work out what stays fixed during the velocity iterations, and apply the last step's impulses again."""
    masses, anchors = _inverse_masses(number), _anchors(number)
    _, inertia_a, _, inertia_b = masses
    for lane in range(padded(used)):
        ax, ay = rotate(parent.cos[lane], parent.sin[lane], anchors[0], anchors[1])
        bx, by = rotate(child.cos[lane], child.sin[lane], anchors[2], anchors[3])
        joint.parent_x[lane], joint.parent_y[lane], joint.child_x[lane], joint.child_y[lane] = ax, ay, bx, by
        xx, xy, yy = _hinge_mass(masses, ax, ay, bx, by)
        joint.mass_xx[lane], joint.mass_xy[lane], joint.mass_yy[lane] = xx, xy, yy
        # A twist also opens the hinge. `couple` is the impulse that keeps it shut, for each unit of twist.
        open_x, open_y = -inertia_a * ay - inertia_b * by, inertia_a * ax + inertia_b * bx
        couple_x, couple_y = -(xx * open_x + xy * open_y), -(xy * open_x + yy * open_y)
        joint.couple_x[lane], joint.couple_y[lane] = couple_x, couple_y
        joint.limit_mass[lane] = ONE / (inertia_a + inertia_b + open_x * couple_x + open_y * couple_y)

        angle = child.angle[lane] - parent.angle[lane] - REST_ANGLES[number]
        side = ONE if angle <= LIMITS[number, 0] else -ONE if angle >= LIMITS[number, 1] else ZERO
        joint.limit_impulse[lane] *= ONE if side * joint.side[lane] > ZERO else ZERO
        joint.side[lane] = side
        twist = joint.motor_impulse[lane] + joint.limit_impulse[lane]
        _kick(joint, parent, child, lane, masses, joint.impulse_x[lane], joint.impulse_y[lane], twist)


@inline
def solve_joint_velocity(joint: Record, parent: Record, child: Record, number: int, used: int) -> None:
    """The motor first; then the hinge and the limit together."""
    masses = _inverse_masses(number)
    _, inertia_a, _, inertia_b = masses
    motor_mass = ONE / (inertia_a + inertia_b)
    for lane in range(padded(used)):
        old, strongest = joint.motor_impulse[lane], joint.max_motor_impulse[lane]
        lag = joint.motor_speed[lane] - (child.spin[lane] - parent.spin[lane])
        joint.motor_impulse[lane] = new = clamp(old + motor_mass * lag, -strongest, strongest)
        motor_twist = new - old
        spin_a, spin_b = parent.spin[lane] - inertia_a * motor_twist, child.spin[lane] + inertia_b * motor_twist

        gap_x = child.vx[lane] - parent.vx[lane] - spin_b * joint.child_y[lane] + spin_a * joint.parent_y[lane]
        gap_y = child.vy[lane] - parent.vy[lane] + spin_b * joint.child_x[lane] - spin_a * joint.parent_x[lane]
        couple_x, couple_y, old = joint.couple_x[lane], joint.couple_y[lane], joint.limit_impulse[lane]
        new = old - joint.limit_mass[lane] * (spin_b - spin_a + couple_x * gap_x + couple_y * gap_y)
        joint.limit_impulse[lane] = new = new if new * joint.side[lane] > ZERO else ZERO  # A limit only pushes back.
        twist = new - old
        x = couple_x * twist - joint.mass_xx[lane] * gap_x - joint.mass_xy[lane] * gap_y
        y = couple_y * twist - joint.mass_xy[lane] * gap_x - joint.mass_yy[lane] * gap_y
        joint.impulse_x[lane] += x
        joint.impulse_y[lane] += y
        _kick(joint, parent, child, lane, masses, x, y, twist + motor_twist)


@kernel
def solve_joint_position(
    joint: Record, parent: Record, child: Record, number: int, progress: Record, used: int
) -> None:
    """Turn the joint back within its limits and close the hinge, in the lanes that are still active."""
    masses, anchors = _inverse_masses(number), _anchors(number)
    mass_a, inertia_a, mass_b, inertia_b = masses
    motor_mass = ONE / (inertia_a + inertia_b)
    lowest, highest, rest = LIMITS[number, 0], LIMITS[number, 1], REST_ANGLES[number]
    for lane in range(padded(used)):
        active, side = progress.active[lane], joint.side[lane]
        beyond = side * ((lowest if side > ZERO else highest) - (child.angle[lane] - parent.angle[lane] - rest))
        twist = active * motor_mass * side * clamp(beyond - ANGULAR_SLOP, ZERO, _MAX_CORRECTION)
        angle_a, angle_b = parent.angle[lane] - inertia_a * twist, child.angle[lane] + inertia_b * twist

        (cos_a, sin_a), (cos_b, sin_b) = cos_sin(angle_a), cos_sin(angle_b)
        ax, ay = rotate(cos_a, sin_a, anchors[0], anchors[1])
        bx, by = rotate(cos_b, sin_b, anchors[2], anchors[3])
        gap_x, gap_y = child.x[lane] + bx - parent.x[lane] - ax, child.y[lane] + by - parent.y[lane] - ay
        xx, xy, yy = _hinge_mass(masses, ax, ay, bx, by)
        x, y = -active * (xx * gap_x + xy * gap_y), -active * (xy * gap_x + yy * gap_y)
        parent.x[lane] -= mass_a * x
        parent.y[lane] -= mass_a * y
        parent.angle[lane] = angle_a - inertia_a * (ax * y - ay * x)
        child.x[lane] += mass_b * x
        child.y[lane] += mass_b * y
        child.angle[lane] = angle_b + inertia_b * (bx * y - by * x)
        is_loose = (gap_x * gap_x + gap_y * gap_y > SLOP * SLOP) | (beyond > ANGULAR_SLOP)
        progress.unsettled[lane] += ONE if is_loose else ZERO
