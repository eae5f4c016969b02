"""Scores of several runs, pooled over their seeds and ranked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from oel_envs.evaluation.statistics import improvement_interval, pooled, probability_of_improvement
from oel_envs.reports.records import Group

MEASURES = ("solve_rate", "mean_return", "mean_length")


@dataclass(frozen=True, eq=False)
class GroupScores:
    group: Group
    runs: Sequence[dict[str, Any]]
    """What `SavedRun.score` gave for each seed."""

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """Each measure, indexed [seed, level]."""
        return {key: np.array([[row[key] for row in run["levels"]] for run in self.runs]) for key in MEASURES}

    @cached_property
    def pooled(self) -> dict[str, dict[str, Any]]:
        return {key: pooled(scores, key == "solve_rate") for key, scores in self.scores.items()}


class Comparison:
    """Methods ranked by their mean `measure`: the solve rate, or the return where that says more."""

    def __init__(self, groups: Sequence[Group], results: Mapping[str, dict[str, Any]], by_return: bool) -> None:
        """`results` holds each run's scores under its name."""
        self.runs = list(results.values())
        self.groups = [GroupScores(group, [results[run.name] for run in group.runs]) for group in groups]
        self.level_names = [row["name"] for row in self.runs[0]["levels"]]
        self.measure, self.other_measure = "solve_rate", "mean_return"
        if by_return or len({row["solve_rate"] for run in self.runs for row in run["levels"]}) == 1:
            self.measure, self.other_measure = self.other_measure, self.measure
        measures, by_name = (self.measure, self.other_measure), sorted(self.groups, key=lambda own: own.group.name)
        self.ranked = sorted(by_name, key=lambda result: [-result.scores[key].mean() for key in measures])

    def chance(self, result: GroupScores, other: GroupScores) -> float:
        """The probability that one method improves on another."""
        return probability_of_improvement(result.scores[self.measure], other.scores[self.measure])

    def chance_interval(self, result: GroupScores, other: GroupScores) -> list[float] | None:
        return improvement_interval(result.scores[self.measure], other.scores[self.measure])

    def as_json(self) -> dict[str, Any]:
        return {
            "version": 1,
            "ranked_by": self.measure,
            "runs": self.runs,
            "groups": list(map(self._described, self.groups)),
        }

    def _described(self, result: GroupScores) -> dict[str, Any]:
        group, others = result.group, [other for other in self.ranked if other is not result]
        levels = [
            {"name": name} | {key: float(scores[:, number].mean()) for key, scores in result.scores.items()}
            for number, name in enumerate(self.level_names)
        ]
        return {
            "name": group.name,
            "label": group.runs[0].label,
            "settings": group.differences,
            "rank": self.ranked.index(result) + 1,
            "runs": [run.name for run in group.runs],
            "levels": levels,
            **result.pooled,
            "probability_of_improvement": {other.group.name: self.chance(result, other) for other in others},
            "improvement_interval": {other.group.name: self.chance_interval(result, other) for other in others},
        }
