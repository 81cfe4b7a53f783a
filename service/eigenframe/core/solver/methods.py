"""The leading components of a centred matrix, by the method that suits its shape.

| Shape                          | Method                                                |
| tall                           | its scatter matrix, decomposed                        |
| wide                           | the same on its transpose, which is its Gram matrix   |
| a few components, large matrix | Krylov, on the scatter matrix or on the rows alone    |
| rows that pass by once         | the SVD of their merged triangular factor             |

The Gram matrix is Sirovich's method of snapshots. A scatter matrix squares the data's condition
number, so eigenvalues that are too small to trust in it get a second pass, in `refine`.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.pool import checkpoint
from eigenframe.core.solver import discarded
from eigenframe.core.solver.centred import Centred, Summable
from eigenframe.core.solver.decompose import eigenpairs
from eigenframe.core.solver.krylov import (
    BLOCKS_BEFORE_RESTART,
    block_size,
    leading_eigenpairs,
    orthonormal,
)
from eigenframe.core.solver.resolution import (
    REFINED_RESOLUTION,
    RESOLUTION,
    is_arithmetic_noise,
    is_trusted,
    negligible_eigenvalue,
)
from eigenframe.core.solver.settle import Eigenpairs, settle

_ORTHOGONAL = 1e-4
"""The share down to which components recovered from a Gram matrix are orthogonal to 1e-12."""
_KRYLOV_BLOCKS = 10
_KRYLOV_COLUMNS = 200
"""Krylov beats LAPACK when a scatter matrix is at least this many blocks and columns wide."""
_LEAST_KRYLOV_STEPS = 20
_MATRIX_FREE_BLOCKS = 60
_MATRIX_FREE_COLUMNS = 1200
"""From this width on, a dozen passes over the rows cost less than forming the scatter matrix."""


class Principal(NamedTuple):
    pairs: Eigenpairs
    discarded_norms: Array
    """(3,) of the eigenvalues after them."""


def wants_scatter(shape: tuple[int, int], count: int) -> bool:
    """Whether `principal` would form the d x d scatter, which a first pass can then supply."""
    return shape[0] >= shape[1] and not _is_matrix_free(shape[1], count)


def decomposed_side(short: int, count: int) -> int:
    """The side of the dense matrix that LAPACK usually gets, given the data's shorter side."""
    if _suits_krylov(short, count):
        return min(short, BLOCKS_BEFORE_RESTART * block_size(count))
    return short


def principal(
    matrix: Centred, count: int, size: float, error: Array, scatter: Array | None, total: float
) -> Principal:
    """The first `count` eigenpairs of the matrix's scatter, whose trace is `total`.

    See `settle` for `size` and `error`.
    """
    rows, columns = matrix.shape
    tall = matrix if rows >= columns else matrix.transposed()
    if scatter is None and not _is_matrix_free(tall.shape[1], count):
        scatter = _scatter(tall)
    of_tall = _of_tall(tall, count, scatter, negligible_eigenvalue(size, error))
    pairs = of_tall if rows >= columns else _from_gram(tall, of_tall)
    if scatter is None:
        left = max(total - pairs.values.sum(), discarded.RESOLVED * total)
        rest = discarded.of_some_rows(matrix, pairs.vectors, left)
    else:
        rest = _discarded(tall, scatter, of_tall, total)
    return Principal(settle(pairs, size, error, REFINED_RESOLUTION), rest)


def principal_of_tall(
    matrix: Summable, count: int, size: float, error: Array, scatter: Array
) -> Principal:
    """The same for a matrix (n, d) whose `scatter` (d, d) is known already."""
    pairs = _of_tall(matrix, count, scatter, negligible_eigenvalue(size, error))
    rest = _discarded(matrix, scatter, pairs, scatter.trace())
    return Principal(settle(pairs, size, error, REFINED_RESOLUTION), rest)


def principal_of_factor(factor: Array, count: int, size: float, error: Array) -> Principal:
    """The same from a `factor` (m, d) that has the matrix's scatter."""
    checkpoint()
    _, singular, vectors = np.linalg.svd(factor, full_matrices=False)
    pairs = Eigenpairs(singular[:count] ** 2, vectors[:count])
    rest = discarded.of_values(singular[count:] ** 2)
    return Principal(settle(pairs, size, error, REFINED_RESOLUTION), rest)


def merge_factors(*parts: Array) -> Array:
    """A triangular matrix with the same scatter as all the rows of `parts`."""
    return np.asarray(np.linalg.qr(np.concatenate(parts), mode="r"))


def refine(matrix: Summable, vectors: Array) -> Eigenpairs:
    """Resolve eigenvalues too small for a scatter matrix, by a second pass over the rows."""
    return resolve(scatter_along(matrix, vectors), vectors)


def scatter_along(matrix: Summable, vectors: Array) -> Array:
    """(k, k) the scatter of the rows, along their rough eigenvectors (k, d).

    The turned columns are nearly orthogonal, so this scatter keeps its small entries.
    """
    return matrix.sum(lambda _, block: _gram(block @ vectors.T), width=len(vectors))


def resolve(scatter: Array, vectors: Array) -> Eigenpairs:
    """The eigenpairs from `scatter_along` (..., k, k) these `vectors` (..., k, d).

    The scatter's square root has the singular values of the matrix itself.
    """
    lengths = np.sqrt(np.diagonal(scatter, axis1=-2, axis2=-1))
    divisors = np.where(lengths > 0, lengths, 1.0)
    checkpoint()
    # With columns of unit length the matrix is near the identity, so no eigenvalue is swamped.
    values, columns = np.linalg.eigh(scatter / divisors[..., None, :] / divisors[..., None])
    values[is_arithmetic_noise(values, 1.0, RESOLUTION)] = 0
    square_root = np.sqrt(values)[..., None] * np.swapaxes(columns, -1, -2) * lengths[..., None, :]
    checkpoint()
    _, singular, turn = np.linalg.svd(square_root)
    checkpoint()
    return Eigenpairs(singular**2, turn @ vectors)


def _of_tall(matrix: Summable, count: int, scatter: Array | None, noise: float) -> Eigenpairs:
    columns = matrix.shape[1]
    if scatter is None and not _is_matrix_free(columns, count):
        scatter = _scatter(matrix)
    if _suits_krylov(columns, count):
        pairs = _by_krylov(matrix, count, scatter, noise)
        if pairs is not None:
            return pairs
    pairs = eigenpairs(_scatter(matrix) if scatter is None else scatter)
    if not is_trusted(pairs.values[count - 1], pairs.values[0]):
        pairs = refine(matrix, pairs.vectors)
    return pairs.part(slice(count))


def _discarded(matrix: Summable, scatter: Array, pairs: Eigenpairs, total: float) -> Array:
    """(3,) the norms of the eigenvalues after `pairs`."""
    count = len(pairs.values)
    if count == len(scatter):
        return np.zeros(3)
    left = total - pairs.values.sum()
    if left > discarded.RESOLVED * total:
        return discarded.of_scatter(scatter, pairs, left)
    if _suits_krylov(len(scatter), count):  # Resolving them all would take many times as long.
        return np.full(3, discarded.RESOLVED * total)
    return discarded.of_values(refine(matrix, eigenpairs(scatter).vectors).values[count:])


def _from_gram(tall: Centred, gram_pairs: Eigenpairs) -> Eigenpairs:
    """Each eigenvector of the Gram matrix says how much of each row a component is made of."""
    values, mixtures = gram_pairs
    count = len(values)
    lengths = np.sqrt(np.maximum(values, 0))
    # A component with no variance comes out as zeros, and `orthonormal` gives it a direction.
    lengths[is_arithmetic_noise(values, values[0], REFINED_RESOLUTION)] = np.inf
    mixtures = mixtures / lengths[:, None]
    components = np.empty((count, tall.shape[0]))
    tall.each(lambda at, block: np.matmul(mixtures, block.T, out=components[:, at]), width=count)
    if values[-1] <= _ORTHOGONAL * values[0]:
        checkpoint()
        components = orthonormal(components)
    checkpoint()
    return Eigenpairs(values, components)


def _by_krylov(
    matrix: Summable, count: int, scatter: Array | None, noise: float
) -> Eigenpairs | None:
    """Eigenvalues too small to resolve beside the first are sought again with those taken out.

    Gives up after about the time that LAPACK would take.
    """
    columns = matrix.shape[1]
    known = np.empty((0, columns))

    def apply(rows: Array) -> Array:
        """The scatter times `rows`, with the known vectors taken out before and after."""
        if scatter is not None and not len(known):
            product: Array = rows @ scatter
            return product
        rest = np.ascontiguousarray((rows - rows @ known.T @ known).T)
        product = matrix.sum(lambda _, block: (block @ rest).T @ block, width=len(rows))
        product -= product @ known.T @ known
        return product

    while wanted := count - len(known):
        steps = max(columns // block_size(wanted) // 2, _LEAST_KRYLOV_STEPS)
        pairs = leading_eigenpairs(apply, columns, wanted, steps, noise)
        if pairs is None:
            return None
        if len(pairs.values) == count:
            return pairs
        known = orthonormal(np.concatenate([known, pairs.vectors]))
        noise = max(noise, REFINED_RESOLUTION * pairs.values[0])
    return refine(matrix, known)


def _scatter(matrix: Summable) -> Array:
    return matrix.sum(lambda _, block: _gram(block), width=matrix.shape[1])


def _suits_krylov(columns: int, count: int) -> bool:
    return columns >= max(_KRYLOV_BLOCKS * block_size(count), _KRYLOV_COLUMNS)


def _is_matrix_free(columns: int, count: int) -> bool:
    return columns >= max(_MATRIX_FREE_BLOCKS * block_size(count), _MATRIX_FREE_COLUMNS)


def _gram(block: Array) -> Array:
    gram: Array = block.T @ block
    return gram
