"""A second opinion on a frame, from the normals of small patches.

Many small faces can lie in one thick slab, as the steps of a staircase do. The slab then has the
sharper profile, but no patch's normal agrees with it.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.poses.frames import copy_frame
from eigenframe.core.poses.profiles import point_in_lanes
from eigenframe.core.poses.sample import RUN_NANOSECONDS, SEARCH_POINTS, Samples
from eigenframe.core.simd.across import bits
from eigenframe.core.simd.lanes import LANES, splat, where
from eigenframe.core.simd.memory import poke
from eigenframe.core.simd.vectors import (
    Vector,
    across,
    advanced,
    choose,
    cross,
    dot,
    load_rows,
    minus,
    plus,
    row,
    scaled,
    set_row,
    store_rows,
    unit,
)
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.solver.packed import add_outer, zero_symmetric
from eigenframe.core.stopping import must_stop, stoppable

_PATCHES = 4 * LANES
_PATCH_AREA = 50.0
"""A patch's squared radius times the number of points, for about twenty in each patch."""
_FEWEST_POINTS = 6
_WIDE = 0.25
"""The least that a patch's second eigenvalue is of its first. One ring of a LiDAR has less."""
_THIN = 0.15
"""The most that a flat patch's third eigenvalue is of its second."""
_AGREEING = np.radians(12)
_PARALLEL = np.cos(_AGREEING)
_PERPENDICULAR = np.sin(_AGREEING)
_LEAST_GAIN = _PATCHES // 8
"""To overrule a frame, this many more patches must agree with another."""
_CONSENSUS = 0.7
"""The least share of the flat patches that must agree with it."""
_WON_OVER = 0.5
"""The least gain, as a share of those that disagreed. No turn of a cylinder gains so much."""


def overrule_by_facets(samples: Samples, frames: Array, ambiguous: Array) -> None:
    """Replace those of `frames` (runs, 3, 3) that the patches clearly disagree with."""
    normals = np.empty((_PATCHES, 3))
    stoppable(
        _overrule,
        samples,
        frames,
        ambiguous,
        np.empty((3, LANES), np.float32),
        normals,
        np.empty((3, 3)),
    )


@kernel
def _overrule(
    samples: Samples,
    frames: Array,
    ambiguous: Array,
    lanes: Array,
    room: Array,
    frame: Array,
    meter: Array,
) -> None:
    """`lanes` (3, LANES), `room` (_PATCHES, 3) and `frame` (3, 3) are scratch."""
    for run in range(len(frames)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]]
        # In a small sample, a patch is no smaller than a face that the profiles show.
        if len(points) < SEARCH_POINTS or must_stop(meter, RUN_NANOSECONDS):
            continue
        normals = room[: _patch_normals(points, lanes, room)]
        agreeing = _agreeing(normals, frames[run])
        gain = max(_LEAST_GAIN, _WON_OVER * (len(normals) - agreeing))
        needed = max(agreeing + gain, _CONSENSUS * len(normals))
        if len(normals) < needed:
            continue
        first, _ = _commonest(normals, (0.0, 0.0, 0.0))
        second, share = _commonest(normals, first)
        set_row(frame, 0, first)
        set_row(frame, 1, across(first, second))
        set_row(frame, 2, cross(first, row(frame, 1)))
        if share > 0 and _agreeing(normals, frame) >= needed:
            copy_frame(frame, frames[run])
            # About the first axis a box has two directions, and a cylinder has all.
            ambiguous[run] = share < 0.5


@inline
def _patch_normals(points: Array, lanes: Array, normals: Array) -> int:
    """Write those of the flat patches around the first `points` to `normals`, and count them."""
    count = 0
    zero = splat(np.float32(0))
    squared_radius = _PATCH_AREA / len(points)
    for first in range(0, _PATCHES, LANES):
        for lane in range(LANES):
            for axis in range(3):
                poke(lanes, (axis, lane), points[first + lane, axis])
        centres = load_rows(lanes, 0)
        size = zero
        sums = zero, zero, zero
        products = zero_symmetric()
        for index in range(len(points)):
            offset = minus(point_in_lanes(points, index), centres)
            is_near = dot(offset, offset) < squared_radius
            offset = choose(is_near, offset, (zero, zero, zero))
            size = where(is_near, size + 1.0, size)
            sums = plus(sums, offset)
            products = add_outer(products, offset, offset)
        values, axes = decompose_roughly(add_outer(products, sums, scaled(sums, -1.0 / size)))
        is_flat = (values[1] > _WIDE * values[0]) & (values[2] < _THIN * values[1])
        flat_lanes = bits(is_flat & (size >= _FEWEST_POINTS))
        store_rows(lanes, 0, axes[2])
        for lane in range(LANES):
            if flat_lanes >> lane & 1:
                set_row(normals, count, (lanes[0, lane], lanes[1, lane], lanes[2, lane]))
                count += 1
    return count


@routine
def _agreeing(normals: Array, axes: Array) -> int:
    """How many `normals` (n, 3) lie along one of `axes` (3, 3)."""
    count = 0
    for index in range(len(normals)):
        for axis in range(3):
            count += abs(dot(row(normals, index), row(axes, axis))) > _PARALLEL
    return count


@routine
def _commonest(normals: Array, pivot: Vector) -> tuple[Vector, float]:
    """The commonest direction among the `normals` at right angles to `pivot`, and its share."""
    best_sum = 0.0, 0.0, 0.0
    most = candidates = 0
    for index in range(len(normals)):
        normal = row(normals, index)
        if abs(dot(normal, pivot)) > _PERPENDICULAR:
            continue
        candidates += 1
        count = 0
        its_sum = 0.0, 0.0, 0.0
        for other in range(len(normals)):
            cosine = dot(normal, row(normals, other))
            if abs(cosine) > _PARALLEL:
                count += 1
                its_sum = advanced(its_sum, row(normals, other), cosine)
        if count > most:
            most = count
            best_sum = its_sum
    return unit(best_sum), most / max(candidates, 1)
