"""Running the search over all queries, and writing out what was asked of each neighbourhood."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.claims import Claims, alone, next_piece, share_out
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.neighbours.candidates import list_within, query_of
from eigenframe.core.neighbours.packet import PLANE_POINTS, Fit, Neighbourhood, Search, fit_packet
from eigenframe.core.neighbours.selection import kth_distance
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.neighbours.workspace import Workspace, workspace
from eigenframe.core.normals.orientation import Facing, face
from eigenframe.core.normals.own_fits import OWN_K, OWN_ROWS, empty_own_fits, keep_own_fits
from eigenframe.core.normals.staging import new_staging, put_matrices, put_numbers, put_vectors
from eigenframe.core.points import Points, aligned_empty, whole_lanes
from eigenframe.core.pool import MANY_ROWS, fill, parallel_map, spans, thread_count
from eigenframe.core.simd.across import bits, lane_numbers, lowest_bit, without_lowest_bit
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, where
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.vectors import Vector, scaled
from eigenframe.core.solver.closed_form import largest_entry_positive
from eigenframe.core.solver.sums import mean_offset
from eigenframe.core.stopping import must_stop, stoppable

LINE_LIKE_RATIO = 0.05
"""A fit is line-like when its second eigenvalue is under this share of its first."""

_PIECES_A_THREAD = 8
"""Some parts of a cloud take longer than others, and several pieces each even that out."""
_SMALLEST_PIECE = 1024
"""The fewest points that are worth handing to another thread."""
_LARGEST_PIECE = 32768
_CLAIMS_A_THREAD = 48
_SMALLEST_CLAIM = 128
_LARGEST_CLAIM = 4096
_LARGEST_REVISED = 4096
"""The own fits of so many points are still in the cache when they are read."""


class Fits(NamedTuple):
    """One row for each query, as in `_LAYOUT`. An array that was not asked for has no rows.

    Those that `Normals` also has mean the same here.
    """

    normals: Array
    status: Array
    curvature: Array
    eigenvalues: Array
    direction: Array
    covariances: Array
    neighbour_count: Array
    shift: Array
    """From the query to its neighbourhood's mean."""
    reach: Array
    """Squared: no point further away than this can change the fit."""
    neighbours: Array
    """(usable queries, listed): the nearest few, or -1. Rows and values are in k-d order."""


_LAYOUT: dict[str, tuple[tuple[int, ...], type, Any]] = {
    "normals": ((3,), np.float32, np.nan),
    "status": ((), np.uint8, Status.MISSING),
    "curvature": ((), np.float32, np.nan),
    "eigenvalues": ((3,), np.float32, np.nan),
    "direction": ((3,), np.float32, np.nan),
    "covariances": ((3, 3), np.float32, np.nan),
    "neighbour_count": ((), np.int32, 0),
    "shift": ((3,), np.float32, np.nan),
    "reach": ((), np.float32, np.nan),
}
"""The shape of a row, its dtype, and its value where the query is missing."""
_ALWAYS_KEPT = ("normals", "status")
_NO_ROWS: dict[str, Array] = {
    name: np.empty((0, *shape), dtype) for name, (shape, dtype, _) in _LAYOUT.items()
}
"""A kernel cannot take None for an array without being compiled again, so it gets these."""
_NO_OWN_FITS = np.empty((0, len(OWN_K), OWN_ROWS, LANES), np.float32)


class _Scratch(NamedTuple):
    space: Workspace
    staging: Array
    indices: Array
    """For `list_within`."""
    own_fits: Array
    """For each leaf of the span, or for none."""


def fit_all(
    tree: Tree,
    queries: Points,
    size: int,
    wanted: Neighbourhood,
    facing: Facing,
    outputs: Collection[str],
    *,
    listed: int = 0,
    revise: Callable[[Fits, tuple[int, int], Array], None] | None = None,
) -> Fits:
    """Fit a plane to the neighbourhood of each query, on all the threads.

    Args:
        tree: Of the points to search among.
        queries: In k-d order. Each one's results go to the row that `queries.rows` gives.
        size: The number of rows, counting those of missing queries.
        wanted: Which points are neighbours.
        facing: Which way the normals point.
        outputs: The arrays of `Fits` to fill, beside normals and status. Other names are ignored.
        listed: How many of each query's nearest points to list, at most k.
        revise: Called with the fits, each span that is done, and its leaves' `own_fits`.
    """
    search = Search(tree, queries, wanted)
    fits = empty_fits(queries.used, size, outputs, listed)

    def fit(claims: Claims, own_fits: Array = _NO_OWN_FITS) -> None:
        indices = np.empty(listed + LANES, np.int32)
        scratch = _Scratch(workspace(wanted.k), new_staging(), indices, own_fits)
        stoppable(_fit_claimed, search, claims, facing, fits, scratch)

    if revise is None:
        piece = _piece_size(queries.used, _CLAIMS_A_THREAD, _SMALLEST_CLAIM, _LARGEST_CLAIM)
        share_out(fit, queries.used, piece, least_share=_SMALLEST_PIECE)
        return fits

    def fit_and_revise(span: tuple[int, int]) -> None:
        start, stop = span
        own_fits = empty_own_fits(whole_lanes(stop - start) // LANES)
        fit(alone(start, stop), own_fits)
        revise(fits, span, own_fits)

    parallel_map(fit_and_revise, leaf_spans(queries.used, _LARGEST_REVISED))
    return fits


def leaf_spans(count: int, largest: int = _LARGEST_PIECE) -> list[tuple[int, int]]:
    """Pieces of `count` points for the threads to share, each starting on a whole leaf."""
    return spans(count, _piece_size(count, _PIECES_A_THREAD, _SMALLEST_PIECE, largest))


def _piece_size(count: int, pieces_a_thread: int, smallest: int, largest: int) -> int:
    leaves = count // LANES // (pieces_a_thread * thread_count())
    return min(max(leaves * LANES, smallest), largest)


def empty_fits(usable: int, size: int, outputs: Collection[str], listed: int) -> Fits:
    arrays = _NO_ROWS.copy()
    for name, (shape, dtype, if_missing) in _LAYOUT.items():
        if name not in outputs and name not in _ALWAYS_KEPT:
            continue
        arrays[name] = aligned_empty((size, *shape), np.dtype(dtype))
        if usable < size or size >= MANY_ROWS:
            fill(arrays[name], if_missing)
    neighbours = aligned_empty((usable if listed else 0, listed), np.dtype(np.int32))
    return Fits(**arrays, neighbours=neighbours)


@kernel
def _fit_claimed(
    search: Search, claims: Claims, facing: Facing, fits: Fits, scratch: _Scratch, meter: Array
) -> None:
    """Fit the queries of each piece that this thread gets, a packet at a time."""
    for _ in range(claims.turns):
        start, stop = next_piece(claims)
        if start >= stop:
            return
        for first in range(start, stop, LANES):
            rows = search.queries.rows[first:]
            pending = bits(lane_numbers() < stop - first)
            precise = False  # The first try is in float32, which settles nearly every lane.
            while pending:
                fit = fit_packet(search, first, pending, precise, scratch.space, meter)
                if must_stop(meter, 0):
                    return
                write_fit_inline(fits, fit, facing, scratch.space.sums, rows, scratch.staging)
                if len(fits.neighbours):
                    _list_nearest(fits.neighbours[first:], fit.settled, fit.candidates, scratch)
                if len(scratch.own_fits):
                    leaf = (first - claims.start) // LANES
                    keep_own_fits(scratch.own_fits[leaf], fit, scratch.space)
                pending &= ~fit.settled
                precise = True


@inline
def status_of(size: Lanes, values: Vector) -> Lanes:
    """The `Status` of fits to `size` points that have these descending eigenvalues."""
    status = where(values[1] < LINE_LIKE_RATIO * values[0], Status.LINE_LIKE.value, Status.OK.value)
    status = where(values[0] == 0.0, Status.COINCIDENT.value, status)
    return where(size < PLANE_POINTS, Status.TOO_FEW_NEIGHBOURS.value, status)


@routine
def write_fit(
    fits: Fits, fit: Fit, facing: Facing, sums: Array, rows: Array, staging: Array
) -> None:
    """Write the settled lanes of `fit`, which came from `sums`, to their `rows` of `fits`."""
    lanes = fit.settled
    size = fit.size
    first, second, third = fit.values
    # Each of these factors is NaN in the lanes that have no such value, and so blanks them.
    if_plane = where((size >= PLANE_POINTS) & (second > 0.0), 1.0, np.nan)
    to_covariance = where(size > 0.0, 1.0 / maximum(size - 1.0, 1.0), np.nan)

    normal = scaled(face(fit.axes[2], fit.queries, facing), if_plane)
    put_vectors(fits.normals, normal, rows, lanes, staging)
    put_numbers(fits.status, status_of(size, fit.values), rows, lanes, staging)
    if len(fits.curvature):
        curvature = if_plane * third / (first + second + third)
        put_numbers(fits.curvature, curvature, rows, lanes, staging)
    if len(fits.neighbour_count):
        put_numbers(fits.neighbour_count, size, rows, lanes, staging)
    if len(fits.reach):
        put_numbers(fits.reach, convert(fit.limit, np.float64), rows, lanes, staging)
    if len(fits.direction):
        if_spread = where(first > 0.0, 1.0, np.nan)
        direction = scaled(largest_entry_positive(fit.axes[0]), if_spread)
        put_vectors(fits.direction, direction, rows, lanes, staging)
    if len(fits.shift):
        put_vectors(fits.shift, mean_offset(sums), rows, lanes, staging)
    if len(fits.eigenvalues):
        put_vectors(fits.eigenvalues, scaled(fit.values, to_covariance), rows, lanes, staging)
    if len(fits.covariances):
        diagonal, off_diagonal = fit.scatter
        covariance = scaled(diagonal, to_covariance), scaled(off_diagonal, to_covariance)
        put_matrices(fits.covariances, covariance, rows, lanes, staging)


write_fit_inline = inline(write_fit.py_func)  # type: ignore[attr-defined]
"""Merged into a loop, it works out only the outputs that are asked for."""


@routine
def _list_nearest(out: Array, lanes: int, candidates: int, scratch: _Scratch) -> None:
    """Fill each of the `lanes`' rows of `out`, (rows, listed), from the search that just ended."""
    space, limits, indices, _ = scratch
    store(limits, 0, kth_distance(space.nearest, out.shape[1]))
    while lanes:
        lane = lowest_bit(lanes)
        lanes = without_lowest_bit(lanes)
        query = query_of(space.packet, lane)
        list_within(space.candidates, candidates, query, limits[lane], indices, out[lane])
