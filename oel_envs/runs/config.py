"""A run's `config.json`: its trainer, its arguments, and what code and libraries made it."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from oel_envs.atomic import write_atomically
from oel_envs.errors import DamagedFileError, InputError
from oel_envs.imports import check_stored_names
from oel_envs.runs.migrations import upgraded

CONFIG_FILE = "config.json"
RUN_VERSION = 2
PRETRAINED, SHIPPED = "pretrained:", Path(__file__).parents[1] / "pretrained"
OF_THIS_START = (
    "run_dir",
    "resume",
    "workers",
    "cluster",
    "device",
    "checkpoint_seconds",
    "progress",
    "track",
    "modules",
)
"""Arguments that say how a run is carried out, and not what it is."""


def resolve_run(path: str | PathLike[str]) -> Path:
    """The folder of `pretrained:NAME`. Any other path is itself."""
    if not str(path).startswith(PRETRAINED):
        return Path(path)
    if (name := str(path).removeprefix(PRETRAINED)) not in (shipped := shipped_runs()):
        raise InputError(f"there is no pretrained agent {name!r}; there are {', '.join(shipped) or 'none'}")
    return shipped[name]


def shipped_runs() -> dict[str, Path]:
    folders = SHIPPED.glob(f"*/{CONFIG_FILE}")
    return {path.parent.name: path.parent for path in sorted(folders, key=lambda path: path.parent.name)}


def read_config(run_dir: Path) -> dict[str, Any]:
    """As today's trainers would have written it."""
    path = run_dir / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{run_dir}: not a run folder (it has no {CONFIG_FILE})")
    try:
        config = json.loads(path.read_bytes())
    except (RecursionError, ValueError) as error:
        raise DamagedFileError(f"{path}: the file is damaged or cut off ({error})") from None
    match config:
        case {"version": int(version)} if version > RUN_VERSION:
            raise InputError(f"{path}: the run has format version {version}; this release reads up to {RUN_VERSION}")
        case {"version": int(), "trainer": str(), "args": {"env_id": str(), "env_kwargs": dict()}}:
            code, given = config.get("code", []), config.get("given", [])
            if isinstance(code, list) and isinstance(given, list) and all(map(_is_code_record, code)):
                match config := upgraded(config):
                    case {"method": str(), "layers": dict(), "budgets": list()}:
                        return config
    raise DamagedFileError(f"{path}: the file is damaged, or is not a run's configuration")


def check_stored_environment(run_dir: Path) -> None:
    """Refuse a run whose environment would import something that only the run names."""
    args = read_config(run_dir)["args"]
    check_stored_names({name: args[name] for name in ("env_id", "env_kwargs")}, run_dir / CONFIG_FILE)


def write_config(run_dir: Path, content: dict[str, Any]) -> None:
    """docs/runs.md lists what `content` has."""
    config = {"version": RUN_VERSION, **content}
    write_atomically(run_dir / CONFIG_FILE, (json.dumps(config, indent=2, default=str) + "\n").encode())


def code_records(config: dict[str, Any]) -> list[dict[str, Any]]:
    """A record for each stretch of the run that other code made, in order. Older runs' code has no name."""
    return config.get("code") or [{"from_step": 0, "trainer": None, "imports": {}, "replacements": {}}]


def _is_code_record(record: Any) -> bool:
    match record:
        case {"from_step": int(), "trainer": str() | None, "imports": dict(), "replacements": dict(replacements)}:
            return all(isinstance(item, dict) and "name" in item for item in replacements.values())
    return False
