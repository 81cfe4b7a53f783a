"""The boxes of the tree as a packet sees them, nearest first.

Everything here is float32, relative to the packet's origin. Box and point distances come from
the same formula, so a box is never further than a point inside it, even after rounding.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.simd.across import lane_numbers, largest, smallest
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, ordinals, where
from eigenframe.core.simd.memory import load, peek, store
from eigenframe.core.simd.vectors import (
    Vector,
    converted,
    dot,
    load_rows,
    minus,
    plus,
    scaled,
    store_rows,
)

Box = tuple[Vector, Vector]
"""Lowest and highest corner."""

_VISITED = np.int32(2**31 - 1)


class Walk(NamedTuple):
    """The open group of each level."""

    corners: Array
    """(levels * 6 * LANES,) float32: its boxes."""
    gaps: Array
    """(levels * LANES,) float32: squared distance from each box to the packet's."""
    order: Array
    """(levels * LANES,) int32: when to visit each box, with its slot in the low bits."""


@inline
def bounds_of(queries: Vector, active: Lanes) -> Box:
    x, y, z = queries
    return (
        smallest(where(active, x, np.inf)),
        smallest(where(active, y, np.inf)),
        smallest(where(active, z, np.inf)),
    ), (
        largest(where(active, x, -np.inf)),
        largest(where(active, y, -np.inf)),
        largest(where(active, z, -np.inf)),
    )


@inline
def gap(a: Box, b: Box) -> Lanes:
    """The squared distance between the nearest points of two boxes."""
    under, over = minus(a[0], b[1]), minus(b[0], a[1])
    apart = (
        maximum(maximum(under[0], over[0]), 0.0),
        maximum(maximum(under[1], over[1]), 0.0),
        maximum(maximum(under[2], over[2]), 0.0),
    )
    return dot(apart, apart)


@inline
def reach(box: Box, queries: Vector) -> Lanes:
    """The squared distance from each query to the box's furthest corner."""
    return gap((box[1], box[0]), (queries, queries))


@inline
def open_group(walk: Walk, tree: Tree, level: int, group: int, origin: Vector, packet: Box) -> None:
    at = (peek(tree.first_groups, level) + group) * 6 * LANES
    low = converted(minus(load_rows(tree.boxes, at), origin), np.float32)
    high = converted(minus(load_rows(tree.boxes, at + 3 * LANES), origin), np.float32)
    store_rows(walk.corners, level * 6 * LANES, low)
    store_rows(walk.corners, (level * 6 + 3) * LANES, high)
    store(walk.gaps, level * LANES, gap((low, high), packet))
    centre = scaled(plus(packet[0], packet[1]), np.float32(0.5))
    order = ordinals(gap((low, high), (centre, centre))) & -LANES
    store(walk.order, level * LANES, order | lane_numbers())


@inline
def next_slot(walk: Walk, level: int, widest_limit: float) -> int:
    """The nearest unvisited box of the level that the packet might need, or -1."""
    needed = load(walk.gaps, level * LANES) < widest_limit
    order = where(needed, load(walk.order, level * LANES), _VISITED)
    nearest = smallest(order)
    store(walk.order, level * LANES, where(order == nearest, _VISITED, order))
    return -1 if nearest == _VISITED else nearest & (LANES - 1)


@inline
def box_at(walk: Walk, level: int, slot: int) -> Box:
    corners, at = walk.corners, level * 6 * LANES + slot
    return (
        (peek(corners, at), peek(corners, at + LANES), peek(corners, at + 2 * LANES)),
        (
            peek(corners, at + 3 * LANES),
            peek(corners, at + 4 * LANES),
            peek(corners, at + 5 * LANES),
        ),
    )
