"""What fitting, projecting and reconstructing cost."""

from eigenframe.core.costs import CALL, Cost
from eigenframe.core.pool import thread_count
from eigenframe.core.solver.discarded import SAMPLED_VALUES
from eigenframe.core.solver.latent import MOST_OUTER_VALUES
from eigenframe.core.solver.methods import decomposed_side, wants_scatter
from eigenframe.core.solver.products import STRIP
from eigenframe.core.solver.running import batch_height
from eigenframe.core.solver.sparse import block_height

_NANOSECOND = 1e-9
_FLOPS = 3e10
"""Of one core, each second."""
_VALUE_BYTES = 8
_PASS_FLOPS = 200
"""What reading and centring one value is worth."""
_EIGH_FLOPS = 4
"""Times the side cubed."""
_SVD_FLOPS = 12
"""Times the short side squared, times the long one."""
_QR_FLOPS_PER_VALUE = 1500
"""A very wide factor is bound by memory, not by arithmetic."""
_KRYLOV_COLUMNS = 300
_KRYLOV_COLUMNS_PER_COMPONENT = 200
"""On a flat spectrum, Krylov's passes cost as much as a scatter matrix this wide."""
_ROW_BYTES = 32
_DECOMPOSED_COPIES = 15
"""Of the square that LAPACK gets, when small variances need refining."""
_KRYLOV_COPIES = 3
_SCATTER_COPIES = 5
_PARTIAL_SUMS_SHARE = 1 / 32
_FACTOR_COPIES = 6
_BATCH_COPIES = 4
_VECTORS = 12
"""Means, scales and the like, each as long as a row."""
_PRODUCT_COPIES = 4
_BLOCK_COPIES = 8
_BLOCK_BYTES = 8 << 20
"""The most that a thread centres at once."""
_STORED_BYTES = 12
"""A sparse matrix's value, with its column."""
_STORED_COPIES = 6
"""As it came; then centred, which may double it; and that transposed."""
_STORED_FLOPS = 15
"""What one multiplication of a stored value is worth, as it is not read in order."""
_SPARSE_ROW_BYTES = 96
_KRYLOV_PASSES = 4
"""Over the basis, for each new vector."""
_IMPUTING_ROUNDS = 50
"""A table that takes many more is slow to converge, and the server's clock stops it."""
_ROUND_FLOPS = 400
"""For each value, beside its share of the products."""
_SOLVING_FLOPS = 60_000
"""What LAPACK's calls for one row are worth, however small it is."""
_GAPPY_BYTES = 20
"""For each value: two copies in float64, and its marks."""
_MOMENT_COPIES = 8
_FILLING_BYTES = 16 << 20
"""The most that a thread needs for a block of rows with gaps."""


def unbroken_seconds(shape: tuple[int, int], count: int, *, streamed: bool) -> float:
    """Of a fit's time in LAPACK, which cannot be interrupted."""
    short = min(shape)
    width = shape[1]
    if streamed:
        return short * width * (_SVD_FLOPS * short + 2 * _QR_FLOPS_PER_VALUE) / _FLOPS
    orthogonalising = count * width * _QR_FLOPS_PER_VALUE if short < width else 0
    return (_EIGH_FLOPS * decomposed_side(short, count) ** 3 + orthogonalising) / _FLOPS


def of_fit(shape: tuple[int, int], itemsize: int, count: int) -> Cost:
    """Of `count` components of a matrix that is held whole."""
    rows, width = shape
    short = min(shape)
    size = rows * width
    side = decomposed_side(short, count)
    values = side * (_DECOMPOSED_COPIES * side + _KRYLOV_COPIES * short)
    values += width * (_FACTOR_COPIES * count + _VECTORS) + int(_PARTIAL_SUMS_SHARE * size)
    if wants_scatter((max(shape), short), count):
        values += _SCATTER_COPIES * short * short
    columns = min(short, _KRYLOV_COLUMNS + _KRYLOV_COLUMNS_PER_COMPONENT * count)
    seconds = unbroken_seconds(shape, count, streamed=False)
    seconds += size * (2 * columns + _PASS_FLOPS) / _FLOPS
    return _of_matrix(seconds, values, size, held=size * itemsize + rows * _ROW_BYTES)


def sparse_bytes(rows: int, stored: int) -> int:
    return _STORED_BYTES * stored + _ROW_BYTES * rows


def of_sparse_fit(shape: tuple[int, int], stored: int, count: int) -> Cost:
    """Of `count` components of a matrix that stores so many values."""
    short = min(shape)
    side = decomposed_side(short, count)
    values = side * (_DECOMPOSED_COPIES * side + _KRYLOV_COPIES * short)
    values += shape[1] * (_FACTOR_COPIES * count + 2 * _VECTORS) + SAMPLED_VALUES * _BATCH_COPIES
    values += thread_count() * min(max(shape), block_height(short)) * (count + STRIP)
    if wants_scatter((max(shape), short), count, is_sparse=True):
        values += _SCATTER_COPIES * short * short
    vectors = min(short, _KRYLOV_COLUMNS + _KRYLOV_COLUMNS_PER_COMPONENT * count)
    flops = vectors * (_STORED_FLOPS * (stored + sum(shape)) + _KRYLOV_PASSES * side * short)
    seconds = unbroken_seconds(shape, count, streamed=False) + flops / _FLOPS
    held = _STORED_COPIES * _STORED_BYTES * stored + _SPARSE_ROW_BYTES * shape[0]
    return _of_matrix(seconds, values, stored, held)


def of_imputing_fit(shape: tuple[int, int], itemsize: int, count: int, rank: int) -> Cost:
    """Of filling gaps from at most `rank` components, and then of the fit."""
    rows, width = shape
    size = rows * width
    area = (rank + 1) ** 2
    flops = size * (_ROUND_FLOPS + 4 * area) + sum(shape) * (
        _SOLVING_FLOPS + _EIGH_FLOPS * area * rank
    )
    values = _MOMENT_COPIES * width * area + int(_PARTIAL_SUMS_SHARE * size * rank)
    memory = _GAPPY_BYTES * size + _VALUE_BYTES * values + _filling_bytes(rows * (width + area))
    fit = of_fit(shape, itemsize, count)
    return Cost(2 * fit.seconds + _IMPUTING_ROUNDS * flops / _FLOPS, fit.memory + memory)


def of_sparse_projection(rows: int, stored: int, count: int, width: int) -> Cost:
    """Rows that lie almost in the components' span are filled in, which takes longer."""
    values = _PRODUCT_COPIES * ((rows + width) * (count + STRIP) + stored) + _VECTORS * width
    flops = _STORED_FLOPS * (stored + rows + width) * (count + STRIP)
    return _of_matrix(flops / _FLOPS, values, rows * width, _SPARSE_ROW_BYTES * rows)


def of_imputing_projection(rows: int, count: int, width: int) -> Cost:
    area = count * count
    flops = rows * (_SOLVING_FLOPS + width * (_ROUND_FLOPS + 2 * area) + area * count)
    values = _BATCH_COPIES * (min(width * area, MOST_OUTER_VALUES) + count * width)
    memory = _VALUE_BYTES * values + _filling_bytes(rows * (width + area))
    memory += _VALUE_BYTES * _BATCH_COPIES * thread_count() * count * (width + count)
    plain = of_product(rows, count, width)
    return Cost(plain.seconds + flops / _FLOPS, plain.memory + memory)


def _filling_bytes(values: int) -> int:
    return min(_BLOCK_COPIES * _VALUE_BYTES * values, _FILLING_BYTES * thread_count())


def of_streamed_fit(shape: tuple[int, int]) -> Cost:
    """Of holding and decomposing the factor of these rows. Merging them is a product's cost."""
    rows, width = shape
    short = min(shape)
    batch = width * min(rows, batch_height(max(width, 1)))
    values = _FACTOR_COPIES * short * (width + short) + _BATCH_COPIES * batch + _VECTORS * width
    return _of_matrix(unbroken_seconds(shape, short, streamed=True), values, batch)


def of_product(rows: int, count: int, width: int) -> Cost:
    values = 2 * count * width + _PRODUCT_COPIES * rows * (count + width)
    seconds = rows * width * (2 * count + _PASS_FLOPS) / _FLOPS
    return _of_matrix(seconds, values, rows * width)


def _of_matrix(seconds: float, values: int, size: int, held: int = 0) -> Cost:
    """`values` are working memory, and `size` values pass through the threads' blocks."""
    blocks = min(_BLOCK_COPIES * _VALUE_BYTES * size, _BLOCK_BYTES * thread_count())
    memory = held + _VALUE_BYTES * values + blocks + int(CALL.memory)
    return Cost(seconds + _NANOSECOND * CALL.nanoseconds, memory)
