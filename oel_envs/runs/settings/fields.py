"""What stands on the fields of a trainer's `Args`: ranges, conditions, further spellings and descriptions."""

import ast
import dataclasses
import inspect
import math
import textwrap
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import tyro

from oel_envs.errors import check_choice, check_float, check_int

Note = TypeVar("Note")


class Range(NamedTuple):
    """The least and the most that a number may be: `share: Annotated[float, Range(0, 1)]`."""

    low: float = -math.inf
    high: float = math.inf


class When:
    """The settings under which a flag has an effect. Given under any others, it is refused.

    Either `When(algo=("plr", "accel"))`, or `When(lambda args: args.shards > 1, "with 2 or more --shards")`.
    """

    def __init__(self, holds: Callable[[Any], Any] | None = None, text: str = "", **values: Any) -> None:
        self._holds = holds
        self._values = {name: value if isinstance(value, tuple) else (value,) for name, value in values.items()}
        self.text = text or "with " + " and ".join(_spelled(*item) for item in self._values.items())

    def __call__(self, args: Any) -> bool:
        matches = all(getattr(args, name) in values for name, values in self._values.items())
        return matches and (self._holds is None or bool(self._holds(args)))


def also(*flags: str) -> Any:
    """Further spellings of a flag: `discount: Annotated[float, also("--gamma")]`."""
    return tyro.conf.arg(aliases=flags)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclasses.dataclass(frozen=True)
class Setting:
    """One field of an `Args`."""

    name: str
    default: Any
    types: tuple[Any, ...]
    notes: tuple[Any, ...]

    @property
    def choices(self) -> list[Any]:
        return [choice for kind in self.types if get_origin(kind) is Literal for choice in get_args(kind)]

    @property
    def flags(self) -> list[str]:
        name = next((note.name for note in self.notes if getattr(note, "name", None)), self.name)
        aliases = [alias for note in self.notes for alias in getattr(note, "aliases", None) or ()]
        return [flag_of(name), *[flag_of(f"no_{name}")] * (self.types == (bool,)), *aliases]

    def noted(self, kind: type[Note]) -> list[Note]:
        return [note for note in self.notes if isinstance(note, kind)]

    def check(self, value: Any) -> None:
        if value is None and NoneType in self.types:
            return
        if self.choices or self.types == (bool,):
            check_choice(flag_of(self.name), value, self.choices or [True, False])
        for low, high in self.noted(Range):
            check: Any = check_float if float in self.types else check_int
            check(flag_of(self.name), value, low, high)


def settings_of(args_type: type) -> dict[str, Setting]:
    hints, settings = get_type_hints(args_type, include_extras=True), {}
    for field in dataclasses.fields(args_type):
        kind, *notes = get_args(hint) if get_origin(hint := hints[field.name]) is Annotated else [hint]
        types = get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)
        default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
        settings[field.name] = Setting(field.name, default, types, tuple(notes))
    del settings["given"]
    return settings


def descriptions(owner: type) -> dict[str, str]:
    """The text under each field that this class defines itself. Python keeps it only in the source."""
    texts = {}
    with suppress(OSError, TypeError):
        definition: Any = ast.parse(textwrap.dedent(inspect.getsource(owner))).body[0]
        for statement, following in pairwise(definition.body):
            match statement, following:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    texts[name] = " ".join(text.split())
    return texts


def _spelled(name: str, values: tuple[Any, ...]) -> str:
    if isinstance(values[0], bool):
        return flag_of(name if values[0] else f"no_{name}")
    return f"{flag_of(name)} {' or '.join(map(str, values))}"
