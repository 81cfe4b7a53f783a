"""A sparse matrix that is centred without being filled in: its stored values, less a product.

That difference would lose the digits of a column that lies far from 0 beside its spread. Such a
column is mostly stored, so it is centred outright, which at most doubles it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.sparse import SparseRows
from eigenframe.core.jit import inline, kernel
from eigenframe.core.pool import STEP, checkpoint, steps
from eigenframe.core.simd.lanes import fma
from eigenframe.core.simd.memory import load_half, peek, store
from eigenframe.core.solver.centred import Add, sum_in_pieces
from eigenframe.core.solver.products import MATRIX, READ_MATRIX, STRIP, add_gram, add_product
from eigenframe.core.solver.summary import Summary

_BLOCK_ROWS = 8192
_GRAM_PRODUCTS = 1 << 25
"""The most to do between two chances to stop."""
_NO_SLOT = -1


class _Stored(NamedTuple):
    """`SparseRows` in float64, for kernels. A row's columns are in any order."""

    values: Array
    columns: Array
    starts: Array


class _Units(NamedTuple):
    centre: Array
    scale: Array
    slots: Array
    """(d,) each column's place among those that are centred outright, or _NO_SLOT."""
    outright: Array
    """Those columns."""


@dataclass(frozen=True)
class SparseCentred:
    """stored - outer(row_factors, column_factors). A block of its rows is another of these."""

    stored: SparseRows
    row_factors: Array
    column_factors: Array
    flipped: bool = False
    """Stands for the transpose, in a product."""
    precision: type = np.float64

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.stored.shape
        return (columns, rows) if self.flipped else (rows, columns)

    @property
    def T(self) -> "SparseCentred":
        return replace(self, flipped=not self.flipped)

    @property
    def root_weights(self) -> Array:
        return self.row_factors

    def transposed(self) -> "SparseCentred":
        """The transpose, stored by its own rows."""
        return SparseCentred(_transposed(self.stored), self.column_factors, self.row_factors)

    def dense_rows(self, chosen: Array) -> Array:
        rows = self.stored.dense(chosen)
        rows -= np.outer(self.row_factors[chosen], self.column_factors)
        return rows

    def each(self, work: Callable[[slice, "SparseCentred"], object]) -> None:
        self.sum(lambda rows, block, _: work(rows, block), (0, 0))

    def sum(self, add: Add, shape: tuple[int, int]) -> Array:
        return sum_in_pieces(add, shape, len(self), STRIP * len(self.stored.values), self._blocks)

    def _blocks(self, start: int, stop: int) -> Iterator[tuple[slice, "SparseCentred"]]:
        height = block_height(self.stored.width)
        for first in range(start, stop, height):
            checkpoint()
            rows = slice(first, min(first + height, stop))
            yield rows, replace(self, stored=self.stored[rows], row_factors=self.row_factors[rows])


def block_height(width: int) -> int:
    """Each block pays for a pass over the column factors, so a wide one must be tall as well."""
    return max(_BLOCK_ROWS, width // 2)


def summarise_sparse(rows: SparseRows, weights: Array | None, centre: Array | None) -> Summary:
    """As `summary.summarise`, with no scatter."""
    weights = np.ones(len(rows)) if weights is None else weights
    size = float(weights.sum())
    anchor = np.zeros(rows.width) if centre is None else centre
    # The second pass takes out the rounding of the first one's mean, and the last is about it.
    for _ in range(2 if centre is None else 0):
        anchor = anchor + _sums_about(rows, weights, anchor)[0] / size
    return Summary(size, anchor, _sums_about(rows, weights, anchor)[1], None)


def _sums_about(rows: SparseRows, weights: Array, anchor: Array) -> tuple[Array, Array]:
    """Each column's weighted sum of offsets from `anchor`, and that of their squares."""
    totals = np.zeros((4, rows.width))
    for run in rows.runs(STEP):
        checkpoint()
        _add_offsets(_for_kernels(rows[run]), weights[run].copy(), anchor, totals)
    counts, stored_weights, sums, squares = totals
    is_full = counts == np.count_nonzero(weights)
    zeros_weights = np.where(is_full, 0, np.maximum(weights.sum() - stored_weights, 0))
    return sums - zeros_weights * anchor, squares + zeros_weights * anchor * anchor


def mostly_stored(rows: SparseRows, weights: Array | None) -> Array:
    """(d,) whether a column has a value in over half of the rows that count."""
    counted = np.ones(len(rows)) if weights is None else (weights > 0).astype(float)
    totals = np.zeros((4, rows.width))
    for run in rows.runs(STEP):
        checkpoint()
        _add_offsets(_for_kernels(rows[run]), counted[run], np.zeros(rows.width), totals)
    return np.asarray(2 * totals[0] > counted.sum())


def centred_sparse(
    rows: SparseRows, centre: Array, scale: Array | None, weights: Array | None, outright: Array
) -> SparseCentred:
    """What `Centred` is for a dense matrix. `outright` (d,) marks the columns to fill in."""
    scale = np.ones(rows.width) if scale is None else scale
    roots = np.ones(len(rows)) if weights is None else np.sqrt(weights)
    slots = np.where(outright, np.cumsum(outright) - 1, _NO_SLOT)
    units = _Units(np.array(centre), scale, slots, np.flatnonzero(outright))
    room = len(rows.values) + np.count_nonzero(roots) * len(units.outright)
    values, columns = np.empty(room), np.empty(room, np.int32)
    starts = np.zeros(len(rows) + 1, np.int64)
    for run in rows.runs(STEP, per_row=len(units.outright) + 1):
        checkpoint()
        out = _Stored(values, columns, starts[run.start :])
        _scale_rows(_for_kernels(rows[run]), units, roots[run], out)
    stored = SparseRows(values[: starts[-1]], columns[: starts[-1]], starts, rows.width)
    return SparseCentred(stored, roots, np.where(outright, 0.0, centre * scale))


def _for_kernels(rows: SparseRows) -> _Stored:
    """Always of the same types, so that each kernel is compiled once."""
    return _Stored(
        np.require(rows.values, float, "W"),
        np.require(rows.columns, None, "W"),
        np.require(rows.starts, None, "W"),
    )


@kernel
def _add_offsets(rows: _Stored, weights: Array, anchor: Array, totals: Array) -> None:
    """Add to `totals` (4, d) each column's count, weight, offsets from `anchor`, and squares."""
    for row in range(len(weights)):
        weight = weights[row]
        if weight > 0:
            for at in range(rows.starts[row], rows.starts[row + 1]):
                column = rows.columns[at]
                offset = rows.values[at] - anchor[column]
                totals[0, column] += 1
                totals[1, column] += weight
                totals[2, column] += weight * offset
                totals[3, column] += weight * offset * offset


@kernel
def _scale_rows(rows: _Stored, units: _Units, roots: Array, out: _Stored) -> None:
    """Write the rows from `out.starts[0]` on, each with its outright columns first."""
    end = out.starts[0]
    for row in range(len(roots)):
        root = roots[row]
        if root > 0:
            first = end
            for slot in range(len(units.outright)):
                column = units.outright[slot]
                out.columns[end] = column
                out.values[end] = -units.centre[column] * units.scale[column] * root
                end += 1
            for at in range(rows.starts[row], rows.starts[row + 1]):
                column = rows.columns[at]
                if units.slots[column] == _NO_SLOT:
                    out.columns[end] = column
                    out.values[end] = rows.values[at] * units.scale[column] * root
                    end += 1
                else:
                    offset = rows.values[at] - units.centre[column]
                    out.values[first + units.slots[column]] = offset * units.scale[column] * root
        out.starts[row + 1] = end


def _transposed(rows: SparseRows) -> SparseRows:
    """By a counting sort."""
    starts = np.zeros(rows.width + 1, np.int64)
    for some in steps(len(rows.columns), max(STEP, rows.width)):
        starts[1:] += np.bincount(rows.columns[some], minlength=rows.width)
    np.cumsum(starts, out=starts)
    out = _Stored(np.empty_like(rows.values), np.empty_like(rows.columns), starts.copy())
    for run in rows.runs(STEP):
        checkpoint()
        _deal_to_columns(_for_kernels(rows[run]), run.start, out)
    return SparseRows(out.values, out.columns, starts, len(rows))


@kernel
def _deal_to_columns(rows: _Stored, first_row: int, out: _Stored) -> None:
    """Each of `out.starts` moves on, to where its column's next value goes."""
    for row in range(len(rows.starts) - 1):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            place = out.starts[rows.columns[at]]
            out.values[place] = rows.values[at]
            out.columns[place] = first_row + row
            out.starts[rows.columns[at]] = place + 1


@add_product.register
def _add_product(left: SparseCentred, right: Array, total: Array) -> None:
    rows = _for_kernels(left.stored)
    factors = left.row_factors, left.column_factors
    for strip in range(0, right.shape[1], STRIP):
        checkpoint()
        _product_kernel()(rows, factors, left.flipped, right, strip, total)


@cache
def _product_kernel() -> Callable[..., None]:
    vector = np.empty(1)
    rows = numba.typeof(_Stored(vector, np.empty(1, np.int32), np.empty(1, np.int64)))
    factors = numba.typeof((vector, vector))
    return kernel(_add_strip, (rows, factors, numba.boolean, READ_MATRIX, numba.int64, MATRIX))


def _add_strip(
    rows: _Stored, factors: tuple[Array, Array], flipped: bool, right: Array, at: int, total: Array
) -> None:
    """Add the product's STRIP columns from `at` on."""
    row_factors, column_factors = factors
    if flipped:
        _subtract_outer(column_factors, row_factors, right, at, total)
    else:
        _subtract_outer(row_factors, column_factors, right, at, total)
    for row in range(len(row_factors)):
        entries = range(peek(rows.starts, row), peek(rows.starts, row + 1))
        if flipped:
            terms = load_half(right, (row, at))
            for entry in entries:
                place = peek(rows.columns, entry), at
                store(total, place, fma(terms, peek(rows.values, entry), load_half(total, place)))
        else:
            sums = load_half(total, (row, at))
            for entry in entries:
                terms = load_half(right, (peek(rows.columns, entry), at))
                sums = fma(terms, peek(rows.values, entry), sums)
            store(total, (row, at), sums)


@inline
def _subtract_outer(down: Array, across: Array, right: Array, at: int, total: Array) -> None:
    """Take outer(down, across) @ right from the `total`, in the STRIP columns from `at` on."""
    sums = load_half(right, (0, at)) * peek(across, 0)
    for term in range(1, len(across)):
        sums = fma(load_half(right, (term, at)), peek(across, term), sums)
    for row in range(len(down)):
        store(total, (row, at), fma(sums, -peek(down, row), load_half(total, (row, at))))


@add_gram.register
def _add_gram(block: SparseCentred, total: Array, precision: type = np.float64) -> None:
    rows = block.stored
    down, across = block.row_factors, block.column_factors
    longest = int(np.diff(rows.starts).max())
    for run in rows.runs(_GRAM_PRODUCTS // (longest + 1) + 1):
        checkpoint()
        _add_stored_gram(_for_kernels(rows[run]), total)
    # The terms of the square that hold the factors are outer(across, mixed) and its transpose.
    sums = np.bincount(rows.columns, rows.values * down[rows.owners()], rows.width)
    mixed = across * (down @ down / 2) - sums
    for some in steps(rows.width, max(STEP // rows.width, 1)):
        total[some, : rows.width] += np.outer(across[some], mixed) + np.outer(mixed[some], across)


@kernel
def _add_stored_gram(rows: _Stored, total: Array) -> None:
    """To the lower triangle of `total` (d, d)."""
    for row in range(len(rows.starts) - 1):
        for first in range(rows.starts[row], rows.starts[row + 1]):
            for second in range(rows.starts[row], first + 1):
                one, other = rows.columns[first], rows.columns[second]
                total[max(one, other), min(one, other)] += rows.values[first] * rows.values[second]
