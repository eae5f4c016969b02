"""Reading text and JSON as users really save them."""

import json
from pathlib import Path
from typing import Any

from oel_envs.errors import InputError

MAX_FILE_BYTES = 256 * 2**20


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark, and with any line ends."""
    if path.stat().st_size > max_bytes:
        raise InputError(f"the file is larger than the limit of {max_bytes // 2**20} MiB")
    with path.open("rb") as raw:
        # JSON's rule for telling UTF-8 from the UTF-16 of Windows editors holds for any text that starts in ASCII.
        encoding = json.detect_encoding(raw.read(4))
    try:
        return path.read_text(encoding=encoding)
    except UnicodeError as error:
        raise InputError(f"the file is not text in UTF-8 or UTF-16 ({error})") from None


def decode_json(text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        place = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: the JSON is invalid or cut off ({error.msg})") from None
    except (RecursionError, ValueError) as error:  # Endless nesting, or an integer of thousands of digits.
        raise InputError(f"line {first_line}: the JSON is invalid ({error})") from None
