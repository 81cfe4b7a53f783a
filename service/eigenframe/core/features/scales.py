"""Fitting every point at each scale. The smaller neighbourhoods lie among the largest's candidates.

The fits have a row for each scale of each point: point p at column c is row p * columns + c.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.analyses.features import FeaturesOptions
from eigenframe.core.features.optimal import Sorting, new_sorting, sum_optimal
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.neighbours.candidates import distances_to, drop_outgrown, position_of
from eigenframe.core.neighbours.packet import (
    Fit,
    Neighbourhood,
    Search,
    Summed,
    fit_packet,
    fit_sums,
    neighbourhood,
)
from eigenframe.core.neighbours.selection import kth_distance, places_for_ties
from eigenframe.core.neighbours.sums import Balls, add_candidates
from eigenframe.core.neighbours.tree import build_tree
from eigenframe.core.neighbours.workspace import Workspace, workspace
from eigenframe.core.normals.fits import Fits, empty_fits, leaf_spans, write_fit
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.normals.staging import new_staging
from eigenframe.core.points import Points
from eigenframe.core.pool import parallel_map
from eigenframe.core.simd.across import bits, lane_numbers, mask_of
from eigenframe.core.simd.lanes import LANES, Lanes, convert, splat, where
from eigenframe.core.simd.vectors import converted, dot, load_rows
from eigenframe.core.solver.sums import clear_sums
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
    tree = build_tree(points, with_moments=options.k is None)
    search = Search(tree, points, neighbourhood(points, None, None))
    columns = len(scales.column)
    fits = empty_fits(points.used * columns, size * columns, arrays, listed=0)

    def fit(span: tuple[int, int]) -> None:
        space = workspace(options.largest_k or _ROOM_FOR_BALLS)
        sorting = new_sorting(space.candidates.shape[1] if options.optimal else 0)
        scratch = _Scratch(space, sorting, new_staging(), rows=np.empty(LANES, np.int64))
        stoppable(_fit_span, search, scales, span, fits, scratch)

    parallel_map(fit, leaf_spans(points.used))
    return fits


def _scales_of(points: Points, options: FeaturesOptions) -> _Scales:
    counts = [options.largest_k] if options.optimal else options.k or [0]
    limits = [neighbourhood(points, None, radius).limit for radius in options.radius or [None]]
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
        is_listed = wanted.k > 0 or (scale + 1 < columns and _has_every_neighbour(fit, space))
        if len(scales.choices):
            must_stop(meter, _SORTED_NANOSECONDS * fit.candidates)
            fit = _optimal(fit, scratch, wanted, scales.choices)
        for shared in range(scale, columns if is_listed else scale + 1):
            if shared > scale:
                must_stop(meter, _CANDIDATE_NANOSECONDS * fit.candidates)
                fit = _narrowed(fit, space, _wanted_at(scales, shared, common), precise)
            for lane in range(LANES):
                row = np.int64(points.rows[first + lane])
                scratch.rows[lane] = row * columns + scales.column[shared]
            write_fit(fits, fit, NO_FACING, space.sums, scratch.rows, scratch.staging)
        lanes = fit.settled
        scale = columns if is_listed else scale + 1
    return lanes


@inline
def _wanted_at(scales: _Scales, scale: int, common: Neighbourhood) -> Neighbourhood:
    return Neighbourhood(scales.k[scale], scales.limit[scale], common.rounding, common.recentre)


@routine
def _has_every_neighbour(fit: Fit, space: Workspace) -> bool:
    """Whether all the points that the search of a ball summed are still among its candidates."""
    queries = load_rows(space.packet, 0)
    count = splat(np.int32(0))
    for index in range(fit.candidates):
        inside = distances_to(position_of(space.candidates, index), queries) < fit.limit
        count += convert(inside, np.int32)
    return bits(convert(count, np.float64) < fit.size) == 0


@routine
def _narrowed(fit: Fit, space: Workspace, wanted: Neighbourhood, precise: bool) -> Fit:
    """The fit at a smaller scale than that of `fit`. Only the candidates that it needs are kept."""
    queries = load_rows(space.packet, 0)
    limit = splat(np.float32(wanted.limit))
    ties = splat(np.int32(0))
    if wanted.k > 0:
        limit = kth_distance(space.nearest, wanted.k)
        ties = places_for_ties(space.nearest, wanted.k)
    limit = where(mask_of(fit.settled), limit, 0.0)
    count = drop_outgrown(space.candidates, fit.candidates, queries, limit, wanted.k)
    clear_sums(space.sums)
    balls = Balls(queries, limit, ties)
    add_candidates(space.sums, space.offsets, space.candidates, count, balls, precise)
    summed = Summed(fit.settled, count, fit.queries, limit, _lever(space, wanted))
    return _decomposed(space.sums, summed, wanted.rounding, precise)


@routine
def _optimal(fit: Fit, scratch: _Scratch, wanted: Neighbourhood, choices: Array) -> Fit:
    """The fit at each lane's best k. Its limit stays that of the whole search."""
    space = scratch.space
    sum_optimal(space, scratch.sorting, fit, wanted.k, choices)
    summed = Summed(fit.settled, 0, fit.queries, fit.limit, _lever(space, wanted))
    return _decomposed(space.sums, summed, wanted.rounding, np.bool_(True))  # It sums in float64.


@inline
def _lever(space: Workspace, wanted: Neighbourhood) -> Lanes:
    from_origin = converted(load_rows(space.packet, 0), np.float64)
    return dot(from_origin, from_origin) if wanted.recentre else splat(0.0)


@routine
def _decomposed(sums: Array, summed: Summed, rounding: float, precise: np.bool_ | bool) -> Fit:
    """`fit_sums`, compiled once for both of its callers."""
    return fit_sums(sums, summed, rounding, bool(precise))
