"""The planes that the sixteen points of a leaf choose among.

A ballot is float32, (GROUPS, PLANE_ROWS, LANES): groups of sixteen planes, one to a lane. The first
groups are the points' own fits, and the rest are patches from fine to coarse. Positions are taken
from a point of the leaf, and lengths are in units of its finest neighbourhood, so that neither the
cloud's offset nor its unit shows. An empty place is all zeros.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.normals import own_fits
from eigenframe.core.normals.adaptive import patches as patch
from eigenframe.core.normals.adaptive.patches import CELL_SIZES, PATCH_CELLS, Patches
from eigenframe.core.normals.own_fits import OWN_K
from eigenframe.core.points import aligned_empty, load_points, point_at
from eigenframe.core.simd.across import bits, lane_numbers, lowest_bit, mask_of, smallest
from eigenframe.core.simd.lanes import LANES, splat, where
from eigenframe.core.simd.memory import load, peek, poke, store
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
)

OWN_GROUPS = len(OWN_K)
GROUPS = OWN_GROUPS + len(CELL_SIZES)
CENTRE, NORMAL, VALUES, THICKNESS, DIRECTION, PLANE_ROWS = 0, 3, 6, 9, 10, 13
"""VALUES are the plane's three variances. THICKNESS is the variance along the normal within a
patch's cells, or the squared height of a point over its own fit."""

_FARTHEST = 1e24
"""A plane whose squared size or distance is over this many units is left out: it could overflow."""


class Ballot(NamedTuple):
    planes: Array
    points: Array
    """(3, LANES)"""


def empty_ballot() -> Ballot:
    float32 = np.dtype(np.float32)
    return Ballot(
        planes=aligned_empty((GROUPS, PLANE_ROWS, LANES), float32),
        points=aligned_empty((3, LANES), float32),
    )


@routine
def fill_ballot(ballot: Ballot, tree: Tree, first: int, own: Array, patches: Patches) -> int:
    """For the leaf that starts at point `first`, whose `own` fits are (OWN_GROUPS, rows, LANES).

    Returns, as bits, the lanes whose neighbours are more than one spot. With none, it does nothing.
    """
    long, wide, _ = load_rows(own[OWN_GROUPS - 1], own_fits.VALUES * LANES)
    has_spread = (lane_numbers() < tree.used - first) & (long > 0.0)
    if not bits(has_spread):
        return 0
    sizes = where(has_spread, long + wide, np.inf)
    # The point with the smallest neighbourhood is no stray, so it is a safe origin for float32.
    origin = point_at(tree.coordinates, first + lowest_bit(bits(sizes == smallest(sizes))))
    per_unit = 1 / np.sqrt(np.float64(smallest(sizes)))
    offsets = minus(converted(load_points(tree.coordinates, first), np.float64), origin)
    points = converted(scaled(offsets, per_unit), np.float32)

    for group in range(OWN_GROUPS):
        _enter_own_fits(ballot.planes[group], own[group], points, per_unit)
    for at in range(OWN_GROUPS * PLANE_ROWS * LANES, ballot.planes.size, LANES):
        store(ballot.planes, at, splat(np.float32(0)))
    _enter_patches(ballot, patches, first, origin, per_unit)
    for group in range(GROUPS):
        _clear_unusable(ballot.planes[group], bits(has_spread) if group < OWN_GROUPS else -1)
    is_usable = load(ballot.planes, (OWN_GROUPS - 1, VALUES, 0)) > 0.0
    zero = splat(np.float32(0))
    store_rows(ballot.points, 0, choose(is_usable, points, (zero, zero, zero)))
    return int(bits(is_usable))


@inline
def _enter_own_fits(planes: Array, own: Array, points: Vector, per_unit: float) -> None:
    shift = scaled(load_rows(own, own_fits.SHIFT * LANES), per_unit)
    normal = load_rows(own, own_fits.NORMAL * LANES)
    # The square of `per_unit` may be too large for float32.
    values = scaled(scaled(load_rows(own, own_fits.VALUES * LANES), per_unit), per_unit)
    height = dot(shift, normal)
    store_rows(planes, CENTRE * LANES, plus(points, shift))
    store_rows(planes, NORMAL * LANES, normal)
    store_rows(planes, VALUES * LANES, values)
    store(planes, THICKNESS * LANES, height * height)
    store_rows(planes, DIRECTION * LANES, load_rows(own, own_fits.DIRECTION * LANES))


@inline
def _enter_patches(
    ballot: Ballot, patches: Patches, first: int, origin: Vector, per_unit: float
) -> None:
    """Those around the leaf's cell at each scale. Where it holds several cells, they take turns."""
    for scale in range(len(patches.firsts) - 1):
        planes = ballot.planes[OWN_GROUPS + scale]
        cells_in_leaf = max(LANES // CELL_SIZES[scale], 1)
        # The last few points of a cloud are in no cell, and borrow the last ones.
        last_cell = patches.firsts[scale + 1] - cells_in_leaf
        first_cell = min(patches.firsts[scale] + first // CELL_SIZES[scale], last_cell)
        for turn in range(cells_in_leaf):
            for lane in range(turn, PATCH_CELLS, cells_in_leaf):
                row = peek(patches.nearby, (first_cell + turn, lane))
                if row >= 0:
                    _enter_patch(planes, lane, patches.table[row], origin, per_unit)


@inline
def _enter_patch(planes: Array, lane: int, source: Array, origin: Vector, per_unit: float) -> None:
    per_area = per_unit * per_unit
    for axis in range(3):
        poke(planes, (CENTRE + axis, lane), (source[patch.MEAN + axis] - origin[axis]) * per_unit)
        poke(planes, (NORMAL + axis, lane), source[patch.NORMAL + axis])
        poke(planes, (VALUES + axis, lane), source[patch.VALUES + axis] * per_area)
    poke(planes, (THICKNESS, lane), source[patch.CELL_THICKNESS] * per_area)


@inline
def _clear_unusable(planes: Array, lanes: int) -> None:
    """Empty the places that are not among `lanes`, are too far or large, or hold NaN."""
    centre = load_rows(planes, CENTRE * LANES)
    normal = load_rows(planes, NORMAL * LANES)
    extent = dot(centre, centre) + load(planes, VALUES * LANES) + load(planes, THICKNESS * LANES)
    is_usable = mask_of(lanes) & (extent + dot(normal, normal) < _FARTHEST)
    for at in range(0, planes.size, LANES):
        store(planes, at, where(is_usable, load(planes, at), 0.0))
