"""Reading text and JSON as users really save them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from oel_envs.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES, errors: str = "strict") -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, and with any line ends."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"the file is larger than the limit of {max_bytes // 2**20} MiB")
    with _open_text(path, errors) as file:
        return file.read()


def read_lines(path: Path) -> Iterator[str]:
    """As `read_text`, a line at a time. The limit holds for each line, so a log may grow to any length."""
    with _open_text(path) as file:
        while line := file.readline(MAX_FILE_BYTES + 1):
            if len(line) > MAX_FILE_BYTES:
                raise InputError(f"a line is longer than the limit of {MAX_FILE_BYTES // 2**20} MiB")
            yield line.removesuffix("\n")


def decode_json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: the JSON is invalid or cut off ({error.msg})") from None
    except (RecursionError, ValueError) as error:  # Endless nesting, or an integer of thousands of digits.
        raise InputError(f"line {first_line}: the JSON is invalid ({error})") from None


@contextmanager
def _open_text(path: Path, errors: str = "strict") -> Iterator[TextIO]:
    with path.open("rb") as raw:
        # JSON's rule for telling UTF-8 from the UTF-16 of Windows editors holds for any text that starts in ASCII.
        encoding = json.detect_encoding(raw.read(4))
    try:
        with path.open(encoding=encoding, errors=errors) as file:
            yield file
    except UnicodeError as error:
        raise InputError(f"the file is not text in UTF-8 or UTF-16 ({error})") from None
