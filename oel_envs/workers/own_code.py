"""Telling a user's own code from installed libraries."""

import hashlib
import linecache
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from oel_envs.agents.references import class_named
from oel_envs.errors import OUR_PACKAGES
from oel_envs.levels.making import find_spec


def digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def source_of_file(file: str) -> str:
    """Decoded as Python does, with plain line ends; empty if there is no such file."""
    linecache.checkcache(file)
    return "".join(linecache.getlines(file))


def own_file(module: ModuleType | None) -> str | None:
    """The source file of a module that is neither installed, nor ours, nor the program that runs."""
    names = vars(module) if isinstance(module, ModuleType) else {}
    file, package = names.get("__file__"), str(names.get("__name__")).partition(".")[0]
    if not isinstance(file, str) or package in (*OUR_PACKAGES, "__main__", "__mp_main__"):
        return None
    return file if _is_own_file(file) else None


@cache
def _is_own_file(file: str) -> bool:
    path = Path(file)
    is_installed = path.is_relative_to(sysconfig.get_path("stdlib")) or {"site-packages", "dist-packages"} & {
        *path.parts
    }
    return path.suffix == ".py" and not is_installed and path.is_file()


def referenced(reference: str) -> EnvSpec | type:
    """The environment of an id, or the class of a `module:Name`."""
    name = reference.rpartition(":")[2]
    is_env = name == reference or name in gymnasium.registry or "-" in name
    return find_spec(reference) if is_env else class_named(reference, object, "the class")
