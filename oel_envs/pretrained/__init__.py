"""Small trained agents. Wherever a run folder is read, `pretrained:NAME` will do."""

import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from oel_envs import levels
from oel_envs.errors import InputError, require_extra
from oel_envs.imports import import_modules
from oel_envs.runs import logs
from oel_envs.runs.config import PRETRAINED as PREFIX
from oel_envs.runs.config import SHIPPED, shipped_runs
from oel_envs.runs.config import resolve_run as resolve

if TYPE_CHECKING:
    from oel_envs.agents.policy import Policy

CARD_FILE, CARD_VERSION = "card.json", 1
FOLDER = SHIPPED


def names() -> list[str]:
    """The agents that are installed."""
    return list(shipped_runs())


def card(name: str) -> dict[str, Any]:
    """The `command`, `commit`, `seed` and `steps` that made an agent, its `score`, and how that was measured."""
    return json.loads((resolve(PREFIX + name) / CARD_FILE).read_bytes())


def is_pretrained(path: str | PathLike[str]) -> bool:
    return str(path).startswith(PREFIX)


def resolve_levels(path: str | PathLike[str]) -> Path:
    """As `resolve`, but a run stands for the levels that it logged."""
    folder = resolve(path)
    if not is_run(folder):
        return folder
    if not (log := folder / logs.LEVELS_FILE).is_file() or not log.stat().st_size:
        raise InputError(f"{path}: the run has logged no levels")
    return log


def is_run(path: Path) -> bool:
    """A folder of levels may have one that is named config.json."""
    return (path / "config.json").is_file() and any(
        (path / name).exists() for name in (logs.LEVELS_FILE, "policy.safetensors")
    )


def load_policy(
    run_dir: str | PathLike[str], agent: str | None = None, *, seed: int | None = None, imports: Iterable[str] = ()
) -> "Policy":
    """Load a run's main agent, or the one named, for use on a plain `gym.make` environment.

    `run_dir` may be `pretrained:NAME`. In a run of POET, a level's id names the agent that was paired with it.
    The policy samples its actions; `seed` makes them repeatable. A policy with parts of somebody's own loads only if
    their modules are already imported, or are named in `imports`.
    """
    path = resolve(run_dir)
    require_extra("train")
    import_modules(imports)
    from oel_envs.reports.saved import open_policy

    return open_policy(path, agent, seed)


def load_metrics(run_dir: str | PathLike[str]) -> dict[str, np.ndarray]:
    """A run's metrics as equally long arrays by name, with NaN where an iteration logged none.

    `pandas.DataFrame` takes the result as it is.
    """
    return logs.load_metrics(resolve(run_dir))


def load_levels(path: str | PathLike[str], text_type: type[levels.Level] | None = None) -> list[levels.Level]:
    """Read a `.txt`, `.json` or `.jsonl` file, a folder of them in name order, a run folder or `pretrained:NAME`.

    `text_type` says what kind of level a text file holds.
    """
    return levels.load_levels(resolve_levels(path), text_type)
