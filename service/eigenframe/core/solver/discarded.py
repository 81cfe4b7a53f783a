"""The 1-, 2- and 3-norm of the eigenvalues that a fit leaves out, mostly without finding them.

They are the roots of the traces of a matrix's first three powers, once the components are taken
out of it. A model's limit for the residual needs nothing else.
"""

import math

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.settle import Eigenpairs
from eigenframe.core.solver.sparse import SparseCentred

RESOLVED = 1e-10
"""The share of the total under which a difference of scatters says little."""
RESOLVED_IN_FLOAT32 = 1e-5
_PROJECTION_NOISE = 1e-20
"""The share of the total that the components' own errors may leave in the residuals."""
_EXACT_SIDE = 128
_PROBES = 8
_SAMPLED_ROWS = 256
_FEWEST_SAMPLED_ROWS = 16
SAMPLED_VALUES = 1 << 22


def of_values(values: Array, others: Array | None = None) -> Array:
    """(3,) of these eigenvalues, together with `others` (3,) that are known by their norms."""
    # Plain floats, because NumPy's calls on a few values would be a sixth of a small fit.
    own = values.tolist()
    firsts, seconds, thirds = [own] * 3 if others is None else ([*own, n] for n in others.tolist())
    largest = max(firsts, default=0)
    if largest == 0:
        return np.zeros(3)
    cubes = sum([(value / largest) ** 3 for value in thirds])
    return np.array([sum(firsts), math.hypot(*seconds), largest * cubes ** (1 / 3)])


def of_scatter(scatter: Array, pairs: Eigenpairs, left: float) -> Array:
    """(3,) of what `pairs` leave of a `scatter`, whose trace is then `left`."""
    rest = (pairs.vectors.T * -pairs.values) @ pairs.vectors
    rest += scatter
    rest /= left  # So that no power overflows.
    squares = np.vdot(rest, rest)
    if len(rest) <= _EXACT_SIDE:
        return _from_sums(left, squares, np.vdot(rest @ rest, rest))
    # The cube would cost more than the fit. A few probes show the size of a typical eigenvalue.
    probes = np.random.default_rng(0).standard_normal((_PROBES, len(rest))) @ rest
    return _from_sums(
        left, squares, squares * np.vdot(probes @ rest, probes) / np.vdot(probes, probes)
    )


def of_some_rows(matrix: Centred | SparseCentred, components: Array, left: float) -> Array:
    """(3,) estimated where there is no scatter, from the Gram matrix of some rows' residuals."""
    roots = matrix.root_weights
    counted = np.arange(matrix.shape[0]) if roots is None else np.flatnonzero(roots)
    most = int(np.clip(SAMPLED_VALUES // matrix.shape[1], _FEWEST_SAMPLED_ROWS, _SAMPLED_ROWS))
    chosen = np.sort(np.random.default_rng(0).permutation(counted)[:most])
    rows = matrix.dense_rows(chosen)
    rows -= rows @ components.T @ components
    gram = rows @ rows.T
    trace = gram.trace()
    if trace == 0:
        return np.full(3, left)
    # The chances that one, two and three given rows are all among those chosen.
    chances = np.cumprod((len(chosen) - np.arange(3)) / np.maximum(len(counted) - np.arange(3), 1))
    one, two, three = np.where(chances > 0, chances, 1)
    gram *= one / trace
    lengths = gram.diagonal().copy()
    np.fill_diagonal(gram, 0)
    couplings = (gram**2).sum(axis=1)
    squares = (lengths**2).sum() / one + couplings.sum() / two
    cubes = (lengths**3).sum() / one + 3 * lengths @ couplings / two
    return _from_sums(left, squares, cubes + np.vdot(gram @ gram, gram) / three)


def above_rounding(norms: Array, total: float, components: Array, errors: Array) -> Array:
    """Where the components leave only rounding, one variance that covers it takes its place.

    `errors` (d,) bound the rounding of one stored value of each variable.
    """
    if norms[0] > RESOLVED * total or len(components) == len(errors):
        return norms
    outside = np.maximum(1 - np.einsum("ij,ij->j", components, components), 0)
    rounding = max(float(errors**2 @ outside), _PROJECTION_NOISE * total)
    return norms if norms[0] > rounding else np.full(3, rounding)


def _from_sums(left: float, squares: float, cubes: float) -> Array:
    """The sums are of the eigenvalues as shares of `left`. An estimate is kept to the possible."""
    squares = min(squares, 1.0)
    cubes = min(max(cubes, squares**2), squares**1.5)
    return np.array([left, left * squares ** (1 / 2), left * cubes ** (1 / 3)])
