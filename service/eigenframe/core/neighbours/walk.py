"""The boxes of the tree as a packet sees them, nearest first.

Everything here is float32, relative to the packet's origin. Box and point distances come from
the same formula, so a box is never further than a point inside it, even after rounding.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.tree import BOX_ROWS, HIGH, LOW, Box, Tree, group_boxes
from eigenframe.core.simd.across import bits, lane_numbers, largest, smallest
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, ordinals, where
from eigenframe.core.simd.memory import load, peek, store
from eigenframe.core.simd.vectors import (
    Vector,
    converted,
    dot,
    minus,
    plus,
    scaled,
    store_rows,
)

_VISITED = np.int32(np.iinfo(np.int32).max)
"""In `Walk.order`, this comes after every distance."""
_SLOT_BITS = LANES - 1
_DISTANCE_BITS = ~_SLOT_BITS


class Walk(NamedTuple):
    """The open group of each level."""

    corners: Array
    """(levels * BOX_ROWS * LANES,) float32: its boxes."""
    gaps: Array
    """(levels * LANES,) float32: squared distance from each box to the packet's."""
    order: Array
    """(levels * LANES,) int32: when to visit each box.

    This is its distance from the packet's centre with the lowest bits replaced by its slot, so
    that one minimum finds the nearest box and also says which it is.
    """


@inline
def bounds_of(queries: Vector, active: Lanes) -> Box:
    """The box around the `active` lanes' queries."""
    x, y, z = queries
    low = (
        smallest(where(active, x, np.inf)),
        smallest(where(active, y, np.inf)),
        smallest(where(active, z, np.inf)),
    )
    high = (
        largest(where(active, x, -np.inf)),
        largest(where(active, y, -np.inf)),
        largest(where(active, z, -np.inf)),
    )
    return low, high


@inline
def gap(a: Box, b: Box) -> Lanes:
    """The squared distance between the nearest points of two boxes. A point p is (p, p)."""
    a_low, a_high = a
    b_low, b_high = b
    under = minus(a_low, b_high)
    over = minus(b_low, a_high)
    apart = (
        maximum(maximum(under[0], over[0]), 0.0),
        maximum(maximum(under[1], over[1]), 0.0),
        maximum(maximum(under[2], over[2]), 0.0),
    )
    return dot(apart, apart)


@inline
def reach(box: Box, queries: Vector) -> Lanes:
    """The squared distance from each query to the box's furthest corner."""
    low, high = box
    # With the corners swapped, `gap` measures to the far side along each axis.
    return gap((high, low), (queries, queries))


@inline
def open_group(walk: Walk, tree: Tree, level: int, group: int, origin: Vector, packet: Box) -> None:
    """Make `group` the open one of its level, with none of its boxes visited."""
    tree_low, tree_high = group_boxes(tree.boxes, peek(tree.first_groups, level) + group)
    low = converted(minus(tree_low, origin), np.float32)
    high = converted(minus(tree_high, origin), np.float32)
    store_rows(walk.corners, (level * BOX_ROWS + LOW) * LANES, low)
    store_rows(walk.corners, (level * BOX_ROWS + HIGH) * LANES, high)
    store(walk.gaps, level * LANES, gap((low, high), packet))
    centre = scaled(plus(packet[0], packet[1]), np.float32(0.5))
    distances = ordinals(gap((low, high), (centre, centre)))
    store(walk.order, level * LANES, (distances & _DISTANCE_BITS) | lane_numbers())


@inline
def next_slot(walk: Walk, level: int, widest_limit: float) -> int:
    """Take the nearest unvisited box of the level that the packet might need, or give -1."""
    needed = load(walk.gaps, level * LANES) < widest_limit
    order = load(walk.order, level * LANES)
    needed &= order < _VISITED
    if not bits(needed):
        return -1
    nearest = smallest(where(needed, order, _VISITED))
    store(walk.order, level * LANES, where(order == nearest, _VISITED, order))
    return int(nearest & _SLOT_BITS)


@inline
def box_at(walk: Walk, level: int, slot: int) -> Box:
    """One box of the level's open group."""
    corners = walk.corners
    low = (level * BOX_ROWS + LOW) * LANES + slot
    high = (level * BOX_ROWS + HIGH) * LANES + slot
    return (
        (peek(corners, low), peek(corners, low + LANES), peek(corners, low + 2 * LANES)),
        (peek(corners, high), peek(corners, high + LANES), peek(corners, high + 2 * LANES)),
    )
