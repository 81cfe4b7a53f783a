"""Moving lanes to and from C-contiguous arrays. Nothing here checks bounds.

An index is a tuple with one entry per dimension, or an integer into the flattened array.
"""

from typing import Any

from llvmlite import ir
from numba import types

from eigenframe.core.numba_internals import declare_function, item_address, unpack_tuple
from eigenframe.core.simd.lanes import PART, WIDE_LANES, LanesType, operation

_FOR_WRITING_DATA = [ir.IntType(32)(flag) for flag in (1, 2, 1)]
"""LLVM's flags for a prefetch: to be written, into the second cache, and data rather than code."""


def address_of(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of the element that an operation's first two arguments name."""
    kind, index_kind = signature.args[:2]
    if kind.layout != "C":
        raise TypeError(f"lanes need a C-contiguous array, got {kind}")
    array = context.make_array(kind)(context, builder, values[0])
    if isinstance(index_kind, types.Integer):
        return builder.gep(array.data, [context.cast(builder, values[1], index_kind, types.intp)])
    parts = zip(unpack_tuple(builder, values[1]), index_kind, strict=True)
    indices = [context.cast(builder, part, given, types.intp) for part, given in parts]
    return item_address(context, builder, kind, array, indices)


def store_vector(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def _loading(kind: LanesType, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        pointer = context.get_value_type(kind).as_pointer()
        return builder.load(builder.bitcast(address, pointer), align=1)

    return kind(array, index), lower


@operation
def load(_: Any, array: Any, index: Any) -> Any:
    """LANES consecutive elements, starting at `index`."""
    return _loading(LanesType(array.dtype), array, index)


@operation
def load_part(_: Any, array: Any, index: Any) -> Any:
    """PART consecutive elements, starting at `index`."""
    return _loading(LanesType(array.dtype, PART), array, index)


@operation
def load_wide(_: Any, array: Any, index: Any) -> Any:
    """WIDE_LANES consecutive elements, starting at `index`."""
    return _loading(LanesType(array.dtype, WIDE_LANES), array, index)


@operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes as consecutive elements, starting at `index`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        store_vector(builder, values[2], address_of(context, builder, signature, values))

    return types.void(array, index, LanesType(array.dtype, lanes.count)), lower


@operation
def peek(_: Any, array: Any, index: Any) -> Any:
    """One element, without the cost of supporting negative indices."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, signature, values))

    return array.dtype(array, index), lower


@operation
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write one element, without the cost of supporting negative indices."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], address_of(context, builder, signature, values))

    return types.void(array, index, array.dtype), lower


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line, for a write that is to come. It cannot fault."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values)
        operands = [builder.bitcast(address, ir.IntType(8).as_pointer()), *_FOR_WRITING_DATA]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(declare_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return types.void(array, index), lower


@operation
def claim(_: Any, counter: Any, index: Any) -> Any:
    """Add 1 to an int64 that threads share. Each gets a different value from before that."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "monotonic")

    return types.int64(counter, index), lower
