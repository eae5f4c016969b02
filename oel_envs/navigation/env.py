"""`oel/Navigation-v0` and `oel/NavigationTeam-v0`."""

from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.errors import check_float, check_int
from oel_envs.levels import Fixed, World
from oel_envs.navigation.level import NavigationLevel
from oel_envs.navigation.lidar import POINTS_PER_METRE, RANGE, beam_directions, scan
from oel_envs.navigation.rules import MAX_TURN_RATE, drive, observe, settle
from oel_envs.navigation.space import NavigationSpace
from oel_envs.navigation.state import STATE, load_level, paths

MAX_BEAMS = 4096
KEYS = {"up": (1, 0), "left": (0, -MAX_TURN_RATE), "right": (0, MAX_TURN_RATE), "down": (0, 0)}


class _Robots(World[NavigationLevel]):
    """What the two environments share."""

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 20}  # noqa: RUF012
    state_type = STATE
    # These let minima become vector instructions. None of them changes the rounding.
    compile_options = MappingProxyType({"fastmath": {"nnan", "nsz"}})
    draws_whole_level = True
    recommended = MappingProxyType(
        {
            "action_repeat": 4,
            "update_every": 128,
            "discount": 0.985,
            "gae_lambda": 0.9,
            "epochs": 1,
            "minibatches": 4,
            "encoder_size": 96,
            "memory_size": 64,
            "levels": 128,
            "learning_rate": 0.012,
            "entropy": 0.01,
        }
    )
    num_robots, size, fill = Fixed("level_space.num_robots"), Fixed("level_space.size"), Fixed("level_space.fill")
    beams, own_share = Fixed(), Fixed()

    def __init__(self, space: NavigationSpace, beams: int, own_share: float, **kwargs: Any) -> None:
        self.beams = check_int("beams", beams, 2, MAX_BEAMS)
        self.own_share = check_float("own_share", own_share, 0, 1)
        self.directions = beam_directions(self.beams)
        super().__init__(space, **kwargs)

    def robot_spaces(self) -> tuple[spaces.Box, spaces.Box]:
        """The observations and the actions of one robot."""
        highest = np.array([*[0.5] * self.beams, 0.5, 1, 0.5, 1, 0.5], np.float32)
        slowest, fastest = np.array([[0, -np.pi / 6], [1, np.pi / 6]], np.float32)
        return spaces.Box(-highest, highest), spaces.Box(slowest, fastest)

    def load(self, level: NavigationLevel, state: Any, rng: np.random.Generator) -> None:
        load_level(level, state)

    def draw(self) -> np.ndarray:
        from oel_envs.navigation.drawing import Picture

        assert self.level is not None
        picture, robots = Picture(self.level.is_wall), self.state["robots"][: self.num_robots]
        for number, (robot, path) in enumerate(zip(robots, paths(self.state), strict=True)):
            x, y = robot["x"], robot["y"]
            if not (robot["arrived"] or robot["crashed"]):
                picture.beams(
                    number,
                    x,
                    y,
                    robot["heading"],
                    scan(self.state, number, self.directions, RANGE)[: self.beams] / POINTS_PER_METRE,
                )
            picture.path(number, [*path, (x, y)])
            picture.goal(number, robot["goal_x"], robot["goal_y"])
        for number, robot in enumerate(robots):
            picture.body(number, robot["x"], robot["y"], robot["heading"], robot["crashed"] and not robot["arrived"])
        return picture.pixels()


class NavigationEnv(_Robots):
    """Drive a robot with a lidar to its goal, under the rules of JaxNav (Rutherford et al., 2024).

    ## Actions and observations
    An action is the wanted speed (m/s) and turn rate (rad/s). In a step of 0.1 s each moves at most 0.1 towards it.
    The robot sees the ranges of its `beams`, its speed and turn rate, the goal's distance and bearing, and a 0.
    ## Rewards and episode end
    Coming within 0.3 m of the goal pays 4, and touching a wall costs 4; both terminate. Any other step pays 0.25 for
    each metre of approach. Every step costs 0.01, and 0.1 more if a beam reads 0.4 m or less.
    ## Levels
    Any `NavigationLevel` with one robot can be pinned. Otherwise each reset samples a `size` x `size` map, of which
    less than `fill` is wall. It may have no path.
    """

    def __init__(
        self, beams: int = 200, size: int = 11, fill: float = 0.6, max_steps: int = 500, **kwargs: Any
    ) -> None:
        super().__init__(NavigationSpace(1, size, fill), beams, 0.5, max_steps=max_steps, **kwargs)
        self.observation_space, self.action_space = self.robot_spaces()

    @staticmethod
    def rule(state: Any, action: np.ndarray, directions: np.ndarray) -> tuple[float, bool, bool]:
        drive(state, 0, action[0], action[1])
        reward, robot = settle(state, directions), state["robots"][0]
        return reward, robot["arrived"] or robot["crashed"], robot["arrived"]

    @staticmethod
    def see(state: Any, out: np.ndarray, directions: np.ndarray, own_share: float) -> None:
        observe(state, 0, directions, own_share, out)

    def keys(self) -> dict[str, Any]:
        return {key: np.array(action, np.float32) for key, action in KEYS.items()}


class NavigationTeamEnv(_Robots):
    """`num_robots` robots in one map, each as in `NavigationEnv`. They see each other, and must not touch.

    ## Rewards and episode end
    A robot gets `own_share` of its own reward, and the rest from the team's mean; it sees that share, less 0.5, in
    place of the 0. Each ends by itself, and stays as an obstacle: one that has arrived brakes, and one that has crashed
    stops dead. Their collisions and nearness still count in the mean.
    """

    recommended = MappingProxyType(_Robots.recommended | {"minibatches": 8, "learning_rate": 0.008, "entropy": 0.005})

    def __init__(
        self,
        num_robots: int = 4,
        beams: int = 200,
        own_share: float = 0.5,
        size: int = 11,
        fill: float = 0.6,
        max_steps: int = 500,
        **kwargs: Any,
    ) -> None:
        super().__init__(NavigationSpace(num_robots, size, fill), beams, own_share, max_steps=max_steps, **kwargs)
        self.set_team(self.num_robots, *self.robot_spaces())

    @staticmethod
    def rule(state: Any, actions: np.ndarray, agents: Any, directions: np.ndarray, own_share: float) -> None:
        for number in range(len(actions)):
            drive(state, number, actions[number, 0], actions[number, 1])
        mean = settle(state, directions)
        for number in range(len(actions)):
            robot = state["robots"][number]
            agents.rewards[number] = own_share * robot["reward"] + (1 - own_share) * mean
            agents.terminated[number] = robot["arrived"] or robot["crashed"]
            agents.successes[number] = robot["arrived"]

    @staticmethod
    def see(state: Any, out: np.ndarray, directions: np.ndarray, own_share: float) -> None:
        for number in range(len(out)):
            observe(state, number, directions, own_share, out[number])

    def keys(self) -> dict[str, Any]:
        """The keys steer the first robot that is still playing, while the others wait."""
        is_steered = np.arange(self.num_robots) == self.agents.playing.argmax()
        return {key: np.outer(is_steered, action).astype(np.float32) for key, action in KEYS.items()}
