"""Small matrix products inside kernels, where a call into BLAS would cost as much as the product."""

from functools import partial
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from oel_envs.compiled import inline, kernel

LANES = 16
"""Columns in a tile. The compiler splits them over whatever vector registers the processor has."""
# The rows and vectors of the largest tile of sums that the registers hold. Every tile gives the same bits.
_TALL, _WIDE = (8, 2) if binding.get_host_cpu_features().get("avx512f") else (6, 1)
_FLOAT, _BYTES = ir.FloatType(), 4
_address: Any = np.intp  # Signed, like the strides that are added to it.
_VECTOR = ir.VectorType(_FLOAT, LANES)


def _pointer(builder: Any, kind: Any, address: Any, stride: Any, index: Any) -> Any:
    index = stride.type(index) if isinstance(index, int) else index
    return builder.inttoptr(builder.add(address, builder.mul(stride, index)), kind.as_pointer())


def _band_of(rows: int) -> Any:
    """`out = start + left @ right` for `rows` rows, a tile of sums at a time, kept in registers. It takes addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, left_row, left_column, right, right_row, start, start_row, out, out_row, depth, width = (
            builder.extract_value(arguments[0], number) for number in range(11)
        )
        pointer, index, step = partial(_pointer, builder), width.type, LANES * _BYTES

        def tile(across: Any, vectors: int) -> None:
            offsets = [builder.add(across, index(vector * step)) for vector in range(vectors)]

            def places(matrix: Any, stride: Any, row: Any) -> list[Any]:
                return [pointer(_VECTOR, builder.add(matrix, offset), stride, row) for offset in offsets]

            sums = [
                [cgutils.alloca_once_value(builder, builder.load(first, align=_BYTES)) for first in firsts]
                for firsts in (places(start, start_row, row) for row in range(rows))
            ]
            with cgutils.for_range(builder, depth) as loop:
                weights = [builder.load(place, align=_BYTES) for place in places(right, right_row, loop.index)]
                column = builder.add(left, builder.mul(left_column, loop.index))
                for row, totals in enumerate(sums):
                    signal = builder.load(pointer(_FLOAT, column, left_row, row))
                    spread = builder.insert_element(_VECTOR(None), signal, ir.IntType(32)(0))
                    spread = builder.shuffle_vector(spread, spread, ir.VectorType(ir.IntType(32), LANES)(None))
                    for weight, total in zip(weights, totals, strict=True):
                        term = builder.fmul(spread, weight, flags=["contract"])
                        builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            for row, totals in enumerate(sums):
                for total, place in zip(totals, places(out, out_row, row), strict=True):
                    builder.store(builder.load(total), place, align=_BYTES)

        whole = builder.sub(width, builder.urem(width, index(_WIDE * step)))
        for first, end, vectors in ((index(0), whole, _WIDE), (whole, width, 1)):
            with cgutils.for_range_slice(builder, first, end, index(vectors * step)) as (across, _):
                tile(across, vectors)

    return intrinsic(lambda _, numbers: (types.void(types.UniTuple(types.intp, 11)), generate))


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


def _tile_transposition(_: Any, numbers: Any) -> Any:
    """Copy four rows of four entries into four columns. It takes two addresses, each with its rows' stride."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, source_row, target, target_row = (builder.extract_value(arguments[0], number) for number in range(4))
        pointer = partial(_pointer, builder, ir.VectorType(_FLOAT, 4))
        zips = [ir.VectorType(ir.IntType(32), 4)(order) for order in ([0, 4, 1, 5], [2, 6, 3, 7])]
        rows = [builder.load(pointer(source, source_row, row), align=_BYTES) for row in range(4)]
        for _ in range(2):
            rows = [builder.shuffle_vector(rows[row], rows[row + 2], order) for row in range(2) for order in zips]
        for row, entries in enumerate(rows):
            builder.store(entries, pointer(target, target_row, row), align=_BYTES)

    return types.void(types.UniTuple(types.intp, 4)), generate


_transpose_tile: Any = intrinsic(_tile_transposition)
_tall_band, _short_band, _one_row = _band_of(_TALL), _band_of(4), _band_of(1)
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
    of_right = _address(right.ctypes.data), right.strides[0]
    start_row, out_row, row = start.strides[0] * (len(start) > 1), out.strides[0], 0
    while row < len(out):
        of_left = _address(left.ctypes.data) + row * left.strides[0], left.strides[0], left.strides[1]
        of_start = _address(start.ctypes.data) + row * start_row, start_row
        of_out = _address(out.ctypes.data) + row * out_row, out_row, len(right), out.shape[1] * _BYTES
        row += _band(len(out) - row, of_left + of_right + of_start + of_out)


@kernel
def _band(rows_left: int, numbers: tuple[int, ...]) -> int:
    """Multiply the tallest band that fits, and give its height. It is compiled once, whatever the arrays' types."""
    if rows_left >= _TALL:
        _tall_band(numbers)
        return _TALL
    if rows_left >= 4:
        _short_band(numbers)
        return 4
    _one_row(numbers)
    return 1


@kernel
def product(left: np.ndarray, right: np.ndarray, out: np.ndarray) -> None:
    """`out[:] = left @ right` in float32, for any widths. The factors may have any strides; `out` is contiguous."""
    if left.shape[1] != len(right) or out.shape != (len(left), right.shape[1]):
        raise ValueError("the shapes of a matrix product do not fit")
    columns, width = right.shape[1], right.shape[1] + -right.shape[1] % LANES
    zeros = np.zeros((1, width), np.float32)
    if width == columns and right.strides[1] == _BYTES:
        multiply(left, right, zeros, out)
        return
    packed = np.zeros((len(right), width), np.float32)
    _pack(right, packed)
    padded = out if width == columns else np.empty((len(out), width), np.float32)
    multiply(left, packed, zeros, padded)
    _copy(padded, out, 0 if width == columns else columns)


@kernel
def _pack(source: np.ndarray, target: np.ndarray) -> None:
    """Fill the first columns of `target`. Entry by entry, a transposed matrix would cost half as much as a product."""
    (rows, columns), (row_step, column_step) = source.shape, source.strides
    tall, wide = (rows - rows % 4, columns - columns % 4) if row_step == _BYTES else (0, 0)
    first, packed, packed_row = _address(source.ctypes.data), _address(target.ctypes.data), target.strides[0]
    for row in range(0, tall, 4):
        for column in range(0, wide, 4):
            read, written = first + row * _BYTES + column * column_step, packed + row * packed_row + column * _BYTES
            _transpose_tile((read, column_step, written, packed_row))
    _copy(source[:tall, wide:], target[:tall, wide:], columns - wide)
    _copy(source[tall:], target[tall:], columns)


@inline
def _copy(source: np.ndarray, target: np.ndarray, columns: int) -> None:
    for row in range(np.uint64(len(source))):  # Unsigned indices need no check for a sign.
        for column in range(np.uint64(columns)):
            target[row, column] = source[row, column]
