"""A user's classes by name, as flags give them and saved policies keep them."""

import sys
from pathlib import Path
from typing import Any

from oel_envs.errors import InputError
from oel_envs.imports import import_module

NAMED: dict[str, type] = {}  # Classes of a script, a notebook or a function, which importing would not give back.


def name_of(cls: type) -> str:
    """`module:Class`. A script's classes go by the name under which others can import the script."""
    module = cls.__module__
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(sys.modules[module], "__file__", None) or "__main__").stem
    NAMED[name := f"{module}:{cls.__qualname__}"] = cls
    return name


def class_named(name: str, base: type, role: str) -> Any:
    """Import `module:Class`, also from the current folder. It must be a subclass of `base`."""
    module, _, attribute = str(name).partition(":")
    found: Any
    if name in NAMED and not (module == "__main__" and attribute in vars(sys.modules[module])):  # Cells run anew.
        found = NAMED[name]
    elif not all(part.isidentifier() for part in f"{module}.{attribute}".split(".")):
        raise InputError(f"{role} must be a class that can be imported, such as my_module:MyClass; got {name!r}")
    else:
        try:
            found = import_module(module)
        except ModuleNotFoundError as error:
            if not f"{module}.".startswith(f"{error.name}."):  # An import inside the user's module.
                raise
            raise InputError(f"{role} {name}: there is no module {module} in this folder or on Python's path") from None
        for part in attribute.split("."):
            if (found := getattr(found, part, None)) is None:
                raise InputError(f"{role} {name}: the module {module} has no {attribute}")
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{role} {name} must be a subclass of {base.__name__}")
    return found
