"""Each point's own planes at a few small k, kept from its search for the adaptive vote."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.analyses.normals import DEFAULT_K
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.packet import PLANE_POINTS, Fit
from eigenframe.core.neighbours.selection import kth_distance, places_for_ties
from eigenframe.core.neighbours.sums import Balls, add_candidates
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import aligned_empty
from eigenframe.core.simd.across import mask_of
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, splat, where
from eigenframe.core.simd.vectors import Vector, choose, converted, load_rows, scaled, store_rows
from eigenframe.core.solver.closed_form import Basis, decompose_3x3
from eigenframe.core.solver.sums import clear_sums, mean_offset, moments_from_sums

OWN_K = (5, 10, DEFAULT_K)
SHIFT, NORMAL, VALUES, DIRECTION, OWN_ROWS = 0, 3, 6, 9, 12
"""Where each vector of a fit starts. SHIFT leads from the point to its neighbours' mean, and
VALUES are their three variances, which are 0 if they are too few."""


def empty_own_fits(leaves: int) -> Array:
    return aligned_empty((leaves, len(OWN_K), OWN_ROWS, LANES), np.dtype(np.float32))


@routine
def keep_own_fits(out: Array, fit: Fit, space: Workspace, precise: bool) -> None:
    """Write the settled lanes of one leaf's `out`, after a search at the largest k.

    The smaller neighbourhoods are among that search's candidates. This overwrites its sums.
    """
    settled = mask_of(fit.settled)
    _keep(out[len(OWN_K) - 1], settled, space.sums, fit.size, fit.values, fit.axes)
    queries = load_rows(space.packet, 0)
    no_error = splat(0.0), splat(0.0), splat(0.0)
    for index in range(len(OWN_K) - 1):
        k = OWN_K[index]
        balls = Balls(queries, kth_distance(space.nearest, k), places_for_ties(space.nearest, k))
        clear_sums(space.sums)
        add_candidates(space.sums, space.offsets, space.candidates, fit.candidates, balls, precise)
        size, scatter, _ = moments_from_sums(space.sums)
        values, axes = decompose_3x3(scatter, size, no_error)
        _keep(out[index], settled, space.sums, size, values, axes)


@inline
def _keep(out: Array, lanes: Lanes, sums: Array, size: Lanes, values: Vector, axes: Basis) -> None:
    to_variance = where(size >= PLANE_POINTS, 1.0 / maximum(size, 1.0), 0.0)
    _overwrite(out, SHIFT, lanes, mean_offset(sums))
    _overwrite(out, NORMAL, lanes, axes[2])
    _overwrite(out, VALUES, lanes, scaled(values, to_variance))
    _overwrite(out, DIRECTION, lanes, axes[0])


@inline
def _overwrite(out: Array, first_row: int, lanes: Lanes, vectors: Vector) -> None:
    at = first_row * LANES
    store_rows(out, at, choose(lanes, converted(vectors, np.float32), load_rows(out, at)))
