"""The maze's rules, compiled. The single environment is a batch of one, and the path search moves as they do.

A batch is two tables with a row for each maze: its cell bytes, and the `STATE_SIZE` integers named below. Kernels
index the tables and never slice them, since counting references to a slice costs more than a step.
"""

import numpy as np

from oel_envs.compiled import inline, kernel
from oel_envs.grids.gridworld import AGENTS, FORWARD, STEPS_X, STEPS_Y, TURN_LEFT, TURN_RIGHT
from oel_envs.maze.cells import CODES, FLOOR, GOAL, WALL

ACTION_COUNTS = (3, 7)
X, Y, DIRECTION, STEPS, MAX_STEPS, WIDTH, HEIGHT, START_X, START_Y, START_DIRECTION = range(STATE_SIZE := 10)
_AGENT_BYTES = tuple(AGENTS.encode())
_TYPE_AND_COLOUR = CODES[:, 0] + 256 * CODES[:, 1].astype(np.uint16)  # One look-up for both; the state is 0.
_unsigned = np.uint64  # Spares Numba's check for a negative index.


@inline
def move(cells: np.ndarray, maze: int, width: int, x: int, y: int, direction: int, action: int) -> tuple[int, int, int]:
    """Where an action leaves the agent. The border keeps it on the grid."""
    # Arithmetic in place of branches, which a policy's random actions would defeat.
    step_x, step_y = STEPS_X[direction], STEPS_Y[direction]
    advances = (action == FORWARD) & (cells[maze, (y + step_y) * width + x + step_x] != WALL)
    turn = (action == TURN_RIGHT) - (action == TURN_LEFT)
    return x + advances * step_x, y + advances * step_y, (direction + turn) & 3


@kernel
def load(cells: np.ndarray, states: np.ndarray, maze: int, text: bytes, width: int, max_steps: int) -> None:
    """Store a level, given as its rows joined, with floor under the agent. Then start it."""
    for place in range(len(text)):
        cell = cells[maze, place] = text[place]
        if (cell != WALL) & (cell != FLOOR) & (cell != GOAL):
            states[maze, START_Y], states[maze, START_X] = divmod(place, width)
            states[maze, START_DIRECTION], cells[maze, place] = CODES[cell, 2], FLOOR
    states[maze, MAX_STEPS], states[maze, WIDTH], states[maze, HEIGHT] = max_steps, width, len(text) // width
    restart(states, maze)


@kernel
def restart(states: np.ndarray, maze: int) -> None:
    states[maze, X], states[maze, Y] = states[maze, START_X], states[maze, START_Y]
    states[maze, DIRECTION], states[maze, STEPS] = states[maze, START_DIRECTION], 0


@inline
def step(cells: np.ndarray, states: np.ndarray, maze: int, action: int) -> float:
    """Take one action in place, and return the reward. It is 0 unless the goal was reached."""
    width = states[maze, WIDTH]
    x, y, direction = move(cells, maze, width, states[maze, X], states[maze, Y], states[maze, DIRECTION], action)
    states[maze, X], states[maze, Y], states[maze, DIRECTION] = x, y, direction
    states[maze, STEPS] += 1
    is_on_goal = cells[maze, y * width + x] == GOAL
    return 1 - 0.9 * min(states[maze, STEPS] / states[maze, MAX_STEPS], 1.0) if is_on_goal else 0.0


@inline
def observe(cells: np.ndarray, states: np.ndarray, maze: int, images: np.ndarray, size: int) -> None:
    """Write the view into flat, zeroed `images`. As in Minigrid, the agent is at [size // 2, size - 1]."""
    x, y, direction = states[maze, X], states[maze, Y], states[maze, DIRECTION]
    width, height = states[maze, WIDTH], states[maze, HEIGHT]
    # For the axis ahead and the one to the right: the agent's place, the last place, the stride and the sense.
    is_vertical = direction & 1
    ahead, right = x + is_vertical * (y - x), y + is_vertical * (x - y)
    last_ahead, last_right = width - 1 + is_vertical * (height - width), height - 1 + is_vertical * (width - height)
    stride_ahead, stride_right = 1 + is_vertical * (width - 1), width - is_vertical * (width - 1)
    sense_ahead, sense_right = 1 - (direction & 2), 1 - ((direction + 1) & 2)
    for across in range(size):
        # The border is wall, so clamping makes all that lies beyond it read as wall.
        line = min(max(right + (across - size // 2) * sense_right, 0), last_right) * stride_right
        for depth in range(size):
            place = line + min(max(ahead + (size - 1 - depth) * sense_ahead, 0), last_ahead) * stride_ahead
            cell = FLOOR if (across == size // 2) & (depth == size - 1) else cells[maze, _unsigned(place)]
            pixel = 3 * ((maze * size + across) * size + depth)
            code = _TYPE_AND_COLOUR[_unsigned(cell)]
            images[_unsigned(pixel)], images[_unsigned(pixel + 1)] = code & 255, code >> 8


@kernel
def step_batch(
    cells: np.ndarray,
    states: np.ndarray,
    actions: np.ndarray,
    moving: np.ndarray,
    rewards: np.ndarray,
    terminated: np.ndarray,
    truncated: np.ndarray,
) -> None:
    for maze in range(len(states)):
        if moving[maze]:
            rewards[maze] = step(cells, states, maze, actions[maze])
            terminated[maze], truncated[maze] = rewards[maze] != 0, states[maze, STEPS] >= states[maze, MAX_STEPS]


@kernel
def observe_batch(cells: np.ndarray, states: np.ndarray, images: np.ndarray, directions: np.ndarray) -> None:
    size, flat = images.shape[1], images.reshape(-1)
    for maze in range(len(states)):
        directions[maze] = states[maze, DIRECTION]
    if size == 5:  # With the usual size as a constant, the compiler unrolls the view.
        for maze in range(len(states)):
            observe(cells, states, maze, flat, 5)
    else:
        for maze in range(len(states)):
            observe(cells, states, maze, flat, size)


@kernel
def step_first(cells: np.ndarray, states: np.ndarray, action: int, image: np.ndarray) -> float:
    """Step the first maze, unless the action is negative, and write its view."""
    reward = step(cells, states, 0, action) if action >= 0 else 0.0
    observe(cells, states, 0, image.reshape(-1), len(image))
    return reward


@kernel
def scatter(blank: np.ndarray, interior: np.ndarray, draws: np.ndarray, cells: np.ndarray) -> None:
    """Fill `cells` with a random maze. Uniform `draws` place the agent, its direction, the goal and each wall."""
    for place in range(len(blank)):
        cells[place] = blank[place]
    for wall in range(3, len(draws)):
        cells[interior[int(draws[wall] * len(interior))]] = WALL
    free, count = np.empty(len(interior), np.int64), 0
    for place in interior:
        free[count] = place
        count += cells[place] == FLOOR
    if count < 2:
        free, count = interior, len(interior)
    agent, goal = int(draws[0] * count), int(draws[2] * (count - 1))
    cells[free[agent]], cells[free[goal + (goal >= agent)]] = _AGENT_BYTES[int(draws[1] * 4)], GOAL


@kernel
def fewest_actions(cells: np.ndarray, width: int, x: int, y: int, direction: int) -> int:
    """Breadth-first search over the first maze's positions and directions. Return 0 if the goal is out of reach."""
    seen = np.zeros(4 * cells.size, np.bool_)
    queue = np.empty(4 * cells.size, np.int32)
    queue[0] = 4 * (y * width + x) + direction
    seen[queue[0]] = True
    head, tail, depth = 0, 1, 0
    while head < tail:
        depth += 1
        frontier, head = queue[head:tail], tail
        for pose in frontier:
            for action in range(3):
                x, y, direction = move(cells, 0, width, pose // 4 % width, pose // 4 // width, pose % 4, action)
                if cells[0, y * width + x] == GOAL:
                    return depth
                reached = 4 * (y * width + x) + direction
                if not seen[reached]:
                    seen[reached] = True
                    queue[tail] = reached
                    tail += 1
    return 0
