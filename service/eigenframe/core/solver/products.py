"""The products of a block of rows: with a few columns, and with itself.

BLAS would copy both operands at every call, and cannot add float32 products to a float64 sum.
These add to a `total` that outlives the block, and that is padded to whole tiles.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.points import aligned_empty
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.simd import across
from eigenframe.core.simd.lanes import LANES, convert, fma, splat
from eigenframe.core.simd.memory import load, load_first, peek, poke, store
from eigenframe.core.simd.tiles import (
    STRIP_BYTES,
    TILE_ROWS,
    Operand,
    add_narrow_tile,
    add_wide_tile,
)

STRIP = STRIP_BYTES // 8
"""Columns of float64."""
PANEL_ROWS = 192
"""Rows that are multiplied with themselves at once. No sum in float32 has more terms."""
_TERMS = 64
"""Of a product's sums, that a tile takes at once."""
_TERMS_ALONG_ROWS = 16 * _TERMS
"""Rows that lie together in memory are followed this far, before the next ones are begun."""
_PIECE_PRODUCTS = 1 << 23
"""The least multiplications that are worth handing to a thread."""
_MAX_PIECES = 32

READ_MATRIX = numba.types.Array(numba.float64, 2, "C", readonly=True)
READ_VECTOR = numba.types.Array(numba.float64, 1, "C", readonly=True)
MATRIX = numba.float64[:, ::1]
VECTOR = numba.float64[::1]


def new_total(rows: int, columns: int) -> Array:
    """Zeros of at least this shape, in whole tiles."""
    shape = math.ceil(rows / TILE_ROWS) * TILE_ROWS, math.ceil(columns / STRIP) * STRIP
    total = aligned_empty(shape, np.dtype(float))
    total.fill(0)
    return total


def padded(matrix: Array) -> Array:
    """A copy that can be the right operand of `add_product`."""
    rows, columns = matrix.shape
    copy = new_total(rows, columns)
    copy[:rows, :columns] = matrix
    return copy


def product(left: Array, right: Array) -> Array:
    """`left` (m, p) times `right` (p, n), on all threads if it is large."""
    rows = len(left)
    operands = *_as_stored(left), padded(right)
    total = new_total(rows, right.shape[1])
    pieces = min(left.size * total.shape[1] // _PIECE_PRODUCTS + 1, _MAX_PIECES)
    height = math.ceil(rows / pieces / TILE_ROWS) * TILE_ROWS
    parallel_map(lambda span: _product_kernel()(*operands, total, *span), spans(rows, height))
    return total[:rows, : right.shape[1]]


def padded_product(left: Array, right: Array) -> Array:
    """`left` times the padded `right`, on this thread."""
    total = new_total(len(left), right.shape[1])
    add_product(left, right, total)
    return total


def add_product(left: Array, right: Array, total: Array) -> None:
    """Add `left` (m, p), in either layout, times the padded `right` (p, n)."""
    _product_kernel()(*_as_stored(left), right, total, 0, len(left))


def add_gram(block: Array, total: Array, precision: type = np.float64) -> None:
    """Add block.T @ block to the lower triangle of `total`, multiplying in this `precision`.

    For float32, the total's side must be a multiple of LANES.
    """
    rows, columns = block.shape
    shape = math.ceil(columns / LANES), min(rows, PANEL_ROWS), LANES
    panels = aligned_empty(shape, np.dtype(precision))
    _gram_kernel(panels.dtype)(*_as_stored(block), panels, total)


def add_sums(block: Array, factors: Array, total: Array) -> None:
    """Add factors @ block to the first row of `total`, and each column's squares to the second."""
    _sums_kernel()(*_as_stored(block), factors, total)


def mirrored(lower: Array) -> Array:
    """The symmetric matrix with this lower triangle."""
    whole = np.array(lower, order="C")
    _mirror(whole)
    return whole


def _as_stored(matrix: Array) -> tuple[Array, bool]:
    """A C-contiguous array, and whether its rows are the matrix's columns."""
    by_columns = matrix.flags.f_contiguous and not matrix.flags.c_contiguous
    return (matrix.T if by_columns else np.ascontiguousarray(matrix)), by_columns


@cache
def _product_kernel() -> Callable[..., None]:
    row = numba.int64
    return kernel(_add_product, (READ_MATRIX, numba.boolean, READ_MATRIX, MATRIX, row, row))


def _add_product(
    stored: Array, by_columns: bool, right: Array, total: Array, start: int, stop: int
) -> None:
    """Only to the rows start..stop."""
    height, width = stored.shape
    if by_columns:
        add_rows(Operand(stored, start, width, 1), stop - start, height, right, total[start:])
    else:
        left = Operand(stored, start * width, 1, width)
        add_rows(left, stop - start, width, right, total[start:])


@routine
def add_rows(left: Operand, rows: int, terms: int, right: Array, total: Array) -> None:
    """Add `left` (rows, terms) times `right` (terms, n) to `total` (rows, n)."""
    width = right.shape[1]
    reach = _TERMS_ALONG_ROWS if left.step == 1 else _TERMS
    for first in range(0, terms, reach):
        for top in range(0, rows, TILE_ROWS):
            for term in range(first, min(first + reach, terms), _TERMS):
                count = min(_TERMS, terms - term)
                at = left.at + top * left.apart + term * left.step
                some = Operand(left.array, at, left.step, left.apart)
                for column in range(0, width, 2 * STRIP):
                    strips = Operand(right, term * width + column, width, STRIP)
                    tile = Operand(total, top * width + column, 0, width)
                    if column + STRIP < width:
                        add_wide_tile(some, strips, tile, count, rows - top)
                    else:
                        add_narrow_tile(some, strips, tile, count, rows - top)


@cache
def _gram_kernel(dtype: np.dtype[Any]) -> Callable[..., None]:
    panels = numba.from_dtype(dtype)[:, :, ::1]
    return kernel(_add_gram, (READ_MATRIX, numba.boolean, panels, MATRIX))


def _add_gram(stored: Array, by_columns: bool, panels: Array, total: Array) -> None:
    """`panels` (d / LANES, h, LANES) is room for h rows, with each LANES columns kept together."""
    rows = stored.shape[1] if by_columns else stored.shape[0]
    columns = stored.size // rows
    height = panels.shape[1]
    for first in range(0, rows, height):
        count = min(height, rows - first)
        if by_columns:
            _pack_columns(stored, first, count, panels)
        else:
            _pack_rows(stored, first, count, panels)
        _add_panels(panels, count, columns, total)


@inline
def _pack_rows(block: Array, first: int, count: int, panels: Array) -> None:
    width = block.shape[1]
    for row in range(count):
        for panel in range(len(panels)):
            left = panel * LANES
            values = load_first(block, (first + row, left), width - left)
            store(panels, (panel, row, 0), convert(values, panels.dtype))


@inline
def _pack_columns(columns: Array, first: int, count: int, panels: Array) -> None:
    strip = STRIP_BYTES // panels.itemsize
    for column in range(math.ceil(len(columns) / strip) * strip):
        panel, lane = divmod(column, LANES)
        source = min(column, len(columns) - 1)  # The padding must hold numbers, but any will do.
        for row in range(count):
            poke(panels, (panel, row, lane), peek(columns, (source, first + row)))


@inline
def _add_panels(panels: Array, count: int, columns: int, total: Array) -> None:
    """Add the tiles that reach the lower triangle, from the first `count` rows of the panels."""
    panel_size = panels.shape[1] * LANES
    side = total.shape[1]
    strip = STRIP_BYTES // panels.itemsize
    next_strip = strip if strip < LANES else panel_size
    for top in range(0, columns, TILE_ROWS):
        some = Operand(panels, top // LANES * panel_size + top % LANES, LANES, 1)
        for left in range(0, top + TILE_ROWS, 2 * strip):
            strips = Operand(panels, left // LANES * panel_size, LANES, next_strip)
            tile = Operand(total, top * side + left, 0, side)
            if left + strip < top + TILE_ROWS:
                add_wide_tile(some, strips, tile, count, TILE_ROWS)
            else:
                add_narrow_tile(some, strips, tile, count, TILE_ROWS)


@cache
def _sums_kernel() -> Callable[..., None]:
    return kernel(_add_sums, (READ_MATRIX, numba.boolean, READ_VECTOR, MATRIX))


def _add_sums(stored: Array, by_columns: bool, factors: Array, total: Array) -> None:
    """The rows of `total` are padded to whole lanes."""
    height, width = stored.shape
    if by_columns:
        for column in range(height):
            sums = squares = splat(0.0)
            for row in range(0, width, LANES):
                values = load_first(stored, (column, row), width - row)
                sums = fma(values, load_first(factors, row, width - row), sums)
                squares = fma(values, values, squares)
            total[0, column] += across.total(sums)
            total[1, column] += across.total(squares)
        return
    for first in range(0, height, LANES):
        for left in range(0, width, LANES):
            sums = squares = splat(0.0)
            for row in range(first, min(first + LANES, height)):
                values = load_first(stored, (row, left), width - left)
                sums = fma(values, peek(factors, row), sums)
                squares = fma(values, values, squares)
            store(total, (0, left), load(total, (0, left)) + sums)
            store(total, (1, left), load(total, (1, left)) + squares)


@kernel
def _mirror(square: Array) -> None:
    """A band of columns at a time, so that both triangles are visited by whole cache lines."""
    side = len(square)
    for band in range(0, side, STRIP):
        for row in range(band, side):
            for column in range(band, min(band + STRIP, row)):
                poke(square, (column, row), peek(square, (row, column)))
