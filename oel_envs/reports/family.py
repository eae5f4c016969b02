"""POET's pairs of a level and an agent, as a run's history tells of them."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from oel_envs.errors import InputError, LevelError
from oel_envs.levels import Level, level_from_dict
from oel_envs.runs.config import check_stored_environment
from oel_envs.runs.logs import HISTORY_FILE, iter_log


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
    transfers: list[tuple[int, int]] = field(default_factory=list)
    """When it took another pair's agent, and whose."""

    @property
    def agent(self) -> str:
        """The name of its agent in the run's policies."""
        return f"pair-{self.number}"


@dataclass
class Family:
    pairs: list[Pair]
    rejections: Counter[str]
    """How many children were rejected, for each reason."""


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
            case {"event": "rejection", "reason": str(reason)}:
                rejections[reason] += 1
            case {"event": "best", "pair": int(number), "score": int(score) | float(score)} if number in pairs:
                pairs[number].best_score = score
            case {"event": "transfer", "pair": int(number), "source": int(source), "step": int(step)} if (
                number in pairs
            ):
                pairs[number].transfers.append((step, source))
            case {"event": "solved", "pair": int(number), "step": int(step)} if number in pairs:
                pairs[number].solved = step
            case {"event": "retirement", "pair": int(number), "step": int(step)} if number in pairs:
                pairs[number].retired = step
    return Family(list(pairs.values()), rejections)


def _numbers(description: object) -> dict[str, float]:
    items = description.items() if isinstance(description, dict) else ()
    return {name: value for name, value in items if isinstance(value, int | float)}
