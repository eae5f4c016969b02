"""The files of a run folder."""

import importlib.metadata
import json
import os
import platform
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import filelock

import oel_envs
from oel_envs.atomic import write_atomically
from oel_envs.errors import InputError
from oel_envs.tensor_file import read_tensor_file, write_tensor_file

CONFIG_FILE, CHECKPOINT_FILE = "config.json", "checkpoint.safetensors"
LOG_FILES = METRICS_FILE, LEVELS_FILE, HISTORY_FILE = "metrics.jsonl", "levels.jsonl", "history.jsonl"
RUN_VERSION = CHECKPOINT_VERSION = 1
_LOCK_FILE = ".lock"
_RECORDED_PACKAGES = ("gymnasium", "numba", "numpy", "pettingzoo", "torch")


def read_config(run_dir: Path) -> dict[str, Any]:
    path = run_dir / CONFIG_FILE
    if not path.is_file():
        raise InputError(f"{run_dir}: not a run folder (it has no {CONFIG_FILE})")
    try:
        config = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: the file is damaged or cut off ({error})") from None
    match config:
        case {"version": int(version)} if version > RUN_VERSION:
            raise InputError(f"{path}: the run has format version {version}; this release reads up to {RUN_VERSION}")
        case {"version": int(), "trainer": str(), "args": {"env_id": str(), "env_kwargs": dict()}}:
            return config
    raise InputError(f"{path}: the file is damaged, or is not a run's configuration")


def read_log(run_dir: Path, name: str) -> list[dict[str, Any]]:
    """A log's lines. An unfinished last one, from a run that is going on or was killed, is left out."""
    path, rows = run_dir / name, []
    for number, line in enumerate(path.read_bytes().split(b"\n")[:-1] if path.exists() else (), 1):
        try:
            rows += [json.loads(line)] if line.strip() else []
        except ValueError as error:
            raise InputError(f"{path}: line {number} is damaged ({error})") from None
    return rows


class RunFolder:
    """A folder that one process writes. A checkpoint records how long the logs were, so resuming can rewind them."""

    def __init__(self, path: Path, resume: bool) -> None:
        """Take the folder and read its checkpoint, if any. Nothing that it holds is changed yet."""
        self.path = path
        self._refuse_to_overwrite(resume)
        path.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(path / _LOCK_FILE)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"{path}: another process is training in this folder") from None
        try:
            self._refuse_to_overwrite(resume)  # Another run may have come and gone before the lock was ours.
            self.checkpoint = self._read_checkpoint()
        except BaseException:
            self.close()
            raise

    def begin(self, trainer: str, args: dict[str, Any]) -> None:
        """Write the configuration, and drop log lines from after the checkpoint."""
        versions = {"python": platform.python_version(), "oel-envs": oel_envs.__version__}
        versions |= {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
        config = {"version": RUN_VERSION, "trainer": trainer, "args": args, "versions": versions}
        write_atomically(self.path / CONFIG_FILE, (json.dumps(config, indent=2) + "\n").encode())
        for name in LOG_FILES:
            size = self.checkpoint["log_bytes"].get(name, 0) if self.checkpoint else 0
            if (self.path / name).exists() and (self.path / name).stat().st_size > size:
                os.truncate(self.path / name, size)

    def append(self, name: str, rows: Iterable[dict[str, Any]]) -> None:
        with (self.path / name).open("ab") as file:
            file.write("".join(json.dumps(row, allow_nan=False) + "\n" for row in rows).encode())

    def write_checkpoint(self, content: dict[str, Any]) -> None:
        log_bytes = {}
        for name in LOG_FILES:
            with (self.path / name).open("ab") as file:
                os.fsync(file.fileno())
                log_bytes[name] = file.tell()
        content = content | {"log_bytes": log_bytes}
        write_tensor_file(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_VERSION, content)

    def close(self) -> None:
        self._lock.release()

    def _refuse_to_overwrite(self, resume: bool) -> None:
        if (self.path / CONFIG_FILE).exists():
            if not resume:
                raise InputError(f"{self.path} already holds a run: add --resume, or choose another --run-dir")
        elif found := self._results():
            raise InputError(f"{self.path} already holds {found[0]}: choose another --run-dir")

    def _read_checkpoint(self) -> dict[str, Any] | None:
        if (self.path / CHECKPOINT_FILE).exists():
            return read_tensor_file(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_VERSION)
        if self._results():  # A run writes its first checkpoint before any result.
            raise InputError(f"{self.path}: {CHECKPOINT_FILE} is missing, so the run cannot be resumed")
        return None

    def _results(self) -> list[str]:
        files = [*self.path.glob("*.safetensors"), *(self.path / name for name in LOG_FILES)]
        return [file.name for file in files if file.is_file() and file.stat().st_size]
