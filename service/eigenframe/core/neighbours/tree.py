"""The search tree: points in k-d order, under boxes that come sixteen to a group.

A leaf is LANES consecutive points. Node i of level L covers leaves i * LANES**L onward, so the
tree needs no links, and one vector operation measures the distance to all children of a node.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.neighbours.partition import split_run, value_range
from eigenframe.core.points import Points, aligned_empty
from eigenframe.core.pool import parallel_map, thread_count
from eigenframe.core.simd.across import largest, smallest
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import load, poke
from eigenframe.core.solver.moments import PACKED_SIZE, pack_moments

MAX_LEVELS = 8
_SMALLEST_SHARED_RUN = 8192
"""Points below which handing a run to another thread costs more than it saves."""


class Tree(NamedTuple):
    coordinates: Array
    rows: Array
    boxes: Array
    """(groups, 6, LANES): lowest x, y, z, then highest. An unused slot is inside out."""
    first_groups: Array
    """(levels,) where each level starts in `boxes`, leaves first. The last has one group."""
    moments: Array
    """(nodes above the leaves, PACKED_SIZE), in the order of `boxes`. Only for radius search."""
    used: int


def build_tree(points: Points, *, with_moments: bool) -> Tree:
    """Sort `points` in place into k-d order, and bound every node."""
    first_groups, nodes = [0], points.padded // LANES
    while nodes > LANES:
        nodes = -(-nodes // LANES)
        first_groups.append(first_groups[-1] + nodes)
    boxes = aligned_empty((first_groups[-1] + 1, 6, LANES), points.coordinates.dtype)
    boxes[:, :3], boxes[:, 3:] = np.inf, -np.inf

    def divide(run: tuple[int, int], whole: bool) -> list[tuple[int, int]]:
        start, stop = run
        middle = _middle(start, stop)
        room = max(stop - middle, min(middle - start, (stop - start) // 2)) + 2 * LANES
        spare, spare_rows = np.empty((3, room), boxes.dtype), np.empty(room, np.int32)
        pending = np.empty(64, np.int64)
        _divide(
            points.coordinates, points.rows, boxes, start, stop, whole, spare, spare_rows, pending
        )
        return [(start, middle), (middle, stop)]

    # Split on the way down until every thread has a few runs. The order is the same either way.
    share = max(points.padded // thread_count() * 5 // 8, _SMALLEST_SHARED_RUN)
    runs = [(0, points.padded)]
    while long := [run for run in runs if run[1] - run[0] > share and thread_count() > 1]:
        halves = parallel_map(lambda run: divide(run, whole=False), long)
        runs = [run for run in runs if run not in long] + [half for pair in halves for half in pair]
    runs.sort(key=lambda run: run[0] - run[1])
    parallel_map(lambda run: divide(run, whole=True), runs)

    upper_groups = len(boxes) - first_groups[1] if with_moments and len(first_groups) > 1 else 0
    moments = np.empty((upper_groups * LANES, PACKED_SIZE))
    tree = Tree(
        points.coordinates, points.rows, boxes, np.array(first_groups), moments, points.used
    )
    _finish_upper_levels(tree)
    return tree


@kernel
def _middle(start: int, stop: int) -> int:
    """The split nearest to half that keeps whole nodes on its left. Its right is no longer."""
    node = LANES
    while node * LANES < stop - start:
        node *= LANES
    nodes = (stop - start + node - 1) // node
    return start + (nodes + 1) // 2 * node


@kernel
def _divide(
    coordinates: Array,
    rows: Array,
    boxes: Array,
    start: int,
    stop: int,
    whole: bool,
    spare: Array,
    spare_rows: Array,
    pending: Array,
) -> None:
    """Split start..stop once or, if `whole`, down to its leaves, and bound those."""
    depth = 0
    while True:
        if stop - start > LANES:
            middle = _middle(start, stop)
            split_run(coordinates, rows, start, middle, stop, spare, spare_rows)
            if not whole:
                return
            pending[depth], stop = stop, middle
            depth += 1
            continue
        group, slot = divmod(start // LANES, LANES)
        for axis in range(3):
            low, high = value_range(coordinates[axis], start, stop)
            poke(boxes, (group, axis, slot), low)
            poke(boxes, (group, axis + 3, slot), high)
        if depth == 0:
            return
        depth -= 1
        start, stop = stop, pending[depth]


@kernel
def _finish_upper_levels(tree: Tree) -> None:
    boxes, first_groups = tree.boxes, tree.first_groups
    size = LANES
    for level in range(1, len(first_groups)):
        size *= LANES
        for node in range(first_groups[level] - first_groups[level - 1]):
            children = first_groups[level - 1] + node
            group, slot = first_groups[level] + node // LANES, node % LANES
            for axis in range(3):
                boxes[group, axis, slot] = smallest(load(boxes, (children, axis, 0)))
                boxes[group, axis + 3, slot] = largest(load(boxes, (children, axis + 3, 0)))
            if len(tree.moments):
                stop = min((node + 1) * size, tree.used)
                packed = tree.moments[moments_row(tree, level, node)]
                pack_moments(tree.coordinates, node * size, stop, packed)


@inline
def moments_row(tree: Tree, level: int, node: int) -> int:
    return int(tree.first_groups[level] - tree.first_groups[1]) * LANES + node
