"""Moving lanes to and from C-contiguous arrays. Nothing here checks bounds.

An index is a tuple with one entry per dimension, or an integer into the flattened array.
"""

from typing import Any

from llvmlite import ir
from numba import types

from eigenframe.core.numba_internals import declare_function, item_address, stack_slot, unpack_tuple
from eigenframe.core.simd.lanes import LANES, PART, WIDE_LANES, LanesType, operation

_UNALIGNED = ir.IntType(32)(1)
_FOR_WRITING_DATA = [ir.IntType(32)(flag) for flag in (1, 2, 1)]
"""LLVM's flags for a prefetch: to be written, into the second cache, and data rather than code."""
_FOR_READING_DATA = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
"""To be read, into the first cache."""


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
def load_half(_: Any, array: Any, index: Any) -> Any:
    """Half of LANES consecutive elements, starting at `index`."""
    return _loading(LanesType(array.dtype, LANES // 2), array, index)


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


def _first_lanes(builder: Any, count: Any) -> Any:
    """A mask of the first `count` lanes, which are fewer than LANES."""
    number = count.type
    beyond = builder.shl(number(1), count)
    one_bit_a_lane = builder.trunc(builder.sub(beyond, number(1)), ir.IntType(LANES))
    return builder.bitcast(one_bit_a_lane, ir.VectorType(ir.IntType(1), LANES))


@operation
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """As `load`, but only the first `count` elements are read. The other lanes are 0."""
    kind = LanesType(array.dtype)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(kind)
        address = address_of(context, builder, signature, values)
        pointer = builder.bitcast(address, vector.as_pointer())
        count = values[2]
        lanes = stack_slot(builder, vector(None))
        # Some processors do not fetch ahead of masked loads, so whole lanes are loaded plainly.
        with builder.if_else(builder.icmp_signed("<", count, count.type(LANES))) as (few, whole):
            with few:
                operands = [pointer, _UNALIGNED, _first_lanes(builder, count), vector(None)]
                function = ir.FunctionType(vector, [operand.type for operand in operands])
                name = f"llvm.masked.load.v{LANES}{vector.element.intrinsic_name}.p0"
                masked_load = declare_function(builder.module, function, name)
                builder.store(builder.call(masked_load, operands), lanes)
            with whole:
                builder.store(builder.load(pointer, align=1), lanes)
        return builder.load(lanes)

    return kind(array, index, types.int64), lower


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


def _prefetching(flags: list[Any], array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = address_of(context, builder, signature, values)
        operands = [builder.bitcast(address, ir.IntType(8).as_pointer()), *flags]
        kind = ir.FunctionType(ir.VoidType(), [operand.type for operand in operands])
        builder.call(declare_function(builder.module, kind, "llvm.prefetch.p0"), operands)

    return types.void(array, index), lower


@operation
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element's cache line, for a write that is to come. It cannot fault."""
    return _prefetching(_FOR_WRITING_DATA, array, index)


@operation
def prefetch_to_read(_: Any, array: Any, index: Any) -> Any:
    """The same for a read."""
    return _prefetching(_FOR_READING_DATA, array, index)


@operation
def claim(_: Any, counter: Any, index: Any) -> Any:
    """Add 1 to an int64 that threads share. Each gets a different value from before that."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "monotonic")

    return types.int64(counter, index), lower
