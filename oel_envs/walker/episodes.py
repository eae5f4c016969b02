"""Episodes of a batch of walkers, on either physics backend."""

from functools import lru_cache
from typing import Any

import numpy as np

from oel_envs.errors import check_choice, check_float, require_extra
from oel_envs.levels import Fixed
from oel_envs.walker import model
from oel_envs.walker.course import Course
from oel_envs.walker.drawing import draw_view
from oel_envs.walker.terrain import Terrain

BACKENDS = ("box2d", "batched")


class Episodes:
    def __init__(self, count: int, backend: str, start_jitter: float) -> None:
        check_choice("backend", backend, BACKENDS)
        self.backend, self.start_jitter = backend, checked_jitter(start_jitter)
        self.physics: Any
        if backend == "box2d":
            require_extra("box2d")
            from oel_envs.walker.box2d import Box2DWalkers

            self.physics = Box2DWalkers(count)
        else:
            from oel_envs.walker.batched.walkers import BatchedWalkers

            self.physics = BatchedWalkers(count)
        self.steps_taken, self._returns = np.zeros(count, np.int64), np.zeros(count)
        self._terrains: list[Any] = [None] * count

    def start(self, index: int, level: Course, rng: np.random.Generator) -> None:
        self._terrains[index], self.steps_taken[index], self._returns[index] = _terrain(level), 0, 0
        push = float(rng.uniform(-model.MAX_PUSH, model.MAX_PUSH))
        shift = rng.uniform(-self.start_jitter, self.start_jitter, 2).tolist() if self.start_jitter else (0.0, 0.0)
        self.physics.start(index, self._terrains[index], push, shift)

    def step(self, actions: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return rewards, terminated and is_success."""
        rewards, fell, finished = self.physics.step(np.ascontiguousarray(actions.clip(-1, 1), np.float32), moving)
        self.steps_taken += moving
        self._returns += rewards
        return rewards, fell | finished, finished & (self._returns >= model.SOLVED_RETURN)

    def draw(self, index: int) -> np.ndarray:
        lidar = self.physics.observe()[index, -len(model.LIDAR_RAYS) :].tolist()
        return draw_view(self._terrains[index], self.physics.poses(index), lidar)


class EpisodeSettings:
    """The attributes by which a single environment and a batch show the settings of their `episodes`."""

    episodes: Episodes
    backend = Fixed("episodes.backend")

    @property
    def start_jitter(self) -> float:
        """A new value holds from the next reset on."""
        return self.episodes.start_jitter

    @start_jitter.setter
    def start_jitter(self, metres: float) -> None:
        self.episodes.start_jitter = checked_jitter(metres)


def checked_jitter(metres: float) -> float:
    return check_float("start_jitter", metres, 0, 0.1)


@lru_cache(maxsize=512)
def _terrain(level: Course) -> Terrain:
    return level.terrain()
