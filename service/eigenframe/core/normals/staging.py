"""Writing a packet's results, a lane each, to the rows of the output that they belong in.

A lane cannot be picked out of a register by a number that is only known at run time, so values
go through `staging`, a float32 array of (_WIDEST * LANES,). `rows` is (at least LANES,), with each
lane's row of `out`, and `lanes` has a bit set for each lane that is to be written. Lanes
whose rows are consecutive may give just the first, as (1,), and are then stored as whole vectors.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.across import ALL_BITS, lowest_bit, without_lowest_bit
from eigenframe.core.simd.lanes import LANES, Lanes, convert
from eigenframe.core.simd.memory import peek, poke, store
from eigenframe.core.simd.turning import store_interleaved
from eigenframe.core.simd.vectors import Vector, converted, store_rows
from eigenframe.core.solver.packed import Symmetric

_WIDEST = 9
"""The values in a row of the widest output, a 3x3 matrix."""


def new_staging() -> Array:
    return np.empty(_WIDEST * LANES, np.float32)


@inline
def put_numbers(out: Array, numbers: Lanes, rows: Array, lanes: int, staging: Array) -> None:
    """`out` is (N,)."""
    if len(rows) == 1 and lanes == ALL_BITS:
        store(out, peek(rows, 0), convert(convert(numbers, np.float32), out.dtype))
        return
    store(staging, 0, convert(numbers, np.float32))
    _put(out, 1, rows, lanes, staging)


@inline
def put_vectors(out: Array, vectors: Vector, rows: Array, lanes: int, staging: Array) -> None:
    """`out` is (N, 3)."""
    x, y, z = converted(vectors, np.float32)
    if len(rows) == 1 and lanes == ALL_BITS:
        store_interleaved(out, 3 * np.int64(peek(rows, 0)), x, y, z)
        return
    store_rows(staging, 0, (x, y, z))
    _put(out, 3, rows, lanes, staging)


@inline
def put_matrices(out: Array, matrices: Symmetric, rows: Array, lanes: int, staging: Array) -> None:
    """`out` is (N, 3, 3)."""
    diagonal, off_diagonal = matrices
    xx, yy, zz = converted(diagonal, np.float32)
    xy, xz, yz = converted(off_diagonal, np.float32)
    store_rows(staging, 0, (xx, xy, xz))
    store_rows(staging, 3 * LANES, (xy, yy, yz))
    store_rows(staging, 6 * LANES, (xz, yz, zz))
    _put(out, _WIDEST, rows, lanes, staging)


@inline
def _put(out: Array, width: int, rows: Array, lanes: int, staging: Array) -> None:
    """Copy out the first `width` rows of lanes in `staging`."""
    while lanes:
        lane = lowest_bit(lanes)
        lanes = without_lowest_bit(lanes)
        at = width * np.int64(peek(rows, 0) + lane if len(rows) == 1 else peek(rows, lane))
        for entry in range(width):
            poke(out, at + entry, peek(staging, entry * LANES + lane))
