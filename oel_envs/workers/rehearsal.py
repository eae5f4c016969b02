"""Running a trainer only up to its first iteration, to learn whether it accepts its arguments and has work to do."""

from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any


@dataclass
class Rehearsal:
    args: dict[str, Any] | None = None
    """The resolved arguments, once the trainer has accepted them."""


class WouldTrain(BaseException):
    """Ends a rehearsal before anything is written. Not an `Exception`, so that no trainer catches it."""


REHEARSAL: ContextVar[Rehearsal | None] = ContextVar("rehearsal", default=None)
