"""The arguments of earlier runs of `erl.py`."""

from typing import Any


def arguments(stored: dict[str, Any]) -> dict[str, Any]:
    return stored


def method(args: dict[str, Any]) -> str:
    return "erl"
