"""Signs that agree across the neighbour graph, with each connected part turned outward.

Every edge votes on whether its ends agree. In each round every part joins the neighbour that it
has the strongest sum of votes with, so the parts at least halve, and one bad edge decides nothing.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, kernel
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals.fits import fit_all, leaf_spans
from eigenframe.core.normals.orientation import NO_FACING, Facing, face
from eigenframe.core.points import Points, gather, point_at
from eigenframe.core.pool import parallel_map
from eigenframe.core.simd.memory import peek, poke
from eigenframe.core.simd.vectors import dot, minus, plus, row, scaled, set_row, unit

GRAPH_NEIGHBOURS = 12
_CERTAIN = 0.95
"""Such edges are joined at once, which leaves the rounds little to do on a smooth surface."""
_FLAT = 0.02
"""A part has no outside if its normals' mean cosine with the way out is under this..."""
_ONE_WAY = 0.8
"""...and their mean is longer than this, which a thin tube's is not."""


def orient_consistently(points: Points, neighbours: Array, normals: Array, facing: Facing) -> None:
    """Flip `normals`, which are in the cloud's order. Flat parts follow `facing`."""
    ordered = np.take(normals, points.rows[: points.used], axis=0)
    votes = np.empty(neighbours.shape, np.float32)
    crowded = parallel_map(
        lambda span: _cast_votes(points.coordinates, ordered, neighbours, *span, votes),
        leaf_spans(points.used),
    )
    if any(crowded):
        _orient_distinct(points, ordered, normals, facing)
        return
    parts, signs = _join_parts(neighbours, votes)
    _turn_outward(points.coordinates, points.rows, ordered, parts, signs, facing, normals)


def neighbour_graph(tree: Tree, points: Points, size: int) -> Array:
    wanted = neighbourhood(points, GRAPH_NEIGHBOURS, None)
    return fit_all(tree, points, size, wanted, NO_FACING, (), GRAPH_NEIGHBOURS).neighbours


def orient_rows(positions: Array, normals: Array, facing: Facing) -> None:
    """The same for an (n, 3) array that has no tree yet."""
    points = gather(positions, True)
    graph = neighbour_graph(build_tree(points, with_moments=False), points, len(normals))
    orient_consistently(points, graph, normals, facing)


def _orient_distinct(points: Points, ordered: Array, normals: Array, facing: Facing) -> None:
    """Copies of a point fill each other's lists and cut the graph, so one stands for them all."""
    positions = np.ascontiguousarray(points.coordinates[:, : points.used].T) + 0  # No -0.
    whole = positions.view(f"V{3 * positions.itemsize}").ravel()
    _, firsts, copy_of = np.unique(whole, return_index=True, return_inverse=True)
    leaders = ordered[firsts]
    orient_rows(positions[firsts], leaders, facing)
    ordered[np.einsum("ij,ij->i", ordered, leaders[copy_of]) < 0] *= -1
    normals[points.rows[: points.used]] = ordered


@kernel
def _cast_votes(
    coordinates: Array, normals: Array, neighbours: Array, start: int, stop: int, votes: Array
) -> bool:
    """Positive if the two normals agree as they stand. Across an edge of the surface, agreeing
    normals mirror each other; parallel ones that lie one above the other tell little.

    Returns whether some point with a normal has a third of its list taken by its own copies.
    """
    crowded = False
    for here in range(start, stop):
        point, normal, copies = point_at(coordinates, here), row(normals, here), 0
        for index in range(neighbours.shape[1]):
            there = max(neighbours[here, index], 0)
            step, other = minus(point_at(coordinates, there), point), row(normals, there)
            rise, other_rise = dot(step, normal), dot(step, other)
            per_length, cosine = 1 / (dot(step, step) + 1e-300), dot(normal, other)
            parallel, mirrored = cosine * cosine, rise * other_rise * per_length
            agreement = cosine - 2 * (1 - parallel) * mirrored
            vote = agreement * abs(agreement) * (1 - parallel * abs(mirrored)) ** 4
            counts = neighbours[here, index] >= 0 and there != here and abs(vote) > 0
            votes[here, index] = vote if counts else 0.0
            copies += (neighbours[here, index] >= 0) & (step == (0.0, 0.0, 0.0))
        crowded |= copies >= GRAPH_NEIGHBOURS // 3 and not np.isnan(normal[0])
    return crowded


@allocating_kernel
def _join_parts(neighbours: Array, point_votes: Array) -> tuple[Array, Array]:
    """Each point's connected part, and the sign that makes it agree with the rest of the part."""
    count, width = neighbours.shape
    parts, signs = np.empty(count, np.int32), np.empty(count, np.int8)
    starts = np.empty(count + 2, np.int64)
    for point in range(count):
        parts[point], signs[point], starts[point + 1] = point, 1, (point + 1) * width
    starts[0], ends, votes = 0, neighbours.reshape(-1), point_votes.reshape(-1)
    certain = _CERTAIN
    while starts[count]:
        joined, turned, left = _join_strongest(starts, ends, votes, count, certain)
        for point in range(len(parts)):
            signs[point] *= turned[parts[point]]
            parts[point] = joined[parts[point]]
        starts, ends, votes = _contract(starts, ends, votes, joined, turned, left)
        count, certain = left, np.inf
    return parts, signs


@allocating_kernel
def _join_strongest(
    starts: Array, ends: Array, votes: Array, count: int, certain: float
) -> tuple[Array, Array, int]:
    """Part p's edges are starts[p]..starts[p + 1]. Returns new parts, their signs and number.

    Joins along every vote over `certain` or, if that is infinite, along each part's strongest.
    """
    strongest, partners = np.zeros(count, np.float32), np.zeros(count, np.int32)
    parents, sizes, signs = (
        np.empty(count, np.int32),
        np.empty(count, np.int32),
        np.empty(count, np.int8),
    )
    for part in range(count):
        parents[part], sizes[part], signs[part] = part, 1, 1
    for part in range(count):
        for edge in range(starts[part], starts[part + 1]):
            vote, other = peek(votes, edge), max(peek(ends, edge), 0)
            if abs(vote) > certain:
                _join(parents, sizes, signs, part, other, vote)
            elif certain == np.inf:
                if abs(vote) > abs(strongest[part]):
                    strongest[part], partners[part] = vote, other
                if abs(vote) > abs(strongest[other]):
                    strongest[other], partners[other] = vote, part
    for part in range(count):
        if strongest[part]:
            _join(parents, sizes, signs, part, partners[part], strongest[part])
    left, numbers, joined, turned = 0, sizes, partners, np.empty(count, np.int8)
    for part in range(count):
        numbers[part], left = left, left + (parents[part] == part)
    for part in range(count):
        root, turned[part] = _root(parents, signs, part)
        joined[part] = numbers[root]
    return joined, turned, left


@inline
def _join(parents: Array, sizes: Array, signs: Array, part: int, partner: int, vote: float) -> None:
    if peek(parents, part) == peek(parents, partner):
        return
    (one, one_sign), (other, other_sign) = (
        _root(parents, signs, part),
        _root(parents, signs, partner),
    )
    if one != other:
        small, large = (one, other) if sizes[one] < sizes[other] else (other, one)
        parents[small], sizes[large] = large, sizes[one] + sizes[other]
        signs[small] = one_sign * other_sign * (1 if vote > 0 else -1)


@inline
def _root(parents: Array, signs: Array, start: int) -> tuple[int, int]:
    part, sign = int(start), 1
    while peek(parents, part) != part:
        part, sign = peek(parents, part), sign * peek(signs, part)
    poke(parents, start, part)
    poke(signs, start, sign)
    return part, sign


@allocating_kernel
def _contract(
    starts: Array, ends: Array, votes: Array, joined: Array, turned: Array, count: int
) -> tuple[Array, Array, Array]:
    """The graph of the joined parts, with each pair's votes summed into one edge."""
    places = np.zeros(count + 2, np.int64)
    for part in range(len(joined)):
        for edge in range(starts[part], starts[part + 1]):
            one, other = peek(joined, part), peek(joined, max(peek(ends, edge), 0))
            if one != other and votes[edge] != 0:
                places[min(one, other) + 2] += 1
    for part in range(count):
        places[part + 2] += places[part + 1]
    new_ends, new_votes = np.empty(places[-1], np.int32), np.empty(places[-1], np.float32)
    for part in range(len(joined)):
        for edge in range(starts[part], starts[part + 1]):
            end = max(peek(ends, edge), 0)
            one, other = peek(joined, part), peek(joined, end)
            if one != other and votes[edge] != 0:
                place = places[min(one, other) + 1]
                new_ends[place], new_votes[place] = (
                    max(one, other),
                    votes[edge] * turned[part] * turned[end],
                )
                places[min(one, other) + 1] += 1
    kept, stop, seen = 0, 0, np.zeros(count, np.int64)
    for part in range(count):
        start, stop, places[part] = stop, places[part + 1], kept
        for edge in range(start, stop):
            other = new_ends[edge]
            if seen[other] > places[part]:
                new_votes[seen[other] - 1] += new_votes[edge]
            else:
                new_ends[kept], new_votes[kept] = other, new_votes[edge]
                seen[other] = kept = kept + 1
    places[count] = kept
    return places, new_ends, new_votes


@allocating_kernel
def _turn_outward(
    coordinates: Array,
    rows: Array,
    ordered: Array,
    parts: Array,
    signs: Array,
    facing: Facing,
    out: Array,
) -> None:
    count = 0
    for part in parts:
        count = max(count, part + 1)
    centres, directions, tallies = np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 3))
    for index, part in enumerate(parts):
        tallies[part, 0] += 1
        step = minus(point_at(coordinates, index), row(centres, part))
        set_row(centres, part, plus(row(centres, part), scaled(step, 1 / tallies[part, 0])))
    for index, part in enumerate(parts):
        normal = scaled(row(ordered, index), np.float64(signs[index]))
        way_out = minus(point_at(coordinates, index), row(centres, part))
        tallies[part, 1] += dot(normal, way_out)
        tallies[part, 2] += np.sqrt(dot(way_out, way_out))
        set_row(directions, part, plus(row(directions, part), normal))
    for part in range(count):
        one_way = (
            dot(row(directions, part), row(directions, part)) > (_ONE_WAY * tallies[part, 0]) ** 2
        )
        if one_way and not abs(tallies[part, 1]) > _FLAT * tallies[part, 2]:
            direction = unit(row(directions, part))
            tallies[part, 1] = dot(direction, face(direction, row(centres, part), facing))
    for index, part in enumerate(parts):
        sign = -signs[index] if tallies[part, 1] < 0 else signs[index]
        set_row(out, rows[index], scaled(row(ordered, index), np.float32(sign)))
