"""Cells from blocks of pixels, and the patches through them.

A cell is 2 x 2 of the level below, less those that lie past a depth step from its first. A patch
is the plane through the centroids of the 9 or 21 cells around one, again as far as a step.
"""

from math import ceil
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.normals.adaptive.ballot import FITTED_SIZE
from eigenframe.core.normals.grid.stencils import (
    BORDER,
    CORNERS,
    RIM,
    SIDES,
    Middle,
    middle_alone,
    middle_at,
    opposites,
    points_at,
    vectors_at,
    with_pixels,
)
from eigenframe.core.normals.window.pixels import MARGIN, Pixels, read_row
from eigenframe.core.points import aligned_empty, load_points, whole_lanes
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.simd.across import bits, count_bits, lane_numbers
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, splat
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.simd.vectors import Vector, choose, converted, minus, plus, scaled
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.solver.packed import (
    Symmetric,
    add_scaled,
    inner,
    outer,
    scaled_symmetric,
    zero_symmetric,
)
from eigenframe.core.solver.sums import Sums, centred, with_offset

BLOCK = 8
"""The side of a block of pixels that share their patches."""
_COVARIANCE, CENTRE, FITTED = 3, 9, 12
_CELL_ROWS = FITTED + FITTED_SIZE
"""After a cell's centroid: the covariance of its points, and its patch as a ballot takes it."""
_STEPS = (4.0, 4.0, 3.0, 2.0, 2.0)
"""What `middle_at` takes for a depth step at each scale. Larger cells have less noise."""
WIDE_SCALES = 3
"""From this scale on, a patch takes 21 cells, to reach across the terraces of a distant wall."""
_EVEN_LANES = 0x5555
_PIECE_PIXELS = 40_000


class Pyramid(NamedTuple):
    """Images as `stencils` takes them. Positions are relative to the `anchor`."""

    pixels: Array
    levels: tuple[Array, ...]
    """One for each scale of patches, whose cells are 2, 4, 8, ... pixels wide."""
    anchor: Vector
    height: int
    width: int


def build_pyramid(source: Pixels) -> tuple[Pyramid, int]:
    """With the count of usable pixels."""
    height = ceil(source.height / BLOCK) * BLOCK
    pixels = _empty_image(height, source.width, 3)
    pixels[BORDER + source.height :] = np.nan

    def read(span: tuple[int, int]) -> int:
        return _read(source, *span, np.empty((3, pixels.shape[2])), pixels)

    used = sum(parallel_map(read, _row_spans(source.height, pixels)))
    levels = [pixels]
    for step in _STEPS:
        levels.append(_halved(levels[-1], step))
    pieces = [
        (*span, cells, scale)
        for scale, cells in enumerate(levels[1:])
        for span in _row_spans(_height(cells), cells)
    ]
    parallel_map(lambda piece: _fit_patches(*piece), pieces)
    return Pyramid(pixels, tuple(levels[1:]), source.anchor, source.height, source.width), used


def _empty_image(height: int, width: int, values: int) -> Array:
    shape = height + 2 * BORDER, values, whole_lanes(width) + 2 * MARGIN
    image = aligned_empty(shape, np.dtype(np.float32))
    image[:BORDER] = image[-BORDER:] = np.nan
    image[:, :3, :MARGIN] = image[:, :3, -MARGIN:] = np.nan
    return image


def _height(image: Array) -> int:
    return len(image) - 2 * BORDER


def _row_spans(height: int, image: Array) -> list[tuple[int, int]]:
    return spans(height, _PIECE_PIXELS // image.shape[2] + 1)


def _halved(finer: Array, step: float) -> Array:
    height = (_height(finer) + 1) // 2
    cells = _empty_image(height, (finer.shape[2] - 2 * MARGIN) // 2, _CELL_ROWS)
    parallel_map(lambda span: _merge_cells(*span, finer, cells, step), _row_spans(height, finer))
    return cells


@kernel
def _read(source: Pixels, start: int, stop: int, line: Array, pixels: Array) -> int:
    """Fill rows start..stop through the scratch `line`, (3, columns). Counts the usable pixels."""
    used = 0
    for row in range(start, stop):
        read_row(source, row, 0, source.width, line)
        for left in range(0, source.width, LANES):
            points = minus(load_points(line, MARGIN + left), source.anchor)
            is_there = (lane_numbers() < source.width - left) & (points[0] >= -np.inf)
            used += count_bits(bits(is_there))
            points = converted(choose(is_there, points, (np.nan, np.nan, np.nan)), np.float32)
            _put(pixels, BORDER + row, 0, MARGIN + left, points)
    return used


@kernel
def _merge_cells(start: int, stop: int, finer: Array, cells: Array, step: float) -> None:
    """Fill in the centroids and covariances of rows start..stop. The odd lanes' work is unused."""
    width = finer.shape[2] - 2 * MARGIN
    for row in range(start, stop):
        for left in range(0, width, LANES):
            centroid, covariance = _merged(finer, BORDER + 2 * row, MARGIN + left, step)
            for index, values in enumerate((*centroid, *covariance[0], *covariance[1])):
                store_packed(cells, (BORDER + row, index, MARGIN + left // 2), values, _EVEN_LANES)
        for axis in range(3):
            store(cells, (BORDER + row, axis, MARGIN + width // 2), splat(np.float32(np.nan)))


@inline
def _merged(finer: Array, row: int, column: int, step: float) -> tuple[Vector, Symmetric]:
    """Of the 2 x 2 from each lane on. Where the first is missing, the last stands alone."""
    middle = middle_at(finer, row, column, step)
    sums = middle_alone()
    within = _covariance_at(finer, row, column)
    for down, across in ((0, 1), (1, 0), (1, 1)):
        offset, belongs, _, _ = opposites(finer, middle, down, across)
        sums = with_offset(sums, offset, belongs)
        within = _with_covariance(
            within, _covariance_at(finer, row + down, column + across), belongs
        )
    count, shift, between = centred(sums)
    covariance = scaled_symmetric(add_scaled(within, between, 1.0), 1.0 / count)
    has_first = middle.points[0] >= -np.inf
    last = _covariance_at(finer, row + 1, column + 1)
    return (
        choose(has_first, plus(middle.points, shift), points_at(finer, row + 1, column + 1)),
        (choose(has_first, covariance[0], last[0]), choose(has_first, covariance[1], last[1])),
    )


@kernel
def _fit_patches(start: int, stop: int, cells: Array, scale: int) -> None:
    for row in range(BORDER + start, BORDER + stop):
        for column in range(MARGIN, cells.shape[2] - MARGIN, LANES):
            middle = middle_at(cells, row, column, _STEPS[scale])
            sums, within = _around(cells, middle)
            near_count, _, _ = sums
            if scale >= WIDE_SCALES:
                sums = with_pixels(sums, cells, middle, RIM)
            count, shift, scatter = centred(sums)
            values, axes = decompose_roughly(scatter)
            thickness = maximum(inner(within, outer(axes[2])) / near_count, 0.0)
            _put(cells, row, CENTRE, column, plus(middle.points, shift))
            _put(cells, row, FITTED, column, axes[2])
            _put(cells, row, FITTED + 3, column, scaled(values, 1.0 / count))
            store(cells, (row, FITTED + 6, column), thickness)


@inline
def _around(cells: Array, middle: Middle) -> tuple[Sums, Symmetric]:
    """The sums of the 3 x 3 centroids, and of those cells' covariances."""
    row, column, _, _ = middle
    sums = middle_alone()
    within = _covariance_at(cells, row, column)
    for down, across in SIDES + CORNERS:
        ahead, takes_ahead, behind, takes_behind = opposites(cells, middle, down, across)
        sums = with_offset(with_offset(sums, ahead, takes_ahead), behind, takes_behind)
        within = _with_covariance(
            within, _covariance_at(cells, row + down, column + across), takes_ahead
        )
        within = _with_covariance(
            within, _covariance_at(cells, row - down, column - across), takes_behind
        )
    return sums, within


@inline
def _covariance_at(image: Array, row: int, column: int) -> Symmetric:
    if image.shape[1] < _CELL_ROWS:  # A pixel has none.
        return zero_symmetric()
    return vectors_at(image, row, _COVARIANCE, column), vectors_at(
        image, row, _COVARIANCE + 3, column
    )


@inline
def _with_covariance(total: Symmetric, added: Symmetric, belongs: Lanes) -> Symmetric:
    """What does not belong may be NaN."""
    diagonal, off_diagonal = add_scaled(total, added, 1.0)
    return choose(belongs, diagonal, total[0]), choose(belongs, off_diagonal, total[1])


@inline
def _put(image: Array, row: int, first: int, column: int, vectors: Vector) -> None:
    for axis in range(3):
        store(image, (row, first + axis, column), vectors[axis])
