"""A faster way through the closed form, for a loop that has many packets of scatters in hand.

It is one long chain of operations, in which a single packet leaves the processor mostly waiting.
So WIDE_LANES matrices go through it together, in float32. The smallest eigenvalue, which float32
would blur, is then measured along its vector in float64, where the vector's error counts only by
its square. A matrix that is too near a tie for that is left for `decompose_3x3`.

`table` is (TABLE_ROWS, n + WIDE_LANES) float32, with a column for each of n matrices.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.simd.across import bits
from eigenframe.core.simd.lanes import WIDE_LANES, Lanes, convert, maximum, minimum
from eigenframe.core.simd.memory import load, load_wide, store
from eigenframe.core.simd.vectors import Vector, converted, cross, scaled
from eigenframe.core.solver.closed_form import Basis, decompose_shares
from eigenframe.core.solver.packed import Symmetric, inner, outer
from eigenframe.core.solver.resolution import TINY, zero_measured_noise

_DIAGONAL, _OFF_DIAGONAL = 0, 3
_SHARES, _FIRST_AXIS, _THIRD_AXIS, TABLE_ROWS = 0, 3, 6, 9
"""Where each vector starts in a column: those of the matrix, and then those that replace them."""
_LEAST_GAP = 4e-3
"""Between the two smallest eigenvalues, as a share of the trace. It keeps a normal to 1e-4 rad."""


@inline
def enter(table: Array, column: int, scatter: Symmetric) -> None:
    """Write a packet from `column` on, with a trace of 1, which float32 can hold in any unit."""
    inverse = 1.0 / maximum(trace_of(scatter), TINY)
    _put(table, _DIAGONAL, column, converted(scaled(scatter[0], inverse), np.float32))
    _put(table, _OFF_DIAGONAL, column, converted(scaled(scatter[1], inverse), np.float32))


@routine
def decompose_table(table: Array, columns: int) -> None:
    for at in range(0, columns, WIDE_LANES):
        matrix = _wide(table, _DIAGONAL, at), _wide(table, _OFF_DIAGONAL, at)
        shares, axes = decompose_shares(matrix)
        _put(table, _SHARES, at, shares)
        _put(table, _FIRST_AXIS, at, axes[0])
        _put(table, _THIRD_AXIS, at, axes[2])


@inline
def resolved_lanes(table: Array, column: int) -> int:
    """Those of the packet that was entered at `column` for which `collect` holds, as bits."""
    gap = load(table, (_SHARES + 1, column)) - load(table, (_SHARES + 2, column))
    lanes: int = bits(gap >= _LEAST_GAP)
    return lanes


@inline
def collect(
    table: Array, column: int, scatter: Symmetric, count: Lanes, error: Vector
) -> tuple[Vector, Basis]:
    """What `decompose_3x3` gives for the packet that was entered at `column`."""
    first, second, _ = scaled(_narrow(table, _SHARES, column), trace_of(scatter))
    direction = _narrow(table, _FIRST_AXIS, column)
    normal = _narrow(table, _THIRD_AXIS, column)
    third = zero_measured_noise(inner(scatter, outer(normal)), normal, first, count, error)
    return (first, minimum(second, first), third), (direction, cross(normal, direction), normal)


@inline
def trace_of(scatter: Symmetric) -> Lanes:
    return scatter[0][0] + scatter[0][1] + scatter[0][2]


@inline
def _put(table: Array, row: int, column: int, vector: Vector) -> None:
    store(table, (row, column), vector[0])
    store(table, (row + 1, column), vector[1])
    store(table, (row + 2, column), vector[2])


@inline
def _wide(table: Array, row: int, column: int) -> Vector:
    return (
        load_wide(table, (row, column)),
        load_wide(table, (row + 1, column)),
        load_wide(table, (row + 2, column)),
    )


@inline
def _narrow(table: Array, row: int, column: int) -> Vector:
    """One packet, in float64."""
    return (
        convert(load(table, (row, column)), np.float64),
        convert(load(table, (row + 1, column)), np.float64),
        convert(load(table, (row + 2, column)), np.float64),
    )
