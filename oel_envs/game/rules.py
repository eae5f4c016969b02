"""The course of the builder game: who moves, who is paid, and when it ends."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any, cast

import gymnasium
import numpy as np

from oel_envs.errors import InputError, check_choice, check_float, check_int
from oel_envs.game.info import Info
from oel_envs.game.views import FlatView, View
from oel_envs.levels import Level, LevelEnv, make_level_env
from oel_envs.levels.builder import first_observation

AGENTS = BUILDER, PROTAGONIST, ANTAGONIST = "builder", "protagonist", "antagonist"
STUDENTS = PROTAGONIST, ANTAGONIST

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
        self._episodes = check_int("episodes", episodes, 1)
        if not callable(regret):
            check_choice("regret, unless a function,", regret, REGRETS)
        self._regret = regret if callable(regret) else REGRETS[regret]
        self._students_play_for_regret = regret == "watts"
        if "level" in env_kwargs:
            raise InputError("the builder game cannot pin a level: the builder makes it")
        self._envs = {student: make_level_env(env_id, **env_kwargs) for student in STUDENTS}
        self.level_space = cast(LevelEnv, self._envs[PROTAGONIST].unwrapped).level_space
        self._rules = self.level_space.builder(builder)
        self.view = (FlatView if flat else View)({BUILDER: self._rules, **self._envs})
        self._rng = np.random.default_rng()
        self.level: Level | None = None
        self.to_move: list[str] = []

    @property
    def over(self) -> bool:
        return not self.to_move

    def reset(self, seed: int | None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self.level, self.to_move = None, [BUILDER]
        self._observations = {BUILDER: first_observation(self._rules.reset(1, self._rng))}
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
            regret = float(self._regret(self._returns[PROTAGONIST], self._returns[ANTAGONIST]))
            rewards[BUILDER] = check_float("the regret", regret, -math.inf)
            if self._students_play_for_regret:
                rewards[PROTAGONIST], rewards[ANTAGONIST] = -regret, regret
        if self.over:  # Whoever made the last move sees how it ended.
            self._observations = {agent: self._observations[agent] for agent in moves}
        else:
            self._observations = {agent: self._observations[agent] for agent in self.to_move}
        return rewards

    def observe(self, agent: str) -> Any:
        return self.view.observation(agent, self._observations.get(agent))

    def infos(self) -> dict[str, dict[str, Any]]:
        return {agent: Info({"active": agent in self._observations, **self._infos[agent]}) for agent in AGENTS}

    def endings(self) -> tuple[dict[str, bool], dict[str, bool]]:
        """`terminated` and `truncated`. At the end, a student whose last episode timed out is only truncated."""
        truncated = {agent: self.over and self._timed_out[agent] for agent in AGENTS}
        return {agent: self.over and not truncated[agent] for agent in AGENTS}, truncated

    def draw(self) -> np.ndarray:
        """The level as it is being built, then the protagonist's play beside the antagonist's."""
        if self.level is None:
            return np.hstack([self._rules.draw()] * 2)
        return np.hstack([cast(LevelEnv, env.unwrapped).draw() for env in self._envs.values()])

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _build(self, action: Any) -> None:
        self._observations[BUILDER] = first_observation(self._rules.step([action]))
        if not self._rules.done:
            return
        (self.level,) = self._rules.levels()
        self.to_move = [] if self.level is None else list(STUDENTS)
        seed = int(self._rng.integers(2**31))  # Both meet the same noise, which would otherwise pass for regret.
        for student in self.to_move:
            reset = self._envs[student].reset(seed=seed, options={"level": self.level})
            self._observations[student], self._infos[student] = reset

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
        self._observations[student], self._infos[student] = observation, info
        return float(reward)
