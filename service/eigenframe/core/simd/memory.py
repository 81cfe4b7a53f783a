"""Moving lanes to and from C-contiguous arrays. Nothing here checks bounds.

An index is a tuple with one entry per dimension, or an integer into the flattened array.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from eigenframe.core.numba_internals import (
    declare_function,
    define_constant,
    item_address,
    processor_of,
    stack_slot,
    unpack_tuple,
)
from eigenframe.core.simd.lanes import LANES, WIDE_LANES, LanesType, operation, shuffle

_WORD_BITS = 32
_WORDS = 8
"""The words that one instruction can permute on AVX2."""
_UNALIGNED = ir.IntType(32)(1)
_FOR_WRITING_DATA = [ir.IntType(32)(flag) for flag in (1, 2, 1)]
"""LLVM's flags for a prefetch: to be written, into the second cache, and data rather than code."""
_FOR_READING_DATA = [ir.IntType(32)(flag) for flag in (0, 3, 1)]
"""To be read, into the first cache."""


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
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


def _store_vector(builder: Any, vector: Any, address: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=1)


def _loading(kind: LanesType, array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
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
def load_wide(_: Any, array: Any, index: Any) -> Any:
    """WIDE_LANES consecutive elements, starting at `index`."""
    return _loading(LanesType(array.dtype, WIDE_LANES), array, index)


@operation
def store(_: Any, array: Any, index: Any, lanes: Any) -> Any:
    """Write the lanes as consecutive elements, starting at `index`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _store_vector(builder, values[2], _address(context, builder, signature, values))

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
        address = _address(context, builder, signature, values)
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
        return builder.load(_address(context, builder, signature, values))

    return array.dtype(array, index), lower


@operation
def poke(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write one element, without the cost of supporting negative indices."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, signature, values))

    return types.void(array, index, array.dtype), lower


def _prefetching(flags: list[Any], array: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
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
        address = _address(context, builder, signature, values)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "monotonic")

    return types.int64(counter, index), lower


def _packing_table(builder: Any, group: int) -> Any:
    """For each mask of `group` lanes, the order of words that brings its set lanes first."""
    name = f"eigenframe_packing_{group}"
    if name not in builder.module.globals:
        masks = np.arange(1 << group)[:, None]
        is_unset = (masks >> np.arange(group)) & 1 == 0
        lane_order = np.argsort(is_unset, kind="stable")
        words_a_lane = _WORDS // group
        order = lane_order[:, :, None] * words_a_lane + np.arange(words_a_lane)
        row = ir.VectorType(ir.IntType(_WORD_BITS), _WORDS)
        rows = [ir.Constant(row, entry.ravel().tolist()) for entry in order]
        define_constant(builder, name, ir.Constant.literal_array(rows))
    return builder.module.globals[name]


def _permute(context: Any, builder: Any, words: Any, order: Any) -> Any:
    """A vector whose word i is words[order[i]]."""
    _, _, features = processor_of(context)
    if "+avx2" in features.split(","):  # LLVM does not find this instruction by itself.
        kind = ir.FunctionType(words.type, [words.type, order.type])
        permute = declare_function(builder.module, kind, "llvm.x86.avx2.permd")
        return builder.call(permute, [words, order])
    permuted = words
    for word in map(ir.IntType(32), range(_WORDS)):
        source = builder.extract_element(words, builder.extract_element(order, word))
        permuted = builder.insert_element(permuted, source, word)
    return permuted


@operation
def store_packed(_: Any, array: Any, index: Any, lanes: Any, chosen: Any) -> Any:
    """Store the lanes whose bits are set in `chosen`, in order and without gaps.

    Up to LANES elements are overwritten. LLVM's compress-store is scalar before AVX-512, so
    this shuffles by a table instead.
    """
    group = _WORDS * _WORD_BITS // array.dtype.bitwidth

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, signature, values)
        table = _packing_table(builder, group)
        number = ir.IntType(64)
        # Each register's worth of lanes is packed and stored where the one before it ended.
        for first in range(0, LANES, group):
            mask = builder.and_(builder.lshr(values[3], number(first)), number((1 << group) - 1))
            order = builder.load(builder.gep(table, [number(0), mask]))
            part = shuffle(builder, values[2], list(range(first, first + group)))
            packed = _permute(context, builder, builder.bitcast(part, order.type), order)
            _store_vector(builder, packed, address)
            address = builder.gep(address, [builder.ctpop(mask)])

    return types.void(array, index, LanesType(array.dtype), types.int64), lower
