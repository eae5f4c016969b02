"""Telling a user's own code from installed libraries, and one version of it from another."""

import dis
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np
import torch

from oel_envs.errors import warn
from oel_envs.runs.arguments import RunArgs
from oel_envs.runs.config import OF_THIS_START
from oel_envs.workers.own_code import digest, own_file, source_of_file

_MAX_DEPTH = 50
_NOT_OF_THE_METHOD = ("seed", "given", *OF_THIS_START)
_first_read: dict[str, tuple[Any, str]] = {}


def source_as_imported(namespace: Mapping[str, Any]) -> str:
    """A module's source. If it was edited since an earlier run in this process but not reloaded, both versions."""
    file, spec = namespace["__file__"], namespace.get("__spec__")
    text = source_of_file(file)
    if spec is None or file not in _first_read or _first_read[file][0] is not spec:  # Reloading makes a new spec.
        _first_read[file] = spec, text
    if (first := _first_read[file][1]) == text:
        return text
    warn(f"{file} has changed since it was imported: reload it, or this process and its workers run different code")
    return f"{first}\n\n# ---- The file as it was edited after the import ----\n\n{text}"


def is_own(definition: Any) -> bool:
    """Whether a function or a class was written by the user: in a module, a script or a notebook."""
    name = getattr(definition, "__module__", None) or "__main__"
    return name in ("__main__", "__mp_main__") or name not in sys.modules or own_file(sys.modules[name]) is not None


class Fingerprinter:
    """Digests of live objects that are equal, in any process, only if the objects are.

    A function's digest covers its code, and the values of its defaults, its closure and the globals that it reads. So
    two lambdas differ, as do two closures over different numbers. The rest of its script or notebook does not count.
    """

    def __init__(self) -> None:
        self.modules: dict[str, str] = {}
        """The source of each of the user's modules that was met, by name."""
        self.definitions: list[str] = []
        """The source of the user's functions and classes that were met, where Python still has it."""
        self._known: dict[int, tuple[Any, str]] = {}
        self._depth = 0

    def __call__(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, float, complex, str, bytes):
            return repr(value)
        if id(value) not in self._known:
            self._known[id(value)] = value, "a cycle"  # Holding the value keeps its id from being used again.
            self._depth += 1
            parts = self._parts(value) if self._depth <= _MAX_DEPTH else ()
            self._known[id(value)] = value, digest(type(value).__name__, *map(self, parts))
            self._depth -= 1
        return self._known[id(value)][1]

    def of_code(self, code: CodeType, namespace: Mapping[str, Any]) -> str:
        """For code that is running, whose function is not at hand."""
        self._note(code)
        return self([code, _globals_read(code, namespace)])

    def add_module(self, module: ModuleType | None) -> None:
        """Take in a module if it is the user's, and those of theirs that it imports."""
        if module is not None and own_file(module) and module.__name__ not in self.modules:
            self.modules[module.__name__] = source_as_imported(vars(module))
            self.add_imports(vars(module))

    def add_imports(self, namespace: Mapping[str, Any]) -> None:
        for value in list(namespace.values()):
            if isinstance(value, ModuleType):
                self.add_module(value)
            elif isinstance(value, FunctionType | type):
                self.add_module(sys.modules.get(value.__module__))

    def _parts(self, value: Any) -> list[Any]:
        match value:
            case ModuleType():
                self.add_module(value)
                return [value.__name__, self.modules.get(value.__name__)]
            case CodeType():
                return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
            case FunctionType():
                return self._function_parts(value)
            case type() if is_own(value):
                self._note(value)
                members = {name: item for name, item in vars(value).items() if callable(item) or name[-2:] != "__"}
                return [value.__name__, value.__bases__, members]
            case type():
                return [value.__module__, value.__qualname__]
            case property():
                return [value.fget, value.fset]
            case cached_property():
                return [value.func]
            case RunArgs():  # A score that reads its run's arguments is the same score under every seed.
                return [{name: item for name, item in vars(value).items() if name not in _NOT_OF_THE_METHOD}]
            case torch.Tensor():
                return [value.detach().cpu().double().numpy()]
            case np.ndarray() if not value.dtype.hasobject:
                return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).digest()]
            case set() | frozenset():
                return sorted(map(self, value))
            case dict() | MappingProxyType():
                return [part for item in list(value.items()) for part in item]
            case list() | tuple():
                return list(value)
        with suppress(Exception):  # What cannot be copied, such as a lock or an open file, counts by its type and name.
            if hasattr(value, "__wrapped__"):  # A static method, or a function that is cached or compiled.
                return [value.__wrapped__]
            recipe = value.__reduce_ex__(4)
            return [list(part) if isinstance(part, Iterator) else part for part in recipe]
        return [getattr(value, "__name__", None)]

    def _function_parts(self, function: FunctionType) -> list[Any]:
        captured = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # The variable has no value yet.
                captured.append(cell.cell_contents)
        # A decorator's wrapper takes the name and module of what it wraps, but the globals are the decorator's.
        home = function.__globals__.get("__name__")
        if not is_own(function) or (home != function.__module__ and home in sys.modules):
            return [home, function.__qualname__, function.__code__.co_code, captured]
        self._note(function)
        read = _globals_read(function.__code__, function.__globals__)
        return [function.__name__, function.__code__, function.__defaults__, function.__kwdefaults__, captured, read]

    def _note(self, definition: Any) -> None:
        with suppress(OSError, TypeError, SyntaxError):
            source = inspect.getsource(definition)
            if not any(source in known for known in self.definitions):
                self.definitions.append(source)


def _globals_read(code: CodeType, namespace: Mapping[str, Any]) -> dict[str, Any]:
    # Not `co_names`, which also has attributes: `args.seed` must not make a global `seed` count.
    names = [step.argval for step in dis.get_instructions(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")]
    read = {name: namespace[name] for name in names if name in namespace}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            read |= _globals_read(constant, namespace)
    return read
