"""Turning a batch of observations into one row of numbers each."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import spaces
from torch import Tensor

from oel_envs.errors import InputError

MAX_CODE = 32
BASE = 16  # Larger codes are read as two digits: a column for each of 255 characters would be slow, and mostly unused.
SMALLEST_PICTURE = 32


@dataclass
class Part:
    """How one array of an observation becomes columns: `offset` is subtracted, and then any of the rest applies."""

    path: tuple[Any, ...]
    space: Any
    columns: slice
    offset: np.ndarray | None = None
    scale: np.ndarray | None = None
    choices: np.ndarray | None = None
    """For one-hot parts: how many values each number may have."""
    has_digits: bool = False

    @cached_property
    def first_columns(self) -> np.ndarray:
        return np.cumsum([0, *self.choices[:-1]], dtype=np.int64)  # type: ignore[index]

    def leading_axes(self, observations: Any) -> tuple[int, ...]:
        shape = self._array(observations).shape
        return shape[: max(len(shape) - len(self.space.shape), 0)]

    def read(self, observations: Any, count: int) -> np.ndarray:
        """A row for each of `count` observations, whose leading axes may have any shape."""
        values, shape = self._array(observations), self.space.shape
        if values.shape[values.ndim - len(shape) :] != shape or values.size != count * math.prod(shape):
            raise self._refusal(f"shape {values.shape}" + f" for {count} observations" * (count > 1))
        rows = values.reshape(count, -1)
        rows = rows if self.offset is None else rows - self.offset
        if self.choices is not None and (rows.astype(np.uint64) >= self.choices).any():
            raise self._refusal(f"values from {values.min()} to {values.max()}")
        return rows

    def _array(self, observations: Any) -> np.ndarray:
        with suppress(LookupError, TypeError, ValueError):
            values = np.asarray(reduce(getitem, self.path, observations))
            if values.dtype.kind in ("biuf" if self.choices is None else "biu"):
                return values
        raise self._refusal(f"this {type(observations).__name__}: {observations!r:.80}")

    def _refusal(self, found: str) -> InputError:
        name = "observation" + "".join(f"[{key!r}]" for key in self.path)
        wanted = f"numbers of shape {self.space.shape}" if self.choices is None else f"in {self.space}"
        return InputError(f"the policy expects {name} to be {wanted}, but got {found}")


class Features:
    """Discrete parts become one-hot, and integer boxes are scaled to [0, 1] by their bounds.

    Other boxes pass unchanged, and are marked in `unscaled` for the network to normalise as it learns. With `one_hot`,
    grids of codes come first, counted from 0, for the network to expand.
    """

    def __init__(self, space: spaces.Space, one_hot: bool = False, any_grid: bool = True) -> None:
        self.size, self.parts = 0, list[Part]()
        highest: list[int] = []
        for path, leaf in leaves(space):
            if one_hot and is_grid_of_codes(leaf, any_grid):
                low = leaf.low.ravel().astype(np.int64)
                span = leaf.high.ravel().astype(np.int64) - low
                has_digits = span.max() > MAX_CODE
                highest += [*span // BASE, *span.clip(max=BASE - 1)] if has_digits else [*span]
                self._add(path, leaf, len(highest) - self.size, low if low.any() else None, has_digits=has_digits)
        self.first_columns = np.cumsum([0, *highest], dtype=np.int64)
        """For each code, and then for what follows them, its first column once expanded. A 0 takes no column."""
        grids, unscaled = [part.path for part in self.parts], [False] * self.size
        for path, leaf in leaves(space):
            if path in grids:
                continue
            is_scaled = True
            if not isinstance(leaf, spaces.Box):
                choices = np.ravel(leaf.n if isinstance(leaf, spaces.Discrete) else leaf.nvec).astype(np.uint64)
                self._add(path, leaf, int(choices.sum()), np.ravel(leaf.start).astype(np.int64), choices=choices)
            elif leaf.is_bounded() and leaf.low.dtype.kind != "f":
                low, high = leaf.low.ravel().astype(np.float32), leaf.high.ravel().astype(np.float32)
                self._add(path, leaf, low.size, low if low.any() else None, scale=1 / np.maximum(high - low, 1))
            else:
                is_scaled = bool((leaf.low >= 0).all() and (leaf.high <= 1).all())
                self._add(path, leaf, leaf.low.size)
            unscaled += [not is_scaled] * (self.size - len(unscaled))
        if not self.size:
            raise InputError(f"a policy cannot observe {space}, which holds no number")
        self.unscaled = np.array(unscaled)
        self.boxes = [part for part in self.parts[len(grids) :] if part.choices is None]
        self.images = [part for part in self.boxes if len(part.space.shape) == 3]

    def _add(self, path: tuple[Any, ...], leaf: Any, width: int, offset: np.ndarray | None = None, **how: Any) -> None:
        self.parts.append(Part(path, leaf, slice(self.size, self.size + width), offset, **how))
        self.size += width

    def write(self, observations: Any, out: np.ndarray) -> None:
        """Fill the first `size` columns of `out`."""
        for part in self.parts:
            rows, columns = part.read(observations, len(out)), out[:, part.columns]
            if part.choices is not None:
                columns[:] = 0
                columns[np.arange(len(out))[:, None], rows + part.first_columns] = 1
            elif part.scale is not None:
                np.multiply(rows, part.scale, out=columns, dtype=np.float32)
            elif part.has_digits:
                sixteens = columns[:, : rows.shape[1]] = rows // BASE
                columns[:, rows.shape[1] :] = rows - BASE * sixteens
            else:
                columns[:] = rows


class RawFeatures(Features):
    """The numbers as the environment gave them, for an encoder of the user's own."""

    def __init__(self, space: spaces.Space) -> None:
        self.size, self.parts, self.boxes, self.images, self._space = 0, [], [], [], space
        for path, leaf in leaves(space):
            self._add(path, leaf, math.prod(leaf.shape))
        self.unscaled, self.first_columns = np.zeros(self.size, bool), np.zeros(1, np.int64)

    def observations(self, rows: Tensor) -> Any:
        """The batch that `write` flattened, as tensors in the space's own shapes and nesting."""
        columns = {part.path: part.columns for part in self.parts}

        def nested(space: spaces.Space, path: tuple[Any, ...]) -> Any:
            if isinstance(space, spaces.Dict):
                return {key: nested(part, (*path, key)) for key, part in space.items()}
            if isinstance(space, spaces.Tuple):
                return tuple(nested(part, (*path, index)) for index, part in enumerate(space.spaces))
            # A copy, since an encoder may work in place or call `view`.
            return rows[:, columns[path]].clone().reshape(-1, *(space.shape or ())).contiguous()

        return nested(self._space, ())


def rows_axis(space: spaces.Space) -> int | None:
    """A picture's axis of rows, which its columns follow. The other axes are colours or frames. None if no picture."""
    shape = space.shape or ()
    sides = list(map(min, shape, shape[1:]))
    return sides.index(max(sides)) if max(sides, default=0) >= SMALLEST_PICTURE else None


def is_grid_of_codes(space: spaces.Space, any_grid: bool = True) -> bool:
    """Whether its whole numbers name things, as Minigrid's or a map's characters do: not flags or brightness."""
    if not (isinstance(space, spaces.Box) and len(space.shape) > 1 and space.low.dtype.kind in "iu"):
        return False
    span = int(space.high.max()) - int(space.low.min())
    if not any_grid:
        return len(space.shape) == 3 and not space.low.any() and 1 < span <= MAX_CODE
    return 1 < span <= (BASE**2 - 1 if rows_axis(space) is None else MAX_CODE)


def leaves(space: spaces.Space, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each array of an observation: the keys that lead to it, and its space."""
    if isinstance(space, spaces.Dict):
        for key in sorted(space.spaces):
            yield from leaves(space[key], (*path, key))
    elif isinstance(space, spaces.Tuple):
        for index, part in enumerate(space.spaces):
            yield from leaves(part, (*path, index))
    elif isinstance(space, spaces.MultiBinary):
        yield path, spaces.Box(0, 1, space.shape, np.int8)
    elif not isinstance(space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete):
        raise InputError(f"a policy cannot observe {space}")
    elif 0 not in (space.shape or ()):
        yield path, space
