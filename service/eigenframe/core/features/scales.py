"""Fitting every point at each scale. The smaller neighbourhoods lie among the largest's candidates.

The fits have a row for each scale of each point: point p at column c is row p * columns + c.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, TooLarge
from eigenframe.contract.analyses.features import FeaturesOptions
from eigenframe.core.features.narrowing import has_every_neighbour, sum_smaller
from eigenframe.core.features.optimal import Sorting, new_sorting, sum_optimal
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.neighbours.packet import (
    Fit,
    Neighbourhood,
    Search,
    Summed,
    fit_packet,
    fit_sums,
    neighbourhood,
)
from eigenframe.core.neighbours.tree import build_tree
from eigenframe.core.neighbours.workspace import Workspace, workspace
from eigenframe.core.normals.fits import Fits, empty_fits, leaf_spans, write_fit
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.normals.staging import new_staging
from eigenframe.core.points import MAX_POINTS, Points
from eigenframe.core.pool import parallel_map
from eigenframe.core.simd.across import bits, lane_numbers
from eigenframe.core.simd.lanes import LANES, splat
from eigenframe.core.simd.vectors import converted, dot, load_rows
from eigenframe.core.stopping import must_stop, stoppable

_ROOM_FOR_BALLS = 32
"""Radii use the workspace of this k, which has room to keep the candidates of most balls."""
_CANDIDATE_NANOSECONDS = 10
_SORTED_NANOSECONDS = 100
"""For each candidate of a smaller scale, and of the optimal one, roughly."""


class _Scales(NamedTuple):
    """The largest comes first. The first two arrays are (scales,), and as in `Neighbourhood`."""

    k: Array
    limit: Array
    column: Array
    """(scales,) where each stands among the results."""
    choices: Array
    """The ascending k among which the one scale is the optimal. Empty if scales are fixed."""


class _Scratch(NamedTuple):
    space: Workspace
    sorting: Sorting
    staging: Array
    rows: Array
    """(LANES,) each lane's row of the fits."""


def fit_scales(
    points: Points, size: int, options: FeaturesOptions, arrays: Collection[str]
) -> Fits:
    """Sort the usable `points` of a cloud of `size` into a tree, and fill the named `arrays`."""
    scales = _scales_of(points, options)
    columns = len(scales.column)
    if size * columns > MAX_POINTS:
        raise TooLarge(
            f"{size:,} points at {columns} scales are over {MAX_POINTS:,} fits; use tiles"
        )
    tree = build_tree(points, with_moments=options.k is None)
    search = Search(tree, points, neighbourhood(points, None, None))
    fits = empty_fits(points.used * columns, size * columns, arrays, listed=0)

    def fit(span: tuple[int, int]) -> None:
        space = workspace(options.largest_k or _ROOM_FOR_BALLS)
        sorting = new_sorting(space.candidates.shape[1] if options.optimal else 0)
        scratch = _Scratch(space, sorting, new_staging(), rows=np.empty(LANES, np.int32))
        stoppable(_fit_span, search, scales, span, fits, scratch)

    parallel_map(fit, leaf_spans(points.used))
    return fits


def _scales_of(points: Points, options: FeaturesOptions) -> _Scales:
    counts = [options.largest_k] if options.optimal else options.k or [0]
    radii = options.radius or [np.inf]
    limits = [neighbourhood(points, None, radius).limit for radius in radii]
    k, limit = np.broadcast_arrays(counts, limits)
    largest_first = np.lexsort((-limit, -k))
    choices = np.unique(options.k or ()) if options.optimal else ()
    return _Scales(k[largest_first], limit[largest_first], largest_first, np.array(choices, int))


@kernel
def _fit_span(
    search: Search,
    scales: _Scales,
    span: tuple[int, int],
    fits: Fits,
    scratch: _Scratch,
    meter: Array,
) -> None:
    """Fit the points of a span, a packet at a time."""
    start, stop = span
    for first in range(start, stop, LANES):
        pending = bits(lane_numbers() < stop - first)
        tries = 0  # The first is in float32, which settles nearly every lane.
        while pending and not must_stop(meter, 0):
            packet = first, pending, tries > 0
            pending &= ~_fit_each_scale(search, scales, packet, fits, scratch, meter)
            tries += 1


@inline
def _fit_each_scale(
    search: Search,
    scales: _Scales,
    packet: tuple[int, int, bool],
    fits: Fits,
    scratch: _Scratch,
    meter: Array,
) -> int:
    """Write one packet's fits, and return the lanes that were settled at every scale.

    `packet` is the `start`, `pending` and `precise` of `fit_packet`.
    """
    first, lanes, precise = packet
    tree, points, common = search
    space = scratch.space
    columns = len(scales.column)
    scale = 0
    while scale < columns and lanes:
        wanted = _wanted_at(scales, scale, common)
        fit = fit_packet(Search(tree, points, wanted), first, lanes, precise, space, meter)
        if must_stop(meter, 0):
            break
        # The search of a large ball sums whole nodes, and forgets candidates when it has no room.
        is_listed = wanted.k > 0 or (scale + 1 < columns and has_every_neighbour(fit, space))
        for shared in range(scale, columns if is_listed else scale + 1):
            if shared > scale or len(scales.choices):
                summed = _sum_again(
                    fit, _wanted_at(scales, shared, common), scales.choices, precise, scratch, meter
                )
                in_float64 = precise or len(scales.choices) > 0
                fit = _decomposed(space.sums, summed, common.rounding, in_float64)
            for lane in range(LANES):
                scratch.rows[lane] = points.rows[first + lane] * columns + scales.column[shared]
            write_fit(fits, fit, NO_FACING, space.sums, scratch.rows, scratch.staging)
        lanes = fit.settled
        scale = columns if is_listed else scale + 1
    return lanes


@inline
def _wanted_at(scales: _Scales, scale: int, common: Neighbourhood) -> Neighbourhood:
    return Neighbourhood(scales.k[scale], scales.limit[scale], common.rounding, common.recentre)


@inline
def _sum_again(
    fit: Fit, wanted: Neighbourhood, choices: Array, precise: bool, scratch: _Scratch, meter: Array
) -> Summed:
    """Refill the sums from the candidates of `fit`: at the best of `choices`, or as `wanted`."""
    space = scratch.space
    limit = fit.limit  # The optimal k depends on all that the search reached.
    count = fit.candidates
    if len(choices):
        must_stop(meter, _SORTED_NANOSECONDS * count)
        sum_optimal(space, scratch.sorting, fit, choices)
    else:
        must_stop(meter, _CANDIDATE_NANOSECONDS * count)
        limit, count = sum_smaller(space, fit, wanted, precise)
    from_origin = converted(load_rows(space.packet, 0), np.float64)
    lever = dot(from_origin, from_origin) if wanted.recentre else splat(0.0)
    return Summed(fit.settled, count, fit.queries, limit, lever)


@routine
def _decomposed(sums: Array, summed: Summed, rounding: float, precise: bool) -> Fit:
    """`fit_sums`, compiled once for clouds of both precisions."""
    return fit_sums(sums, summed, rounding, precise)
