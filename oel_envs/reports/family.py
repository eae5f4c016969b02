"""POET's pairs of a level and an agent, as a run's history tells of them."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from oel_envs.errors import InputError, LevelError
from oel_envs.levels import Level, LevelSpace, level_from_dict
from oel_envs.runs.config import check_stored_environment
from oel_envs.runs.logs import HISTORY_FILE, iter_log


class Transfer(NamedTuple):
    """A pair took the agent of `source`, and its score went from `before` to `score`, where those were recorded."""

    step: int
    source: int
    before: float | None = None
    score: float | None = None


@dataclass
class Pair:
    """Times are in environment steps."""

    number: int
    parent: int | None
    level: Level
    description: dict[str, float]
    born: int
    solved: int | None = None
    retired: int | None = None
    best_score: float | None = None
    transfers: list[Transfer] = field(default_factory=list)
    """The first is at its birth, if it began with another agent than its parent's."""

    @property
    def decisive_transfer(self) -> Transfer | None:
        """The last before its level was solved."""
        return next((one for one in self.transfers[::-1] if self.solved is not None and one.step < self.solved), None)

    @property
    def agent(self) -> str:
        """The name of its agent in the run's policies."""
        return f"pair-{self.number}"


@dataclass
class Family:
    pairs: list[Pair]
    rejections: Counter[str]
    """How many children were rejected, for each reason."""

    def hardest_solved(self, space: LevelSpace | None) -> list[Pair]:
        """Hardest first: by the space's `default_score` if it has one, and then by the number of ancestors."""
        depths: dict[int | None, int] = {None: -1}
        for pair in self.pairs:
            depths[pair.number] = depths[pair.parent] + 1

        def difficulty(pair: Pair) -> tuple[float, int]:
            try:
                return space.default_score(pair.level) if space else 0, depths[pair.number]
            except InputError:
                return 0, depths[pair.number]

        return sorted((pair for pair in self.pairs if pair.solved is not None), key=difficulty, reverse=True)


def read_family(run_dir: Path) -> Family:
    """It has no pairs unless the run is POET's. Events of other kinds, such as a user's own, are passed over."""
    pairs: dict[int, Pair] = {}
    rejections: Counter[str] = Counter()
    for event in iter_log(run_dir, HISTORY_FILE):
        match event:
            case {"event": "birth", "pair": int(number), "parent": int() | None as parent, "step": int(step)}:
                try:
                    level = level_from_dict(event.get("level", {}))
                except LevelError as error:
                    check_stored_environment(run_dir)  # The level may be of the user's own kind.
                    raise InputError(f"{run_dir / HISTORY_FILE}: the birth of pair {number}: {error}") from None
                pairs[number] = Pair(
                    number, parent if parent in pairs else None, level, _numbers(event.get("description")), step
                )
                if isinstance(source := event.get("source"), int) and source != parent:
                    pairs[number].transfers.append(Transfer(step, source))
            case {"event": "rejection", "reason": str(reason)}:
                rejections[reason] += 1
            case {"event": "best", "pair": int(number), "score": int(score) | float(score)} if number in pairs:
                pairs[number].best_score = score
            case {"event": "transfer", "pair": int(number), "source": int(source), "step": int(step)} if (
                number in pairs
            ):
                pairs[number].transfers.append(Transfer(step, source, *map(_numbers(event).get, ("before", "score"))))
            case {"event": "solved", "pair": int(number), "step": int(step)} if number in pairs:
                pairs[number].solved = step
            case {"event": "retirement", "pair": int(number), "step": int(step)} if number in pairs:
                pairs[number].retired = step
    return Family(list(pairs.values()), rejections)


def _numbers(description: object) -> dict[str, float]:
    items = description.items() if isinstance(description, dict) else ()
    return {name: value for name, value in items if isinstance(value, int | float)}
