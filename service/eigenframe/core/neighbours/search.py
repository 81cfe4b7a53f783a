"""The search of one packet: sixteen queries walk the tree together and sum their neighbours.

This is Friedman, Bentley and Finkel's search of a k-d tree: go to the nearest boxes first, and
skip each box that lies beyond the kth nearest point so far.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.candidates import LIMIT_ROW, add_leaf, drop_outgrown, pad
from eigenframe.core.neighbours.selection import (
    BATCH,
    has_tie_beyond,
    kth_distance,
    merge_batch,
    places_for_ties,
    reset_nearest,
)
from eigenframe.core.neighbours.sums import (
    add_in_float32,
    add_in_float64,
    add_with_every_tie,
    set_limits,
)
from eigenframe.core.neighbours.tree import Tree, moments_row
from eigenframe.core.neighbours.walk import bounds_of, box_at, gap, next_slot, open_group, reach
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import load_points
from eigenframe.core.simd.across import bits, largest
from eigenframe.core.simd.lanes import LANES, Lanes, splat
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.vectors import Vector, converted, minus, store_rows
from eigenframe.core.solver.sums import add_node, clear_sums
from eigenframe.core.stopping import must_stop

_BOX_NANOSECONDS = 40
"""To visit a box, roughly. Ranking its points adds about one for each of k."""


class Packet(NamedTuple):
    points: Vector
    """The queries, a lane each, in the cloud's precision."""
    origin: Vector
    """One point, which is taken from every position before that is narrowed to float32."""
    limit: Lanes
    """The squared radius. A lane whose limit is 0 is idle."""


@inline
def sum_neighbours(
    tree: Tree, packet: Packet, k: int, precise: bool, space: Workspace, meter: Array
) -> tuple[Lanes, int]:
    """Fill `space.sums` over each lane's k nearest under its limit, or over all if k is 0.

    Returns the final limits, and how many candidates are left in `space`.
    """
    points, origin, limit = packet
    walk = space.walk
    candidates = space.candidates
    queries = converted(minus(points, origin), np.float32)
    bounds = bounds_of(queries, limit > 0)
    widest = largest(limit)
    room = candidates.shape[1] - LANES - BATCH  # One more leaf and its padding must always fit.
    store_rows(space.packet, 0, queries)
    clear_sums(space.sums)
    reset_nearest(space.nearest, limit)

    count = 0  # The candidates so far.
    ranked = 0  # How many of them have been merged into `space.nearest`.
    level = top = len(tree.first_groups) - 1
    group = 0
    open_group(walk, tree, level, group, origin, bounds)
    while level <= top and not must_stop(meter, _BOX_NANOSECONDS + k):
        slot = next_slot(walk, level, widest)
        if slot < 0:  # This group is done, so go back up to its parent's.
            level += 1
            group //= LANES
            continue
        node = group * LANES + slot
        box = box_at(walk, level, slot)
        touched = gap(box, (queries, queries)) < limit
        if not bits(touched):
            continue

        if level > 0:
            # If every ball that touches the node holds all of it, its moments say enough.
            if k == 0 and bits(reach(box, queries) < limit) == bits(touched):
                moments = tree.moments[moments_row(tree, level, node)]
                add_node(space.sums, moments, converted(points, np.float64), touched)
            else:
                level -= 1
                group = node
                open_group(walk, tree, level, group, origin, bounds)
            continue

        leaf = converted(minus(load_points(tree.coordinates, node * LANES), origin), np.float32)
        store(space.packet, LIMIT_ROW * LANES, limit)
        count = add_leaf(candidates, count, leaf, node * LANES, space.packet, bits(touched))
        is_full = count > room
        if k > 0:
            ranked = _rank(space, ranked, count, flush=is_full)
            limit = kth_distance(space.nearest, k)
            widest = largest(limit)
            if is_full:
                count = ranked = drop_outgrown(candidates, count, queries, limit, k)
        elif is_full:
            # With no k the limits never shrink, so these candidates can be summed already.
            sum_candidates(space, count, limit, 0, precise)
            count = 0

    if k > 0:
        _rank(space, ranked, count, flush=True)
        limit = kth_distance(space.nearest, k)
    sum_candidates(space, count, limit, k, precise)
    return limit, count


@inline
def sum_candidates(space: Workspace, count: int, limit: Lanes, k: int, precise: bool) -> None:
    """Add the neighbours among the first `count` candidates to `space.sums`."""
    sums, candidates, packet = space.sums, space.candidates, space.packet
    if k == 0:
        set_limits(packet, limit, ties=splat(np.int32(0)))
    else:
        set_limits(packet, limit, places_for_ties(space.nearest, k))
    if precise:
        add_in_float64(sums, candidates, count, packet)
    elif k > 0 and has_tie_beyond(space.nearest, k):
        add_in_float32(sums, candidates, count, packet)
    else:
        add_with_every_tie(sums, candidates, count, packet)


@inline
def _rank(space: Workspace, ranked: int, count: int, flush: bool) -> int:
    """Merge candidates ranked..count into the nearest, and return how far that got.

    Only whole batches are merged, so a `flush` pads the last one.
    """
    if flush:
        pad(space.candidates, count, count + BATCH - 1)
        count += BATCH - 1
    while ranked + BATCH <= count:
        merge_batch(space.nearest, space.candidates, ranked, space.packet)
        ranked += BATCH
    return ranked
