"""Nested JSON data with arrays in it, as one safetensors file with a version and a checksum. Nothing is pickled."""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from oel_envs.atomic import write_atomically
from oel_envs.errors import DamagedFileError, InputError

_METADATA_KEY = "oel"
_ARRAY_KEY = "__array__"


def write_tensor_file(path: Path, kind: str, version: int, content: Any, keep_old_as: Path | None = None) -> None:
    arrays: dict[str, np.ndarray] = {}
    tree = _take_arrays(content, "", arrays)
    header = {"format": kind, "version": version, "crc32": _checksum(tree, arrays), "content": tree}
    write_atomically(path, safetensors.numpy.save(arrays, {_METADATA_KEY: json.dumps(header)}), keep_old_as)


def read_tensor_file(path: Path, kind: str, newest_version: int) -> Any:
    try:
        with safetensors.safe_open(path, "np") as file:
            if _METADATA_KEY not in (metadata := file.metadata() or {}):
                raise ValueError("it is not a file of oel-envs")
            header = json.loads(metadata[_METADATA_KEY])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        found_kind, is_newer = header["format"], header["version"] > newest_version
        is_intact = is_newer or header["crc32"] == _checksum(header["content"], arrays)
    except (safetensors.SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise DamagedFileError(f"{path}: the {kind} is damaged or cut off ({error})") from None
    if found_kind != kind:
        raise DamagedFileError(f"{path}: expected a {kind}, found a {found_kind}")
    if is_newer:
        raise InputError(
            f"{path}: the {kind} has format version {header['version']}; this release reads up to {newest_version}"
        )
    if not is_intact:
        raise DamagedFileError(f"{path}: the {kind} is damaged (its checksum does not match)")
    return _put_arrays(header["content"], arrays)


def non_finite_arrays(content: Any) -> set[str]:
    """The names under which those arrays of `content` that hold NaN or infinity would be stored."""
    arrays: dict[str, np.ndarray] = {}
    _take_arrays(content, "", arrays)
    return {name for name, array in arrays.items() if array.dtype.kind == "f" and not np.isfinite(array).all()}


def _take_arrays(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        assert name not in arrays, f"two arrays are named {name}"
        arrays[name] = np.asarray(value, order="C")
        return {_ARRAY_KEY: name}
    prefix = f"{name}/" if name else ""
    if isinstance(value, dict):
        return {str(key): _take_arrays(item, f"{prefix}{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str, int, float}:  # Most of a level buffer.
            return list(value)
        return [_take_arrays(item, f"{prefix}{index}", arrays) for index, item in enumerate(value)]
    return value.item() if isinstance(value, np.generic) else value


def _put_arrays(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, dict):
        if _ARRAY_KEY in value:
            return arrays[value[_ARRAY_KEY]]
        return {key: _put_arrays(item, arrays) for key, item in value.items()}
    return [_put_arrays(item, arrays) for item in value] if isinstance(value, list) else value


def _checksum(tree: Any, arrays: dict[str, np.ndarray]) -> int:
    checksum = zlib.crc32(json.dumps(tree).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(array.tobytes(), zlib.crc32(f"{name}{array.dtype}{array.shape}".encode(), checksum))
    return checksum
