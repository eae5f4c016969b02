"""The level buffer of Prioritized Level Replay (Jiang et al., 2021)."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from oel_envs.atomic import write_atomically
from oel_envs.curricula.scores import Outcome, Score
from oel_envs.errors import InputError, check_float, check_int
from oel_envs.levels import Level, level_from_dict
from oel_envs.levels.level import whole_field
from oel_envs.text_file import decode_json, read_text

BUFFER_VERSION = 2
MAX_CAPACITY = 10_000_000


class LevelBuffer:
    """Keeps up to `capacity` different levels, and draws those with high scores or a long wait more often.

    A level's chance is `(1 - staleness) * w / sum(w) + staleness * c / sum(c)`, where `w = (1 / rank) ** (1 /
    temperature)` and `c` counts the draws and offers since it was last drawn or added. Equal scores rank by their
    place in the buffer. All this is as in JaxUED.
    """

    def __init__(self, capacity: int = 4000, temperature: float = 0.3, staleness: float = 0.3) -> None:
        self.capacity = check_int("capacity", capacity, 1, MAX_CAPACITY)
        self.temperature = check_float("temperature", temperature, 1e-3)
        self.staleness = check_float("staleness", staleness, 0, 1)
        self._levels: list[Level] = []
        self._outcomes: list[Outcome | None] = []
        self._slots: dict[Level, int] = {}
        self._scores, self._stamps, self._clock = np.zeros(capacity), np.zeros(capacity, np.int64), 0
        self._mean_returns = np.zeros(capacity)
        self._rank_weights = np.arange(1, capacity + 1) ** (-1 / self.temperature)

    def __len__(self) -> int:
        return len(self._levels)

    def __contains__(self, level: object) -> bool:
        return level in self._slots

    @property
    def levels(self) -> tuple[Level, ...]:
        return tuple(self._levels)

    @property
    def scores(self) -> np.ndarray:
        return self._scores[: len(self)].copy()

    def score_of(self, level: Level) -> float | None:
        """`None` if the level is not stored."""
        return None if (slot := self._slots.get(level)) is None else float(self._scores[slot])

    def probabilities(self) -> np.ndarray:
        """Each level's chance in the next draw."""
        waits = self._clock - self._stamps[: len(self)]
        by_rank = self._ranked()[1]
        return (1 - self.staleness) * by_rank + self.staleness * (waits / waits.sum() if waits.any() else 1 / len(self))

    def sample(self, count: int, rng: np.random.Generator) -> list[Level]:
        """Draw `count` levels with replacement, one after another."""
        from oel_envs.curricula.eviction import draw  # Numba loads slowly.

        by_rank, uniforms = self._ranked()[1].cumsum(), rng.random(check_int("count", count, 0))
        slots = draw(by_rank, self._stamps[: len(self)], self._clock, self.staleness, uniforms)
        self._clock += count
        return [self._levels[slot] for slot in slots.tolist()]

    def update(self, levels: Sequence[Level], scores: Any, outcomes: Sequence[Outcome] | None = None) -> None:
        """Overwrite the scores of stored levels, and then offer the others a place, one after another.

        In a full buffer, a newcomer takes the place of the level least likely to be drawn, if it scores higher.
        """
        from oel_envs.curricula.eviction import least_likely, rescore

        scores = _checked_scores(levels, scores)
        visits = [None] * len(levels) if outcomes is None else [outcome.totals() for outcome in outcomes]
        newcomers = []
        for level, (score, outcome) in dict(zip(levels, zip(scores, visits, strict=True), strict=True)).items():
            if (slot := self._slots.get(level)) is None:
                newcomers.append((level, score, outcome))
            else:
                self._rescore(slot, score, outcome)
        room = self.capacity - len(self)
        for newcomer in newcomers[:room]:
            self._clock += 1
            self._store(len(self), *newcomer)
        if rest := newcomers[room:]:
            order, weights = self._ranked()
            of_rank = weights[order]
            for level, score, outcome in rest:
                slot = least_likely(weights, self._stamps, self._clock, self.staleness)
                self._clock += 1
                if score > self._scores[slot]:
                    rescore(self._scores, order, weights, of_rank, slot, score)
                    self._store(slot, level, score, outcome)

    def offer(self, levels: Sequence[Level], outcomes: Sequence[Outcome], score: Score) -> None:
        """`update` with `score` of each level's outcome, taken together with its earlier visits.

        A team's level gets the sum of its agents' scores.
        """
        if len(levels) != len(outcomes):
            raise InputError(f"got {len(outcomes)} outcomes for {len(levels)} levels")
        if not np.isfinite(outcomes).all():
            raise InputError("a level's outcome holds a number that is NaN or infinite")
        stored = self._mean_returns[: len(self)]
        means = np.concatenate([stored[~np.isnan(stored)], [outcome.mean_return for outcome in outcomes]])
        typical = (float(means.mean()), float(means.std())) if len(means) else (0.0, 0.0)
        latest: dict[Level, Outcome] = {}
        for level, outcome in zip(levels, outcomes, strict=True):
            slot = self._slots.get(level)
            latest[level] = outcome.after(latest.get(level, None if slot is None else self._outcomes[slot]))
            for scored in latest[level].agents or [latest[level]]:
                scored.level, scored.typical_return = level, typical
        scores = [sum(map(score, outcome.agents)) if outcome.agents else score(outcome) for outcome in latest.values()]
        self.update(list(latest), scores, list(latest.values()))

    def state(self) -> dict[str, Any]:
        """Everything, as JSON data."""
        return {
            "version": BUFFER_VERSION,
            "capacity": self.capacity,
            "temperature": self.temperature,
            "staleness": self.staleness,
            "levels": [level.to_dict() for level in self._levels],
            "scores": self.scores.tolist(),
            "waits": (self._clock - self._stamps[: len(self)]).tolist(),
            "outcomes": [outcome and np.ravel([outcome, *outcome.agents]).tolist() for outcome in self._outcomes],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        try:
            if (version := whole_field("version", state["version"], 1)) > BUFFER_VERSION:
                raise InputError(f"it has format version {version}; this release reads up to {BUFFER_VERSION}")
            buffer = cls(whole_field("capacity", state["capacity"], 1), state["temperature"], state["staleness"])
            levels = [level_from_dict(level) for level in state["levels"]]
            if len(set(levels)) < len(levels) or len(levels) > buffer.capacity:
                raise InputError("it holds a level twice, or more levels than its capacity")
            rows = zip(levels, _checked_scores(levels, state["scores"]), state["outcomes"], state["waits"], strict=True)
            for slot, (level, score, outcome, wait) in enumerate(rows):
                buffer._store(slot, level, score, _outcome_of(outcome) if outcome else None)
                buffer._stamps[slot] = -whole_field("a wait", wait, 0, 2**62)
        except (KeyError, TypeError, ValueError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"this is not a level buffer that can be read: {cause}") from None
        return buffer

    def save(self, path: str | PathLike[str]) -> None:
        write_atomically(Path(path), (json.dumps(self.state()) + "\n").encode())

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        try:
            return cls.from_state(decode_json(read_text(Path(path))))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def _ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """The slots from best to worst, and each slot's fraction of the weight that goes by rank."""
        if not self._levels:
            raise InputError("the level buffer is empty: add levels before drawing any")
        order, weights = np.argsort(-self._scores[: len(self)], kind="stable"), np.empty(len(self))
        weights[order] = self._rank_weights[: len(self)]
        return order, weights / weights.sum()

    def _store(self, slot: int, level: Level, score: float, outcome: Outcome | None) -> None:
        if slot < len(self):
            del self._slots[self._levels[slot]]
        self._levels[slot : slot + 1], self._outcomes[slot : slot + 1] = [level], [outcome]
        self._slots[level], self._stamps[slot] = slot, self._clock
        self._rescore(slot, score, outcome)

    def _rescore(self, slot: int, score: float, outcome: Outcome | None) -> None:
        self._scores[slot], self._outcomes[slot] = score, outcome
        self._mean_returns[slot] = np.nan if outcome is None else outcome.mean_return


def _outcome_of(stored: Sequence[float]) -> Outcome:
    """The level's six totals and, from version 2 on, six for each agent of a team."""
    numbers, size = [check_float("an outcome", number, -np.inf) for number in stored], len(Outcome._fields)
    outcome, *agents = (Outcome(*numbers[start : start + size]) for start in range(0, len(numbers), size))
    outcome.agents = agents
    return outcome


def _checked_scores(levels: Sequence[Level], scores: Any) -> list[float]:
    if strays := [level for level in levels if not isinstance(level, Level)]:
        raise InputError(f"a level buffer holds levels, got a {type(strays[0]).__name__}")
    array = np.asarray(scores)
    if array.shape != (len(levels),) or array.dtype.kind not in "iuf":
        raise InputError(f"scores must be {len(levels)} numbers in a row, got {array.dtype} of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"the score of level {levels[int(np.isfinite(array).argmin())].id} is NaN or infinite")
    return array.astype(float).tolist()
