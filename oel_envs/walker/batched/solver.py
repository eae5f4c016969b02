"""One step of all lanes, from known contacts: velocities, then motion, then corrections of position."""

import numpy as np

from oel_envs.walker.batched.contacts import (
    newest_first,
    prepare_contact,
    solve_contact_position,
    solve_contact_velocity,
)
from oel_envs.walker.batched.joints import prepare_joint, solve_joint_position, solve_joint_velocity
from oel_envs.walker.batched.layout import (
    CHILD,
    FRICTION,
    INVERSE_INERTIA,
    INVERSE_MASS,
    JOINT_ORDER,
    ONE,
    PARENT,
    PART_ORDER,
    PARTS,
    SLOP,
    TIME_STEP,
    ZERO,
    Lanes,
    Record,
    f32,
    kernel,
)
from oel_envs.walker.batched.motion import coast, place
from oel_envs.walker.batched.simd import padded
from oel_envs.walker.model import VELOCITY_ITERATIONS

_CORRECTION_SHARE, _SETTLED_DEPTH = f32(0.2), f32(3 * SLOP)


@kernel
def move(lanes: Lanes, used: int) -> None:
    bodies, joints, contacts, counts = lanes.bodies, lanes.joints, lanes.contacts, lanes.counts
    _orient(bodies, used)
    for part in PART_ORDER:
        for index in newest_first(counts[part]):
            _prepare_contacts(contacts[part, index], bodies[part], part, used)
    for joint in JOINT_ORDER:
        prepare_joint(joints[joint], bodies[PARENT[joint]], bodies[CHILD[joint]], joint, used)

    for _ in range(VELOCITY_ITERATIONS):
        for joint in JOINT_ORDER:
            solve_joint_velocity(joints[joint], bodies[PARENT[joint]], bodies[CHILD[joint]], joint, used)
        for part in PART_ORDER:
            for index in newest_first(counts[part]):
                _solve_velocities(contacts[part, index], bodies[part], part, used)

    for part in range(PARTS):
        _coast(bodies[part], used)


@kernel
def correct_positions(lanes: Lanes, used: int, iterations: int) -> None:
    """A lane stops being active as soon as it has settled, so that its result does not depend on its neighbours."""
    bodies, joints, contacts, counts = lanes.bodies, lanes.joints, lanes.contacts, lanes.counts
    progress = lanes.progress[0]
    for _ in range(iterations):
        for part in PART_ORDER:
            for index in newest_first(counts[part]):
                _solve_positions(contacts[part, index], bodies[part], part, progress, used)
        for joint in JOINT_ORDER:
            solve_joint_position(joints[joint], bodies[PARENT[joint]], bodies[CHILD[joint]], joint, progress, used)
        if not _retire_settled(progress, used):
            break
    _orient(bodies, used)


@kernel
def _orient(bodies: np.ndarray, used: int) -> None:
    for part in range(PARTS):
        body = bodies[part]
        for lane in range(padded(used)):
            place(body, lane, body.x[lane], body.y[lane], body.angle[lane])


@kernel
def _prepare_contacts(contact: Record, body: Record, part: int, used: int) -> None:
    mass, inertia = INVERSE_MASS[part], INVERSE_INERTIA[part]
    for lane in range(padded(used)):
        prepare_contact(contact, body, lane, mass, inertia)


@kernel
def _solve_velocities(contact: Record, body: Record, part: int, used: int) -> None:
    mass, inertia, friction = INVERSE_MASS[part], INVERSE_INERTIA[part], FRICTION[part]
    for lane in range(padded(used)):
        solve_contact_velocity(contact, body, lane, mass, inertia, friction)


@kernel
def _coast(body: Record, used: int) -> None:
    for lane in range(padded(used)):
        coast(body, lane, TIME_STEP)


@kernel
def _solve_positions(contact: Record, body: Record, part: int, progress: Record, used: int) -> None:
    mass, inertia = INVERSE_MASS[part], INVERSE_INERTIA[part]
    for lane in range(padded(used)):
        depth = solve_contact_position(contact, body, lane, mass, inertia, progress.active[lane] * _CORRECTION_SHARE)
        progress.unsettled[lane] += ONE if depth > _SETTLED_DEPTH else ZERO


@kernel
def _retire_settled(progress: Record, used: int) -> int:
    """Return how many lanes stay active."""
    remaining = 0
    for lane in range(padded(used)):
        progress.active[lane] *= ONE if progress.unsettled[lane] > ZERO else ZERO
        progress.unsettled[lane] = ZERO
        remaining += progress.active[lane] > ZERO
    return remaining
