"""The level as a value: its JSON form and its id."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from oel_envs.errors import LevelError, check_int

LEVEL_KINDS: dict[str, type["Level"]] = {}
LEVEL_BASES: dict[str, Callable[[str], type["Level"]]] = {}
"""What makes the class of a kind that has none of its own, by the `base` that its levels store."""
_CANONICAL_JSON = json.JSONEncoder(sort_keys=True, separators=(",", ":"), allow_nan=False)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Level:
    """Base of all levels. A subclass is a frozen, keyword-only dataclass that sets `kind`.

    Its fields hold numbers, strings and tuples of them. A `__post_init__` of its own may check them, and raise
    `LevelError`.
    """

    kind: ClassVar[str]
    format_version: ClassVar[int] = 1

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            LEVEL_KINDS[cls.kind] = cls

    def __post_init__(self) -> None:
        """Turn lists and arrays into tuples, and NumPy's numbers into Python's."""
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _frozen(getattr(self, field.name)))

    @cached_property
    def id(self) -> str:
        """A hex hash of the content. Defaults are left out, so that a field added later changes no id."""
        content = {"kind": self.kind}
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) != field.default:
                content[field.name] = value
        return hash_of(_CANONICAL_JSON.encode(content))

    def to_dict(self) -> dict[str, Any]:
        """The level as plain JSON data; `level_from_dict` is the inverse."""
        content = {field.name: _as_json(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return {"kind": self.kind, "version": self.format_version, **content}

    @classmethod
    def claims_text(cls, text: str) -> bool:
        """Whether a text file, which has no header, is plainly of this kind. Such a kind has `from_text`."""
        return False

    def draw(self) -> np.ndarray:
        """A picture of the whole level: RGB, of shape (height, width, 3)."""
        raise NotImplementedError(f"levels of kind {self.kind!r} have no picture")

    def _repr_png_(self) -> bytes | None:
        """How a notebook shows the level."""
        from PIL import Image

        try:
            return Image.fromarray(self.draw())._repr_png_()
        except NotImplementedError:
            return None

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the fields travel: cached arrays would be large, and would arrive writable.
        return _rebuild, (type(self), {field.name: getattr(self, field.name) for field in dataclasses.fields(self)})


def level_from_dict(data: Mapping[str, Any]) -> Level:
    """Make the level that `Level.to_dict` described."""
    if not isinstance(data, Mapping):
        raise LevelError(f"a level must be a JSON object, got {type(data).__name__}")
    content = dict(data)
    content.pop("_run", None)  # The step and score with which a run logged the level.
    kind = content.pop("kind", None)
    if content.get("base") in list(LEVEL_BASES):
        LEVEL_BASES[content.pop("base")](kind)
    if not isinstance(kind, str) or kind not in LEVEL_KINDS:
        raise LevelError(f"a level's 'kind' must be one of {sorted(LEVEL_KINDS)}, got {kind!r}")
    level_type = LEVEL_KINDS[kind]
    version = whole_field("a level's 'version'", content.pop("version", None), 1)
    if version > level_type.format_version:
        raise LevelError(
            f"{kind} level has format version {version}, but this release reads up to {level_type.format_version}"
        )
    fields = {field.name: field for field in dataclasses.fields(level_type)}
    if unknown := [name for name in content if name not in fields]:
        raise LevelError(f"{kind} level has the unknown field {unknown[0]!r}; its fields are {', '.join(fields)}")
    for name, field in fields.items():
        if name not in content and field.default is field.default_factory is dataclasses.MISSING:
            raise LevelError(f"{kind} level lacks the field {name!r}")
    return level_type(**content)


def whole_field(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """Check a level's whole number. Some programs write 3 into JSON as 3.0."""
    return check_int(
        name, int(value) if isinstance(value, float) and value.is_integer() else value, low, high, LevelError
    )


def hash_of(canonical_json: str) -> str:
    return hashlib.sha256(canonical_json.encode()).hexdigest()[:16]


def _rebuild(level_type: type[Level], content: dict[str, Any]) -> Level:
    return level_type(**content)


def _frozen(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    return tuple(map(_frozen, value)) if type(value) in (list, tuple) else value


def _as_json(value: Any) -> Any:
    return [_as_json(item) for item in value] if isinstance(value, tuple) else value
