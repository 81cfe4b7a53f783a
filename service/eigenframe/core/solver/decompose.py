"""Decomposing whole scatter matrices: batches of 3x3 in closed form, any other width by LAPACK."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.pool import checkpoint, parallel_map, spans
from eigenframe.core.simd.lanes import LANES, maximum
from eigenframe.core.simd.memory import load, peek, poke
from eigenframe.core.simd.vectors import load_rows, set_row, store_rows
from eigenframe.core.solver.closed_form import decompose_3x3, largest_entry_positive
from eigenframe.core.solver.moments import Moments, pack
from eigenframe.core.solver.packed import COUNT, PACKED_SIZE, XX, XY, YY, ZZ, X
from eigenframe.core.solver.resolution import needs_second_pass, storage_error_in_lanes
from eigenframe.core.solver.settle import Eigenpairs

_PIECE_ROWS = 4096
_VECTOR_ENTRIES = 9
_STAGING_ROWS = max(PACKED_SIZE, _VECTOR_ENTRIES + 3)
"""Enough for the moments that go in, and then for the vectors and values that come out."""


def eigenpairs(scatter: Array) -> Eigenpairs:
    """Of one scatter matrix, for a caller that settles them itself."""
    if len(scatter) == 3:
        return by_closed_form(Moments(np.ones(()), np.zeros(3), scatter), 0.0)
    return by_lapack(scatter)


def by_lapack(scatter: Array) -> Eigenpairs:
    """Descending, and with the vectors as rows, where LAPACK has them ascending and as columns."""
    checkpoint()
    values, vectors = np.linalg.eigh(scatter)
    checkpoint()
    return Eigenpairs(values[..., ::-1], vectors.swapaxes(-1, -2)[..., ::-1, :].copy())


def by_closed_form(moments: Moments, rounding: float) -> Eigenpairs:
    values, vectors = decompose_packed(pack(moments).reshape(-1, PACKED_SIZE), rounding)
    return Eigenpairs(values.reshape(moments.mean.shape), vectors.reshape(moments.scatter.shape))


def decompose_packed(packed: Array, rounding: float) -> Eigenpairs:
    """Of 3D moments (n, PACKED_SIZE), whose points were stored with this relative `rounding`."""
    pairs = Eigenpairs(np.empty((len(packed), 3)), np.empty((len(packed), 3, 3)))

    def decompose(span: tuple[int, int]) -> None:
        _decompose_rows(packed, *span, rounding, pairs, np.zeros((_STAGING_ROWS, LANES)))

    parallel_map(decompose, spans(len(packed), _PIECE_ROWS))
    return pairs


def unresolved_rows(packed: Array, values: Array) -> list[int]:
    """The rows of `packed` (n, PACKED_SIZE) whose eigenvalues (n, 3) need a second pass.

    No pass can help a row that is empty or has overflowed. It becomes NaN in both arrays.
    """
    rows = np.empty(len(packed), np.int64)
    unresolved: list[int] = rows[: _list_unresolved(packed, values, rows)].tolist()
    return unresolved


@kernel
def _list_unresolved(packed: Array, values: Array, rows: Array) -> int:
    """Write them to the front of `rows` (n,), and count them."""
    count = 0
    for index in range(len(packed)):
        moments = packed[index]
        if not np.isfinite(moments[X] + moments[XX] + moments[YY] + moments[ZZ]):
            for slot in range(X, PACKED_SIZE):
                moments[slot] = np.nan
            set_row(values, index, (np.nan, np.nan, np.nan))
        elif needs_second_pass(moments[COUNT], values[index]):
            rows[count] = index
            count += 1
    return count


@kernel
def _decompose_rows(
    packed: Array, start: int, stop: int, rounding: float, pairs: Eigenpairs, staging: Array
) -> None:
    """Fill rows start..stop of `pairs`, (n, 3) and (n, 3, 3), sixteen at a time.

    The closed form wants each entry of sixteen matrices side by side, so rows are transposed
    into `staging` (_STAGING_ROWS, LANES), and their results back out of it.
    """
    for first in range(start, stop, LANES):
        filled = min(LANES, stop - first)
        for lane in range(filled):
            for slot in range(PACKED_SIZE):
                poke(staging, slot * LANES + lane, peek(packed, (first + lane, slot)))
        counts = maximum(load(staging, COUNT * LANES), 1.0)
        means = load_rows(staging, X * LANES)
        scatter = load_rows(staging, XX * LANES), load_rows(staging, XY * LANES)

        error = storage_error_in_lanes(means, scatter[0], counts, rounding)
        values, axes = decompose_3x3(scatter, counts, error)

        for axis in range(3):
            store_rows(staging, 3 * axis * LANES, largest_entry_positive(axes[axis]))
        store_rows(staging, _VECTOR_ENTRIES * LANES, values)
        for lane in range(filled):
            index = first + lane
            for entry in range(_VECTOR_ENTRIES):
                part = peek(staging, entry * LANES + lane)
                poke(pairs.vectors, _VECTOR_ENTRIES * index + entry, part)
            for axis in range(3):
                value = peek(staging, (_VECTOR_ENTRIES + axis) * LANES + lane)
                poke(pairs.values, 3 * index + axis, value)
