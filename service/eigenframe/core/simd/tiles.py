"""A tile of a matrix product, summed in registers. Indices are flat, and are not checked.

This is the inner loop of Goto and van de Geijn's product. Every entry is summed in the same order,
whatever the processor's registers and wherever the entry lies in its tile.
"""

from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types

from eigenframe.core.numba_internals import counted_loop, stack_slot, unpack_tuple
from eigenframe.core.simd.lanes import call_llvm, operation, shuffle
from eigenframe.core.simd.target import IS_AARCH64, REGISTER_BITS

TILE_ROWS = 8
STRIP_BYTES = 64
"""A tile is one strip wide, or two."""
_REGISTERS = 32 if IS_AARCH64 or REGISTER_BITS == 512 else 16
_ROWS_AT_ONCE = _REGISTERS // 4
"""With two registers to a row, the sums take half of them."""
_INDEX = ir.IntType(64)


class Operand(NamedTuple):
    """Where a tile's part of a C-contiguous array lies."""

    array: Any
    at: int
    step: int
    """From one term of the sum to the next."""
    apart: int
    """From one of the tile's rows to the next; for the right operand, from one strip."""


class _Emitter:
    """Emits the loop for as much of a tile as the registers hold at once."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self._builder = builder
        operands = []
        for kind, value in zip(signature.args[:3], values, strict=False):
            array, *numbers = unpack_tuple(builder, value)
            data = context.make_array(kind[0])(context, builder, array).data
            operands.append(Operand(data, *numbers))
        self._left, self._right, self._total = operands
        self._terms, self._rows = values[3:]
        itemsize = signature.args[0][0].dtype.bitwidth // 8
        self.lanes = REGISTER_BITS // 8 // itemsize
        self.strip = STRIP_BYTES // itemsize
        self._vector = ir.VectorType(self._left.array.type.pointee, self.lanes)

    def add(self, rows: range, columns: range) -> None:
        """`columns` has the first column of each register."""
        builder = self._builder
        zero = ir.Constant(self._vector, None)
        sums = {place: stack_slot(builder, zero) for place in product(rows, columns)}
        with counted_loop(builder, self._terms) as loop:
            rights = {column: self._right_lanes(loop.index, column) for column in columns}
            for row in rows:
                left = self._left_in_every_lane(loop.index, row)
                for column, right in rights.items():
                    slot = sums[row, column]
                    terms = left, right, builder.load(slot)
                    builder.store(call_llvm(builder, "fmuladd", self._vector, *terms), slot)
        for (row, column), slot in sums.items():
            self._add_to_total(row, column, builder.load(slot))

    def _address(self, operand: Operand, term: Any, row: Any, column: int) -> Any:
        builder = self._builder
        offset = builder.add(builder.mul(term, operand.step), builder.mul(row, operand.apart))
        return builder.gep(
            operand.array, [builder.add(builder.add(operand.at, offset), _INDEX(column))]
        )

    def _left_in_every_lane(self, term: Any, row: int) -> Any:
        builder = self._builder
        exists = builder.icmp_signed("<", _INDEX(row), self._rows)
        read = builder.select(exists, _INDEX(row), _INDEX(0))
        value = builder.load(self._address(self._left, term, read, 0))
        first = builder.insert_element(ir.Constant(self._vector, None), value, _INDEX(0))
        return shuffle(builder, first, [0] * self.lanes)

    def _right_lanes(self, term: Any, column: int) -> Any:
        strip, within = divmod(column, self.strip)
        address = self._address(self._right, term, _INDEX(strip), within)
        pointer = self._builder.bitcast(address, self._vector.as_pointer())
        return self._builder.load(pointer, align=1)

    def _add_to_total(self, row: int, column: int, lanes: Any) -> None:
        builder = self._builder
        doubles = ir.VectorType(ir.DoubleType(), self.lanes)
        address = self._address(self._total, _INDEX(0), _INDEX(row), column)
        pointer = builder.bitcast(address, doubles.as_pointer())
        widened = lanes if lanes.type == doubles else builder.fpext(lanes, doubles)
        builder.store(builder.fadd(builder.load(pointer, align=1), widened), pointer, align=1)


def _adding_tile(strips: int) -> Any:
    @operation
    def add_tile(_: Any, left: Any, right: Any, total: Any, terms: Any, rows: Any) -> Any:
        """Add to a tile of the float64 `total` so many `terms` of `left` times `right`.

        Only the first `rows` of `left` are read. The tile's other rows get sums that mean nothing.
        """

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
            emitter = _Emitter(context, builder, signature, values)
            columns = range(0, strips * emitter.strip, emitter.lanes)
            for top in range(0, TILE_ROWS, _ROWS_AT_ONCE):
                for first in range(0, len(columns), 2):
                    emitter.add(range(top, top + _ROWS_AT_ONCE), columns[first : first + 2])

        return types.void(left, right, total, types.int64, types.int64), lower

    return add_tile


add_narrow_tile = _adding_tile(strips=1)
add_wide_tile = _adding_tile(strips=2)
