"""Decomposing whole scatter matrices: batches of 3x3 in closed form, any other width by LAPACK."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.simd.lanes import LANES, maximum, sqrt
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import load_rows, magnitudes, plus, scaled, store_rows
from eigenframe.core.solver.closed_form import RESOLUTION, decompose_3x3, largest_entry_positive
from eigenframe.core.solver.moments import Moments
from eigenframe.core.solver.settle import Eigenpairs, require_finite, settle, storage_error


def decompose(moments: Moments, rounding: float = 2.0**-52) -> Eigenpairs:
    """The settled eigenpairs of one scatter or a batch. `rounding` is the samples' precision."""
    require_finite(moments.scatter)
    return (by_closed_form if moments.scatter.shape[-1] == 3 else by_lapack)(moments, rounding)


def eigenpairs(scatter: Array) -> Eigenpairs:
    """Of one scatter matrix, for a caller that settles them itself."""
    if len(scatter) == 3:
        return by_closed_form(Moments(np.ones(()), np.zeros(3), scatter), 0.0)
    return _eigh(scatter)


def by_lapack(moments: Moments, rounding: float) -> Eigenpairs:
    size, mean, scatter = moments
    error = storage_error(mean, np.diagonal(scatter, 0, -2, -1), size, rounding)
    return settle(_eigh(scatter), size, error, RESOLUTION)


def _eigh(scatter: Array) -> Eigenpairs:
    values, vectors = np.linalg.eigh(scatter)
    return Eigenpairs(values[..., ::-1], np.swapaxes(vectors, -1, -2)[..., ::-1, :].copy())


def by_closed_form(moments: Moments, rounding: float) -> Eigenpairs:
    batch = moments.mean.shape[:-1]
    values, components = np.empty((*batch, 3)), np.empty((*batch, 3, 3))
    _decompose_batch(
        np.array(moments.size, float).reshape(-1),
        np.array(moments.mean, order="C").reshape(-1, 3),
        np.array(moments.scatter, order="C").reshape(-1, 3, 3),
        rounding,
        values.reshape(-1, 3),
        components.reshape(-1, 9),
        np.zeros((12, LANES)),
    )
    return Eigenpairs(values, components)


@kernel
def _decompose_batch(
    size: Array,
    mean: Array,
    scatter: Array,
    rounding: float,
    values: Array,
    components: Array,
    rows: Array,
) -> None:
    """Turns each sixteen matrices into lanes through `rows`, and their results back."""
    for start in range(0, len(size), LANES):
        count = min(LANES, len(size) - start)
        for lane in range(count):
            matrix = scatter[start + lane]
            rows[9, lane] = size[start + lane]
            rows[3, lane], rows[4, lane], rows[5, lane] = matrix[0, 1], matrix[0, 2], matrix[1, 2]
            for axis in range(3):
                rows[axis, lane], rows[6 + axis, lane] = (
                    matrix[axis, axis],
                    mean[start + lane, axis],
                )
        diagonal, sizes = load_rows(rows, 0), maximum(load(rows, 9 * LANES), 1.0)
        x, y, z = scaled(diagonal, 1.0 / sizes)
        reach = plus(magnitudes(load_rows(rows, 6 * LANES)), (sqrt(x), sqrt(y), sqrt(z)))
        found, axes = decompose_3x3(
            (diagonal, load_rows(rows, 3 * LANES)), sizes, scaled(reach, rounding)
        )
        store_rows(rows, 9 * LANES, found)
        for axis in range(3):
            store_rows(rows, 3 * axis * LANES, largest_entry_positive(axes[axis]))
        for lane in range(count):
            for entry in range(9):
                components[start + lane, entry] = rows[entry, lane]
            for axis in range(3):
                values[start + lane, axis] = rows[9 + axis, lane]
