"""Writing a file so that a crash leaves either the old content or the new."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

# Windows cannot replace a file while a reader or a virus scanner has it open.
_RETRIES, _RETRY_SECONDS = 50 if sys.platform == "win32" else 0, 0.1


def write_atomically(path: Path, content: bytes, keep_old_as: Path | None = None) -> None:
    """With `keep_old_as`, the old content moves there once the new is safely on the disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.unlink(missing_ok=True)  # In a folder from elsewhere, it may be a link to any file.
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if keep_old_as is not None and path.exists():
            move(path, keep_old_as)
        move(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def move(source: Path, target: Path) -> None:
    """Rename a file over another."""
    for _ in range(_RETRIES):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(_RETRY_SECONDS)
    os.replace(source, target)
