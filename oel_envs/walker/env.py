"""`oel/Walker-v0` and `oel/WalkerCppn-v0`."""

import math
from types import MappingProxyType
from typing import Any

import numpy as np
from gymnasium import spaces

from oel_envs.levels import Fixed, LevelEnv, LevelSpace
from oel_envs.levels.space import LevelLike
from oel_envs.walker import model
from oel_envs.walker.course import Course
from oel_envs.walker.cppn_space import CppnSpace
from oel_envs.walker.episodes import Episodes, EpisodeSettings
from oel_envs.walker.space import WalkerSpace

_MOVING = np.ones(1, bool)
_STUDENT = {
    "memory": "none",
    "memory_size": 128,
    "encoder_size": 128,
    "head_size": 48,
    "sees_last_action": False,
    "action_repeat": 3,
    "update_every": 96,
    "learning_rate": 0.004,
    "weight_decay": 0.03,
    "discount": 0.993,
    "gae_lambda": 0.85,
    "entropy": 0.006,
    "reward_floor": -5.0,  # A fall's full -100 teaches a walker to stand still.
    "epochs": 1,
    "minibatches": 8,
    "levels": 256,
    "steps_per_level": 1152,
}


class WalkerEnv(EpisodeSettings, LevelEnv):
    """Walk Gymnasium's BipedalWalker over a course of POET (Wang et al., 2019).

    ## Actions and observations
    BipedalWalker's: four motors from -1 to 1; 14 numbers about the body, and 10 lidar distances.
    ## Rewards and episode end
    Distance pays, and tilt and torque cost. A fall pays -100 and terminates. The finish terminates, and is a success
    with a return of at least 230. Running out of steps truncates.
    ## Levels
    The level's seed fixes the terrain, and the reset's seed only the first push. `start_jitter` also moves the
    start by up to that many metres. Other keywords go to the level space.
    """

    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": model.STEPS_PER_SECOND}  # noqa: RUF012
    evaluation_kwargs = MappingProxyType({"backend": "box2d", "start_jitter": 0.0})
    # Without jitter, a policy learns a first step that only the last digits of one backend allow.
    training_kwargs = MappingProxyType({"backend": "batched", "start_jitter": 0.02})
    recommended = MappingProxyType(_STUDENT)
    solved_return = model.SOLVED_RETURN
    space_type: type[LevelSpace] = WalkerSpace
    max_roughness = Fixed("level_space.max_roughness")
    max_pit_gap = Fixed("level_space.max_pit_gap")
    max_stump_height = Fixed("level_space.max_stump_height")
    max_stair_height = Fixed("level_space.max_stair_height")
    max_stair_steps = Fixed("level_space.max_stair_steps")

    def __init__(
        self,
        max_steps: int = 2000,
        level: LevelLike | None = None,
        render_mode: str | None = None,
        backend: str = "box2d",
        start_jitter: float = 0.0,
        **space_kwargs: Any,
    ) -> None:
        super().__init__(self.space_type(**space_kwargs), max_steps=max_steps, level=level, render_mode=render_mode)
        self.action_space = spaces.Box(-1, 1, (4,), np.float32)
        hull, leg = [math.pi, 5, 5, 5], [math.pi, 5, math.pi, 5, 5]
        high = np.array(hull + 2 * leg + 10 * [1], np.float32)
        low = -high
        low[[8, 13]] = 0  # The feet's flags.
        self.observation_space = spaces.Box(low, high)
        self.episodes = Episodes(1, backend, start_jitter)

    @property
    def x_position(self) -> float:
        """The hull's distance from the course's left edge, in metres."""
        return self.episodes.physics.poses(0)[model.HULL][0]

    def start(self, level: Course) -> np.ndarray:
        self.episodes.start(0, level, self.np_random)
        return self.episodes.physics.observe()[0]

    def advance(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool]:
        rewards, terminated, is_success = self.episodes.step(action[None], _MOVING)
        return self.episodes.physics.observe()[0], rewards[0], terminated[0], is_success[0]

    def draw(self) -> np.ndarray:
        return self.episodes.draw(0)


class WalkerCppnEnv(WalkerEnv):
    """The same walker on the CPPN courses of Enhanced POET (Wang et al., 2020)."""

    space_type = CppnSpace
    max_mutations = Fixed("level_space.max_mutations")
