"""What code makes a run: the text of the trainer, of the user's modules, and of what was passed to `train`."""

import functools
import inspect
import re
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from oel_envs.errors import InputError, warn
from oel_envs.runs.config import code_records
from oel_envs.runs.settings.arguments import RunArgs
from oel_envs.workers.own_code import digest, own_file, referenced, source_of_file

_MAIN = ("__main__", "__mp_main__")
_first_read: dict[str, tuple[Any, str]] = {}


class Provenance:
    """`record` goes into `config.json`, and `sources` into files beside it, each named with its digest."""

    def __init__(self, source: Any, args: RunArgs, replacements: Mapping[str, Any]) -> None:
        """`source` is the trainer's `train`, or anything else that its file defines."""
        self.sources: dict[str, str] = {}
        self._modules: dict[str, str] = {}
        self._of_the_run = {*vars(args), "args"}
        names = getattr(source, "__globals__", None) or vars(sys.modules.get(source.__module__, sys))
        has_file = Path(names.get("__file__") or "").is_file()  # A notebook has none.
        text = _as_imported(names) if has_file else self._text(source, [])
        # As in `plr.choose = mine`.
        defined = {name: names.get(name) for name in re.findall(r"^(?:def|class) (\w+)", text * has_file, re.MULTILINE)}
        patches = {name: it for name, it in defined.items() if getattr(it, "__module__", None) != names["__name__"]}
        replaced = {
            role: {"name": _name_of(value), "digest": self._keep(role, self._text(value, []))}
            for role, value in {**patches, **replacements}.items()
            if value is not None
        }
        self._add_imports(names if has_file else {})
        texts = [value for value in args.env_arguments().values() if isinstance(value, str)]
        inner_envs = [text for text in texts if text.rpartition(":")[2] in gymnasium.registry]
        imported = {}
        for reference in (args.env_id, *inner_envs, *args.imports()):
            self._add_module(sys.modules.get(reference.rpartition(":")[0]))
            if _is_of_a_script(target := _definition(referenced(reference))):
                imported[reference] = self._keep(reference.rpartition(":")[2], self._text(target, []))
            self._add_module(sys.modules.get(getattr(target, "__module__", "")))
        self._modules.pop(names["__name__"], None)
        imported |= {name: self._keep(name, text) for name, text in self._modules.items()}
        self.record = {"trainer": self._keep("trainer", text), "imports": imported, "replacements": replaced}

    def continuing(self, run_dir: Path, config: dict[str, Any] | None, step: int) -> list[dict[str, Any]]:
        """The records of a run that goes on from `step` with this code."""
        earlier = [record for record in code_records(config) if record["from_step"] < step] if config else []
        if earlier:
            last, ours = earlier[-1], self.record["replacements"]
            changed = [part for part, value in self.record.items() if last[part] != value]
            if not changed:
                return earlier
            if "trainer" not in changed and set(last["replacements"]) != set(ours):
                raise InputError(
                    f"{run_dir} was started with {_listed(last['replacements'])} passed to train(), "
                    f"so it cannot resume with {_listed(ours)}"
                )
            if last["trainer"] is not None:
                warn(
                    f"{run_dir} goes on from step {step:,} with changed code ({', '.join(changed)}), "
                    "so it will not be pooled with runs of either version"
                )
        return [*earlier, {"from_step": step, **self.record}]

    def _text(self, value: Any, seen: list[Any]) -> str:
        """A definition's source, followed by that of the user's definitions and values that it names."""
        value = getattr(value, "__wrapped__", value)
        if isinstance(value, ModuleType) or any(value is other for other in seen):
            return ""
        seen = [*seen, value]
        if isinstance(value, functools.partial):
            return self._text([value.func, value.args, value.keywords], seen)
        if isinstance(value, list | tuple | dict):
            items = value.items() if isinstance(value, dict) else enumerate(value)
            return "\n".join(f"# {key} = {self._text(item, seen)}" for key, item in items)
        if not isinstance(value, FunctionType | type):
            is_own = _is_of_a_script(type(value)) or own_file(sys.modules.get(type(value).__module__))
            if is_own or inspect.ismethod(value):
                parts = [value.__func__, value.__self__] if inspect.ismethod(value) else [type(value), vars(value)]
                return "" if isinstance(value, RunArgs) else self._text(parts, seen)
            return digest(value.tobytes()) if isinstance(value, np.ndarray) else re.sub(" at 0x.*", "", repr(value))
        self._add_module(home := sys.modules.get(value.__module__))
        if not (_is_of_a_script(value) or own_file(home)):
            return f"{value.__module__}.{value.__qualname__}"
        if isinstance(value, type):  # Python cannot find the source of a notebook's class, but only of its methods.
            members = {name: item for name, item in vars(value).items() if callable(item) or name[0] != "_"}
            return f"class {value.__name__}\n{self._text(members, seen)}"
        try:
            source = inspect.getsource(value)
        except OSError:  # It was piped in. In doubt, runs stay apart.
            return uuid.uuid4().hex
        if value.__name__ == "<lambda>":  # A line may hold several.
            source += f"# At column {max(place[2] or 0 for place in value.__code__.co_positions())}\n"
        named = inspect.getclosurevars(value)
        values = {name: item for name, item in named.globals.items() if name not in self._of_the_run}
        return source + self._text(dict(sorted(values.items())) | dict(named.nonlocals), seen)

    def _add_module(self, module: ModuleType | None) -> None:
        """Take in a module if it is the user's, and those of theirs that it imports."""
        if module is not None and own_file(module) and module.__name__ not in self._modules:
            self._modules[module.__name__] = _as_imported(vars(module))
            self._add_imports(vars(module))

    def _add_imports(self, names: Mapping[str, Any]) -> None:
        for value in list(names.values()):
            if isinstance(value, ModuleType | FunctionType | type):
                self._add_module(value if isinstance(value, ModuleType) else sys.modules.get(value.__module__))

    def _keep(self, name: str, text: str) -> str:
        found = digest(text)
        self.sources[f"source-{re.sub(r'[^A-Za-z0-9_.]', '_', name)}-{found[:8]}.py"] = text
        return found


def _as_imported(names: Mapping[str, Any]) -> str:
    """A module's source. If it was edited since an earlier run in this process but not reloaded, both versions."""
    file, spec = names["__file__"], names.get("__spec__")
    text = source_of_file(file)
    if spec is None or file not in _first_read or _first_read[file][0] is not spec:  # Reloading makes a new spec.
        _first_read[file] = spec, text
    if (first := _first_read[file][1]) == text:
        return text
    warn(f"{file} has changed since it was imported: reload it, or this process and its workers run different code")
    return f"{first}\n\n# ---- The file as it was edited after the import ----\n\n{text}"


def _definition(target: Any) -> Any:
    if isinstance(target, EnvSpec) and isinstance(target := target.entry_point, str):
        module, _, name = target.partition(":")
        return getattr(sys.modules.get(module), name, None)
    return target


def _is_of_a_script(definition: Any) -> bool:
    """Or of a notebook: no module's text stands for it."""
    name = getattr(definition, "__module__", "builtins") or "__main__"
    return name in _MAIN or name not in sys.modules


def _name_of(value: Any) -> str:
    return getattr(getattr(value, "func", value), "__name__", type(value).__name__)


def _listed(replacements: Any) -> str:
    return ", ".join(f"{role}={item['name']}" for role, item in replacements.items()) or "nothing"
