"""Following a rule to the plain functions that it calls, which Numba would refuse, and compiling those too."""

import dis
import itertools
import random
import sys
from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from functools import lru_cache
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba.core.registry import cpu_target
from numba.extending import is_jitted

from oel_envs.errors import InputError

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}


def with_helpers(function: Any, convert: Callable[[FunctionType, Any], Any], reopens_kernels: bool) -> Any:
    """Convert `function` and all the user's functions that it reaches. The originals stay as they are.

    `convert` gets a copy whose helpers are converted, and the original. That may be a kernel, if `reopens_kernels`.
    """
    done: dict[Any, Any] = {}

    def bound(value: Any, names: tuple[str, ...]) -> Any:
        if _is_namespace(value):  # Numba reads a module's attributes, but not those of a class.
            if (value, names) not in done:
                module = done[value, names] = ModuleType(value.__name__)
                vars(module).update({name: bound(part, names) for name, part in _attributes(value, names).items()})
            return done[value, names]
        plain: Any = value.py_func if reopens_kernels and is_jitted(value) else value
        if not _is_own_function(plain) or (plain is value and _is_known_to_numba(plain)):
            return value
        if value not in done:
            _refuse_global_noise(plain)
            cells, names = tuple(CellType() for _ in plain.__closure__ or ()), _names(plain.__code__)
            copy = FunctionType(plain.__code__, dict(plain.__globals__), None, plain.__defaults__, cells)
            done[value] = convert(copy, value)  # First, since it may call itself.
            copy.__globals__.update({name: bound(part, names) for name, part in _globals(plain).items()})
            for cell, original in zip(cells, plain.__closure__ or (), strict=True):
                cell.cell_contents = bound(original.cell_contents, names)
        return done[value]

    return bound(function, ())


def contents(value: Any, names: tuple[str, ...], seen: set[Any]) -> Iterator[Hashable]:
    """All the code and constants that compiling `value` freezes. A notebook may have changed any of them."""
    value = value.py_func if is_jitted(value) else value
    if _is_own_function(value):
        yield value.__code__
        cells = (cell.cell_contents for cell in value.__closure__ or ())
        parts, names = [value.__defaults__, *cells, *_globals(value).values()], _names(value.__code__)
    elif _is_namespace(value):
        parts = list(_attributes(value, names).values())
    else:
        yield value.tobytes() if isinstance(value, np.ndarray) else repr(value)
        return
    if (value, names) not in seen:
        seen.add((value, names))
        for part in parts:
            yield from contents(part, names, seen)


def _is_own_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and str(value.__module__).partition(".")[0] not in _LIBRARIES


def _is_namespace(value: Any) -> bool:
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] not in _LIBRARIES
    is_plain_class = isinstance(value, type) and not hasattr(value, "class_type")
    if not is_plain_class or issubclass(value, tuple | Enum | BaseException):
        return False
    return value.__module__.partition(".")[0] not in _LIBRARIES


def _is_known_to_numba(function: FunctionType) -> bool:
    """As it is through `overload` and `register_jitable`."""
    cpu_target.typing_context.refresh()
    try:
        cpu_target.typing_context.resolve_value_type(function)
    except ValueError:
        return False
    return True


def _refuse_global_noise(function: FunctionType) -> None:
    """Compiled code has one global generator, which no seed of ours reaches."""
    for one, following in itertools.pairwise(dis.get_instructions(function)):
        value = function.__globals__.get(one.argval) if one.opname == "LOAD_GLOBAL" else None
        if value is random or value is np.random or (value is np and following.argval == "random"):
            raise InputError(
                f"{function.__qualname__} draws global noise, which no seed fixes: let rule take rng, and use that"
            )


def _attributes(namespace: Any, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(namespace, name) for name in names if hasattr(namespace, name)}


def _globals(function: FunctionType) -> dict[str, Any]:
    names = sorted(_read_globals(function.__code__) & function.__globals__.keys())
    return {name: function.__globals__[name] for name in names}


@lru_cache(1024)
def _read_globals(code: CodeType) -> frozenset[str]:
    inner = (_read_globals(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return frozenset(one.argval for one in dis.get_instructions(code) if one.opname == "LOAD_GLOBAL").union(*inner)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return (*code.co_names, *inner)
