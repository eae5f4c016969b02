"""Telling the author of a world which of their lines Numba stumbled on, and why."""

import dis
import linecache
import re
import traceback
from pathlib import Path
from types import CodeType
from typing import Any

import numba
import numpy as np

from oel_envs.errors import InputError
from oel_envs.levels.world.helpers import contents

_NOT_THE_USERS = tuple(str(Path(file).parent) for file in (__file__, numba.__file__, np.__file__))
_PLACE = re.compile(r'(?:File "|Raised from )(.+?)(?:", line | \()(\d+)[:)]')
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PADDING = "Failed in nopython mode", "During:", "Pass ", "- Resolution failure"
_REASON_LINES = 2


def compile_fault(world: Any, name: str, error: Exception, returned: Any = None) -> InputError:
    """`name` is "rule" or "see". `returned` is the type that the rule returns, if only our loop failed."""
    title, text = f"{type(world).__name__}.{name}", _COLOUR.sub("", str(error))
    if returned is not None:
        return InputError(f"{title} must return (reward, terminated, is_success), got {returned}")
    codes = [part for part in contents(getattr(world, name), (), set()) if isinstance(part, CodeType)]
    if isinstance(error, KeyError):  # Numba says no more than that of a field that a record lacks.
        places, reason = [place for code in codes for place in _uses(code, error.args[0])], f"there is no field {text}"
    else:
        places = [(file, int(line)) for file, line in _PLACE.findall(text) if not _is_ours(file)]
        lines = [line.strip() for line in _PLACE.split(text)[0].splitlines()]
        reason = " ".join([line for line in lines if line and not line.startswith(_PADDING)][:_REASON_LINES])
    place = _quoted(*[*places, (codes[0].co_filename, codes[0].co_firstlineno)][0])
    return InputError(f"Numba cannot compile {title}, at {place}: {reason}")


def users_line(error: BaseException) -> str | None:
    """The innermost line of the user's in an error's traceback."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not _is_ours(frame.filename)]
    return _quoted(frames[-1].filename, frames[-1].lineno or 0) if frames else None


def _uses(code: CodeType, field: str) -> list[tuple[str, int]]:
    offsets = [one.offset for one in dis.get_instructions(code) if one.argval == field and "FAST" not in one.opname]
    return [(code.co_filename, line or 0) for at in offsets for low, high, line in code.co_lines() if low <= at < high]


def _is_ours(file: str) -> bool:
    return str(Path(file).absolute().resolve()).startswith(_NOT_THE_USERS)


def _quoted(file: str, line: int) -> str:
    source = linecache.getline(file, line).strip()
    return f"{file}, line {line}" + (f" (`{source}`)" if source else "")
