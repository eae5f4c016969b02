"""A finished or running run, opened for scoring and watching."""

import re
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from oel_envs.agents.policy import Policy, load_policy
from oel_envs.errors import InputError
from oel_envs.evaluation import Evaluation, Scores, evaluate, worst_case
from oel_envs.evaluation.scoring import as_agent
from oel_envs.evaluation.task import Levels, NamedLevels, Task
from oel_envs.levels import Level, load_levels
from oel_envs.reports.family import read_family
from oel_envs.reports.records import RunRecord
from oel_envs.runs.logs import LEVELS_FILE

OWN_AGENTS = "own"
"""In place of an agent's name: on each of POET's levels, the agent that was paired with it."""


def open_policy(run_dir: Path, agent: str | None = None, seed: int | None = None) -> Policy:
    """A run's main agent, or the one named. The id of one of POET's levels names the agent that was paired with it."""
    if isinstance(agent, str) and re.fullmatch("[0-9a-f]+", agent):
        agent = next((pair.agent for pair in read_family(run_dir).pairs if pair.level.id == agent), agent)
    return load_policy(run_dir, agent, seed=seed)


class SavedRun(RunRecord):
    """One agent of a run, to be played in `task`: by default the environment that it trained in."""

    def __init__(self, path: Path, agent: str | None = None, name: str | None = None, task: Task | None = None) -> None:
        super().__init__(path, name)
        self.task = task or self.make_task({})
        self.env_id, self.env_kwargs, self.level_space = self.task.env_id, self.task.env_kwargs, self.task.level_space
        self._pairs = {pair.level: pair for pair in read_family(path).pairs} if agent == OWN_AGENTS else None
        if self._pairs == {}:
            raise InputError(f"{self.name}: only POET's levels have agents of their own")
        self.policy = open_policy(path, agent if self._pairs is None else None)
        as_agent(self.policy, self.task)

    def levels(self, levels: Levels = None, suite: str | None = None) -> NamedLevels:
        """`levels` as `evaluate` takes them, or else a suite. Own agents play the run's own levels."""
        if levels is None and suite is None and self._pairs is not None:
            pairs = [self._pairs[level] for level in load_levels(self.path / LEVELS_FILE) if level in self._pairs]
            return {pair.agent: pair.level for pair in pairs}
        return self.task.levels(levels, suite)

    def policy_for(self, level: Level | None) -> Policy:
        if self._pairs is None:
            return self.policy
        if level is None or level not in self._pairs:
            raise InputError(f"{self.name} has no agent of its own for the level {level and level.id}")
        return load_policy(self.path, self._pairs[level].agent)

    def score(self, levels: NamedLevels, episodes: int, seed: int, workers: Executor | None = None) -> dict[str, Any]:
        """What `oel eval --json` prints for one run."""
        options: Any = {"episodes": episodes, "seed": seed, "env_kwargs": self.task.given, "workers": workers}
        if self._pairs is None:
            return self._described(evaluate(self.policy, self.env_id, levels, **options), seed)
        parts = [evaluate(self.policy_for(level), self.env_id, [level], **options) for level in levels.values()]
        joined = Scores.joined(parts, episodes)
        return self._described(Evaluation(**vars(joined), levels=tuple(levels.values()), names=tuple(levels)), seed)

    def score_worst(
        self, share: float, levels: int | NamedLevels, episodes: int, seed: int, workers: Executor | None = None
    ) -> dict[str, Any]:
        """As `score`, on the agent's own worst levels, which are named by their rank."""
        if self._pairs is not None:
            raise InputError("the worst case is one agent's: name that agent")
        options: Any = {"episodes": episodes, "seed": seed, "env_kwargs": self.task.given, "workers": workers}
        worst = worst_case(self.policy, self.env_id, share, levels=levels, **options)
        result = self._described(worst, seed)
        for rank, (row, level) in enumerate(zip(result["levels"], worst.levels, strict=True), 1):
            row |= {"name": f"worst/{rank}", "level": level and level.to_dict()}
        everything = {"levels": len(worst.candidates.levels)} | _means(worst.candidates, slice(None))
        return result | {"worst": share, "candidates": everything}

    def _described(self, scores: Evaluation, seed: int) -> dict[str, Any]:
        rows = [
            {"name": name, "level_id": level and level.id}
            | _means(scores, row)
            | {key: getattr(scores, key)[row].tolist() for key in ("successes", "returns", "lengths")}
            for row, (name, level) in enumerate(zip(scores.names, scores.levels, strict=True))
        ]
        header: dict[str, Any] = {"version": 1, "run": self.name, "label": self.label, "env_id": self.env_id}
        header |= {"episodes": scores.returns.shape[1], "seed": seed}
        return header | _means(scores, slice(None)) | {"levels": rows}


def _means(scores: Scores, rows: int | slice) -> dict[str, float]:
    arrays = {"solve_rate": scores.successes, "mean_return": scores.returns, "mean_length": scores.lengths}
    return {key: float(array[rows].mean()) for key, array in arrays.items()}
