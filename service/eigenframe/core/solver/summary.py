"""The moments of the rows of a matrix of any width, in one pass."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.blas import serial_blas
from eigenframe.core.jit import kernel
from eigenframe.core.points import whole_lanes
from eigenframe.core.pool import parallel_map
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.moments import moments_of_triples
from eigenframe.core.solver.products import (
    MATRIX,
    READ_MATRIX,
    VECTOR,
    add_gram,
    add_sums,
    mirrored,
)

_ANCHOR_ROWS = 64
_LEAST_ANCHOR_ROWS = 4
_ANCHOR_VALUES = 1 << 18
"""The first guess at the mean takes fewer rows if they are so wide that they would exceed this."""
_MOST_CANCELLED = 0.9
"""If moving to the mean would take away more than this share of a sum, it is summed again."""
_SMALL_WIDTH = 16
_SMALL_SIZE = 1 << 13


class Summary(NamedTuple):
    """The moments of the samples about `centre`."""

    size: float
    """The sum of the weights."""
    centre: Array
    """(d,)"""
    squares: Array
    """(d,) the scatter's diagonal."""
    scatter: Array | None
    """(d, d) if it was asked for."""


def summarise(
    rows: Array, weights: Array | None, centre: Array | None, with_scatter: bool
) -> Summary:
    """One pass, about `centre` or else the mean. A missing value makes the result non-finite."""
    if weights is None and centre is None and with_scatter:
        if rows.shape[1] == 3:
            _, mean, scatter = moments_of_triples(rows)
            return Summary(len(rows), mean, np.diagonal(scatter).copy(), scatter)
        if is_small(rows):
            return _of_small(rows)
    size = float(len(rows) if weights is None else weights.sum())
    roots = None if weights is None else np.sqrt(weights)
    if centre is not None:
        return _about(Centred(rows, centre, None, roots), size, with_scatter)[0]
    # Products are taken about a close guess at the mean, and then moved the rest of the way.
    anchor = _rough_mean(rows, weights)
    for _ in range(2):
        summary, shift = _about(Centred(rows, anchor, None, roots), size, with_scatter)
        _, _, squares, products = summary
        anchor = anchor + shift
        if not (size * shift**2 > _MOST_CANCELLED * squares).any():
            break
    if products is not None:
        products -= np.outer(size * shift, shift)
    return Summary(size, anchor, np.maximum(squares - size * shift**2, 0), products)


def _about(matrix: Centred, size: float, with_scatter: bool) -> tuple[Summary, Array]:
    """The summary about the matrix's centre, and the mean's offset from it."""
    height, width = matrix.shape
    roots = matrix.root_weights
    side = whole_lanes(width)
    scatter_rows = side if with_scatter else 0

    def factors_of(rows: slice, count: int) -> Array:
        return np.ones(count) if roots is None else roots[rows]

    def add_tall(rows: slice, block: Array, total: Array) -> None:
        """The columns' products if they are wanted, and below those their sums and squares."""
        add_sums(block, factors_of(rows, len(block)), total[scatter_rows:])
        if with_scatter:
            add_gram(block, total)

    def fill_wide(columns: slice, block: Array) -> None:
        some = np.zeros((2, whole_lanes(len(block))))
        add_sums(block.T, factors_of(slice(None), height), some)
        total[:, columns] = some[:, : len(block)]

    if height >= width or with_scatter:
        total = matrix.sum(add_tall, (scatter_rows + 2, side))
    else:
        total = np.empty((2, width))
        matrix.transposed().each(fill_wide)
    sums, squares = total[scatter_rows:, :width].copy()
    scatter = mirrored(total[:width, :width]) if with_scatter else None
    assert matrix.centre is not None
    return Summary(size, matrix.centre, squares, scatter), sums / size


def is_small(rows: Array) -> bool:
    """Whether arranging blocks and threads would take longer than the work."""
    return rows.shape[1] <= _SMALL_WIDTH and rows.size <= _SMALL_SIZE


def _of_small(rows: Array) -> Summary:
    width = rows.shape[1]
    mean = np.empty(width)
    scatter = np.empty((width, width))
    _two_pass_kernel()(np.ascontiguousarray(rows, float), mean, scatter)
    return Summary(float(len(rows)), mean, scatter.diagonal().copy(), scatter)


@cache
def _two_pass_kernel() -> Callable[..., None]:
    return kernel(_sum_in_two_passes, (READ_MATRIX, VECTOR, MATRIX))


def _sum_in_two_passes(rows: Array, mean: Array, scatter: Array) -> None:
    """Fill `mean` (d,) and `scatter` (d, d) from `rows` (n, d)."""
    height, width = rows.shape
    for i in range(width):
        offsets = 0.0  # From the first row, so that a large common offset costs no digits.
        for row in range(height):
            offsets += rows[row, i] - rows[0, i]
        mean[i] = rows[0, i] + offsets / height
        for j in range(i + 1):
            products = 0.0
            for row in range(height):
                products += (rows[row, i] - mean[i]) * (rows[row, j] - mean[j])
            scatter[i, j] = scatter[j, i] = products


def _rough_mean(rows: Array, weights: Array | None) -> Array:
    """From a few rows. It is exact for a constant column."""
    counted = range(len(rows)) if weights is None else np.flatnonzero(weights)
    most = min(max(_ANCHOR_VALUES // rows.shape[1], _LEAST_ANCHOR_ROWS), _ANCHOR_ROWS)
    some = rows[np.asarray(counted[:: max(len(counted) // most, 1)])].astype(float)
    mean: Array = some[0] + (some - some[0]).mean(axis=0)
    return mean


def sum_of_samples(samples_in: Callable[[slice], Array], pieces: list[slice]) -> Array:
    """(d,) for samples that are made a piece at a time, as the columns of an array (d, n)."""
    total: Array = np.sum(parallel_map(lambda at: samples_in(at).sum(axis=1), pieces), axis=0)
    return total


@serial_blas()
def sum_of_products(samples_in: Callable[[slice], Array], pieces: list[slice]) -> Array:
    """(d, d): the sum of such samples' outer products, about the origin."""

    def products(at: slice) -> Array:
        samples = samples_in(at)
        return np.asarray(samples @ samples.T)

    total: Array = np.sum(parallel_map(products, pieces), axis=0)
    return total
