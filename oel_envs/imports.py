"""Importing a user's modules, and never those that only a stored file asks for."""

import importlib
import os
import sys
from collections.abc import Container, Iterable, Iterator
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from oel_envs.errors import OUR_PACKAGES, InputError

_NAMING_FIELDS = ("env_id", "base", "wrappers", "encoder", "network", "class", "name")


def import_module(name: str) -> ModuleType:
    """Import a module that the user named. As under `python -m`, it may lie in the current folder."""
    if not _is_trusted(name) and os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    return importlib.import_module(name)


def import_modules(names: Iterable[str]) -> None:
    """Import what the caller vouches for, so that stored files may name it."""
    for name in [names] if isinstance(names, str) else names:
        try:
            import_module(name)
        except (ModuleNotFoundError, TypeError, ValueError) as error:
            raise InputError(f"cannot import {name!r}: {error}") from None


def check_stored_names(content: Any, source: object, known: Container[str] = ()) -> None:
    """Refuse stored JSON data with a `module:Name` at any depth, unless the module is ours or is already imported.

    A name among those `known` needs no import.
    """
    for field, text in _texts(content, ""):
        if text in known or ":" not in text:
            continue
        for module in (text.partition(":")[0], text.rpartition(":")[0]):
            if not _is_trusted(module) and (field in _NAMING_FIELDS or _can_be_found(module)):
                raise InputError(
                    f"{source} names {text!r:.200}, and importing that would run its code. If you trust it, add "
                    f"--import {module:.200} (in Python, imports=[{module!r:.200}])"
                )


def _is_trusted(module: str) -> bool:
    return module in sys.modules or module.partition(".")[0] in OUR_PACKAGES


def _can_be_found(module: str) -> bool:
    """Other text, such as a path with a drive, has colons too."""
    package = module.partition(".")[0]
    return package in sys.modules or PathFinder.find_spec(package, [*sys.path, os.getcwd()]) is not None


def _texts(content: Any, field: str) -> Iterator[tuple[str, str]]:
    if isinstance(content, str):
        yield field, content
    elif isinstance(content, dict):
        for key, item in content.items():
            yield from _texts(item, key)
    elif isinstance(content, list | tuple):
        for item in content:
            yield from _texts(item, field)
