"""A large table of the latest rows, of which a checkpoint writes only those that are new."""

from pathlib import Path

import numpy as np

from oel_envs.errors import InputError
from oel_envs.tensor_file import read_tensor_file, write_tensor_file

RING_VERSION = 1


class Ring:
    """Saved as files named `NAME-START-END.safetensors`. The checkpoint itself holds only what `save` returns."""

    def __init__(self, folder: Path, name: str, capacity: int, width: int) -> None:
        self._folder, self._name = folder, name
        try:
            self.rows = np.zeros((capacity, width), np.float32)
        except (MemoryError, ValueError):
            raise InputError(f"there is no room in memory for {capacity:,} rows of {width} numbers") from None
        self.added = self._saved = 0

    def add(self, rows: np.ndarray) -> None:
        self.added += len(rows)
        kept = rows[-len(self.rows) :]
        # Rows that were saved before a column was added are narrower, and leave it at 0.
        self.rows[np.arange(self.added - len(kept), self.added) % len(self.rows), : kept.shape[1]] = kept

    def save(self) -> int:
        """Write the new rows, and delete those that neither the last checkpoint nor the coming one needs."""
        for _, end, path in self._files():
            if end > self._saved:  # From a save that was cut off before its checkpoint.
                path.unlink()
        start = max(self._saved, self.added - len(self.rows))
        if start < self.added:
            rows = self.rows[np.arange(start, self.added) % len(self.rows)]
            path = self._folder / f"{self._name}-{start}-{self.added}.safetensors"
            write_tensor_file(path, self._name, RING_VERSION, {"rows": rows})
        for _, end, path in self._files():
            if end <= self._saved - len(self.rows):
                path.unlink()
        self._saved = self.added
        return self.added

    def load(self, added: int) -> None:
        """Go back to the moment when `save` returned `added`. No file changes."""
        self.added = max(0, added - len(self.rows))
        for start, end, path in self._files():
            if start <= self.added < end <= added:
                self.add(read_tensor_file(path, self._name, RING_VERSION)["rows"][self.added - start :])
        if self.added != added:
            raise InputError(f"{self._folder}: the {self._name} file that holds row {self.added} is missing")
        self._saved = added

    def _files(self) -> list[tuple[int, int, Path]]:
        named = ((path.stem.split("-")[1:], path) for path in self._folder.glob(f"{self._name}-*.safetensors"))
        return sorted(
            (int(ends[0]), int(ends[1]), path) for ends, path in named if len(ends) == 2 and "".join(ends).isdecimal()
        )
