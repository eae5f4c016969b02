"""The folder that a run writes: its lock, and checkpoints that are never replaced by worse ones."""

import importlib.metadata
import os
import platform
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import filelock

import oel_envs
from oel_envs.atomic import move, write_atomically
from oel_envs.errors import DamagedFileError, InputError, warn
from oel_envs.runs.config import CONFIG_FILE, read_config, write_config
from oel_envs.runs.logs import LOG_FILES, rewind
from oel_envs.tensor_file import non_finite_arrays, read_tensor_file, write_tensor_file

CHECKPOINT_FILE, PREVIOUS_FILE = "checkpoint.safetensors", "checkpoint-previous.safetensors"
SET_ASIDE_FILE = "checkpoint.damaged"
CHECKPOINT_VERSION = 1
_LOCK_FILE = ".lock"
_RECORDED_PACKAGES = ("gymnasium", "numba", "numpy", "pettingzoo", "torch")


class RunFolder:
    """A folder that one process writes. A checkpoint records how long the logs were, so resuming can rewind them."""

    def __init__(self, path: Path, resume: bool, owner: str) -> None:
        """Take the folder and read its checkpoint, if any. Nothing that it holds is changed yet.

        `owner` describes the run, to tell its checkpoints from those of another.
        """
        self.path, self._owner = path, owner
        self._refuse_to_overwrite(resume)
        if links := [name for name in (*LOG_FILES, _LOCK_FILE) if (path / name).is_symlink()]:
            raise InputError(f"{path / links[0]} is a link, and writing to it would change a file elsewhere")
        path.mkdir(parents=True, exist_ok=True)
        self._lock = filelock.FileLock(path / _LOCK_FILE)
        try:
            self._lock.acquire(timeout=0)
        except filelock.Timeout:
            raise InputError(f"{path}: another process is training in this folder") from None
        try:
            self._refuse_to_overwrite(resume)  # Another run may have come and gone before the lock was ours.
            self.config = read_config(path) if (path / CONFIG_FILE).exists() else None
            self._has_fallen_back = False
            self.checkpoint = self._latest_checkpoint()
        except BaseException:
            self.close()
            raise
        self.saved_step: int | None = self.checkpoint["step"] if self.checkpoint else None
        # What starts as infinite, such as a mask or the best score so far, is meant to be.
        self._may_be_infinite = non_finite_arrays(self.checkpoint["state"]) if self.checkpoint else None

    def begin(self, config: dict[str, Any], sources: Mapping[str, str]) -> None:
        """Write the configuration and the source files, and drop log lines from after the checkpoint."""
        for name, text in sources.items():
            write_atomically(self.path / name, text.encode())
        versions = {"python": platform.python_version(), "oel-envs": oel_envs.__version__}
        versions |= {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
        write_config(self.path, config | {"versions": versions})
        if self._has_fallen_back and (self.path / CHECKPOINT_FILE).exists():
            move(self.path / CHECKPOINT_FILE, self.path / SET_ASIDE_FILE)
        for name in LOG_FILES:
            rewind(self.path / name, self.checkpoint["log_bytes"].get(name, 0) if self.checkpoint else 0)

    def write_checkpoint(self, iteration: int, step: int, seconds: float, state: Any) -> None:
        non_finite = non_finite_arrays(state)
        if self._may_be_infinite is None:
            self._may_be_infinite = non_finite
        if ruined := non_finite - self._may_be_infinite:
            raise InputError(
                f"by step {step:,} the run's {min(ruined) or 'state'} had become NaN or infinite: look for huge "
                f"observations, rewards or learning rates. {self.path} keeps its state of step {self.saved_step:,}"
            )
        log_bytes = {}
        for name in LOG_FILES:
            with (self.path / name).open("ab") as file:
                os.fsync(file.fileno())
                log_bytes[name] = file.tell()
        content = {"iteration": iteration, "step": step, "seconds": seconds, "state": state}
        content |= {"log_bytes": log_bytes, "owner": self._owner}
        # To fall back to step 0 would be to throw the run away, which is for the user to decide.
        previous = self.path / PREVIOUS_FILE if self.saved_step else None
        write_tensor_file(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_VERSION, content, previous)
        self.saved_step = step

    def close(self) -> None:
        self._lock.release()

    def _refuse_to_overwrite(self, resume: bool) -> None:
        if (self.path / CONFIG_FILE).exists():
            if not resume:
                raise InputError(f"{self.path} already holds a run: add --resume, or choose another --run-dir")
        elif found := self._results():
            raise InputError(f"{self.path} already holds {found[0]}: choose another --run-dir")

    def _latest_checkpoint(self) -> dict[str, Any] | None:
        if not (self._results() or (self.path / CHECKPOINT_FILE).exists()):
            return None  # A run writes its first checkpoint before any result.
        try:
            return self._read_checkpoint(self.path / CHECKPOINT_FILE)
        except DamagedFileError as damage:
            try:
                previous = self._read_checkpoint(self.path / PREVIOUS_FILE)
            except DamagedFileError:
                raise DamagedFileError(f"{damage}, and there is no good one before it to resume from") from None
            warn(f"{damage}; going on from the one before, of step {previous['step']:,}")
            self._has_fallen_back = True
            return previous

    def _read_checkpoint(self, path: Path) -> dict[str, Any]:
        if not path.exists():
            raise DamagedFileError(f"{path}: the checkpoint is missing")
        match checkpoint := read_tensor_file(path, "checkpoint", CHECKPOINT_VERSION):
            case {"owner": owner} if owner != self._owner:
                raise DamagedFileError(f"{path}: the checkpoint is of another run ({owner})")
            case {"iteration": int(), "step": int(), "seconds": int() | float(), "state": _, "log_bytes": dict()}:
                return checkpoint
        raise DamagedFileError(f"{path}: the checkpoint is damaged (parts of it are missing)")

    def _results(self) -> list[str]:
        files = [*self.path.glob("*.safetensors"), *(self.path / name for name in LOG_FILES)]
        return [file.name for file in files if file.is_file() and file.stat().st_size]
