"""Telling the author of a world which of their lines Numba stumbled on, and why."""

import inspect
import linecache
import re
import traceback
from pathlib import Path
from typing import Any

import numba
import numpy as np

from oel_envs.errors import InputError

_NOT_THE_USERS = tuple(str(Path(file).parent) for file in (__file__, numba.__file__, np.__file__))
_PLACE = re.compile(r'^ *File "(.+)", line (\d+):', re.MULTILINE)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PADDING = "Failed in nopython mode", "During:", "Pass ", "- Resolution failure"
_REASON_LINES = 2


def compile_fault(world: Any, name: str, function: Any, error: Exception) -> InputError:
    """`function` is the compiled form of the world's `rule` or `see`, as `name` says."""
    title, text = f"{type(world).__name__}.{name}", _COLOUR.sub("", str(error))
    if name == "rule" and (signatures := function.nopython_signatures):  # It compiled, so our loop did not.
        return InputError(f"{title} must return (reward, terminated, is_success), got {signatures[-1].return_type}")
    code = inspect.unwrap(function).__code__
    places = [(file, int(line)) for file, line in _PLACE.findall(text) if not _is_ours(file)]
    lines = [line.strip() for line in _PLACE.split(text)[0].splitlines()]
    reason = " ".join([line for line in lines if line and not line.startswith(_PADDING)][:_REASON_LINES])
    place = _quoted(*places[0]) if places else _quoted(code.co_filename, code.co_firstlineno)
    return InputError(f"Numba cannot compile {title}, at {place}: {reason}")


def users_line(error: BaseException) -> str | None:
    """The innermost line of the user's in an error's traceback."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    return _quoted(frames[-1].filename, frames[-1].lineno or 0) if frames else None


def _is_ours(file: str) -> bool:
    return str(Path(file).absolute().resolve()).startswith(_NOT_THE_USERS)


def _quoted(file: str, line: int) -> str:
    source = linecache.getline(file, line).strip()
    return f"{file}, line {line}" + (f" (`{source}`)" if source else "")
