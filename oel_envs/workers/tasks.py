"""How a task reaches another process with all that it needs of the user's code, and how its result comes back.

What a script or a notebook defines travels by value. These pickles pass only between a trainer and its own workers.
"""

import dataclasses
import importlib
import io
import marshal
import pickle
import sys
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

import cloudpickle
import gymnasium
from gymnasium.envs.registration import EnvSpec

from oel_envs.agents.references import NAMED
from oel_envs.errors import OUR_PACKAGES, InputError, WorkerTraceback, is_refusal
from oel_envs.levels.level import LEVEL_KINDS
from oel_envs.workers.arithmetic import training_arithmetic
from oel_envs.workers.borrowing import lending
from oel_envs.workers.own_code import digest, own_file, referenced, source_of_file

# A class that came back by value would overwrite the methods of the original, with copies that see stale globals.
# So it comes back as the number under which it was sent.
_sent_classes: WeakValueDictionary[int, type] = WeakValueDictionary()
_received_classes: WeakKeyDictionary[type, int] = WeakKeyDictionary()
_installing = threading.Lock()


class Setup:
    """What a worker must know before a run's first task: its environments, and its user's modules and classes."""

    _installed: str | None = None

    def __init__(self, references: Iterable[str], send_modules: bool) -> None:
        """`references` are environment ids and `module:Name`s. `send_modules` is for workers on other machines."""
        self._token = uuid.uuid4().hex
        named = {reference: referenced(reference) for reference in references if reference}
        self._modules = _single_file_modules() if send_modules else {}
        self._path = [] if send_modules else list(sys.path)
        self._envs = {reference: spec.id for reference, spec in named.items() if isinstance(spec, EnvSpec)}
        self._classes = _pack_each({name: kind for name, kind in named.items() if isinstance(kind, type)})
        # All of them, since one environment may be built on another.
        self._specs = _pack_each({name: _with_class(spec) for name, spec in gymnasium.registry.items()})
        self._level_kinds = _pack_each({kind: c for kind, c in LEVEL_KINDS.items() if c.__module__ == "__main__"})
        stock = tuple(f"{package}." for package in ("gymnasium", *OUR_PACKAGES))
        self.has_own_parts = not all(str(getattr(part, "entry_point", "")).startswith(stock) for part in named.values())
        """Whether the run uses anything that a worker might lack."""

    def run(self, task: bytes) -> bytes:
        """In a worker: run a task from `pack_task`, and return what `unpack_result` reads."""
        try:
            with _installing:  # A cluster's worker may have several threads.
                if Setup._installed != self._token:
                    Setup._installed = None
                    self._install()
                    Setup._installed = self._token
            with training_arithmetic(), lending(self._token):
                with _reaching("a part of its task"):
                    function, args, kwargs = _unpack(task)
                return _pack_result((function(*args, **kwargs), None, None))
        except Exception as error:
            where = None if is_refusal(error) else "\n" + "".join(traceback.format_exception(error)).rstrip()
            return _pack_result((None, _portable(error), where))

    def _install(self) -> None:
        sys.path += [folder for folder in self._path if folder not in sys.path]
        if self._modules:
            _install_modules(self._modules)
        for reference in self._envs:
            if module := reference.rpartition(":")[0]:
                with _reaching(reference):
                    importlib.import_module(module)
        for table, parts in ((gymnasium.registry, self._specs), (LEVEL_KINDS, self._level_kinds)):
            for name, packed in parts.items():
                with _reaching(name) if name in self._envs.values() else suppress(Exception):
                    table[name] = _unpack(packed)
        for name in self._envs.values():
            with _reaching(name):
                if isinstance(entry_point := gymnasium.spec(name).entry_point, str):
                    importlib.import_module(entry_point.partition(":")[0])
        for reference, packed in self._classes.items():
            with _reaching(reference):
                NAMED[reference] = _unpack(packed)


def pack_task(function: Callable[..., Any], args: Any, kwargs: Any) -> bytes:
    return _pack((function, args, kwargs))


def unpack_result(packed: bytes) -> Any:
    result, error, where = pickle.loads(packed)
    if error is not None:
        raise error from (where and WorkerTraceback(where))
    return result


class _TaskPickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.by_value: dict[int, type] = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # Cloudpickle would drop the file's name, which a traceback needs.
            return marshal.loads, (marshal.dumps(value),)
        recipe = super().reducer_override(value)
        if isinstance(value, type) and recipe is not NotImplemented:
            self.by_value[id(value)] = value
        return recipe


class _ResultPickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value in _received_classes:
            return _sent_class, (_received_classes[value],)
        return super().reducer_override(value)


def _pack(value: Any) -> bytes:
    """Two pickles: the value, and the classes in it that travel by value."""
    pickler = _TaskPickler(file := io.BytesIO())
    try:
        pickler.dump(value)
    except (TypeError, pickle.PicklingError):
        # A script's globals may hold a lock or a file. By name it still works, since local workers import the script.
        return pickle.dumps(value) + pickle.dumps({})
    pickler.dump(dict(pickler.by_value))
    _sent_classes.update(pickler.by_value)
    return file.getvalue()


def _with_class(spec: EnvSpec) -> EnvSpec:
    """A worker has another `__main__`, so an entry point that names something there must travel itself."""
    module, _, name = str(spec.entry_point).partition(":")
    creator = getattr(sys.modules["__main__"], name, None) if module == "__main__" else None
    return spec if creator is None else dataclasses.replace(spec, entry_point=creator)


def _pack_each(table: dict[str, Any]) -> dict[str, bytes]:
    packed = {}
    for name, value in table.items():
        with suppress(Exception):  # It may not be needed, or the worker may have it from an import.
            packed[name] = _pack(value)
    return packed


def _unpack(packed: bytes) -> Any:
    unpickler = pickle.Unpickler(io.BytesIO(packed))
    value = unpickler.load()
    _received_classes.update({kind: number for number, kind in unpickler.load().items()})
    return value


def _pack_result(result: Any) -> bytes:
    _ResultPickler(file := io.BytesIO()).dump(result)
    return file.getvalue()


def _sent_class(number: int) -> type:
    return _sent_classes[number]


def _portable(error: Exception) -> Exception:
    """An exception whose constructor takes other arguments than it stores cannot be unpickled."""
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _single_file_modules() -> dict[str, str]:
    """Packages may have data files, so they must be installed on the workers."""
    files = {name: own_file(module) for name, module in list(sys.modules.items()) if "." not in name}
    return {name: source_of_file(file) for name, file in files.items() if file and Path(file).name != "__init__.py"}


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="oel-modules-")


def _install_modules(sources: dict[str, str]) -> None:
    """A cluster's worker outlives a run, so it may hold an earlier version of these modules."""
    folder = Path(_scratch().name, digest(sorted(sources.items())))
    if sys.path[:1] != [str(folder)]:
        folder.mkdir(exist_ok=True)
        for name, text in sources.items():
            (folder / f"{name}.py").write_text(text, encoding="utf-8")
            sys.modules.pop(name, None)
        sys.path[:] = [str(folder), *(entry for entry in sys.path if not entry.startswith(_scratch().name))]
        importlib.invalidate_caches()


@contextmanager
def _reaching(what: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, gymnasium.error.UnregisteredEnv) as error:
        raise InputError(
            f"a worker cannot import {what} ({error}). Define it in a module that the workers can import, "
            "or use --workers 1 and no --cluster"
        ) from None
