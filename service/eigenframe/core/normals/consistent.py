"""Signs that agree across the neighbour graph, with a side chosen for each connected part.

Signs spread along the surest edges first, which is Hoppe's method.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals.fits import fit_all, leaf_spans
from eigenframe.core.normals.orientation import NO_FACING, Facing
from eigenframe.core.normals.parts import join_parts
from eigenframe.core.normals.sides import Surface, choose_sides
from eigenframe.core.numbering import Numbering, number_keys
from eigenframe.core.points import Points, gather, point_at
from eigenframe.core.pool import STEP, parallel_map, spans, steps
from eigenframe.core.simd.across import bits, count_bits, total
from eigenframe.core.simd.lanes import LANES, Lanes, magnitude, where
from eigenframe.core.simd.memory import peek, poke, store
from eigenframe.core.simd.vectors import Vector, dot, load_rows, minus, row

GRAPH_NEIGHBOURS = 12
_CROWDING_COPIES = GRAPH_NEIGHBOURS // 3
"""So many copies of a point in its own list, itself included, may cut it off from the others."""
_WALL_VOTE = 0.07
"""How strongly parallel normals, one above the other, vote for being a thin wall's two faces."""
_CREASE_VOTE = 0.1
"""What is left of a vote across a crease."""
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


@allocating_kernel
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
    # A point's neighbours are gathered a lane each: their positions, and then their normals.
    gathered = np.full((6, LANES), np.nan)
    lane_votes = np.empty(LANES)
    crowded = False
    for here in range(*span):
        for lane in range(GRAPH_NEIGHBOURS):
            there = peek(neighbours, (here, lane))
            for axis in range(3):
                position = peek(coordinates, (axis, max(there, 0)))
                poke(gathered, (axis, lane), np.float64(position) if there >= 0 else np.nan)
                poke(gathered, (3 + axis, lane), np.float64(peek(normals, (max(there, 0), axis))))
        step = minus(load_rows(gathered, 0), point_at(coordinates, here))
        normal = row(normals, here)
        vote = _vote(step, normal, load_rows(gathered, 3 * LANES))

        # An empty lane or a point with no normal gives a vote of NaN, which fails this test.
        vote = where(magnitude(vote) > 0.0, vote, 0.0)
        store(lane_votes, 0, vote)
        for lane in range(GRAPH_NEIGHBOURS):
            is_itself = peek(neighbours, (here, lane)) == here
            poke(votes, (here, lane), np.float32(0.0 if is_itself else peek(lane_votes, lane)))
        smoothness[here] = (total(magnitude(vote)) / GRAPH_NEIGHBOURS) ** _SMOOTHNESS_POWER
        copies = count_bits(bits((step[0] == 0.0) & (step[1] == 0.0) & (step[2] == 0.0)))
        crowded |= copies >= _CROWDING_COPIES and not np.isnan(normal[0])
    return crowded


@inline
def _vote(step: Vector, normal: Vector, other: Vector) -> Lanes:
    """From -1 to 1, for a point's `normal` and the `other` ones that lie a `step` from it."""
    # Hoppe's test is the cosine alone, which says nothing across a right-angled crease. There,
    # agreeing normals are mirror images in the plane halfway between the points, and mirroring one
    # of them takes 2 * rises from the cosine. The less parallel the normals are, the more of that
    # correction is applied.
    cosine = dot(other, normal)
    parallel = cosine * cosine
    rises = dot(step, normal) * dot(step, other) / (dot(step, step) + _TINY)
    agreement = cosine - 2.0 * (1.0 - parallel) * rises

    # Parallel normals, one above the other, may be on one noisy surface or on the two faces of a
    # thin wall, so their say fades sharply to a faint vote against. On one surface, the edges along
    # it join them first. Between two faces there are no others, and it adds up.
    stacked = parallel * magnitude(rises)
    trust = _squared(_squared(_squared(1.0 - stacked))) - _WALL_VOTE * _squared(stacked)

    # Where two bodies pierce each other, creases lead to both sides of a surface. With less say,
    # they are crossed only once each smooth face is whole.
    trust = trust * (_CREASE_VOTE + (1 - _CREASE_VOTE) * _squared(_squared(parallel)))

    # Squaring the agreement, sign kept, lets one clear edge outweigh several doubtful ones.
    return agreement * magnitude(agreement) * trust


@inline
def _squared(value: Lanes) -> Lanes:
    return value * value
