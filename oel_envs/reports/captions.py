"""Levels that a run logged, with when they were played and how they were scored."""

from pathlib import Path

from oel_envs.errors import InputError, LevelError, warn
from oel_envs.levels import level_from_dict
from oel_envs.reports.family import read_family
from oel_envs.reports.records import RunRecord
from oel_envs.runs.logs import LEVELS_FILE, LoggedLevel, iter_log, sample_levels


def logged_levels(run_dir: Path, count: int) -> tuple[list[LoggedLevel], int]:
    """As `sample_levels`, but there may be none, and each of POET's has the step of its birth and its best score."""
    if not (log := run_dir / LEVELS_FILE).is_file() or not log.stat().st_size:
        return [], 0
    try:
        level_from_dict(next(iter_log(run_dir, LEVELS_FILE), {}))
    except LevelError:
        RunRecord(run_dir).make_task({})  # The kind may be the user's own, which comes with its environment.
    pairs = {}
    try:
        pairs = {pair.level: pair for pair in read_family(run_dir).pairs}
    except InputError as error:  # Levels of our own kinds can be shown without the rest of the run.
        warn(str(error))
    logged, total = sample_levels(run_dir, count)
    return [
        entry._replace(step=pair.born, score=pair.best_score) if (pair := pairs.get(entry.level)) else entry
        for entry in logged
    ], total


def caption(entry: LoggedLevel) -> list[str]:
    """Its step and its score, as far as the run tells."""
    step = [] if entry.step is None else [f"step {entry.step:,}"]
    return step if entry.score is None else [*step, f"score {entry.score:.3g}"]
