"""A smaller neighbourhood, from the candidates that the search of a larger one has left."""

import numpy as np

from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.candidates import (
    LIMIT_ROW,
    distances_to,
    pad,
    position_of,
    query_of,
)
from eigenframe.core.neighbours.packet import Fit, Neighbourhood
from eigenframe.core.neighbours.search import sum_candidates
from eigenframe.core.neighbours.selection import kth_distance
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import load_points
from eigenframe.core.simd.across import bits, count_bits, mask_of
from eigenframe.core.simd.lanes import LANES, Lanes, convert, minimum, splat, where
from eigenframe.core.simd.memory import peek, store
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.simd.vectors import load_rows
from eigenframe.core.solver.sums import clear_sums


@routine
def has_every_neighbour(fit: Fit, space: Workspace) -> bool:
    """Whether all the points that the search of a ball summed are still among its candidates."""
    queries = load_rows(space.packet, 0)
    count = splat(np.int32(0))
    for index in range(fit.candidates):
        inside = distances_to(position_of(space.candidates, index), queries) < fit.limit
        count += convert(inside, np.int32)
    return not bits(convert(count, np.float64) < fit.size)


@inline
def sum_smaller(
    space: Workspace, fit: Fit, wanted: Neighbourhood, precise: bool
) -> tuple[Lanes, int]:
    """As `sum_neighbours`, for the settled lanes of `fit`. Only the candidates needed are kept."""
    limit = splat(np.float32(wanted.limit))
    if wanted.k > 0:
        limit = kth_distance(space.nearest, wanted.k)
    limit = where(mask_of(fit.settled), limit, 0.0)
    count = keep_within(space, fit.candidates, limit)
    clear_sums(space.sums)
    sum_candidates(space, count, limit, wanted.k, precise)
    return limit, count


@routine
def keep_within(space: Workspace, count: int, limit: Lanes) -> int:
    """Keep, in order, the candidates that are at most some lane's `limit` away. Returns how many.

    Only their positions are moved, so their indices no longer hold.
    """
    candidates = space.candidates
    store(space.packet, LIMIT_ROW * LANES, limit)
    pad(candidates, count, count + LANES - 1)
    kept = 0
    for at in range(0, count, LANES):
        some = load_points(candidates, at)
        least_excess = splat(np.float32(np.inf))
        for lane in range(LANES):
            distances = distances_to(some, query_of(space.packet, lane))
            excess = distances - peek(space.packet, LIMIT_ROW * LANES + lane)
            least_excess = minimum(excess, least_excess)
        chosen = bits(least_excess <= 0.0)
        store_packed(candidates, (0, kept), some[0], chosen)
        store_packed(candidates, (1, kept), some[1], chosen)
        store_packed(candidates, (2, kept), some[2], chosen)
        kept += count_bits(chosen)
    return kept
