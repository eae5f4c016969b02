"""A memory of where an agent has been, worked out from nothing but its own observations and actions."""

from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.compiled import kernel
from oel_envs.grids.gridworld import FORWARD, STEPS_X, STEPS_Y
from oel_envs.maze.cells import CODES, WALL, image_space
from oel_envs.maze.kernel import ACTION_COUNTS

MAZE_ACTIONS = [spaces.Discrete(count) for count in ACTION_COUNTS]
SIDE = 128  # The record wraps round, so cells this far apart share an entry.
NEAR = 9  # The 3x3 cells around the agent.
MOST_VISITS = np.iinfo(np.uint16).max
_VISITS, _ORDER = range(2)  # Of a cell: how often it was entered, and how many cells were found before it.
_X, _Y, _FOUND = range(3)  # Of an agent.
_WALL_TYPE = CODES[WALL, 0]


class Trail:
    """The cells that each of `count` agents has entered in this episode, by dead reckoning from its start."""

    size = 3 * NEAR
    """Numbers that `write` gives for each agent."""

    def __init__(self, count: int) -> None:
        # One more row and column: with strides that are powers of two, all agents' starts would compete in the cache.
        self._cells = np.zeros((count, SIDE + 1, SIDE + 1, 2), np.uint16)
        self._agents = np.zeros((count, 3), np.int64)
        self._cells[:, 0, 0, _VISITS] = 1

    @staticmethod
    def fits(observation_space: spaces.Space, action_space: spaces.Space) -> bool:
        """Whether these are the maze's observations and actions, with any size of view."""
        if not isinstance(observation_space, spaces.Dict) or action_space not in MAZE_ACTIONS:
            return False
        side = (observation_space.get("image", action_space).shape or (0,))[0]
        return side >= 3 and dict(observation_space) == {"image": image_space(side), "direction": spaces.Discrete(4)}

    def forget(self, members: np.ndarray) -> None:
        self._cells[members], self._agents[members] = 0, 0
        self._cells[members, 0, 0, _VISITS] = 1

    def write(self, observations: Any, out: np.ndarray) -> None:
        """Three 3x3 pictures around each agent, in rows from behind it to ahead of it, and from its left to its right.

        They say whether a cell was entered; how much more often than the agent's own cell; and whether it was found
        before (-1) or after (1) that cell. Comparisons look the same in long episodes as in short ones.
        """
        _read(self._cells, self._agents, self._directions(observations), out)

    def follow(self, observations: Any, actions: np.ndarray) -> None:
        """Move the agents whose action, given what they see, takes them forward."""
        images = np.asarray(observations["image"])
        is_open = images[..., images.shape[-2] // 2, -2, 0].ravel() != _WALL_TYPE
        _advance(self._cells, self._agents, self._directions(observations), is_open & (actions.ravel() == FORWARD))

    def _directions(self, observations: Any) -> np.ndarray:
        # The kernels check no index.
        return np.asarray(observations["direction"], np.int64).reshape(len(self._agents)) % 4


@kernel
def _read(cells: np.ndarray, agents: np.ndarray, directions: np.ndarray, out: np.ndarray) -> None:
    for agent in range(len(agents)):
        x, y = agents[agent, _X], agents[agent, _Y]
        step_x, step_y = STEPS_X[directions[agent]], STEPS_Y[directions[agent]]
        own_visits, own_order = np.int64(cells[agent, x, y, _VISITS]), np.int64(cells[agent, x, y, _ORDER])
        for place in range(NEAR):
            ahead, right = place // 3 - 1, place % 3 - 1
            near_x, near_y = (x + ahead * step_x - right * step_y) % SIDE, (y + ahead * step_y + right * step_x) % SIDE
            visits = np.int64(cells[agent, near_x, near_y, _VISITS])
            order = np.int64(cells[agent, near_x, near_y, _ORDER])
            out[agent, place] = entered = visits > 0
            out[agent, NEAR + place] = entered * min(max(int(visits - own_visits), -2), 2) / 2
            out[agent, 2 * NEAR + place] = entered * np.sign(order - own_order)


@kernel
def _advance(cells: np.ndarray, agents: np.ndarray, directions: np.ndarray, moving: np.ndarray) -> None:
    for agent in moving.nonzero()[0]:
        x = agents[agent, _X] = (agents[agent, _X] + STEPS_X[directions[agent]]) % SIDE
        y = agents[agent, _Y] = (agents[agent, _Y] + STEPS_Y[directions[agent]]) % SIDE
        if cells[agent, x, y, _VISITS] == 0:
            agents[agent, _FOUND] += 1
            cells[agent, x, y, _ORDER] = agents[agent, _FOUND]
        cells[agent, x, y, _VISITS] = min(cells[agent, x, y, _VISITS] + 1, MOST_VISITS)
