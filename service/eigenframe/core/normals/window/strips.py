"""Summing down a strip of LANES columns, and solving and writing each of its windows."""

from typing import TypeAlias

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.packet import Fit
from eigenframe.core.normals.fits import Fits, write_fit, write_fit_inline
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.normals.window.layout import (
    SUMMING_NANOSECONDS,
    Layout,
    Scratch,
    Tile,
)
from eigenframe.core.normals.window.pixels import MARGIN, Pixels
from eigenframe.core.normals.window.sliding import slide_over_sums
from eigenframe.core.points import MAX_COORDINATE, load_points
from eigenframe.core.simd.across import ALL_BITS, bits, count_bits, lane_numbers, mask_of
from eigenframe.core.simd.lanes import LANES, maximum, splat, where
from eigenframe.core.simd.memory import load, prefetch, store
from eigenframe.core.simd.vectors import Vector, magnitudes, scaled
from eigenframe.core.solver.batched import (
    collect,
    decompose_table,
    enter,
    resolved_lanes,
    trace_of,
)
from eigenframe.core.solver.closed_form import decompose_3x3
from eigenframe.core.solver.resolution import needs_nearer_anchor, zero_cancelled
from eigenframe.core.solver.sums import (
    moments_from_sums,
    no_sums,
    store_sums,
    with_points,
)
from eigenframe.core.stopping import must_stop

_SOLVING_NANOSECONDS = 10 * LANES
_IN_FLOAT64 = -1

Tally: TypeAlias = tuple[int, int]
"""The usable points, and how many of those lie beyond MAX_COORDINATE."""


Writer: TypeAlias = tuple[Fits, Facing, Array, Array]
"""With the `rows` and `staging` of `write_fit`."""


@routine
def fit_strip(
    pixels: Pixels,
    layout: Layout,
    tile: Tile,
    place: tuple[int, int],
    writer: Writer,
    scratch: Scratch,
    meter: Array,
) -> Tally:
    """Sum down the columns of a strip, whose `place` is its number and its left, and solve."""
    fits, facing, rows, staging = writer
    strip, left = place
    line = scratch.strips[strip, : tile.height]
    length = 2 * layout.above + 1
    inside = bits(lane_numbers() < min(tile.right - left, LANES))
    used = beyond = 0
    for top in range(tile.top, tile.bottom, layout.batch):
        count = min(layout.batch, tile.bottom - top)
        if must_stop(meter, _SOLVING_NANOSECONDS * count):
            break
        slide_over_sums(line, pixels.anchor, (top - layout.above, length, count), scratch.squares)

        entered = 0
        for row in range(top, top + count):
            usable = inside & _usable(load_points(scratch.points[row], MARGIN + left))
            _prefetch_outputs(
                fits, (tile.first_row + row) * pixels.width + tile.first_column + left
            )
            if usable:
                sums = scratch.squares[row - top]
                size, scatter, squares = moments_from_sums(sums)
                if usable & bits((size > 1.0) & needs_nearer_anchor(trace_of(scatter), squares)):
                    _sum_about_own_points(layout, tile, (row, left), scratch.points, sums, meter)
                    scatter = moments_from_sums(sums)[1]
                enter(scratch.table, entered, scatter)
                entered += LANES
        decompose_table(scratch.table, entered)

        collected = 0
        for row in range(top, top + count):
            sums = scratch.squares[row - top]
            points = load_points(scratch.points[row], MARGIN + left)
            usable = inside & _usable(points)
            rows[0] = (tile.first_row + row) * pixels.width + tile.first_column + left
            # Each case writes for itself, so that what is not asked for is never worked out.
            if not usable:
                write_fit_inline(fits, _blank_fit(points, inside), facing, sums, rows, staging)
            elif usable & ~resolved_lanes(scratch.table, collected):
                fit = _fit_of(
                    sums, points, (inside, usable), pixels.rounding, scratch.table, _IN_FLOAT64
                )
                write_fit(fits, fit, facing, sums, rows, staging)
            else:
                fit = _fit_of(
                    sums, points, (inside, usable), pixels.rounding, scratch.table, collected
                )
                write_fit_inline(fits, fit, facing, sums, rows, staging)
            collected += LANES if usable else 0
            missing = inside & ~usable
            if missing:
                _mark_missing(fits.status, rows[0], missing, inside)
            used += count_bits(usable)
            beyond += count_bits(usable & _beyond_range(points))
    return used, beyond


@inline
def _prefetch_outputs(fits: Fits, first: int) -> None:
    """The rows of a strip lie too far apart for the processor to foresee them."""
    last = first + LANES - 1
    for behind in range(0, 3 * LANES, LANES):
        prefetch(fits.normals, 3 * last - behind)
    prefetch(fits.status, last)
    if len(fits.curvature):
        prefetch(fits.curvature, last)


@inline
def _usable(points: Vector) -> int:
    lanes: int = bits(points[0] >= -np.inf)
    return lanes


@inline
def _beyond_range(points: Vector) -> int:
    x, y, z = magnitudes(points)
    lanes: int = bits(maximum(x, maximum(y, z)) > MAX_COORDINATE)
    return lanes


@inline
def _mark_missing(status: Array, first: int, missing: int, inside: int) -> None:
    if inside == ALL_BITS:
        store(status, first, where(mask_of(missing), Status.MISSING.value, load(status, first)))
        return
    for lane in range(LANES):
        if missing >> lane & 1:
            status[first + lane] = Status.MISSING.value


@routine
def _sum_about_own_points(
    layout: Layout, tile: Tile, place: tuple[int, int], points: Array, out: Array, meter: Array
) -> None:
    """Sum the windows of the LANES pixels from `place` again, a pixel at a time."""
    row, left = place
    own = load_points(points[row], MARGIN + left)
    sums = no_sums()
    for other in range(max(row - layout.above, 0), min(row + layout.above + 1, tile.height)):
        if must_stop(meter, SUMMING_NANOSECONDS * layout.beside):
            return
        first = max(left - layout.beside, 1 - LANES)
        for column in range(first, min(left + layout.beside + 1, tile.width)):
            sums = with_points(sums, load_points(points[other], MARGIN + column), own)
    store_sums(out, 0, sums)


@inline
def _fit_of(
    sums: Array, points: Vector, lanes: tuple[int, int], rounding: float, table: Array, column: int
) -> Fit:
    """From that `column` of the `table`, or _IN_FLOAT64. A missing pixel gets a blank fit."""
    inside, usable = lanes
    count, scatter, squares = moments_from_sums(sums)
    count = where(mask_of(usable), count, 0.0)
    error = scaled(magnitudes(points), rounding)
    if column == _IN_FLOAT64:
        values, axes = decompose_3x3(scatter, count, error)
    else:
        values, axes = collect(table, column, scatter, count, error)
    values = zero_cancelled(values, where(mask_of(usable), squares, 0.0))
    return Fit(inside, 0, points, splat(0.0), count, scatter, values, axes)


@inline
def _blank_fit(points: Vector, inside: int) -> Fit:
    """That of no points, whose every output is NaN or 0."""
    count, zeros, scatter = no_sums()
    return Fit(inside, 0, points, count, count, scatter, zeros, (zeros, zeros, zeros))
