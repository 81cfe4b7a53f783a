"""The planes that the sixteen points of a leaf choose among.

A ballot holds groups of sixteen planes, one to a lane. The first groups are the points' own fits,
and the rest are patches from fine to coarse. Positions are taken from a point of the leaf, and
lengths are in units of its finest neighbourhood, so that neither the cloud's offset nor its unit
shows. An empty place is all zeros.

A source of neighbourhoods calls `open_ballot`, then `enter_patch` for each, then `close_ballot`.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals import own_fits
from eigenframe.core.normals.own_fits import OWN_K, WIDEST
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.simd.across import (
    ALL_BITS,
    bits,
    lane_numbers,
    lowest_bit,
    mask_of,
    smallest,
)
from eigenframe.core.simd.lanes import LANES, Lanes, splat, where
from eigenframe.core.simd.memory import load, poke, store
from eigenframe.core.simd.vectors import (
    Vector,
    choose,
    converted,
    dot,
    load_rows,
    minus,
    plus,
    scaled,
    store_rows,
    totals,
)

CELL_SIZES = (8, 16, 64, 256, 1024)
"""The points in a cell at each scale of patches."""
OWN_GROUPS = len(OWN_K)
GROUPS = OWN_GROUPS + len(CELL_SIZES)
CENTRE, NORMAL, VALUES, THICKNESS, DIRECTION, PLANE_ROWS = 0, 3, 6, 9, 10, 13
"""VALUES are the plane's three variances. THICKNESS is the variance along the normal within a
patch's cells, or the squared height of a point over its own fit. Only own fits have a DIRECTION."""
FITTED_SIZE = DIRECTION - NORMAL
"""The values of a patch other than its centre."""

_FARTHEST = 1e24
"""A plane whose squared size or distance is over this many units is left out: it could overflow."""


class Ballot(NamedTuple):
    planes: Array
    """(GROUPS, PLANE_ROWS, LANES) float32"""
    points: Array
    """(3, LANES) float32"""


class Measure(NamedTuple):
    """How a ballot's positions and lengths follow from the cloud's."""

    origin: Vector
    per_unit: float


def empty_ballot() -> Ballot:
    return Ballot(planes=rows_of_lanes(GROUPS, PLANE_ROWS), points=rows_of_lanes(3))


@inline
def spread_lanes(own: Array) -> int:
    """As bits, the lanes of (OWN_GROUPS, OWN_ROWS, LANES) whose neighbours are not one spot."""
    return int(bits(load(own, (WIDEST, own_fits.VALUES, 0)) > 0.0))


@routine
def open_ballot(ballot: Ballot, points: Vector, own: Array, lanes: int) -> Measure:
    """Enter the float64 `points` and their `own` fits, for some or all of the `spread_lanes`."""
    long, wide, _ = load_rows(own[WIDEST], own_fits.VALUES * LANES)
    sizes = where(mask_of(lanes), long + wide, np.inf)
    # The point with the smallest neighbourhood is no stray, so it is a safe origin for float32.
    is_origin = lane_numbers() == lowest_bit(bits(sizes == smallest(sizes)))
    zero = splat(0.0)
    origin = totals(choose(is_origin, points, (zero, zero, zero)))
    per_unit = 1 / np.sqrt(np.float64(smallest(sizes)))
    local = converted(scaled(minus(points, origin), per_unit), np.float32)
    store_rows(ballot.points, 0, local)
    for group in range(OWN_GROUPS):
        _enter_own_fits(ballot.planes[group], own[group], local, per_unit)
        _clear_unusable(ballot.planes[group], lanes)
    for at in range(OWN_GROUPS * PLANE_ROWS * LANES, ballot.planes.size, LANES):
        store(ballot.planes, at, splat(np.float32(0)))
    return Measure(origin, per_unit)


@inline
def _enter_own_fits(planes: Array, own: Array, points: Vector, per_unit: float) -> None:
    shift = scaled(load_rows(own, own_fits.SHIFT * LANES), per_unit)
    normal = load_rows(own, own_fits.NORMAL * LANES)
    height = dot(shift, normal)
    store_rows(planes, CENTRE * LANES, plus(points, shift))
    store_rows(planes, NORMAL * LANES, normal)
    store_rows(planes, VALUES * LANES, _as_areas(load_rows(own, own_fits.VALUES * LANES), per_unit))
    store(planes, THICKNESS * LANES, height * height)
    store_rows(planes, DIRECTION * LANES, load_rows(own, own_fits.DIRECTION * LANES))


@inline
def _as_areas(values: Vector, per_unit: float) -> Vector:
    """In two steps, as the square of `per_unit` may be too large for float32."""
    return scaled(scaled(values, per_unit), per_unit)


@inline
def set_fitted(fitted: Array, normal: Vector, values: Vector, thickness: float) -> None:
    """Fill a patch's `fitted`, (FITTED_SIZE,)."""
    for axis in range(3):
        fitted[axis] = normal[axis]
        fitted[VALUES - NORMAL + axis] = values[axis]
    fitted[THICKNESS - NORMAL] = max(thickness, 0.0)


@inline
def enter_patch(planes: Array, lane: int, centre: Vector, fitted: Array, origin: Vector) -> None:
    """Put a patch in one group's `planes`, still in the cloud's unit."""
    for axis in range(3):
        poke(planes, (CENTRE + axis) * LANES + lane, centre[axis] - origin[axis])
    for row in range(NORMAL, DIRECTION):
        poke(planes, row * LANES + lane, fitted[row - NORMAL])


@routine
def close_ballot(ballot: Ballot, per_unit: float) -> int:
    """Bring the patches to the ballot's unit. Returns, as bits, the lanes that get a vote."""
    for group in range(OWN_GROUPS, GROUPS):
        planes = ballot.planes[group]
        store_rows(planes, CENTRE * LANES, scaled(load_rows(planes, CENTRE * LANES), per_unit))
        store_rows(planes, VALUES * LANES, _as_areas(load_rows(planes, VALUES * LANES), per_unit))
        store(planes, THICKNESS * LANES, load(planes, THICKNESS * LANES) * per_unit * per_unit)
        _clear_unusable(planes, ALL_BITS)
    is_usable: Lanes = load(ballot.planes, (WIDEST, VALUES, 0)) > 0.0
    zero = splat(np.float32(0))
    store_rows(ballot.points, 0, choose(is_usable, load_rows(ballot.points, 0), (zero, zero, zero)))
    return int(bits(is_usable))


@inline
def _clear_unusable(planes: Array, lanes: int) -> None:
    """Empty the places that are not among `lanes`, are too far or large, or hold NaN."""
    centre = load_rows(planes, CENTRE * LANES)
    normal = load_rows(planes, NORMAL * LANES)
    extent = dot(centre, centre) + load(planes, VALUES * LANES) + load(planes, THICKNESS * LANES)
    is_usable = mask_of(lanes) & (extent + dot(normal, normal) < _FARTHEST)
    if bits(is_usable) != ALL_BITS:
        for at in range(0, planes.size, LANES):
            store(planes, at, where(is_usable, load(planes, at), 0.0))
