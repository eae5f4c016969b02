"""The course of the builder game: who moves, who is paid, and when it ends."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Any, cast

import gymnasium
import numpy as np
from gymnasium.utils import seeding

from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.game.state import StateLayout, progress
from oel_envs.game.views import FlatView, View
from oel_envs.levels import Level, LevelEnv, make_level_env, part_of
from oel_envs.levels.rendering import FrameSize, fit_frame

AGENTS = BUILDER, PROTAGONIST, ANTAGONIST = "builder", "protagonist", "antagonist"
STUDENTS = PROTAGONIST, ANTAGONIST
MAX_EPISODES = 1_000_000
_NO_ENDING = {
    "episode_over": False,
    "terminated": False,
    "truncated": False,
    "is_success": False,
    "episode_return": 0.0,
}

Regret = Callable[[Sequence[float], Sequence[float]], float]  # Of the protagonist's and the antagonist's returns.
REGRETS: dict[str, Regret] = {
    "paired": lambda ours, theirs: max(theirs) - fmean(ours),
    "flexible": lambda ours, theirs: (
        max(ours) - fmean(theirs) if max(ours) > max(theirs) else max(theirs) - fmean(ours)
    ),
    "minimax": lambda ours, theirs: -fmean(ours),
    "watts": lambda ours, theirs: fmean(theirs) - fmean(ours),
}


class Game:
    """One builder and two students. See `oel_envs.paired_v0`."""

    def __init__(
        self,
        env_id: str = "oel/Maze-v0",
        builder: str = "fixed",
        episodes: int = 4,
        regret: str | Regret = "paired",
        flat: bool = False,
        **env_kwargs: Any,
    ) -> None:
        self._episodes = check_int("episodes", episodes, 1, MAX_EPISODES)
        if not callable(regret):
            check_choice("regret, unless a function,", regret, REGRETS)
        self._regret = regret
        self._students_play_for_regret = regret == "watts"
        if "level" in env_kwargs:
            raise InputError("the builder game cannot pin a level: the builder makes it")
        self._envs = {student: make_level_env(env_id, **env_kwargs) for student in STUDENTS}
        self.level_envs = {student: cast(LevelEnv, env.unwrapped) for student, env in self._envs.items()}
        self.level_space = self.level_envs[PROTAGONIST].level_space
        self._rules = self.level_space.builder(builder)
        self.view = (FlatView if flat else View)({BUILDER: self._rules, **self._envs})
        self.rng, self.seed = seeding.np_random()
        self.level: Level | None = None
        self.to_move: list[str] = []
        self._latest: dict[str, Any] = {}  # Each agent's last observation, which a waiting one is not shown.

    @property
    def over(self) -> bool:
        return not self.to_move

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self.rng, self.seed = seeding.np_random(check_int("seed", seed, 0))
        self.level, self.to_move = None, [BUILDER]
        self._latest, self._active = {BUILDER: part_of(self._rules.reset(1, self.rng), 0)}, [BUILDER]
        self._infos: dict[str, dict[str, Any]] = {agent: {} for agent in AGENTS}
        self._returns: dict[str, list[float]] = {student: [] for student in STUDENTS}
        self._running = dict.fromkeys(STUDENTS, 0.0)
        self._timed_out = dict.fromkeys(AGENTS, False)

    def step(self, actions: Mapping[str, Any], simultaneous: bool = True) -> dict[str, float]:
        """Carry out the moves of some of the agents in `to_move`, and return everyone's reward.

        If agents move in turn, the others' `info` stays as it is, since they have not read it yet.
        """
        if self.over:
            raise gymnasium.error.ResetNeeded("no game is under way: call reset()")
        moves = {agent: self.view.action(agent, action) for agent, action in actions.items()}
        if simultaneous:
            self._infos = {agent: {} for agent in AGENTS}
        rewards = dict.fromkeys(AGENTS, 0.0)
        for agent, move in moves.items():
            if agent == BUILDER:
                self._build(move)
            else:
                reward = self._play(agent, move)
                rewards[agent] = 0.0 if self._students_play_for_regret else reward
        if self.over and self.level is not None:
            measure = self._regret if callable(self._regret) else REGRETS[self._regret]
            regret = float(measure(self._returns[PROTAGONIST], self._returns[ANTAGONIST]))
            rewards[BUILDER] = check_float("the regret", regret, -math.inf)
            if self._students_play_for_regret:
                rewards[PROTAGONIST], rewards[ANTAGONIST] = -regret, regret
        self._active = list(moves if self.over else self.to_move)  # Whoever made the last move sees how it ended.
        for student in filter(self._is_truncated, STUDENTS):
            self._infos[student].setdefault("final_obs", self.observe(student))
        return rewards

    def observe(self, agent: str) -> Any:
        """A truncated student sees its last observation, however long it has waited, so that it can bootstrap."""
        is_shown = agent in self._active or self._is_truncated(agent)
        return self.view.observation(agent, self._latest[agent] if is_shown else None)

    @cached_property
    def state_layout(self) -> StateLayout:
        roles: dict[str, Any] = {BUILDER: self._rules, **self._envs}
        return StateLayout({agent: role.observation_space for agent, role in roles.items()}, len(STUDENTS))

    def state(self) -> np.ndarray:
        self._require_reset("state")
        students = []
        for student, env in self.level_envs.items():
            time_gone = 0 if self.level is None else env.steps_taken / env.max_steps
            returns, running = self._returns[student], self._running[student]
            students.append(progress(student in self.to_move, returns, self._episodes, time_gone, running))
        return self.state_layout.state(self._latest, students)

    def infos(self) -> dict[str, dict[str, Any]]:
        return {agent: _NO_ENDING | self._infos[agent] | {"active": agent in self._active} for agent in AGENTS}

    def endings(self) -> tuple[dict[str, bool], dict[str, bool]]:
        """`terminated` and `truncated`. At the end, a student whose last episode timed out is only truncated."""
        truncated = {agent: self._is_truncated(agent) for agent in AGENTS}
        return {agent: self.over and not truncated[agent] for agent in AGENTS}, truncated

    def draw(self) -> np.ndarray:
        """The level as it is being built, then the protagonist's play beside the antagonist's."""
        self._require_reset("render")
        pictures = [self._rules.draw()] * 2 if self.level is None else [env.draw() for env in self.level_envs.values()]
        return np.hstack([fit_frame(picture, self._panel_size) for picture in pictures])

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    @cached_property
    def _panel_size(self) -> FrameSize:
        """The size of a student's frames, to which the builder's picture is fitted."""
        env = self.level_envs[PROTAGONIST]
        if self.level is None:  # The game resets it again, with a seed, before anyone plays.
            env.reset(options={"level": self.level_space.simplest()})
        return env.frame_size or env.draw().shape[:2]

    def _is_truncated(self, agent: str) -> bool:
        return self.over and self._timed_out[agent]

    def _require_reset(self, method: str) -> None:
        if not self._latest:
            raise gymnasium.error.ResetNeeded(f"call reset() before {method}()")

    def _build(self, action: Any) -> None:
        self._latest[BUILDER] = part_of(self._rules.step([action]), 0)
        if not self._rules.done:
            return
        (self.level,) = self._rules.levels()
        self.to_move = [] if self.level is None else list(STUDENTS)
        seed = int(self.rng.integers(2**31))  # Both meet the same noise, which would otherwise pass for regret.
        for student in self.to_move:
            reset = self._envs[student].reset(seed=seed, options={"level": self.level})
            self._latest[student], self._infos[student] = reset

    def _play(self, student: str, action: Any) -> float:
        observation, reward, terminated, truncated, info = self._envs[student].step(action)
        self._running[student] += float(reward)
        if terminated or truncated:
            self._timed_out[student] = not terminated
            info |= {
                "episode_over": True,
                "episode_return": self._running[student],
                "terminated": terminated,
                "truncated": not terminated,
                "final_obs": self.view.observation(student, observation),
            }
            self._returns[student].append(self._running[student])
            self._running[student] = 0.0
            if len(self._returns[student]) < self._episodes:
                observation, _ = self._envs[student].reset()
            else:
                self.to_move.remove(student)
        self._latest[student], self._infos[student] = observation, info
        return float(reward)
