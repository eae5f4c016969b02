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
    Lanes,
    f32,
    inline,
    kernel,
)
from oel_envs.walker.batched.motion import cos_sin
from oel_envs.walker.batched.senses import hull_origin, observe
from oel_envs.walker.batched.solver import correct_positions, move
from oel_envs.walker.model import (
    DISTANCE_REWARD,
    FALL_REWARD,
    FEET,
    FINISH_X,
    GRAVITY,
    HULL,
    MAX_TORQUE,
    POSITION_ITERATIONS,
    TILT_COST,
    TORQUE_COST,
)

_FALL_PER_STEP = f32(GRAVITY) * TIME_STEP
_SANE = f32(1e5)
_QUICK_ITERATIONS = 3
"""Most walkers settle within these. The stragglers seldom do at all, so they are gathered to share the rest."""


class State(NamedTuple):
    """A row for each walker."""

    walkers: np.ndarray
    parts: np.ndarray
    joints: np.ndarray
    courses: np.ndarray
    shapes: np.ndarray
    observations: np.ndarray


class Scratch(NamedTuple):
    lanes: Lanes
    stragglers: Lanes
    lidar: np.ndarray
    outlines: np.ndarray
    contacts: np.ndarray
    """Everyone's, as `touch` found them. `LANES` walkers share a row."""


class Outcome(NamedTuple):
    rewards: np.ndarray
    fell: np.ndarray
    finished: np.ndarray


@kernel
def touch(state: State, scratch: Scratch, members: np.ndarray, crowding: np.ndarray) -> None:
    """Find the contacts of `members`, with their last impulses, and give like `crowding` to those with like numbers."""
    for place_in_line, member in enumerate(members):
        course, shapes, parts = state.courses[member], state.shapes[member], state.parts[member]
        lane, total = member % LANES, 0
        for number in range(PARTS):
            part, contacts = parts[number], scratch.contacts[member // LANES, number]
            pose = part.x, part.y, *cos_sin(part.angle)
            count, touched = find_contacts(course, shapes, scratch.outlines[number], pose, contacts, lane)
            note_touches(part, touched)
            for index in range(count):
                contact = contacts[index]
                for old in range(part.contacts):
                    if part.keys[old] == contact.key[lane]:
                        contact.push[lane], contact.grip[lane] = part.pushes[old], part.grips[old]
            part.contacts, total = count, total + count
        state.walkers[member].fell |= parts[HULL].contacts > 0
        left, right = parts[FEET[0]].contacts, parts[FEET[1]].contacts
        crowding[place_in_line] = 8 * (max(left, right) + 2 * (total - left - right)) + left


@kernel
def step(state: State, scratch: Scratch, members: np.ndarray, actions: np.ndarray, outcome: Outcome) -> None:
    """Step the walkers numbered in `members`, after `touch`. A new one takes the idle step of its reset."""
    lanes, stragglers, waiting = scratch.lanes, scratch.stragglers, 0
    for first in range(0, len(members), LANES):
        used = min(LANES, len(members) - first)
        _clear(lanes, used)
        for lane in range(used):
            _pack(state, scratch, members[first + lane], lane, actions)
        move(lanes, used)
        correct_positions(lanes, used, _QUICK_ITERATIONS)
        for lane in range(used):
            if lanes.progress[0].active[lane]:
                if not waiting:
                    _clear(stragglers, 0)
                _copy_lane(state, lanes, lane, stragglers, waiting)
                waiting += 1
            else:
                _finish(state, scratch, lanes, lane, actions, outcome)
            if waiting == LANES or (waiting and first + lane + 1 == len(members)):
                correct_positions(stragglers, waiting, POSITION_ITERATIONS - _QUICK_ITERATIONS)
                for straggler in range(waiting):
                    _finish(state, scratch, stragglers, straggler, actions, outcome)
                waiting = 0


@kernel
def _clear(lanes: Lanes, used: int) -> None:
    """Leave nothing of the lanes' last walkers, not even a NaN that a factor of 0 would not cancel."""
    for part in range(PARTS):
        lanes.contacts[part, : lanes.counts[part]].view(np.float32)[:] = ZERO
        lanes.counts[part] = 0
    if used < LANES:
        lanes.bodies.view(np.float32)[:] = ZERO
        lanes.joints.view(np.float32)[:] = ZERO
    lanes.progress[0].active[:] = ZERO


@inline
def _copy_lane(state: State, source: Lanes, lane: int, target: Lanes, free_lane: int) -> None:
    member = source.members[lane]
    target.members[free_lane] = member
    target.progress[0].active[free_lane] = ONE
    _copy_column(source.bodies.view(np.float32), lane, target.bodies.view(np.float32), free_lane)
    _copy_column(source.joints.view(np.float32), lane, target.joints.view(np.float32), free_lane)
    _copy_contacts(state.parts[member], source.contacts, lane, target, free_lane)


@inline
def _copy_contacts(parts: np.ndarray, contacts: np.ndarray, lane: int, target: Lanes, free_lane: int) -> None:
    for part in range(PARTS):
        count = parts[part].contacts
        if count:
            target.counts[part] = max(count, target.counts[part])
            own = contacts[part, :count].view(np.float32)
            _copy_column(own, lane, target.contacts[part].view(np.float32), free_lane)


@inline
def _copy_column(source: np.ndarray, lane: int, target: np.ndarray, free_lane: int) -> None:
    for field in range(0, len(source), LANES):
        target[field + free_lane] = source[field + lane]


@inline
def _finish(state: State, scratch: Scratch, lanes: Lanes, lane: int, actions: np.ndarray, outcome: Outcome) -> None:
    member = lanes.members[lane]
    is_sane = _unpack(state, lanes, scratch.outlines, member, lane)
    walker, hull = state.walkers[member], state.parts[member, HULL]
    if is_sane:
        course, shapes = state.courses[member], state.shapes[member]
        observe(course, shapes, state.parts[member], scratch.lidar[0], state.observations[member])
    x, _ = hull_origin(hull)
    before, walker.potential = walker.potential, DISTANCE_REWARD * x - TILT_COST * abs(hull.angle)
    walker.fell |= hull.touched_shapes != 0 or not is_sane
    if not walker.is_new:
        effort = abs(actions[member, 0]) + abs(actions[member, 1]) + abs(actions[member, 2]) + abs(actions[member, 3])
        fell = walker.fell or x < 0
        outcome.fell[member], outcome.finished[member] = fell, is_sane and x > FINISH_X
        outcome.rewards[member] = FALL_REWARD if fell else walker.potential - before - TORQUE_COST * effort
    walker.is_new, walker.push = False, ZERO


@inline
def _pack(state: State, scratch: Scratch, member: int, lane: int, actions: np.ndarray) -> None:
    """Copy a walker into a lane, with gravity applied and its motors set."""
    walker, lanes = state.walkers[member], scratch.lanes
    lanes.members[lane], lanes.progress[0].active[lane] = member, ONE
    for number in range(PARTS):
        part, body = state.parts[member, number], lanes.bodies[number]
        body.x[lane], body.y[lane], body.angle[lane] = part.x, part.y, part.angle
        body.vx[lane], body.vy[lane], body.spin[lane] = part.vx, part.vy + _FALL_PER_STEP, part.spin
    _copy_contacts(state.parts[member], scratch.contacts[member // LANES], member % LANES, lanes, lane)
    lanes.bodies[HULL].vx[lane] += TIME_STEP * INVERSE_MASS[HULL] * walker.push
    for number in range(JOINTS):
        kept, joint = state.joints[member, number], lanes.joints[number]
        joint.impulse_x[lane], joint.impulse_y[lane], joint.side[lane] = kept.impulse_x, kept.impulse_y, kept.side
        joint.limit_impulse[lane], joint.motor_impulse[lane] = kept.limit_impulse, kept.motor_impulse
        action = ZERO if walker.is_new else actions[member, number]
        joint.motor_speed[lane] = SPEEDS[number] * np.sign(action)
        joint.max_motor_impulse[lane] = TIME_STEP * MAX_TORQUE * abs(action)


@inline
def _unpack(state: State, lanes: Lanes, outlines: np.ndarray, member: int, lane: int) -> bool:
    """Resolve a lane's impacts and copy it back. If its physics blew up, leave the walker as it was and say so."""
    total = ZERO
    for number in range(PARTS):
        body = lanes.bodies[number]
        total += abs(body.x[lane]) + abs(body.y[lane]) + abs(body.angle[lane]) + abs(body.vx[lane]) + abs(body.vy[lane])
    if not total < _SANE:
        return False
    course, shapes, spare_contacts = state.courses[member], state.shapes[member], lanes.contacts[PARTS]
    for number in range(PARTS):
        part, body = state.parts[member, number], lanes.bodies[number]
        for index in range(part.contacts):
            contact = lanes.contacts[number, index]
            part.keys[index], part.pushes[index], part.grips[index] = (
                contact.key[lane],
                contact.push[lane],
                contact.grip[lane],
            )
        resolve_impacts(course, shapes, outlines[number], part, number, body, spare_contacts, lane)
        part.x, part.y, part.angle = body.x[lane], body.y[lane], body.angle[lane]
        part.vx, part.vy, part.spin = body.vx[lane], body.vy[lane], body.spin[lane]
    for number in range(JOINTS):
        kept, joint = state.joints[member, number], lanes.joints[number]
        kept.impulse_x, kept.impulse_y, kept.side = joint.impulse_x[lane], joint.impulse_y[lane], joint.side[lane]
        kept.limit_impulse, kept.motor_impulse = joint.limit_impulse[lane], joint.motor_impulse[lane]
    return True
