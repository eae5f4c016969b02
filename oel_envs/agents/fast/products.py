"""Small matrix products inside kernels, where a call into BLAS would cost as much as the product."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oel_envs.compiled import inline, kernel

LANES = 16
"""Columns in a tile. The compiler splits them over whatever vector registers the processor has."""
_FLOAT, _BYTES = ir.FloatType(), 4
_address: Any = np.intp  # Signed, like the strides that are added to it.
_VECTOR = ir.VectorType(_FLOAT, LANES)


def _pointer(builder: Any, kind: Any, address: Any, stride: Any, index: Any) -> Any:
    index = stride.type(index) if isinstance(index, int) else index
    return builder.inttoptr(builder.add(address, builder.mul(stride, index)), kind.as_pointer())


def _tile_of(rows: int) -> Any:
    """`out = start + left @ right` for `rows` x `LANES` entries, kept in registers. It takes addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, left_row, left_column, right, right_row, start, start_row, out, out_row, depth = (
            builder.extract_value(arguments[0], number) for number in range(10)
        )
        pointer = partial(_pointer, builder)
        firsts = (builder.load(pointer(_VECTOR, start, start_row, row), align=_BYTES) for row in range(rows))
        sums = [cgutils.alloca_once_value(builder, first) for first in firsts]
        with cgutils.for_range(builder, depth) as loop:
            weights = builder.load(pointer(_VECTOR, right, right_row, loop.index), align=_BYTES)
            column = builder.add(left, builder.mul(left_column, loop.index))
            for row, total in enumerate(sums):
                signal = builder.load(pointer(_FLOAT, column, left_row, row))
                spread = builder.insert_element(_VECTOR(None), signal, ir.IntType(32)(0))
                spread = builder.shuffle_vector(spread, spread, ir.VectorType(ir.IntType(32), LANES)(None))
                product = builder.fmul(spread, weights, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for row, total in enumerate(sums):
            builder.store(builder.load(total), pointer(_VECTOR, out, out_row, row), align=_BYTES)

    return intrinsic(lambda _, numbers: (types.void(types.UniTuple(types.intp, 10)), generate))


def _row_sums_of(vectors: int, is_backward: bool) -> Any:
    """Add the listed rows of a matrix to a line, or the line to each of them, over `vectors` x `LANES` columns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        matrix, matrix_row, rows, count, line = (builder.extract_value(arguments[0], number) for number in range(5))
        pointer, index = partial(_pointer, builder), count.type

        def places(address: Any) -> list[Any]:
            return [pointer(_VECTOR, address, index(LANES * _BYTES), number) for number in range(vectors)]

        held = [cgutils.alloca_once_value(builder, builder.load(place, align=_BYTES)) for place in places(line)]
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(pointer(index, rows, index(index.width // 8), loop.index))
            for own, place in zip(held, places(builder.add(matrix, builder.mul(matrix_row, row))), strict=True):
                total = builder.fadd(builder.load(own), builder.load(place, align=_BYTES))
                builder.store(total, place if is_backward else own, align=_BYTES)
        for own, place in [] if is_backward else zip(held, places(line), strict=True):
            builder.store(builder.load(own), place, align=_BYTES)

    return intrinsic(lambda _, numbers: (types.void(types.UniTuple(types.intp, 5)), generate))


_four_rows, _one_row = _tile_of(4), _tile_of(1)
_gather_four, _gather_one = _row_sums_of(4, False), _row_sums_of(1, False)
_scatter_four, _scatter_one = _row_sums_of(4, True), _row_sums_of(1, True)


@inline
def add_rows(matrix: np.ndarray, rows: np.ndarray, count: int, lines: np.ndarray, line: int, is_backward: bool) -> None:
    """The product with a one-hot row: `lines[line] += matrix[rows[:count]].sum(0)`; or the reverse, to each row."""
    start, own = _address(matrix.ctypes.data), _address(lines.ctypes.data) + line * lines.strides[0]
    across, end, vector = 0, matrix.shape[1] * _BYTES, LANES * _BYTES
    while across < end:
        is_wide = across + 4 * vector <= end
        numbers = start + across, matrix.strides[0], _address(rows.ctypes.data), count, own + across
        if is_backward:
            _scatter_four(numbers) if is_wide else _scatter_one(numbers)
        else:
            _gather_four(numbers) if is_wide else _gather_one(numbers)
        across += 4 * vector if is_wide else vector


@kernel
def multiply(left: np.ndarray, right: np.ndarray, start: np.ndarray, out: np.ndarray) -> None:
    """`out = start + left @ right`, in float32. `start` is a single row of biases, or has the shape of `out`.

    `left` may have any strides. The others need contiguous rows of a multiple of `LANES` entries. Nothing is checked.
    """
    of_left = _address(left.ctypes.data), left.strides[0], left.strides[1]
    of_right, of_out = (_address(right.ctypes.data), right.strides[0]), (_address(out.ctypes.data), out.strides[0])
    _multiply(
        *of_left,
        *of_right,
        _address(start.ctypes.data),
        start.strides[0] * (len(start) > 1),
        *of_out,
        len(right),
        out.shape,
    )


@kernel
def _multiply(
    left: int,
    left_row: int,
    left_column: int,
    right: int,
    right_row: int,
    start: int,
    start_row: int,
    out: int,
    out_row: int,
    depth: int,
    shape: tuple[int, ...],
) -> None:
    row = 0
    while row < shape[0]:
        is_whole = row + 4 <= shape[0]
        for across in range(0, shape[1] * _BYTES, LANES * _BYTES):
            factors = left + row * left_row, left_row, left_column, right + across, right_row
            sums = start + row * start_row + across, start_row, out + row * out_row + across, out_row, depth
            if is_whole:
                _four_rows(factors + sums)
            else:
                _one_row(factors + sums)
        row += 4 if is_whole else 1
