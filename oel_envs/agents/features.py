"""Turning a batch of observations into one row of numbers each."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces
from torch import Tensor

from oel_envs.errors import InputError

MAX_CODE = 32


@dataclass
class _Part:
    path: tuple[Any, ...]
    columns: slice
    offset: np.ndarray
    """One-hot parts: what turns each value into its column. Others: the lower bound."""
    scale: np.ndarray | None
    """`None` for one-hot parts."""


class Features:
    """Discrete parts become one-hot, and integer boxes are scaled to [0, 1] by their bounds.

    Other boxes pass unchanged, and are marked in `unscaled` for the network to normalise as it learns. With `one_hot`,
    grids of codes come first and pass unchanged too, for the network to expand.
    """

    def __init__(self, space: spaces.Space, one_hot: bool = False) -> None:
        self.size = 0
        self.images: list[tuple[slice, tuple[int, ...]]] = []
        """The columns and the shape of each part with three dimensions, channels last."""
        self._parts: list[_Part] = []
        unscaled: list[bool] = []
        grids = [(path, leaf) for path, leaf in _leaves(space, ()) if one_hot and is_grid_of_codes(leaf)]
        for path, leaf in grids:
            self._add_unchanged(path, leaf)
        unscaled += [False] * self.size
        highest = [code for _, leaf in grids for code in leaf.high.ravel().tolist()]
        self.first_columns = np.cumsum([0, *highest], dtype=np.int64)
        """For each code, and then for what follows them, its first column once expanded. A 0 takes no column."""
        for path, leaf in _leaves(space, ()):
            if one_hot and is_grid_of_codes(leaf):
                continue
            if isinstance(leaf, spaces.Box):
                low, high = leaf.low.ravel(), leaf.high.ravel()
                width = len(low)
                is_scaled = leaf.is_bounded() and (low.dtype.kind != "f" or (low.min() >= 0 and high.max() <= 1))
                offset, scale = np.zeros(width, np.float32), np.ones(width, np.float32)
                if is_scaled and low.dtype.kind != "f":
                    offset = low.astype(np.float32)
                    scale = 1 / np.maximum(high.astype(np.float32) - offset, 1)
                part = _Part(path, slice(self.size, self.size + width), offset, scale)
                if len(leaf.shape) == 3:
                    self.images.append((part.columns, leaf.shape))
            else:
                sizes = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec)
                width, is_scaled = int(sizes.sum()), True
                offset = self.size + np.cumsum(sizes) - sizes - np.ravel(leaf.start)
                part = _Part(path, slice(self.size, self.size + width), offset, None)
            self._parts.append(part)
            unscaled += [not is_scaled] * width
            self.size += width
        self.unscaled = np.array(unscaled)

    def _add_unchanged(self, path: tuple[Any, ...], leaf: Any) -> None:
        width = math.prod(leaf.shape)
        columns, self.size = slice(self.size, self.size + width), self.size + width
        self._parts.append(_Part(path, columns, np.zeros(width, np.float32), np.ones(width, np.float32)))

    def write(self, observations: Any, out: np.ndarray) -> None:
        """Fill the first `size` columns of `out`."""
        for part in self._parts:
            values = observations
            for key in part.path:
                values = values[key]
            values = np.asarray(values).reshape(len(out), -1)
            if values.shape[1] != len(part.offset):
                raise InputError(
                    f"the policy expects {len(part.offset)} numbers in this observation, got {values.shape[1]}"
                )
            if part.scale is None:
                out[:, part.columns] = 0
                out[np.arange(len(out))[:, None], values + part.offset] = 1
            else:
                if part.offset.any():
                    values = values.astype(np.float32) - part.offset
                np.multiply(values, part.scale, out=out[:, part.columns], dtype=np.float32)


class RawFeatures(Features):
    """The numbers as the environment gave them, for an encoder of the user's own."""

    def __init__(self, space: spaces.Space) -> None:
        self.size, self.images, self._parts, self._space = 0, [], [], space
        for path, leaf in _leaves(space, ()):
            self._add_unchanged(path, leaf)
        self.unscaled, self.first_columns = np.zeros(self.size, bool), np.zeros(1, np.int64)

    def observations(self, rows: Tensor) -> Any:
        """The batch that `write` flattened, as tensors in the space's own shapes and nesting."""
        columns = {part.path: part.columns for part in self._parts}

        def nested(space: spaces.Space, path: tuple[Any, ...]) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: nested(part, (*path, key)) for key, part in space.items()}
            if isinstance(space, spaces.Tuple):
                return tuple(nested(part, (*path, index)) for index, part in enumerate(space.spaces))
            # A copy, since an encoder may work in place or call `view`.
            return rows[:, columns[path]].clone().reshape(len(rows), *(space.shape or ())).contiguous()

        return nested(self._space, ())


def is_grid_of_codes(space: spaces.Space) -> bool:
    """Whether it is a picture of a few whole numbers, such as Minigrid's, and not of flags or of brightness."""
    if not (isinstance(space, spaces.Box) and len(space.shape) == 3 and space.low.dtype.kind in "iu"):
        return False
    return not space.low.any() and 1 < space.high.max() <= MAX_CODE


def _leaves(space: spaces.Space, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from _leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from _leaves(part, (*path, index))
    elif isinstance(space, spaces.MultiBinary):
        yield path, spaces.Box(0, 1, space.shape, np.int8)
    elif isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete):
        yield path, space
    else:
        raise InputError(f"a policy cannot observe {space}")
