"""Ballots for sixteen pixels of a block: a sample spread over all of it, or one of its quarters."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals.adaptive.ballot import (
    OWN_GROUPS,
    Ballot,
    close_ballot,
    enter_patch,
    open_ballot,
    spread_lanes,
)
from eigenframe.core.normals.grid.pyramid import BLOCK, CENTRE, FITTED, WIDE_SCALES, Pyramid
from eigenframe.core.normals.grid.stencils import (
    BORDER,
    CORNERS,
    RIM,
    SIDES,
    middle_alone,
    middle_at,
    with_pixels,
)
from eigenframe.core.normals.own_fits import OWN_ROWS, WIDEST, keep_rough_fit
from eigenframe.core.normals.window.pixels import MARGIN
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.simd.across import ALL_BITS, bits
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import load, peek, poke
from eigenframe.core.simd.vectors import converted, load_rows
from eigenframe.core.solver.packed import PACKED_SIZE
from eigenframe.core.solver.sums import store_sums

_STEP = 4.0
"""Between pixels. Noise alone moves them by a few times their spacing."""
_SIDE = 4
"""Of the square of pixels, and of the square of patches, on a ballot."""
SAMPLED = (0, 2, 5, 7)
"""The rows and columns of a block's sample. Every other pixel of the block lies between them."""
_HALVES = (range(_SIDE), range(_SIDE, BLOCK))
_CHOICES = [(SAMPLED, SAMPLED), *((rows, columns) for rows in _HALVES for columns in _HALVES)]
PLACES = np.array([np.meshgrid(*choice, indexing="ij") for choice in _CHOICES]).reshape(
    -1, 2, LANES
)
"""For each choice of sixteen pixels: each lane's row in the block, and its column."""
SAMPLE = 0
"""The first choice. The others are the quarters."""


class Strip(NamedTuple):
    """The neighbourhoods of BLOCK rows of LANES pixels, and sixteen of those pixels picked out."""

    sums: Array
    """(BLOCK, OWN_GROUPS, PACKED_SIZE, LANES). The smaller are fitted only if they are picked."""
    widest_fits: Array
    """(BLOCK, OWN_ROWS, LANES)"""
    picked_sums: Array
    """(PACKED_SIZE, LANES)"""
    picked_fits: Array
    """(OWN_GROUPS, OWN_ROWS, LANES)"""
    picked_points: Array
    """(3, LANES)"""
    picked_rows: Array
    """(LANES,) int32: where they stand in the cloud."""


def empty_strip() -> Strip:
    return Strip(
        sums=rows_of_lanes(BLOCK, OWN_GROUPS, PACKED_SIZE),
        widest_fits=rows_of_lanes(BLOCK, OWN_ROWS),
        picked_sums=rows_of_lanes(PACKED_SIZE),
        picked_fits=rows_of_lanes(OWN_GROUPS, OWN_ROWS),
        picked_points=rows_of_lanes(3),
        picked_rows=np.empty(LANES, np.int32),
    )


@routine
def fit_pixels(strip: Strip, pixels: Array, row: int, left: int) -> int:
    """Fill one row of the strip. Returns, as bits, the pixels that are there."""
    middle = middle_at(pixels, BORDER + row, MARGIN + left, _STEP)
    lanes = int(bits(middle.points[0] >= -np.inf))
    if lanes:
        out = strip.sums[row % BLOCK]
        sums = with_pixels(middle_alone(), pixels, middle, SIDES)
        store_sums(out[0], 0, sums)
        sums = with_pixels(sums, pixels, middle, CORNERS)
        store_sums(out[1], 0, sums)
        store_sums(out[WIDEST], 0, with_pixels(sums, pixels, middle, RIM))
        keep_rough_fit(strip.widest_fits[row % BLOCK], ALL_BITS, out[WIDEST])
    return lanes


@routine
def pick_points(strip: Strip, pyramid: Pyramid, top: int, left: int, choice: int) -> int:
    """Of the block whose corner is at `top` and `left`. Returns, as bits, those that are there."""
    for lane in range(LANES):
        row = top + PLACES[choice, 0, lane]
        column = left + PLACES[choice, 1, lane]
        poke(strip.picked_rows, lane, row * pyramid.width + column)
        for axis in range(3):
            value = peek(pyramid.pixels, (BORDER + row, axis, MARGIN + column))
            poke(strip.picked_points, axis * LANES + lane, value)
    return int(bits(load(strip.picked_points, 0) >= -np.inf))


@routine
def fill_ballot(
    ballot: Ballot, strip: Strip, pyramid: Pyramid, corner: tuple[int, int], choice: int, lanes: int
) -> int:
    """For the `lanes` that `pick_points` gave. Returns, as bits, those that get a vote."""
    top, left = corner
    _pick(strip.widest_fits, 0, left, choice, strip.picked_fits[WIDEST])
    for group in range(WIDEST):
        _pick(strip.sums, group * PACKED_SIZE, left, choice, strip.picked_sums)
        keep_rough_fit(strip.picked_fits[group], ALL_BITS, strip.picked_sums)
    lanes &= spread_lanes(strip.picked_fits)
    if not lanes:
        return 0
    points = converted(load_rows(strip.picked_points, 0), np.float64)
    origin, per_unit = open_ballot(ballot, points, strip.picked_fits, lanes)
    middle_row = top + (PLACES[choice, 0, 0] + PLACES[choice, 0, -1] + 1) // 2
    middle_column = left + (PLACES[choice, 1, 0] + PLACES[choice, 1, -1] + 1) // 2
    for scale, cells in enumerate(pyramid.levels):
        # Wide patches must lie further apart, or none would be clear of a nearby edge.
        stride = 2 if scale >= WIDE_SCALES else 1
        first_row = BORDER + _first_cell(middle_row, scale, stride)
        first_column = MARGIN + _first_cell(middle_column, scale, stride)
        planes = ballot.planes[OWN_GROUPS + scale]
        for lane in range(LANES):
            row = first_row + stride * (lane // _SIDE)
            column = first_column + stride * (lane % _SIDE)
            if 0 <= row < len(cells) and not np.isnan(peek(cells, (row, 0, column))):
                cell = cells[np.uint64(row), :, np.uint64(column)]
                centre = cell[CENTRE], cell[CENTRE + 1], cell[CENTRE + 2]
                enter_patch(planes, lane, centre, cell[FITTED:], origin)
    return close_ballot(ballot, per_unit)


@inline
def _pick(source: Array, first_row: int, left: int, choice: int, out: Array) -> None:
    """Fill `out`, (rows, LANES), from the rows that the chosen pixels have in a strip's array."""
    size = source.size // BLOCK
    for lane in range(LANES):
        column = left % LANES + PLACES[choice, 1, lane]
        first = PLACES[choice, 0, lane] * size + first_row * LANES + column
        for at in range(0, out.size, LANES):
            poke(out, at + lane, peek(source, first + at))


@inline
def _first_cell(middle: int, scale: int, stride: int) -> int:
    """Of _SIDE cells, `stride` apart, that are centred on a pixel. It may lie outside the image."""
    in_cells = middle / (2 << scale)
    return int(np.floor(in_cells - (_SIDE - 1) * stride / 2))
