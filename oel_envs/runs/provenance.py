"""What code makes a run: the trainer's source, the user's modules, and what was passed to `train`."""

import functools
import inspect
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FrameType, FunctionType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from oel_envs.errors import InputError, warn
from oel_envs.runs.arguments import RunArgs
from oel_envs.runs.config import code_records
from oel_envs.runs.own_code import (
    Fingerprinter,
    is_own,
    source_as_imported,
)
from oel_envs.workers.own_code import digest, own_file, referenced, source_of_file


class Provenance:
    """`record` goes into `config.json`, and `sources` into files beside it, each named with its digest."""

    def __init__(self, caller: FrameType, args: RunArgs, replacements: Mapping[str, Any] | None) -> None:
        """`caller` is the trainer's `train`. If it names no replacements, its callable arguments are taken for them."""
        self.sources: dict[str, str] = {}
        self._modules = Fingerprinter()
        trainer = self._trainer(caller)
        replacements = _patches(caller) | dict(_callable_arguments(caller) if replacements is None else replacements)
        replaced = {
            role: {"name": _name_of(value), "digest": self._object(role, value)}
            for role, value in replacements.items()
            if value is not None
        }
        imported: dict[str, str] = {}
        texts = [value for value in args.env_arguments().values() if isinstance(value, str)]
        inner_envs = [text for text in texts if text.rpartition(":")[2] in gymnasium.registry]
        for reference in (args.env_id, *inner_envs, *args.imports()):
            imported |= self._import(reference)
        self._modules.modules.pop(caller.f_globals.get("__name__", ""), None)
        imported |= {name: self._keep(name, digest(text), text) for name, text in self._modules.modules.items()}
        self.record: dict[str, Any] = {"trainer": trainer, "imports": imported, "replacements": replaced}

    def continuing(self, run_dir: Path, config: dict[str, Any] | None, step: int) -> list[dict[str, Any]]:
        """The records of a run that goes on from `step` with this code."""
        earlier = [record for record in code_records(config) if record["from_step"] < step] if config else []
        if earlier:
            last = earlier[-1]
            changed = [part for part, value in self.record.items() if last[part] != value]
            if not changed:
                return earlier
            if "trainer" not in changed and last["replacements"].keys() != self.record["replacements"].keys():
                raise InputError(
                    f"{run_dir} was started with {_listed(last['replacements'])} passed to train(), "
                    f"so it cannot resume with {_listed(self.record['replacements'])}"
                )
            if last["trainer"] is not None:
                warn(
                    f"{run_dir} goes on from step {step:,} with changed code ({', '.join(changed)}), "
                    "so it will not be pooled with runs of either version"
                )
        return [*earlier, {"from_step": step, **self.record}]

    def _trainer(self, caller: FrameType) -> str:
        if _file_of(caller) is not None:
            self._modules.add_imports(caller.f_globals)
            return self._keep("trainer", digest(text := source_as_imported(caller.f_globals)), text)
        fingerprinter = Fingerprinter()  # In a notebook, the trainer is `train` and all that it uses.
        found = fingerprinter.of_code(caller.f_code, caller.f_globals)
        return self._keep("trainer", found, "\n\n".join(fingerprinter.definitions))

    def _import(self, reference: str) -> dict[str, str]:
        """Take in the module of a `module:Name` or of an environment id. Return a digest if no file stands for it."""
        target: Any = referenced(reference)
        homes, registered = [], None
        if isinstance(target, EnvSpec):
            homes, registered = [reference.rpartition(":")[0]], (target.kwargs, target.max_episode_steps)
            if isinstance(target := target.entry_point, str):
                module, _, name = target.partition(":")
                target = getattr(sys.modules.get(module), name, None)
        homes.append(getattr(target, "__module__", ""))
        for home in homes:
            self._modules.add_module(sys.modules.get(home))
        if target is None or not is_own(target) or own_file(sys.modules.get(homes[-1])):
            return {}
        return {reference: self._object(reference.rpartition(":")[2], [target, registered])}

    def _object(self, name: str, value: Any) -> str:
        fingerprinter = Fingerprinter()
        found = digest(fingerprinter(value))
        for module, text in fingerprinter.modules.items():
            self._keep(module, digest(text), text)
        return self._keep(name, found, "\n\n".join(fingerprinter.definitions))

    def _keep(self, name: str, found: str, text: str) -> str:
        if text:
            self.sources[f"source-{re.sub(r'[^A-Za-z0-9_.]', '_', name)}-{found[:8]}.py"] = text
        return found


def _file_of(caller: FrameType) -> str | None:
    """A notebook's cell has no file, or only one that its kernel made up."""
    file = caller.f_globals.get("__file__")
    return file if isinstance(file, str) and Path(file).is_file() else None


def _callable_arguments(caller: FrameType) -> dict[str, Any]:
    names, _, keywords, values = inspect.getargvalues(caller)
    arguments = {name: values.get(name) for name in names} | (values.get(keywords, {}) if keywords else {})
    return {name: value for name, value in arguments.items() if callable(value)}


def _patches(caller: FrameType) -> dict[str, Any]:
    """The trainer's functions and classes that other code has assigned over, as in `plr.merge = mine`."""
    file, namespace = _file_of(caller), caller.f_globals
    defined = re.findall(r"^(?:def|class) (\w+)", source_of_file(file), re.MULTILINE) if file else []
    return {
        name: value
        for name in defined
        if isinstance(value := namespace.get(name), FunctionType | type | functools.partial)
        and value.__module__ != namespace.get("__name__")
    }


def _name_of(value: Any) -> str:
    if isinstance(value, functools.partial):
        return _name_of(value.func)
    return getattr(value, "__name__", type(value).__name__)


def _listed(replacements: Mapping[str, Any]) -> str:
    return ", ".join(f"{role}={item['name']}" for role, item in replacements.items()) or "nothing"
