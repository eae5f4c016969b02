"""Checks of a GDY's rules. The engine accepts much nonsense silently, and crashes on some."""

import re
from collections.abc import Collection
from typing import Any

from oel_envs.errors import InputError

_COMPARISONS = ("eq", "neq", "lt", "lte", "gt", "gte")
_ARITHMETIC = ("add", "sub", "set")
_HEADINGS = [["0", "0"], ["1", "0"], ["-1", "0"], ["0", "1"], ["0", "-1"]]


def field(mapping: Any, name: str, kind: type, owner: str, default: Any = None) -> Any:
    value = (mapping.get(name) or default) if isinstance(mapping, dict) else None
    if value is None or not isinstance(value, kind):
        shape = {"dict": " as a mapping", "list": " as a list"}.get(kind.__name__, "")
        raise InputError(f"this is not a whole GDY game: {owner} needs {name}{shape}")
    return value


def check_action(action: Any, objects: Collection[str]) -> None:
    owner = f"the action {field(action, 'Name', str, 'each of the Actions')!r}"
    for number, given in field(field(action, "InputMapping", dict, owner, {}), "Inputs", dict, owner, {}).items():
        if not re.fullmatch(r"\d{1,3}", number):
            raise InputError(f"{owner} has the input {number!r}, but inputs are numbered from 1 to 999")
        if isinstance(given, dict) and given.get("OrientationVector", _HEADINGS[0]) not in _HEADINGS:
            raise InputError(f"input {number} of {owner} needs an OrientationVector of one step along an axis")
    for behaviour in field(action, "Behaviours", list, owner):
        check_operands(behaviour, owner)
        for end in ("Src", "Dst"):
            side = field(behaviour, end, dict, f"each behaviour of {owner}")
            for command in field(side, "Commands", list, owner, []):
                if not (isinstance(command, dict) and all(command.values())):
                    raise InputError(f"a command of {owner} needs a name and a value, got {command!r:.60}")
            names = field(side, "Object", object, f"each {end} of {owner}")
            for name in map(str, names if isinstance(names, list) else [names]):
                if name not in objects and name not in ("_empty", "_boundary"):
                    raise InputError(f"{owner} names {name!r}, which is not one of the Objects")


def check_operands(rules: Any, owner: str) -> None:
    """Every comparison and sum, at any depth, needs two names or numbers."""
    waiting, seen = [rules], set()
    while waiting:
        part = waiting.pop()
        if not isinstance(part, dict | list) or id(part) in seen:  # YAML's aliases can repeat a part without end.
            continue
        seen.add(id(part))
        waiting += part.values() if isinstance(part, dict) else part
        for name in part.keys() & {*_COMPARISONS, *_ARITHMETIC} if isinstance(part, dict) else ():
            operands = part[name].get("Arguments") if isinstance(part[name], dict) else part[name]
            if not (
                isinstance(operands, list) and len(operands) == 2 and all(isinstance(x, str) and x for x in operands)
            ):
                raise InputError(f"{name!r} in {owner} needs two names or numbers")
