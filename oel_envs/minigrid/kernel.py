"""Minigrid's rules, compiled. The single environment is a batch of one, and the solver acts as they do.

A batch is two tables with a row for each grid: its cells inside an added border of wall, and the `STATE_SIZE`
integers named below. Kernels index the tables and never slice them, since a slice costs more than a step.
"""

import numpy as np

from oel_envs.compiled import inline, kernel
from oel_envs.grids.gridworld import DROP, FORWARD, PICK_UP, STEPS_X, STEPS_Y, TOGGLE, TURN_LEFT, TURN_RIGHT
from oel_envs.minigrid import cells as c

X, Y, DIRECTION, CARRIED, PICKUP_TOGGLES, STEPS, WIDTH, HEIGHT, VIEW = range(STATE_SIZE := 9)
STALE, OCCLUDED, SEE_THROUGH = range(3)  # What the stored view of a grid is. Many actions leave it as it was.
GOES_ON, WON, LOST = range(3)  # An action that sets off a mark has the outcome `mark >> 7`.
MAX_VIEW_SIZE = 61  # A row of the view is the bits of one integer.

# Sets of kinds, as bits.
WALKABLE = sum(1 << kind for kind in (c.EMPTY, c.FLOOR, c.OPEN_DOOR, c.GOAL, c.LAVA))
PORTABLE = sum(1 << kind for kind in c.PORTABLE)
_CLEAR = ~sum(1 << kind for kind in (c.WALL, c.CLOSED_DOOR, c.LOCKED_DOOR))
_PIXELS = c.CODES.astype(np.uint32) @ np.array([1, 1 << 8, 1 << 16], np.uint32)  # One look-up for all three codes.
_unsigned = np.uint64  # Spares Numba's check for a negative index.


@inline
def act(action: int, front: int, carried: int) -> tuple[bool, int, int, int]:
    """What an action does: whether the agent advances, the new cell in front, what it now carries, and the outcome."""
    kind, mark = front & c.KIND, front & c.MARK
    outcome = GOES_ON if mark == c.COMES_FIRST else mark >> 7
    if action == FORWARD and WALKABLE >> kind & 1:
        return True, front, carried, WON if kind == c.GOAL else LOST if kind == c.LAVA else outcome
    if action == PICK_UP and PORTABLE >> kind & 1 and not carried:
        return False, c.EMPTY, front, outcome
    if action == DROP and front == c.EMPTY:
        return False, carried, c.EMPTY, GOES_ON
    if action == TOGGLE:
        if kind == c.BOX:
            return False, front >> c.CONTENTS_SHIFT, carried, GOES_ON
        if kind == c.OPEN_DOOR:
            return False, front - kind + c.CLOSED_DOOR, carried, GOES_ON
        if kind == c.CLOSED_DOOR or (kind == c.LOCKED_DOOR and carried & c.LOOK == front & c.COLOUR | c.KEY):
            return False, front - kind + c.OPEN_DOOR, carried, outcome
    return False, front, carried, GOES_ON


@inline
def reward(steps: int, max_steps: int) -> float:
    """What a win pays."""
    return 1 - 0.9 * (steps / max_steps)


@inline
def is_waiting(cell: int) -> bool:
    """Whether this is a door that comes first and is still shut, which turns a win into a loss."""
    return cell & c.MARK == c.COMES_FIRST and cell & c.KIND != c.OPEN_DOOR


@kernel
def load(
    cells: np.ndarray,
    states: np.ndarray,
    grid: int,
    source: np.ndarray,
    x: int,
    y: int,
    direction: int,
    carried: int,
    pickup_toggles: bool,
) -> None:
    """Start an episode on a `Scene`, whose fields are the last arguments."""
    height, width = source.shape[0] + 2, source.shape[1] + 2
    for place in range(height * width):
        cells[grid, place] = c.GREY_WALL
    for row in range(height - 2):
        for column in range(width - 2):
            cells[grid, _unsigned((row + 1) * width + column + 1)] = source[row, column]
    states[grid, X], states[grid, Y], states[grid, DIRECTION], states[grid, STEPS] = x + 1, y + 1, direction, 0
    states[grid, CARRIED], states[grid, PICKUP_TOGGLES] = carried, pickup_toggles
    states[grid, WIDTH], states[grid, HEIGHT], states[grid, VIEW] = width, height, STALE


@inline
def step(cells: np.ndarray, states: np.ndarray, grid: int, action: int) -> int:
    """Take one action in place, and return its outcome."""
    direction, width = states[grid, DIRECTION], states[grid, WIDTH]
    x, y = states[grid, X] + STEPS_X[direction], states[grid, Y] + STEPS_Y[direction]
    if states[grid, PICKUP_TOGGLES] and action == PICK_UP:
        action = TOGGLE
    before = c.signed(cells[grid, y * width + x])
    advances, after, states[grid, CARRIED], outcome = act(action, before, states[grid, CARRIED])
    cells[grid, y * width + x] = after
    states[grid, VIEW] *= not ((action <= TURN_RIGHT) | advances | (after != before))
    if advances:
        states[grid, X], states[grid, Y] = x, y
    states[grid, DIRECTION] = (direction + (action == TURN_RIGHT) - (action == TURN_LEFT)) & 3
    states[grid, STEPS] += 1
    if outcome == WON:
        for place in range(width * states[grid, HEIGHT]):
            if is_waiting(cells[grid, place]):
                outcome = LOST
    return outcome


@inline
def _spread(seen: int, clear: int, size: int) -> int:
    """Minigrid's sight, for one row as bits: it runs sideways through clear cells, and lights all that they touch."""
    lit, reach = seen & clear, 1
    rightwards = leftwards = clear
    while reach < size:
        lit |= rightwards & lit << reach | leftwards & lit >> reach
        rightwards, leftwards = rightwards & rightwards << reach, leftwards & leftwards >> reach
        reach *= 2
    return lit | lit << 1 | lit >> 1


@inline
def observe(cells: np.ndarray, states: np.ndarray, grid: int, images: np.ndarray, size: int, see_through: bool) -> None:
    """Write the view into flat `images`. As in Minigrid, the agent is at [size // 2, size - 1]."""
    x, y, direction = states[grid, X], states[grid, Y], states[grid, DIRECTION]
    width, height, half = states[grid, WIDTH], states[grid, HEIGHT], size // 2
    # For the axis ahead and the one to the right: the agent's place, the last place, the stride and the sense.
    ahead, last_ahead, stride_ahead = (y, height - 1, width) if direction & 1 else (x, width - 1, 1)
    right, last_right, stride_right = (x, width - 1, 1) if direction & 1 else (y, height - 1, width)
    sense_ahead, sense_right = 1 - (direction & 2), 1 - ((direction + 1) & 2)
    first, seen = 3 * size * size * grid, 1 << half
    for at in range(first, first + 3 * size * size):
        images[_unsigned(at)] = 0
    for distance in range(size):
        # The border is wall, so clamping makes all that lies beyond it read as wall.
        line = min(max(ahead + distance * sense_ahead, 0), last_ahead) * stride_ahead
        clear = 0
        for across in range(size):
            place = line + min(max(right + (across - half) * sense_right, 0), last_right) * stride_right
            clear |= (_CLEAR >> (cells[grid, _unsigned(place)] & c.KIND) & 1) << across
        lit = -1 if see_through else _spread(seen, clear, size)
        for across in range(size):
            place = line + min(max(right + (across - half) * sense_right, 0), last_right) * stride_right
            pixel = _PIXELS[_unsigned(cells[grid, _unsigned(place)] & c.LOOK)] * ((seen | lit) >> across & 1)
            _write(images, first + 3 * (across * size + size - 1 - distance), pixel)
        seen = lit
        if not seen:
            break
    _write(images, first + 3 * (half * size + size - 1), _PIXELS[states[grid, CARRIED] & c.LOOK])


@inline
def _write(images: np.ndarray, at: int, pixel: int) -> None:
    images[_unsigned(at)], images[_unsigned(at + 1)], images[_unsigned(at + 2)] = pixel, pixel >> 8, pixel >> 16


@kernel
def step_batch(
    cells: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
    moving: np.ndarray,
    max_steps: int,
    rewards: np.ndarray,
    flags: np.ndarray,
) -> None:
    """The rows of `flags` are terminated, truncated and is_success."""
    for grid in range(len(states)):
        if moving[grid]:
            outcome = step(cells, states, grid, actions[grid])
            rewards[grid] = reward(states[grid, STEPS], max_steps) if outcome == WON else 0.0
            flags[0, grid], flags[2, grid] = outcome != GOES_ON, outcome == WON
            flags[1, grid] = states[grid, STEPS] >= max_steps


@kernel
def observe_batch(
    cells: np.ndarray, states: np.ndarray, see_through: bool, images: np.ndarray, directions: np.ndarray
) -> None:
    """Bring `images`, which are kept from step to step, up to date."""
    size, flat, wanted = images.shape[1], images.reshape(-1), SEE_THROUGH if see_through else OCCLUDED
    for grid in range(len(states)):
        if states[grid, VIEW] != wanted:
            if size == 7:  # With the usual size as a constant, the compiler unrolls the view.
                observe(cells, states, grid, flat, 7, see_through)
            else:
                observe(cells, states, grid, flat, size, see_through)
        states[grid, VIEW], directions[grid] = wanted, states[grid, DIRECTION]
