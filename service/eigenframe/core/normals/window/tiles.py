"""Fitting every pixel's window, a tile at a time, so that all the sums stay in the cache.

A square's sums are taken along the rows, with a row to each lane, and then down the columns, with a
column to each lane.
"""

from math import ceil, prod
from typing import NamedTuple, TypeAlias

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.costs import Bill, Rate
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.neighbours.packet import Fit
from eigenframe.core.normals.fits import Fits, write_fit
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.normals.staging import new_staging
from eigenframe.core.normals.window.pixels import MARGIN, Pixels, read_row
from eigenframe.core.normals.window.sliding import SUMS_SIZE, slide_over_points, slide_over_sums
from eigenframe.core.points import MAX_COORDINATE, aligned_empty, load_points, whole_lanes
from eigenframe.core.pool import parallel_map, thread_count
from eigenframe.core.simd.across import ALL_BITS, bits, count_bits, lane_numbers, mask_of
from eigenframe.core.simd.lanes import LANES, WIDE_LANES, maximum, splat, where
from eigenframe.core.simd.memory import claim, load, prefetch, store
from eigenframe.core.simd.turning import transpose
from eigenframe.core.simd.vectors import Vector, magnitudes, scaled
from eigenframe.core.solver.batched import (
    TABLE_ROWS,
    collect,
    decompose_table,
    enter,
    resolved_lanes,
    trace_of,
)
from eigenframe.core.solver.closed_form import decompose_3x3
from eigenframe.core.solver.packed import PACKED_SIZE
from eigenframe.core.solver.resolution import needs_nearer_anchor, zero_cancelled
from eigenframe.core.solver.sums import (
    moments_from_sums,
    no_sums,
    store_sums,
    with_points,
)
from eigenframe.core.stopping import must_stop, stoppable

_TILE_ROWS = 64
"""With those above and below it that its windows reach."""
_TILE_COLUMNS = 128
_BATCH_ROWS = 28
_WINDOWS_A_SIDE = 3
"""A tile is at least so many windows wide and high, which bounds the share that is read twice."""
_SUMMING_NANOSECONDS = 2 * LANES
_SOLVING_NANOSECONDS = 10 * LANES
_IN_FLOAT64 = -1
_PIXEL = Rate(20)
_SCRATCH_VALUE = Rate(memory=8)

# Here a call for each packet would take a tenth of the time.
_write_fit = inline(write_fit.py_func)  # type: ignore[attr-defined]
_whole_lanes = inline(whole_lanes)

Tally: TypeAlias = tuple[int, int]
"""The usable points, and how many of those lie beyond MAX_COORDINATE."""


class Layout(NamedTuple):
    """In pixels."""

    above: int
    """How far a window reaches up and down. It stops growing once it covers the image."""
    beside: int
    rows: int
    """Of a tile."""
    columns: int
    """Of a tile: whole lanes."""
    group: int
    """The columns that are summed along the rows at once: whole lanes, and at least a window."""
    batch: int
    """The rows of a strip that are solved at once: whole windows."""


class _Tile(NamedTuple):
    """Its own pixels are counted from the corner of those that are read, which include a margin."""

    first_row: int
    first_column: int
    """The corner, in the image."""
    height: int
    width: int
    """Of what is read."""
    top: int
    bottom: int
    left: int
    right: int


class _Scratch(NamedTuple):
    points: Array
    """(rows, 3, columns) as they were read, with a MARGIN of NaN at either side."""
    turned: Array
    """(bands of LANES rows, columns, 3, LANES): the same, with a row to each lane."""
    runs: Array
    """(group, PACKED_SIZE, LANES): a band's sums along its rows."""
    strips: Array
    """(strips of LANES columns, rows, PACKED_SIZE, LANES): those of all bands, turned back."""
    squares: Array
    """(batch, PACKED_SIZE, LANES): whole windows' sums, for part of a strip."""
    table: Array
    """Their scatters, as the solver takes them."""


def _layout_of(height: int, width: int, window: int) -> Layout:
    above = min(window // 2, height - 1)
    beside = min(window // 2, width - 1)
    rows = max(_TILE_ROWS, whole_lanes((_WINDOWS_A_SIDE + 1) * 2 * above)) - 2 * above
    group = whole_lanes(min(2 * beside + 1, width))
    columns = group * max(_TILE_COLUMNS // group, _WINDOWS_A_SIDE)
    length = 2 * above + 1
    batch = min(length * ceil(_BATCH_ROWS / length), height)
    return Layout(above, beside, min(rows, height), min(columns, whole_lanes(width)), group, batch)


def _scratch_shapes(height: int, width: int, layout: Layout) -> list[tuple[int, ...]]:
    """Of the float64 arrays that each thread needs."""
    rows = whole_lanes(min(layout.rows + 2 * layout.above, height))
    columns = whole_lanes(min(layout.columns + 2 * layout.beside, width))
    return [
        (rows, 3, columns + 2 * MARGIN),
        (rows // LANES, columns, 3, LANES),
        (layout.group, PACKED_SIZE, LANES),
        (layout.group // LANES, rows, PACKED_SIZE, LANES),
        (layout.batch, PACKED_SIZE, LANES),
    ]


def cost_of_tiles(height: int, width: int, window: int) -> Bill:
    if not width:
        return []
    layout = _layout_of(height, width, window)
    values = sum(map(prod, _scratch_shapes(height, width, layout)))
    threads = min(thread_count(), _tile_count(height, width, layout))
    return [(whole_lanes(height) * whole_lanes(width), _PIXEL), (threads * values, _SCRATCH_VALUE)]


def _tile_count(height: int, width: int, layout: Layout) -> int:
    return ceil(height / layout.rows) * ceil(width / layout.columns)


def fit_tiles(pixels: Pixels, window: int, facing: Facing, fits: Fits) -> Tally:
    """Fill every row of `fits`, on all the threads."""
    height, width = pixels.height, pixels.width
    layout = _layout_of(height, width, window)
    shapes = _scratch_shapes(height, width, layout)
    tiles = _tile_count(height, width, layout)

    # A tile takes little longer than a call from Python, so each thread's kernel claims its own.
    claimed = np.zeros(1, np.int64)

    def fit(_: int) -> Tally:
        table = aligned_empty((TABLE_ROWS, layout.batch * LANES + WIDE_LANES), np.dtype(np.float32))
        scratch = _Scratch._make([*(aligned_empty(s, np.dtype(float)) for s in shapes), table])
        writer = fits, facing, np.empty(1, np.int64), new_staging()
        return stoppable(_fit_tiles, pixels, layout, (claimed, tiles), writer, scratch)

    tallies = parallel_map(fit, range(min(tiles, thread_count())))
    used, beyond = map(sum, zip(*tallies, strict=True))
    return used, beyond


_Writer: TypeAlias = tuple[Fits, Facing, Array, Array]
"""With the `rows` and `staging` of `write_fit`."""


@kernel
def _fit_tiles(
    pixels: Pixels,
    layout: Layout,
    queue: tuple[Array, int],
    writer: _Writer,
    scratch: _Scratch,
    meter: Array,
) -> Tally:
    """`queue` is a count of the tiles that have been claimed, as (1,), and that of all tiles."""
    claimed, tiles = queue
    used = beyond = 0
    while True:
        number = claim(claimed, 0)
        if number >= tiles:
            return used, beyond
        tile = _tile(pixels, layout, number)
        _read(pixels, tile, scratch, meter)
        for left in range(tile.left, tile.right, layout.group):
            count = min(layout.group, _whole_lanes(tile.right - left))
            runs = left - layout.beside, 2 * layout.beside + 1, count
            _sum_along_rows(tile, pixels.anchor, runs, scratch, meter)
            for strip in range(count // LANES):
                place = strip, left + strip * LANES
                tally = _fit_strip(pixels, layout, tile, place, writer, scratch, meter)
                used += tally[0]
                beyond += tally[1]
            if must_stop(meter, 0):
                return used, beyond


@inline
def _tile(pixels: Pixels, layout: Layout, number: int) -> _Tile:
    down, across = divmod(number, (pixels.width + layout.columns - 1) // layout.columns)
    top = down * layout.rows
    left = across * layout.columns
    bottom = min(top + layout.rows, pixels.height)
    right = min(left + layout.columns, pixels.width)
    first_row = max(top - layout.above, 0)
    first_column = max(left - layout.beside, 0)
    return _Tile(
        first_row=first_row,
        first_column=first_column,
        height=min(bottom + layout.above, pixels.height) - first_row,
        width=min(right + layout.beside, pixels.width) - first_column,
        top=top - first_row,
        bottom=bottom - first_row,
        left=left - first_column,
        right=right - first_column,
    )


@routine
def _read(pixels: Pixels, tile: _Tile, scratch: _Scratch, meter: Array) -> None:
    """Fill `points` and `turned`."""
    points, turned = scratch.points, scratch.turned
    stride = points.shape[2]
    for band in range(0, tile.height, LANES):
        if must_stop(meter, _SUMMING_NANOSECONDS * tile.width):
            return
        for row in range(band, band + LANES):
            count = tile.width if row < tile.height else 0
            if count:
                read_row(pixels, tile.first_row + row, tile.first_column, count, points[row])
            for axis in range(3):
                store(points, (row, axis, 0), splat(np.nan))
                for column in range(count, tile.width + 1, LANES):
                    store(points, (row, axis, MARGIN + column), splat(np.nan))
        for column in range(0, tile.width, LANES):
            for axis in range(3):
                transpose(
                    points[band:],
                    axis * stride + MARGIN + column,
                    3 * stride,
                    turned[band // LANES, column:],
                    axis * LANES,
                    3 * LANES,
                )


@routine
def _sum_along_rows(
    tile: _Tile, anchor: Vector, runs: tuple[int, int, int], scratch: _Scratch, meter: Array
) -> None:
    """Fill `strips` for one group of columns."""
    count = runs[2]
    for band in range(0, tile.height, LANES):
        if must_stop(meter, _SUMMING_NANOSECONDS * count):
            return
        slide_over_points(scratch.turned[band // LANES, : tile.width], anchor, runs, scratch.runs)
        for strip in range(count // LANES):
            source = scratch.runs[strip * LANES :]
            target = scratch.strips[strip, band:]
            for at in range(0, SUMS_SIZE, LANES):
                transpose(source, at, SUMS_SIZE, target, at, SUMS_SIZE)


@routine
def _fit_strip(
    pixels: Pixels,
    layout: Layout,
    tile: _Tile,
    place: tuple[int, int],
    writer: _Writer,
    scratch: _Scratch,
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
                _write_fit(fits, _blank_fit(points, inside), facing, sums, rows, staging)
            elif usable & ~resolved_lanes(scratch.table, collected):
                fit = _fit_of(
                    sums, points, (inside, usable), pixels.rounding, scratch.table, _IN_FLOAT64
                )
                write_fit(fits, fit, facing, sums, rows, staging)
            else:
                fit = _fit_of(
                    sums, points, (inside, usable), pixels.rounding, scratch.table, collected
                )
                _write_fit(fits, fit, facing, sums, rows, staging)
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
    layout: Layout, tile: _Tile, place: tuple[int, int], points: Array, out: Array, meter: Array
) -> None:
    """Sum the windows of the LANES pixels from `place` again, a pixel at a time."""
    row, left = place
    own = load_points(points[row], MARGIN + left)
    sums = no_sums()
    for other in range(max(row - layout.above, 0), min(row + layout.above + 1, tile.height)):
        if must_stop(meter, _SUMMING_NANOSECONDS * layout.beside):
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
