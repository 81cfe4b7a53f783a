"""Changing which values share a vector. Indices are into flattened arrays, and are not checked."""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import types

from eigenframe.core.simd.lanes import LANES, LanesType, operation

_BLOCK = 8
"""A square of this side is transposed in registers."""


def _picked(builder: Any, low: Any, high: Any, order: list[int]) -> Any:
    """The elements at these positions of `low` followed by `high`."""
    positions = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    return builder.shuffle_vector(low, high, positions)


def _transposed(builder: Any, rows: list[Any]) -> list[Any]:
    """Each round swaps the two off-diagonal quarters of every square of side 2 * `half`."""
    half = 1
    while half < _BLOCK:
        upper = [_BLOCK + i - half if i & half else i for i in range(_BLOCK)]
        lower = [_BLOCK + i if i & half else i + half for i in range(_BLOCK)]
        rows = [
            _picked(builder, rows[i & ~half], rows[i | half], lower if i & half else upper)
            for i in range(_BLOCK)
        ]
        half *= 2
    return rows


def _vector_at(builder: Any, data: Any, index: Any, length: int) -> Any:
    address = builder.gep(data, [index])
    return builder.bitcast(address, ir.VectorType(address.type.pointee, length).as_pointer())


@operation
def transpose(_: Any, source: Any, at: Any, step: Any, out: Any, out_at: Any, out_step: Any) -> Any:
    """Copy a square of LANES rows, which start at `at` and lie `step` apart, as its columns."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def pointer(place: Any, row: int, column: int) -> Any:
            array, start, stride = place
            offset = builder.add(builder.mul(stride, stride.type(row)), stride.type(column))
            return _vector_at(builder, array.data, builder.add(start, offset), _BLOCK)

        read = context.make_array(source)(context, builder, values[0]), *values[1:3]
        written = context.make_array(out)(context, builder, values[3]), *values[4:6]
        for top, left in product(range(0, LANES, _BLOCK), repeat=2):
            rows = [builder.load(pointer(read, top + i, left), align=1) for i in range(_BLOCK)]
            for i, column in enumerate(_transposed(builder, rows)):
                builder.store(column, pointer(written, left + i, top), align=1)

    return types.void(source, types.int64, types.int64, out, types.int64, types.int64), lower


@operation
def store_interleaved(_: Any, out: Any, at: Any, x: Any, y: Any, z: Any) -> Any:
    """Write 3 * LANES elements: x, y and z of the first lane, then those of the next."""
    lanes = LanesType(out.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        both = list(range(2 * LANES))
        x_and_y = _picked(builder, values[2], values[3], both)
        z_twice = _picked(builder, values[4], values[4], both)
        order = [axis * LANES + lane for lane in range(LANES) for axis in range(3)]
        data = context.make_array(out)(context, builder, values[0]).data
        target = _vector_at(builder, data, values[1], len(order))
        builder.store(_picked(builder, x_and_y, z_twice, order), target, align=1)

    return types.void(out, types.int64, lanes, lanes, lanes), lower
