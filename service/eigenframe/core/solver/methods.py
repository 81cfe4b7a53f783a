"""The leading components of a centred matrix, by the method that suits its shape.

| Shape                          | Method                                                |
| tall                           | its scatter matrix, decomposed                        |
| wide                           | the same on its transpose, which is its Gram matrix   |
| a few components, large matrix | Krylov, on the scatter matrix or on the rows alone    |
| a few components of float32    | a scatter matrix of float32 products, then `refine`   |
| rows that pass by once         | the SVD of their merged triangular factor             |

The Gram matrix is Sirovich's method of snapshots. A scatter matrix squares the data's condition
number, so eigenvalues that are too small to trust in it get a second pass, in `refine`.
"""

from functools import partial

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.arrays import all_finite
from eigenframe.core.points import whole_lanes
from eigenframe.core.pool import checkpoint
from eigenframe.core.solver.centred import Centred, Summable
from eigenframe.core.solver.decompose import eigenpairs
from eigenframe.core.solver.krylov import (
    BLOCKS_BEFORE_RESTART,
    Operator,
    block_size,
    leading_eigenpairs,
    orthonormal,
)
from eigenframe.core.solver.products import (
    STRIP,
    add_gram,
    add_product,
    mirrored,
    padded,
    padded_product,
    product,
)
from eigenframe.core.solver.resolution import (
    REFINED_RESOLUTION,
    RESOLUTION,
    is_arithmetic_noise,
    is_trusted,
    negligible_eigenvalue,
    suits_float32,
)
from eigenframe.core.solver.settle import Eigenpairs, settle

_ORTHOGONAL = 1e-4
"""The share down to which components recovered from a Gram matrix are orthogonal to 1e-12."""
_KRYLOV_BLOCKS = 10
_KRYLOV_COLUMNS = 200
"""Krylov beats LAPACK when a scatter matrix is at least this many blocks and columns wide."""
_MATRIX_FREE_BLOCKS = 60
_MATRIX_FREE_COLUMNS = 1200
"""From this width on, a dozen passes over the rows cost less than forming the scatter matrix."""
_FLOAT32_COLUMNS = 256
_FLOAT32_COLUMNS_PER_COMPONENT = 8
"""From both of these widths on, float32 products save more time than their refining takes."""
_WIDTH_FOR_SCATTER = 2 * STRIP
_WIDTH_FOR_ROWS = 3 * STRIP
"""Krylov's block is wider where each pass must centre the rows again."""


def wants_scatter(shape: tuple[int, int], count: int, precision: type = np.float64) -> bool:
    """Whether `principal` would form the float64 scatter (d, d), which a first pass can supply."""
    rows, columns = shape
    if rows < columns or _is_matrix_free(columns, count):
        return False
    return not _starts_in_float32(columns, count, precision)


def decomposed_side(short: int, count: int) -> int:
    """The side of the dense matrix that LAPACK usually gets, given the data's shorter side."""
    if _suits_krylov(short, count):
        return min(short, BLOCKS_BEFORE_RESTART * block_size(count))
    return short


def principal(
    matrix: Centred, count: int, size: float, error: Array, scatter: Array | None = None
) -> Eigenpairs:
    """The first `count` eigenpairs of the matrix's scatter. See `settle` for `size` and `error`."""
    rows, columns = matrix.shape
    tall = matrix if rows >= columns else matrix.transposed()
    noise = negligible_eigenvalue(size, error)
    pairs = None
    if scatter is None and _starts_in_float32(tall.shape[1], count, matrix.precision):
        pairs = _by_float32(tall, count, noise)
    if pairs is None:
        pairs = _of_tall(tall, count, scatter, noise)
    if rows < columns:
        pairs = _from_gram(tall, pairs)
    return settle(pairs, size, error, REFINED_RESOLUTION)


def principal_of_tall(
    matrix: Summable, count: int, size: float, error: Array, scatter: Array | None
) -> Eigenpairs:
    """The same for a matrix (n, d) with n >= d, whose `scatter` (d, d) may be known already."""
    pairs = _of_tall(matrix, count, scatter, negligible_eigenvalue(size, error))
    return settle(pairs, size, error, REFINED_RESOLUTION)


def principal_of_factor(factor: Array, count: int, size: float, error: Array) -> Eigenpairs:
    """The same from a `factor` (m, d) that has the matrix's scatter."""
    checkpoint()
    _, singular, vectors = np.linalg.svd(factor, full_matrices=False)
    pairs = Eigenpairs(singular[:count] ** 2, vectors[:count])
    return settle(pairs, size, error, REFINED_RESOLUTION)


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
    count = len(vectors)
    axes = padded(vectors.T)

    def add(_: slice, block: Array, total: Array) -> None:
        add_gram(padded_product(block, axes)[: len(block)], total)

    return mirrored(matrix.sum(add, (count, count)))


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


def _by_float32(matrix: Summable, count: int, noise: float) -> Eigenpairs | None:
    """None if float32 cannot resolve the last of the components, or cannot hold the products.

    An eigenvalue's error is the square of its vector's, so refining gives it float64's digits.
    """
    scatter = _scatter(matrix, np.float32)
    if not all_finite(scatter):
        return None
    pairs = None
    if _suits_krylov(len(scatter), count):
        pairs = leading_eigenpairs(_as_operator(scatter), count, noise)
    values, vectors = pairs or eigenpairs(scatter).part(slice(count))
    if len(values) < count or not suits_float32(values[-1], scatter.diagonal().max()):
        return None
    return refine(matrix, vectors)


def _from_gram(tall: Centred, gram_pairs: Eigenpairs) -> Eigenpairs:
    """Each eigenvector of the Gram matrix says how much of each row a component is made of."""
    values, mixtures = gram_pairs
    lengths = np.sqrt(np.maximum(values, 0))
    # A component with no variance comes out as zeros, and `orthonormal` gives it a direction.
    lengths[is_arithmetic_noise(values, values[0], REFINED_RESOLUTION)] = np.inf
    weights = padded(mixtures.T / lengths)
    components = np.empty((len(values), tall.shape[0]))

    def mix(at: slice, block: Array) -> None:
        components[:, at] = padded_product(block, weights)[: len(block), : len(values)].T

    tall.each(mix)
    if values[-1] <= _ORTHOGONAL * values[0]:
        checkpoint()
        components = orthonormal(components)
    checkpoint()
    return Eigenpairs(values, components)


def _by_krylov(
    matrix: Summable, count: int, scatter: Array | None, noise: float
) -> Eigenpairs | None:
    """Eigenvalues too small to resolve beside the first are sought again with those taken out."""
    known = np.empty((0, matrix.shape[1]))
    while wanted := count - len(known):
        uses_rows = scatter is None or len(known)
        operator = _without(known, matrix) if uses_rows else _as_operator(np.asarray(scatter))
        pairs = leading_eigenpairs(operator, wanted, noise)
        if pairs is None:
            return None
        if len(pairs.values) == count:
            return pairs
        known = orthonormal(np.concatenate([known, pairs.vectors]))
        noise = max(noise, REFINED_RESOLUTION * pairs.values[0])
    return refine(matrix, known)


def _as_operator(scatter: Array) -> Operator:
    return Operator(partial(product, scatter), len(scatter), _WIDTH_FOR_SCATTER)


def _without(known: Array, matrix: Summable) -> Operator:
    """The matrix's scatter, with the `known` vectors (m, d) taken out before and after."""

    def beside_known(columns: Array) -> Array:
        return columns - known.T @ (known @ columns) if len(known) else columns

    def apply(columns: Array) -> Array:
        rest = padded(beside_known(columns))

        def add(_: slice, block: Array, total: Array) -> None:
            add_product(block.T, padded_product(block, rest), total)

        return beside_known(matrix.sum(add, columns.shape))

    return Operator(apply, matrix.shape[1], _WIDTH_FOR_ROWS)


def _scatter(matrix: Summable, precision: type = np.float64) -> Array:
    columns = matrix.shape[1]
    side = whole_lanes(columns)
    total = matrix.sum(lambda _, block, total: add_gram(block, total, precision), (side, side))
    return mirrored(total[:columns, :columns])


def _starts_in_float32(columns: int, count: int, precision: type) -> bool:
    pays = columns >= max(_FLOAT32_COLUMNS, _FLOAT32_COLUMNS_PER_COMPONENT * count)
    return precision is np.float32 and pays and not _is_matrix_free(columns, count)


def _suits_krylov(columns: int, count: int) -> bool:
    return columns >= max(_KRYLOV_BLOCKS * block_size(count), _KRYLOV_COLUMNS)


def _is_matrix_free(columns: int, count: int) -> bool:
    return columns >= max(_MATRIX_FREE_BLOCKS * block_size(count), _MATRIX_FREE_COLUMNS)
