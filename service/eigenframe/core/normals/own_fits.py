"""Each point's own planes at a few small k, kept from its search for the adaptive vote."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.analyses.normals import DEFAULT_K
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.packet import PLANE_POINTS, Fit
from eigenframe.core.neighbours.selection import kth_distance
from eigenframe.core.neighbours.sums import add_with_every_tie, set_limits
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.simd.across import mask_of
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, splat, where
from eigenframe.core.simd.vectors import (
    Vector,
    choose,
    converted,
    load_rows,
    scaled,
    store_rows,
)
from eigenframe.core.solver.closed_form import Basis, decompose_roughly
from eigenframe.core.solver.sums import (
    clear_sums,
    mean_offset,
    moments_from_sums,
)

OWN_K = (5, 10, DEFAULT_K)
WIDEST = len(OWN_K) - 1
SHIFT, NORMAL, VALUES, DIRECTION, OWN_ROWS = 0, 3, 6, 9, 12
"""Where each vector of a fit starts. SHIFT leads from the point to its neighbours' mean, and
VALUES are their three variances, which are 0 if they are too few."""


def empty_own_fits(leaves: int) -> Array:
    return rows_of_lanes(leaves, len(OWN_K), OWN_ROWS)


@routine
def keep_own_fits(out: Array, fit: Fit, space: Workspace) -> None:
    """Write the settled lanes of one leaf's `out`, after a search at the largest k.

    The smaller neighbourhoods are among that search's candidates. This overwrites its sums.
    """
    _keep(out[WIDEST], mask_of(fit.settled), space.sums, fit.size, fit.values, fit.axes)
    for index in range(WIDEST):
        _sum_within(space, fit.candidates, kth_distance(space.nearest, OWN_K[index]))
        keep_rough_fit(out[index], fit.settled, space.sums)


@inline
def _sum_within(space: Workspace, candidates: int, limit: Lanes) -> None:
    """Every candidate at exactly the limit is taken, which keeps a lattice's fits symmetric."""
    set_limits(space.packet, limit, ties=splat(np.int32(1)))
    clear_sums(space.sums)
    add_with_every_tie(space.sums, space.candidates, candidates, space.packet)


@routine
def keep_rough_fit(out: Array, lanes: int, sums: Array) -> None:
    """Fit the `sums` in float32, and write these `lanes` to `out`, (OWN_ROWS, LANES)."""
    size, (diagonal, off_diagonal), _ = moments_from_sums(sums)
    scatter = converted(diagonal, np.float32), converted(off_diagonal, np.float32)
    values, axes = decompose_roughly(scatter)
    _keep(out, mask_of(lanes), sums, convert(size, np.float32), values, axes)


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
