"""Convolutions over the pictures among a row of features."""

import math

from torch import Tensor, nn

from oel_envs.agents.features import Features, Part, rows_axis
from oel_envs.errors import InputError

_PATCH, _LARGEST_MAP = 4, 6


def pictures_of(features: Features, has_strides: bool) -> list[tuple[Part, int]]:
    """The parts to convolve, each with its axis of rows."""
    if not has_strides:
        return [(part, 0) for part in features.images]
    return [(part, axis) for part in features.boxes if (axis := rows_axis(part.space)) is not None]


def convolution_for(shape: tuple[int, ...], axis: int, filters: int, has_strides: bool) -> tuple[nn.Module, int]:
    """One 3x3 layer; or patches of 4x4, then 3x3 layers that halve the map until it is small. And the output size."""
    rows, columns = shape[axis : axis + 2]
    channels = math.prod(shape) // (rows * columns)
    if not has_strides:
        if min(rows, columns) < 3:
            raise InputError(f"a convolution needs an image of at least 3x3, got {rows}x{columns}")
        return nn.Conv2d(channels, filters, 3), (rows - 2) * (columns - 2) * filters
    padding = math.ceil(-rows % _PATCH / 2), math.ceil(-columns % _PATCH / 2)  # No edge is cut off.
    layers = nn.Sequential(nn.Conv2d(channels, filters, _PATCH, _PATCH, padding))
    rows, columns = math.ceil(rows / _PATCH), math.ceil(columns / _PATCH)
    while max(rows, columns) > _LARGEST_MAP:
        layers.extend([nn.ReLU(), nn.Conv2d(filters if len(layers) == 1 else 2 * filters, 2 * filters, 3, 2, 1)])
        rows, columns = math.ceil(rows / 2), math.ceil(columns / 2)
    return layers, rows * columns * 2 * filters


def channels_first(rows: Tensor, shape: tuple[int, ...], axis: int) -> Tensor:
    """Flattened pictures as (batch, channels, rows, columns), with frames and colours alike as channels."""
    split = rows.unflatten(1, (math.prod(shape[:axis]), *shape[axis : axis + 2], math.prod(shape[axis + 2 :])))
    return split.permute(0, 1, 4, 2, 3).flatten(1, 2)
