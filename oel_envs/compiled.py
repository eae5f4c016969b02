"""Compiling kernels with Numba. Import this only where a kernel is about to run: Numba loads slowly.

Numba's own cache watches only a kernel's own file, trusts what it reads, and raises if it cannot write. So kernels
are stored here, in Numba's folders, under a hash of all that goes into their machine code.
"""

import hashlib
import itertools
import linecache
import os
import pickle
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from enum import EnumMeta
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import llvmlite
import numba
import numpy as np
from numba.core import bytecode, caching, event, serialize

from oel_envs.atomic import write_atomically

Function = TypeVar("Function", bound=Callable[..., Any])

_LIBRARIES = sys.stdlib_module_names | {"llvmlite", "numba", "numpy"}
_VERSIONS = sys.version, llvmlite.__version__, numba.__version__, np.__version__
_MOST_ENTRIES = 32  # For each kernel, over all its signatures, closures and edits.

# Symbols are numbered from 1 in every process, so two stored closures of one function could take each other's place.
bytecode.FunctionIdentity._unique_ids = itertools.count(secrets.randbits(60))


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, with Numba's `options`, and keep the machine code on disk if it can be written."""
    dispatcher = numba.njit(**{"error_model": "numpy", **options})(function)
    dispatcher._cache = _Cache(dispatcher)
    return cast(Function, dispatcher)


def inline(function: Function) -> Function:
    """A kernel that other kernels take in whole, so that their constants reach its loops."""
    return kernel(function, inline="always")


def always_called_alike(compiled: Function) -> Function:
    """For a kernel whose arguments never change their types, which take Numba 5 µs a call to find in large tuples."""
    entry_points: list[Any] = []

    def call(*arguments: Any) -> Any:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return compiled(*arguments)
        if not entry_points:
            entry_points.append(cast(Any, compiled).compile(tuple(map(numba.typeof, arguments))))
        return entry_points[0](*arguments)

    return cast(Function, call)


def announcing_compilation(say: Callable[[], None]) -> AbstractContextManager[Any]:
    """Call `say` once, when this process first starts to compile. Loading from the cache does not count."""
    return event.install_listener("numba:compile", _FirstStart(say))


class _FirstStart(event.Listener):
    def __init__(self, say: Callable[[], None]) -> None:
        self._unsaid = [say]

    def on_start(self, _: Any) -> None:
        if self._unsaid:
            self._unsaid.pop()()

    def on_end(self, _: Any) -> None:
        pass


class _Cache(caching.NullCache):
    """One file an entry, which begins with a checksum. Whatever goes wrong costs a compilation, and nothing else."""

    def __init__(self, dispatcher: Any) -> None:
        self._dispatcher = dispatcher

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        with suppress(Exception):
            store, path = self._locate(signature, context)
            content = path.read_bytes()
            if content[:32] == _checksum(path, content[32:]):
                stored_signature, result = pickle.loads(content[32:])
                if stored_signature == signature:
                    return store.rebuild(context, result)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            store, path = self._locate(signature, result.target_context)
            if store.check_cachable(result):
                content = serialize.dumps((signature, store.reduce(result)))
                write_atomically(path, _checksum(path, content) + content)
                entries = path.parent.glob(f"{path.name.partition('-')[0]}-*.kernel")
                for old in sorted(entries, key=os.path.getmtime)[:-_MOST_ENTRIES]:
                    old.unlink()

    def _locate(self, signature: Any, context: Any) -> tuple[Any, Path]:
        store = caching.CompileResultCacheImpl(self._dispatcher.py_func)
        settings = _VERSIONS, context.codegen().magic_tuple(), vars(numba.config)["BOUNDSCHECK"], str(signature)
        key = hashlib.sha256(repr(list(_ingredients((settings, self._dispatcher), (), []))).encode())
        name = f"{store.filename_base.partition('-')[0]}-{key.hexdigest()[:32]}.kernel"
        return store, Path(store.locator.get_cache_path(), name)


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + content).digest()


def _ingredients(value: Any, names: tuple[str, ...], seen: list[Any]) -> Iterator[Any]:
    """The source of each function that `value` calls, however indirectly, and each constant that those read.

    Constants count by value, since they may come from a file of data or from the environment. `names` are those
    that the enclosing function uses, which are all that it can take from a module.
    """
    parts: Any = ()
    if isinstance(value, ModuleType):
        yield value.__name__
        if value.__name__.partition(".")[0] not in _LIBRARIES and (value, names) not in seen:
            seen.append((value, names))
            parts = [getattr(value, name, None) for name in names]
    elif isinstance(value, FunctionType):
        yield value.__module__, value.__qualname__
        if value in seen:
            yield seen.index(value)
        elif str(value.__module__).partition(".")[0] not in _LIBRARIES:
            seen.append(value)
            yield hashlib.sha256("".join(linecache.getlines(value.__code__.co_filename)).encode()).digest()
            names = _names(value.__code__)
            parts = [value.__code__, value.__defaults__, *(cell.cell_contents for cell in value.__closure__ or ())]
            parts += [value.__globals__.get(name) for name in names]
    elif isinstance(value, CodeType):  # The file may have changed since it was imported.
        parts = value.co_code, value.co_names, value.co_consts
    elif isinstance(value, np.ndarray | np.generic):
        yield value.dtype, value.shape, value.strides, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, tuple | list | dict):
        yield type(value), len(value), getattr(value, "_fields", None)
        parts = value.items() if isinstance(value, dict) else value
    elif isinstance(value, set | frozenset):
        yield sorted(map(repr, value))
    elif isinstance(value, partial):
        parts = value.func, value.args, value.keywords
    elif isinstance(value, type):  # Named tuples, enumerations and Numba's classes.
        yield value, getattr(value, "_fields", None), list(value) if isinstance(value, EnumMeta) else None
        parts = getattr(value, "_field_defaults", None), getattr(getattr(value, "class_type", None), "methods", None)
    elif hasattr(value, "__wrapped__"):  # Kernels and intrinsics.
        parts = value.__wrapped__, getattr(value, "targetoptions", None)
    else:
        yield repr(value)
    for part in parts:
        yield from _ingredients(part, names, seen)


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for constant in code.co_consts if isinstance(constant, CodeType) for name in _names(constant))
    return (*code.co_names, *inner)
