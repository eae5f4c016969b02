"""Teachers for any learner, which hear only of the outcomes of episodes."""

import math
import warnings
from abc import ABC, abstractmethod
from collections import deque
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np

from oel_envs.curricula.buffer import LevelBuffer
from oel_envs.curricula.scores import Outcome, Score, max_monte_carlo, positive_value_loss, proven_learnability
from oel_envs.curricula.sharing import SharedFunction
from oel_envs.errors import InputError, check_float
from oel_envs.levels import Level, LevelEnv, LevelSpace

BATCH = 32  # Levels chosen at once, since ranking a large buffer for each episode would be slow.
LOG_LENGTH = 100_000


class Episode(NamedTuple):
    level_id: str
    episode_return: float
    is_success: bool


class Teacher(ABC):
    """Chooses each episode's level for an outside learner.

    Copies in child processes stay connected to the original, which alone has the `log` of the latest episodes.
    """

    def __init__(self, level_space: LevelSpace, seed: int | None) -> None:
        if not isinstance(level_space, LevelSpace):
            raise InputError(f"a curriculum needs a LevelSpace (env.unwrapped.level_space), got {level_space!r}")
        self.level_space, self._rng = level_space, np.random.default_rng(seed)
        self.log: deque[Episode] = deque(maxlen=LOG_LENGTH)
        self._call = SharedFunction(lambda name, *args: getattr(self, name)(*args))

    def next_level(self) -> Level:
        return self._call("_next_level")

    def report(self, level: Level, episode_return: float, is_success: bool) -> None:
        """Score a finished episode."""
        self._call("_report", level, check_float("an episode's return", episode_return, -math.inf), bool(is_success))

    def close(self) -> None:
        """Take no more connections from other processes."""
        self._call.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {"_call": self._call}

    @abstractmethod
    def _next_level(self) -> Level: ...

    @abstractmethod
    def _learn(self, level: Level, episode_return: float, is_success: bool) -> None: ...

    def _report(self, level: Level, episode_return: float, is_success: bool) -> None:
        self._learn(self.level_space.coerce(level), episode_return, is_success)
        self.log.append(Episode(level.id, episode_return, is_success))


class Curriculum(Teacher):
    """Level replay: each level is a replayed one, an edit of a replayed one, or a fresh sample.

    To pass over unsolvable levels, give it `Planner(level_space)`.
    """

    def __init__(
        self,
        level_space: LevelSpace,
        *,
        replay_probability: float = 0.75,
        edit_probability: float = 0.5,
        score: Score = proven_learnability,
        buffer: LevelBuffer | None = None,
        seed: int | None = None,
    ) -> None:
        self.replay_probability = check_float("replay_probability", replay_probability, 0, 1)
        self.edit_probability = check_float("edit_probability", edit_probability, 0, 1)
        if score in (max_monte_carlo, positive_value_loss):
            warnings.warn(f"{score.__name__} needs a critic's values, which a Curriculum takes to be 0", stacklevel=2)
        super().__init__(level_space, seed)
        self.score = score
        self.buffer = LevelBuffer(temperature=1.0, staleness=0.5) if buffer is None else buffer
        self._upcoming: list[Level] = []

    def _next_level(self) -> Level:
        if not self._upcoming:
            is_ready = len(self.buffer) >= min(BATCH, self.buffer.capacity)
            for stored in self.buffer.sample(BATCH, self._rng) if is_ready else [None] * BATCH:
                if stored is not None and self._rng.random() < self.replay_probability:
                    self._upcoming.append(stored)
                elif stored is not None and self._rng.random() < self.edit_probability:
                    self._upcoming.append(self.level_space.mutate(stored, self._rng))
                else:
                    self._upcoming.append(self.level_space.sample(self._rng))
        return self._upcoming.pop()

    def _learn(self, level: Level, episode_return: float, is_success: bool) -> None:
        outcome = Outcome(float(is_success), float(not is_success), episode_return, episode_return)
        outcome.returns = [episode_return]
        self.buffer.offer([level], [outcome], self.score)


class CurriculumWrapper(gymnasium.Wrapper):
    """Asks the curriculum for a level at each reset, and reports each finished episode. Wrap outside any time limit.

    A level given in the reset's options is played in place of the curriculum's, for that episode.
    """

    def __init__(self, env: gymnasium.Env, curriculum: Teacher) -> None:
        if not isinstance(env.unwrapped, LevelEnv):
            raise InputError(f"{env.unwrapped} is not a LevelEnv, so a curriculum cannot choose its levels")
        super().__init__(env)
        self.curriculum, self._return = curriculum, 0.0

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        options = dict(options or {})
        if options.get("level") is None:
            options["level"] = self.curriculum.next_level()
        self._return = 0.0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._return += float(reward)
        if terminated or truncated:
            self.curriculum.report(self.get_wrapper_attr("level"), self._return, info["is_success"])
        return observation, reward, terminated, truncated, info
