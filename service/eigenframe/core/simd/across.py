"""Operations across the lanes: reductions, and masks as integers."""

from typing import Any

from llvmlite import ir
from numba import types

from eigenframe.core.simd.lanes import (
    LANES,
    MASK,
    Emit,
    LanesType,
    call_llvm,
    emit_maximum,
    emit_minimum,
    operation,
    shuffle,
)

ALL_BITS = (1 << LANES) - 1


def _reduction(emit: Emit, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) >= 1:
            low = shuffle(builder, vector, list(range(half)))
            high = shuffle(builder, vector, list(range(half, 2 * half)))
            vector = emit(builder, low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.scalar(lanes), lower


@operation
def smallest(_: Any, lanes: Any) -> Any:
    return _reduction(emit_minimum, lanes)


@operation
def largest(_: Any, lanes: Any) -> Any:
    return _reduction(emit_maximum, lanes)


@operation
def total(_: Any, lanes: Any) -> Any:
    integers = isinstance(lanes.scalar, types.Integer)
    return _reduction(ir.IRBuilder.add if integers else ir.IRBuilder.fadd, lanes)


@operation
def lane_numbers(_: Any) -> Any:
    """0, 1, 2, ... as int32 lanes."""
    kind = LanesType(types.int32)
    return kind(), lambda context, *_: ir.Constant(context.get_value_type(kind), list(range(LANES)))


@operation
def bits(_: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 in the lowest bit. It is 0 when no lane is set."""
    return types.int64(MASK), lambda _, builder, __, values: builder.zext(
        builder.bitcast(values[0], ir.IntType(LANES)), ir.IntType(64)
    )


@operation
def mask_of(_: Any, number: Any) -> Any:
    """The inverse of `bits`."""
    return MASK(types.int64), lambda context, builder, _, values: builder.bitcast(
        builder.trunc(values[0], ir.IntType(LANES)), context.get_value_type(MASK)
    )


@operation
def count_bits(_: Any, number: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@operation
def lowest_bit(_: Any, number: Any) -> Any:
    """The position of the lowest set bit."""
    return types.int64(types.int64), lambda _, builder, __, values: call_llvm(
        builder, "cttz", ir.IntType(64), values[0], ir.IntType(1)(0)
    )
