"""One step of a batch. Moving walkers are packed into the lanes anew each time, so that idle ones cost nothing."""

from typing import NamedTuple

import numpy as np

from oel_envs.walker.batched.collision import find_contacts, note_touches
from oel_envs.walker.batched.impacts import resolve_impacts
from oel_envs.walker.batched.layout import (
    INVERSE_MASS,
    JOINTS,
    LANES,
    ONE,
    PARTS,
    SPEEDS,
    TIME_STEP,
    ZERO,
    f32,
    inline,
    kernel,
)
from oel_envs.walker.batched.motion import place
from oel_envs.walker.batched.senses import hull_origin, observe
from oel_envs.walker.batched.solver import solve
from oel_envs.walker.model import (
    DISTANCE_REWARD,
    FALL_REWARD,
    FINISH_X,
    GRAVITY,
    HULL,
    MAX_TORQUE,
    TILT_COST,
    TORQUE_COST,
)

_FALL_PER_STEP = f32(GRAVITY) * TIME_STEP
_SANE = f32(1e5)


class State(NamedTuple):
    """A row for each walker."""

    walkers: np.ndarray
    parts: np.ndarray
    joints: np.ndarray
    courses: np.ndarray
    shapes: np.ndarray
    observations: np.ndarray


class Scratch(NamedTuple):
    bodies: np.ndarray
    joints: np.ndarray
    contacts: np.ndarray
    counts: np.ndarray
    progress: np.ndarray
    lidar: np.ndarray
    outlines: np.ndarray


@kernel
def step(
    state: State,
    scratch: Scratch,
    members: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    fell: np.ndarray,
    finished: np.ndarray,
) -> None:
    """Step the walkers numbered in `members`. A new one takes the first, idle step that belongs to its reset."""
    for first in range(0, len(members), LANES):
        used = min(LANES, len(members) - first)
        _clear(scratch, used)
        for lane in range(used):
            _pack(state, scratch, members[first + lane], lane, actions)
        solve(scratch.bodies, scratch.joints, scratch.contacts, scratch.counts, scratch.progress[0])
        for lane in range(used):
            member = members[first + lane]
            is_sane = _unpack(state, scratch, member, lane)
            walker, hull = state.walkers[member], state.parts[member, HULL]
            if is_sane:
                observe(
                    state.courses[member],
                    state.shapes[member],
                    state.parts[member],
                    scratch.lidar[0],
                    state.observations[member],
                )
            x, _ = hull_origin(hull)
            before, walker.potential = walker.potential, DISTANCE_REWARD * x - TILT_COST * abs(hull.angle)
            walker.fell |= hull.touched_shapes != 0 or not is_sane
            if not walker.is_new:
                effort = (
                    abs(actions[member, 0])
                    + abs(actions[member, 1])
                    + abs(actions[member, 2])
                    + abs(actions[member, 3])
                )
                fell[member], finished[member] = walker.fell or x < 0, is_sane and x > FINISH_X
                rewards[member] = FALL_REWARD if fell[member] else walker.potential - before - TORQUE_COST * effort
            walker.is_new, walker.push = False, ZERO


@inline
def _clear(scratch: Scratch, used: int) -> None:
    """Leave nothing of the lanes' last walkers, not even a NaN that a factor of 0 would not cancel."""
    for part in range(PARTS):
        scratch.contacts[part, : scratch.counts[part]].view(np.float32)[:] = ZERO
        scratch.counts[part] = 0
    if used < LANES:
        scratch.bodies.view(np.float32)[:] = ZERO
        scratch.joints.view(np.float32)[:] = ZERO
    for lane in range(LANES):
        scratch.progress[0].active[lane] = ONE if lane < used else ZERO


@inline
def _pack(state: State, scratch: Scratch, member: int, lane: int, actions: np.ndarray) -> None:
    """Copy a walker into a lane, with gravity applied, its contacts found and its motors set."""
    walker, course, shapes = state.walkers[member], state.courses[member], state.shapes[member]
    for number in range(PARTS):
        part, body, contacts = state.parts[member, number], scratch.bodies[number], scratch.contacts[number]
        place(body, lane, part.x, part.y, part.angle)
        body.vx[lane], body.vy[lane], body.spin[lane] = part.vx, part.vy + _FALL_PER_STEP, part.spin
        pose = part.x, part.y, body.cos[lane], body.sin[lane]
        count, touched = find_contacts(course, shapes, scratch.outlines[number], pose, contacts, lane)
        note_touches(part, touched)
        for index in range(count):
            contact = contacts[index]
            for old in range(part.contacts):
                if part.keys[old] == contact.key[lane]:
                    contact.push[lane], contact.grip[lane] = part.pushes[old], part.grips[old]
        part.contacts, scratch.counts[number] = count, max(count, scratch.counts[number])
    walker.fell |= state.parts[member, HULL].contacts > 0
    scratch.bodies[HULL].vx[lane] += TIME_STEP * INVERSE_MASS[HULL] * walker.push
    for number in range(JOINTS):
        kept, joint = state.joints[member, number], scratch.joints[number]
        joint.impulse_x[lane], joint.impulse_y[lane], joint.side[lane] = kept.impulse_x, kept.impulse_y, kept.side
        joint.limit_impulse[lane], joint.motor_impulse[lane] = kept.limit_impulse, kept.motor_impulse
        action = ZERO if walker.is_new else actions[member, number]
        joint.motor_speed[lane] = SPEEDS[number] * np.sign(action)
        joint.max_motor_impulse[lane] = TIME_STEP * MAX_TORQUE * abs(action)


@inline
def _unpack(state: State, scratch: Scratch, member: int, lane: int) -> bool:
    """Resolve a lane's impacts and copy it back. If its physics blew up, leave the walker as it was and say so."""
    total = ZERO
    for number in range(PARTS):
        body = scratch.bodies[number]
        total += abs(body.x[lane]) + abs(body.y[lane]) + abs(body.angle[lane]) + abs(body.vx[lane]) + abs(body.vy[lane])
    if not total < _SANE:
        return False
    course, shapes, spare_contacts = state.courses[member], state.shapes[member], scratch.contacts[PARTS]
    for number in range(PARTS):
        part, body = state.parts[member, number], scratch.bodies[number]
        for index in range(part.contacts):
            contact = scratch.contacts[number, index]
            part.keys[index], part.pushes[index], part.grips[index] = (
                contact.key[lane],
                contact.push[lane],
                contact.grip[lane],
            )
        resolve_impacts(course, shapes, scratch.outlines[number], part, number, body, spare_contacts, lane)
        part.x, part.y, part.angle = body.x[lane], body.y[lane], body.angle[lane]
        part.vx, part.vy, part.spin = body.vx[lane], body.vy[lane], body.spin[lane]
    for number in range(JOINTS):
        kept, joint = state.joints[member, number], scratch.joints[number]
        kept.impulse_x, kept.impulse_y, kept.side = joint.impulse_x[lane], joint.impulse_y[lane], joint.side[lane]
        kept.limit_impulse, kept.motor_impulse = joint.limit_impulse[lane], joint.motor_impulse[lane]
    return True
