"""Order, clamping and sign, for any width. The closed form applies the same rules to its lanes."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, InvalidInput
from eigenframe.contract.arrays import all_finite
from eigenframe.core.jit import kernel
from eigenframe.core.simd.across import largest
from eigenframe.core.simd.lanes import LANES, magnitude, maximum, splat
from eigenframe.core.simd.memory import load_first
from eigenframe.core.solver.closed_form import SIGN_TIE
from eigenframe.core.solver.resolution import zero_noise


class Eigenpairs(NamedTuple):
    """Of a scatter matrix, or of a batch of them along leading axes."""

    values: Array
    """(..., k) descending."""
    vectors: Array
    """(..., k, d) orthonormal rows."""

    def part(self, some: slice) -> "Eigenpairs":
        """Some matrices of a batch, or else some pairs of one matrix."""
        return Eigenpairs(self.values[some], self.vectors[some])


def settle(pairs: Eigenpairs, size: Array | float, error: Array, resolution: float) -> Eigenpairs:
    """Zero what rounding explains, and make each vector's largest-magnitude entry positive.

    `error` (..., d) bounds the rounding of one stored value of each variable. `resolution` is
    the share of the largest eigenvalue that the method can tell from zero. The vectors may be
    changed in place.
    """
    values = zero_noise(pairs.values, pairs.vectors, size, error, resolution)
    vectors = np.ascontiguousarray(pairs.vectors)
    _make_largest_entries_positive(vectors.reshape(-1, vectors.shape[-1]))
    return _descending(Eigenpairs(values, vectors))


@kernel
def _make_largest_entries_positive(vectors: Array) -> None:
    """Of each row of `vectors` (k, d). Among entries that tie, the first decides."""
    width = vectors.shape[1]
    for index in range(len(vectors)):
        vector = vectors[index]
        sizes = splat(0.0)
        for at in range(0, width, LANES):
            sizes = maximum(magnitude(load_first(vector, at, width - at)), sizes)
        tied = largest(sizes) / SIGN_TIE
        leading = 0
        while abs(vector[leading]) < tied:
            leading += 1
        if vector[leading] < 0:
            for at in range(width):
                vector[at] = -vector[at]


def _descending(pairs: Eigenpairs) -> Eigenpairs:
    """Rounding differs by direction, so a value may be zeroed while a smaller one is kept."""
    if not np.count_nonzero(pairs.values[..., 1:] > pairs.values[..., :-1]):
        return pairs
    order = np.argsort(-pairs.values, kind="stable")
    values = np.take_along_axis(pairs.values, order, -1)
    return Eigenpairs(values, np.take_along_axis(pairs.vectors, order[..., None], -2))


def require_finite(sums: Array | float) -> None:
    if not all_finite(sums):
        raise InvalidInput("the values are too far apart: their squares overflow float64")
