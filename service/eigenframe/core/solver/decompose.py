"""From moments to variances and components: order, clamping, rank and sign are settled here."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, InvalidInput
from eigenframe.core.jit import kernel
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.simd.lanes import LANES, maximum, sqrt
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import load_rows, magnitudes, plus, scaled, store_rows
from eigenframe.core.solver.closed_form import (
    RESOLUTION,
    ROUNDING_CAP,
    SIGN_TIE,
    decompose_3x3,
    largest_entry_positive,
)
from eigenframe.core.solver.moments import CHUNK_POINTS, Moments

_TRUSTED = 1e-9
"""The share of the largest variance down to which a scatter matrix gives six digits."""


class Spectrum(NamedTuple):
    variances: Array
    """(..., d) descending. One that is only rounding is exactly 0."""
    components: Array
    """(..., d, d) orthonormal rows, each with its largest-magnitude entry positive."""
    rank: Array
    """(...,) the number of non-zero variances."""


def decompose(moments: Moments, *, ddof: int = 1, rounding: float = 2.0**-52) -> Spectrum:
    """PCA of one set of moments or a batch. `rounding` is the samples' relative precision."""
    if not np.isfinite(moments.scatter).all():
        raise InvalidInput("the values are too far apart: their squares overflow float64")
    method = by_closed_form if moments.scatter.shape[-1] == 3 else by_lapack
    return _spectrum(*method(moments, rounding), moments, ddof)


def refine(
    spectrum: Spectrum, moments: Moments, rows: Array, *, ddof: int, rounding: float
) -> Spectrum:
    """Resolve variances too small for a scatter matrix, by a second pass over the `rows`.

    Along the first components the columns are nearly orthogonal, so their scatter keeps its
    small entries, and its square root has the singular values of the centred rows themselves.
    """
    variances, components, rank = spectrum
    if rank == 0 or variances[-1] > _TRUSTED * variances[0]:
        return spectrum

    def scatter_along_components(span: tuple[int, int]) -> Array:
        scores: Array = (rows[slice(*span)] - moments.mean) @ components.T
        return scores.T @ scores

    scatter = np.sum(parallel_map(scatter_along_components, spans(len(rows), CHUNK_POINTS)), axis=0)
    lengths = np.sqrt(np.diagonal(scatter))
    divisors = np.where(lengths > 0, lengths, 1.0)
    values, vectors = np.linalg.eigh(scatter / divisors / divisors[:, None])
    values[values < RESOLUTION] = 0
    _, singular, turn = np.linalg.svd(np.sqrt(values)[:, None] * vectors.T * lengths)
    settled = _settle(singular**2, turn @ components, moments, rounding, RESOLUTION**2)
    return _spectrum(*settled, moments, ddof)


def by_lapack(moments: Moments, rounding: float) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(moments.scatter)
    components = np.swapaxes(vectors, -1, -2)[..., ::-1, :]
    return _settle(values[..., ::-1], components, moments, rounding, RESOLUTION)


def by_closed_form(moments: Moments, rounding: float) -> tuple[Array, Array]:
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
    return values, components


def _spectrum(values: Array, components: Array, moments: Moments, ddof: int) -> Spectrum:
    divisor = np.maximum(moments.size - ddof, 1)
    return Spectrum(values / divisor[..., None], components, (values > 0).sum(axis=-1))


def _settle(
    values: Array, components: Array, moments: Moments, rounding: float, resolution: float
) -> tuple[Array, Array]:
    """For any width, the clamping and the sign that the closed form applies to its lanes."""
    size, top, sizes = moments.size[..., None], values[..., :1], np.abs(components)
    spread = np.sqrt(np.diagonal(moments.scatter, 0, -2, -1) / np.maximum(size, 1))
    along = (sizes @ (rounding * (np.abs(moments.mean) + spread))[..., None])[..., 0]
    floor = np.maximum(np.minimum(size * along**2, ROUNDING_CAP * top), resolution * top)
    values = np.where(np.logical_and.accumulate(values > floor, axis=-1), values, 0.0)
    leading = np.argmax(sizes * SIGN_TIE >= sizes.max(axis=-1, keepdims=True), axis=-1)
    return values, components * np.sign(np.take_along_axis(components, leading[..., None], -1))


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
