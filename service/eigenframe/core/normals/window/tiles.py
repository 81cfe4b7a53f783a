"""Fitting every pixel's window, a tile at a time, so that all the sums stay in the cache.

A square's sums are taken along the rows, with a row to each lane, and then down the columns, with a
column to each lane.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.claims import Claims, next_piece, share_out
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.normals.fits import Fits
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.normals.staging import new_staging
from eigenframe.core.normals.window.layout import (
    SUMMING_NANOSECONDS,
    Layout,
    Scratch,
    Tile,
    layout_of,
    new_scratch,
    tile_at,
    tile_count,
)
from eigenframe.core.normals.window.pixels import MARGIN, Pixels, read_row
from eigenframe.core.normals.window.sliding import SUMS_SIZE, slide_over_points
from eigenframe.core.normals.window.strips import Tally, Writer, fit_strip
from eigenframe.core.points import whole_lanes
from eigenframe.core.simd.lanes import LANES, splat
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.turning import transpose
from eigenframe.core.simd.vectors import Vector
from eigenframe.core.stopping import must_stop, stoppable

_whole_lanes = inline(whole_lanes)


def fit_tiles(pixels: Pixels, window: int, facing: Facing, fits: Fits) -> Tally:
    """Fill every row of `fits`, on all the threads."""
    height, width = pixels.height, pixels.width
    layout = layout_of(height, width, window)
    tallies: list[Tally] = []

    def fit(claims: Claims) -> None:
        scratch = new_scratch(height, width, layout)
        writer = fits, facing, np.empty(1, np.int64), new_staging()
        tallies.append(stoppable(_fit_tiles, pixels, layout, claims, writer, scratch))

    share_out(fit, tile_count(height, width, layout), piece=1, least_share=1)
    used, beyond = map(sum, zip(*tallies, strict=True))
    return used, beyond


@kernel
def _fit_tiles(
    pixels: Pixels,
    layout: Layout,
    claims: Claims,
    writer: Writer,
    scratch: Scratch,
    meter: Array,
) -> Tally:
    used = beyond = 0
    for _ in range(claims.turns):
        number, stop = next_piece(claims)
        if number >= stop:
            break
        tile = tile_at(pixels, layout, number)
        _read(pixels, tile, scratch, meter)
        for left in range(tile.left, tile.right, layout.group):
            count = min(layout.group, _whole_lanes(tile.right - left))
            runs = left - layout.beside, 2 * layout.beside + 1, count
            _sum_along_rows(tile, pixels.anchor, runs, scratch, meter)
            for strip in range(count // LANES):
                place = strip, left + strip * LANES
                tally = fit_strip(pixels, layout, tile, place, writer, scratch, meter)
                used += tally[0]
                beyond += tally[1]
            if must_stop(meter, 0):
                return used, beyond
    return used, beyond


@routine
def _read(pixels: Pixels, tile: Tile, scratch: Scratch, meter: Array) -> None:
    """Fill `points` and `turned`."""
    points, turned = scratch.points, scratch.turned
    stride = points.shape[2]
    for band in range(0, tile.height, LANES):
        if must_stop(meter, SUMMING_NANOSECONDS * tile.width):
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
    tile: Tile, anchor: Vector, runs: tuple[int, int, int], scratch: Scratch, meter: Array
) -> None:
    """Fill `strips` for one group of columns."""
    count = runs[2]
    for band in range(0, tile.height, LANES):
        if must_stop(meter, SUMMING_NANOSECONDS * count):
            return
        slide_over_points(scratch.turned[band // LANES, : tile.width], anchor, runs, scratch.runs)
        for strip in range(count // LANES):
            source = scratch.runs[strip * LANES :]
            target = scratch.strips[strip, band:]
            for at in range(0, SUMS_SIZE, LANES):
                transpose(source, at, SUMS_SIZE, target, at, SUMS_SIZE)
