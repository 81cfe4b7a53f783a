"""The search of one packet: sixteen queries walk the tree together and sum their neighbours."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.candidates import Candidates, add_leaf, drop_outgrown, pad
from eigenframe.core.neighbours.selection import (
    BATCH,
    kth_distance,
    merge_batch,
    places_for_ties,
    reset_nearest,
)
from eigenframe.core.neighbours.sums import SUM_ROWS, add_candidates, add_node, clear_sums
from eigenframe.core.neighbours.tree import MAX_LEVELS, Tree, moments_row
from eigenframe.core.neighbours.walk import (
    Walk,
    bounds_of,
    box_at,
    gap,
    next_slot,
    open_group,
    reach,
    store_rows,
)
from eigenframe.core.points import aligned_empty, load_points
from eigenframe.core.simd.across import bits, largest
from eigenframe.core.simd.lanes import LANES, Lanes, splat
from eigenframe.core.simd.vectors import Vector, converted, minus

_BALL_CAPACITY = 256
"""Candidates of a ball that are summed at once: few enough for float32 and the L1 cache."""


class Workspace(NamedTuple):
    """One thread's scratch memory. Its size depends on k alone."""

    walk: Walk
    candidates: Candidates
    leaf: Array
    nearest: Array
    sums: Array


def new_workspace(k: int) -> Workspace:
    # A lane keeps under k nearer points, and admits under k + BATCH + LANES tied ones before
    # its limit drops to them. Twice that for every lane makes room rarely and always enough.
    capacity = 2 * LANES * (2 * k + BATCH + LANES) if k else _BALL_CAPACITY
    rows = -(-k // BATCH) * BATCH
    sizes = [6 * MAX_LEVELS, MAX_LEVELS, MAX_LEVELS, 3 * capacity // LANES, capacity, 3, rows, 2 * SUM_ROWS]
    memory = aligned_empty((sum(sizes) * LANES,), np.dtype(np.float32))
    parts, start = [], 0
    for size in sizes:
        parts.append(memory[start : start + size * LANES])
        start += size * LANES
    corners, gaps, order, positions, distances, leaf, nearest, sums = parts
    return Workspace(
        Walk(corners, gaps, order.view(np.int32)),
        Candidates(positions, distances),
        leaf,
        nearest.view(np.int32),
        sums.view(np.float64),
    )


@inline
def sum_neighbours(
    tree: Tree, points: Vector, origin: Vector, k: int, limit: Lanes, precise: bool, space: Workspace
) -> Lanes:
    """Fill `space.sums` over each lane's k nearest under its squared `limit`; all if k is 0.

    A lane whose limit is 0 is idle. Returns the limits that the search ended with.
    """
    walk, candidates, nearest = space.walk, space.candidates, space.nearest
    queries = converted(minus(points, origin), np.float32)
    packet, widest = bounds_of(queries, limit > 0), largest(limit)
    room = len(candidates.distances) // LANES - LANES - BATCH
    clear_sums(space.sums)
    reset_nearest(nearest, limit)
    count = ranked = group = 0
    level = top = len(tree.first_groups) - 1
    open_group(walk, tree, level, group, origin, packet)
    while level <= top:
        slot = next_slot(walk, level, widest)
        if slot < 0:
            level, group = level + 1, group // LANES
            continue
        node, box = group * LANES + slot, box_at(walk, level, slot)
        touched = gap(box, (queries, queries)) < limit
        if not bits(touched):
            continue
        if level > 0:
            if not k and bits(reach(box, queries) < limit) == bits(touched):
                moments = tree.moments[moments_row(tree, level, node)]
                add_node(space.sums, moments, converted(points, np.float64), touched)
            else:
                level, group = level - 1, node
                open_group(walk, tree, level, group, origin, packet)
            continue
        leaf = minus(load_points(tree.coordinates, node * LANES), origin)
        store_rows(space.leaf, 0, converted(leaf, np.float32))
        size = min(LANES, tree.used - node * LANES)
        count = add_leaf(candidates, count, space.leaf, size, queries, limit)
        if k:
            ranked = _rank(space, ranked, count, count > room)
            limit = kth_distance(nearest, k)
            widest = largest(limit)
            if count > room:
                count = ranked = drop_outgrown(candidates, count, limit)
        elif count > room:
            _add(space.sums, candidates, count, queries, limit, splat(np.int32(0)), precise)
            count = 0
    ties = splat(np.int32(0))
    if k:
        _rank(space, ranked, count, True)
        limit, ties = kth_distance(nearest, k), places_for_ties(nearest, k)
    _add(space.sums, candidates, count, queries, limit, ties, precise)
    return limit


@inline
def _rank(space: Workspace, ranked: int, count: int, flush: bool) -> int:
    """Merge the unranked candidates into the nearest: whole batches only, unless `flush`."""
    if flush:
        pad(space.candidates, count, count + BATCH - 1)
        count += BATCH - 1
    while ranked + BATCH <= count:
        merge_batch(space.nearest, space.candidates.distances, ranked)
        ranked += BATCH
    return ranked


@routine
def _add(
    sums: Array,
    candidates: Candidates,
    count: int,
    queries: Vector,
    limit: Lanes,
    ties: Lanes,
    precise: bool,
) -> None:
    if precise:
        add_candidates(sums, candidates, count, queries, limit, ties, np.float64)
    else:
        add_candidates(sums, candidates, count, queries, limit, ties, np.float32)
