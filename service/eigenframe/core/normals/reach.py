"""How far searches reach, and which points they can touch. A tile's halo is derived from these."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import MAX_LEVELS, Tree, build_tree
from eigenframe.core.normals.fits import fit_all
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.points import Points, gather, load_points
from eigenframe.core.simd.across import bits, lowest_bit
from eigenframe.core.simd.lanes import LANES, maximum
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import converted, dot, minus, row

SLACK = 1.002
"""On a squared distance that was measured in float32."""


def reach_of(support: Array, queries: Array, k: int, radius: float | None) -> tuple[Array, Array]:
    """Each query's squared distance to its kth neighbour, and which support is within any of them.

    Both clouds are (N, 3), finite and of one precision.
    """
    points, asked = gather(support, True), gather(queries, True)
    tree = build_tree(points, with_moments=k >= len(support))
    build_tree(asked, with_moments=False)
    reach, within = _reach(tree, points, asked, k, radius), np.zeros(len(support), bool)
    pending = np.empty((MAX_LEVELS * LANES, 2), np.int64)
    _mark(tree, np.ascontiguousarray(queries, float), reach, within, pending)
    return reach, within


def own_reach(cloud: Array, k: int) -> tuple[Array, Tree]:
    """Each point's squared distance to its kth neighbour, and the tree that found them."""
    points = gather(cloud, True)
    tree = build_tree(points, with_moments=k >= len(cloud))
    return _reach(tree, points, points, k, None), tree


def _reach(tree: Tree, points: Points, asked: Points, k: int, radius: float | None) -> Array:
    fits = fit_all(tree, asked, asked.used, neighbourhood(points, k, radius), NO_FACING, {"reach"})
    return np.multiply(fits.reach, SLACK, dtype=float)


@kernel
def _mark(tree: Tree, queries: Array, reach: Array, within: Array, pending: Array) -> None:
    for index in range(len(queries)):
        query, depth = row(queries, index), 1
        pending[0, 0], pending[0, 1] = len(tree.first_groups) - 1, 0
        while depth:
            depth -= 1
            level, group = pending[depth, 0], pending[depth, 1]
            if level < 0:
                leaf = converted(load_points(tree.coordinates, group * LANES), np.float64)
                apart = minus(leaf, query)
            else:
                at = tree.first_groups[level] + group
                box = tree.boxes[at]
                low = converted(load_points(box, 0), np.float64)
                high = converted(
                    (load(box, (3, 0)), load(box, (4, 0)), load(box, (5, 0))), np.float64
                )
                below, above = minus(low, query), minus(query, high)
                apart = (
                    maximum(maximum(below[0], above[0]), 0.0),
                    maximum(maximum(below[1], above[1]), 0.0),
                    maximum(maximum(below[2], above[2]), 0.0),
                )
            near = bits(dot(apart, apart) <= reach[index])
            while near:
                node = group * LANES + lowest_bit(near)
                near &= near - 1
                if level < 0:
                    within[tree.rows[node]] = True
                else:
                    pending[depth, 0], pending[depth, 1] = level - 1, node
                    depth += 1
