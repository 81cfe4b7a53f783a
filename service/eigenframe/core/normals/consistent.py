"""Signs that agree across the neighbour graph, with a side chosen for each connected part.

Signs spread along the surest edges first, which is Hoppe's method.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals.fits import fit_all, leaf_spans
from eigenframe.core.normals.orientation import NO_FACING, Facing
from eigenframe.core.normals.parts import join_parts
from eigenframe.core.normals.sides import Surface, choose_sides
from eigenframe.core.numbering import Numbering, number_keys
from eigenframe.core.points import Points, gather, point_at
from eigenframe.core.pool import STEP, parallel_map, spans, steps
from eigenframe.core.simd.vectors import dot, minus, row

GRAPH_NEIGHBOURS = 12
_CROWDING_COPIES = GRAPH_NEIGHBOURS // 3
"""So many copies of a point in its own list, itself included, may cut it off from the others."""
_STACKING_POWER = 8
"""How sharply a vote fades as two parallel normals come to lie one above the other."""
_WALL_VOTE = 0.07
"""How strongly two such normals vote for being opposed, as a thin wall's two faces are."""
_CREASE_VOTE = 0.1
_CREASE_POWER = 4
"""What is left of a vote across a crease, and how soon a bend counts as one."""
_SMOOTHNESS_POWER = 4
"""A point's mean vote is raised to this, which leaves foliage almost no weight."""
_TINY = 1e-300
"""Keeps the edge between two copies of a point from dividing by zero."""


def orient_consistently(points: Points, neighbours: Array, normals: Array, facing: Facing) -> bool:
    """Flip `normals`, (N, 3) in the cloud's order, in place. Sheets follow `facing`.

    `neighbours` is the `neighbour_graph` of the points. Returns whether they are open ground.
    """
    ordered = _in_tree_order(normals, points)
    votes = np.empty(neighbours.shape, np.float32)
    smoothness = np.empty(points.used, np.float32)
    crowded = parallel_map(
        lambda span: _cast_votes(points.coordinates, ordered, neighbours, span, votes, smoothness),
        leaf_spans(points.used),
    )
    if any(crowded):
        del votes, smoothness  # The second attempt needs the memory.
        return _orient_distinct(points, ordered, normals, facing)
    joining = join_parts(neighbours, votes)
    return choose_sides(Surface(points, ordered, smoothness, joining), facing, normals)


def neighbour_graph(tree: Tree, points: Points, size: int) -> Array:
    """(points.used, GRAPH_NEIGHBOURS): each point's nearest, or -1, all in the tree's order."""
    wanted = neighbourhood(points, GRAPH_NEIGHBOURS, radius=None)
    fits = fit_all(tree, points, size, wanted, NO_FACING, outputs=(), listed=GRAPH_NEIGHBOURS)
    return fits.neighbours


def orient_rows(positions: Array, normals: Array, facing: Facing) -> bool:
    """`orient_consistently` for (N, 3) positions that have no tree yet."""
    points = gather(positions, keep_zeros=True)
    graph = neighbour_graph(build_tree(points, with_moments=False), points, len(normals))
    return orient_consistently(points, graph, normals, facing)


def _in_tree_order(normals: Array, points: Points) -> Array:
    ordered = np.empty((points.used, 3), np.float32)

    def take(span: tuple[int, int]) -> None:
        some = slice(*span)
        # Every row is in range. The default mode would copy through a buffer in case one is not.
        normals.take(points.rows[some], axis=0, out=ordered[some], mode="clip")

    parallel_map(take, spans(points.used, STEP))
    return ordered


def _orient_distinct(points: Points, ordered: Array, normals: Array, facing: Facing) -> bool:
    """Orient only the first point at each position, and let its copies follow it.

    Copies of a point fill each other's lists of neighbours, which would cut the graph.
    """
    position_of, firsts = _number_positions(points)
    positions = np.empty((len(firsts), 3), points.coordinates.dtype)
    leaders = np.empty((len(firsts), 3), np.float32)
    for some in steps(len(firsts)):
        positions[some] = points.coordinates[:, firsts[some]].T
        leaders[some] = ordered[firsts[some]]
    is_ground = orient_rows(positions, leaders, facing)
    for some in steps(points.used):
        own = ordered[some]
        opposed = np.einsum("ij,ij->i", own, leaders[position_of[some]]) < 0
        own[opposed] *= -1
        normals[points.rows[some]] = own
    return is_ground


def _number_positions(points: Points) -> Numbering:
    positions = np.empty((3, points.used))
    for some in steps(points.used):
        # Keys are compared by their bits, so -0 must become 0, which adding 0 does.
        positions[:, some] = points.coordinates[:, some] + 0
    return number_keys(*positions)


@kernel
def _cast_votes(
    coordinates: Array,
    normals: Array,
    neighbours: Array,
    span: tuple[int, int],
    votes: Array,
    smoothness: Array,
) -> bool:
    """Vote on each edge of the span's points: positive if its normals agree as they stand.

    In the tree's order, `coordinates` is (3, n), `normals` (n, 3), `neighbours` and `votes`
    (n, GRAPH_NEIGHBOURS), and `smoothness` (n,). Returns whether some point with a normal is
    crowded by its own copies.
    """
    crowded = False
    for here in range(*span):
        point = point_at(coordinates, here)
        normal = row(normals, here)
        copies = 0
        sureness = 0.0
        for index in range(neighbours.shape[1]):
            is_listed = neighbours[here, index] >= 0
            there = max(neighbours[here, index], 0)
            step = minus(point_at(coordinates, there), point)
            other = row(normals, there)

            # Hoppe's test is the cosine alone, which says nothing across a right-angled crease.
            # There, agreeing normals are mirror images in the plane halfway between the points,
            # and mirroring one of them takes 2 * rises from the cosine. The less parallel the
            # normals are, the more of that correction is applied.
            cosine = dot(normal, other)
            parallel = cosine * cosine
            per_squared_length = 1 / (dot(step, step) + _TINY)
            rises = dot(step, normal) * dot(step, other) * per_squared_length
            agreement = cosine - 2 * (1 - parallel) * rises

            # Parallel normals, one above the other, may be on one noisy surface or on the two
            # faces of a thin wall, so they get a faint vote against. On one surface, the edges
            # along it join them first. Between two faces there are no others, and it adds up.
            stacked = parallel * abs(rises)
            trust = (1 - stacked) ** _STACKING_POWER - _WALL_VOTE * stacked * stacked

            # Where two bodies pierce each other, creases lead to both sides of a surface. With
            # less say, they are crossed only once each smooth face is whole.
            trust *= _CREASE_VOTE + (1 - _CREASE_VOTE) * parallel**_CREASE_POWER

            # Squaring the agreement, with its sign kept, lets one clear edge outweigh several
            # doubtful ones.
            vote = agreement * abs(agreement) * trust

            # A point with no normal gives a vote of NaN, which fails the last test.
            is_edge = is_listed and there != here and abs(vote) > 0
            votes[here, index] = vote if is_edge else 0.0
            sureness += abs(vote) if is_edge else 0.0
            copies += is_listed & (step == (0.0, 0.0, 0.0))
        smoothness[here] = (sureness / GRAPH_NEIGHBOURS) ** _SMOOTHNESS_POWER
        crowded |= copies >= _CROWDING_COPIES and not np.isnan(normal[0])
    return crowded
