"""PCA of the neighbourhoods of sixteen queries, in float32 wherever that is enough."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, TooLarge
from eigenframe.contract.analyses.normals import MAX_K
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.candidates import FAR
from eigenframe.core.neighbours.search import Packet, sum_neighbours
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import Points, load_points
from eigenframe.core.simd.across import bits, lowest_bit, mask_of
from eigenframe.core.simd.lanes import Lanes, convert, fma, maximum, splat, sqrt, where
from eigenframe.core.simd.memory import peek
from eigenframe.core.simd.vectors import Vector, converted, dot, magnitudes, minus
from eigenframe.core.solver.closed_form import Basis, decompose_3x3
from eigenframe.core.solver.packed import Symmetric
from eigenframe.core.solver.resolution import zero_cancelled
from eigenframe.core.solver.sums import moments_from_sums

PLANE_POINTS = 3
"""A plane has three parameters, so it takes this many points and fits them exactly."""

_ALWAYS_RANKED = 64
"""Above this, a k that covers the cloud is served as a ball that does."""
_LEVER = 64.0**2
"""Squared distance from the origin, in neighbourhood sizes, up to which narrowing is harmless."""
_THIN = 2e-5
"""The share of the squared distances under which float32 sums cannot resolve an eigenvalue."""
_OFF_CENTRE = 1 / 16
"""The share under which the largest eigenvalue has lost too much to cancellation."""
_NARROWING_ERROR = 2.0**-22
"""A bound on the error of an offset between two float32 positions, as a share of their size."""
_RADIUS_SLACK = 1 + 2.0**-21
"""Raises a squared radius past the rounding of a squared distance in float32."""


class Neighbourhood(NamedTuple):
    k: int
    """0 for every point under the limit."""
    limit: float
    """The squared radius, raised just enough to include points at exactly the radius."""
    rounding: float
    """The relative error of a coordinate as it was stored."""
    recentre: bool
    """Whether coordinates are float64, and so are narrowed relative to a point of the packet."""


class Search(NamedTuple):
    tree: Tree
    queries: Points
    """In k-d order, so that those of a packet are close together."""
    wanted: Neighbourhood


class Fit(NamedTuple):
    """The PCA of one packet's neighbourhoods, a lane each."""

    settled: int
    """The lanes, as bits, for which the rest holds."""
    candidates: int
    """How many the search left in its workspace."""
    queries: Vector
    """In float64."""
    limit: Lanes
    """The squared distance to the kth neighbour, or the squared radius if that is less."""
    size: Lanes
    """The number of neighbours."""
    scatter: Symmetric
    values: Vector
    """The scatter's eigenvalues."""
    axes: Basis


class Summed(NamedTuple):
    """A packet whose neighbours have been summed. The first four become those of its `Fit`."""

    pending: int
    candidates: int
    queries: Vector
    limit: Lanes
    lever: Lanes
    """The squared distance from the origin about which positions were narrowed, or else 0."""


def neighbourhood(points: Points, k: int | None, radius: float | None) -> Neighbourhood:
    """The k nearest of `points` within `radius`, as the kernels take it. Either may be None."""
    if k is None or k >= max(points.used, _ALWAYS_RANKED):
        k = 0
    if k > MAX_K:
        raise TooLarge(f"k is {k}; the limit is {MAX_K}. Use radius alone, or thin the cloud")
    far = float(FAR)
    limit = far if radius is None else min(float(radius), far) ** 2 * _RADIUS_SLACK
    limit = min(max(limit, 1 / far), far)  # In float32 it must neither vanish nor overflow.
    is_float64 = points.coordinates.dtype.type is np.float64
    return Neighbourhood(int(k), limit, points.rounding, recentre=is_float64)


@inline
def fit_packet(
    search: Search, start: int, pending: int, precise: bool, space: Workspace, meter: Array
) -> Fit:
    """Fit the `pending` lanes, given as bits, of the queries from `start` on.

    A lane is left when it is too far from the origin, or too thin, for float32. Call again with
    `precise` for those. Each such call settles at least the lane that it takes as its origin.
    """
    tree, queries, wanted = search
    points = load_points(queries.coordinates, start)
    origin = _origin(queries.coordinates, start + lowest_bit(pending), wanted.recentre)
    # Narrowing blurs a position in proportion to its distance from the origin, whose square is
    # the lever. Coordinates that were float32 all along lose nothing.
    from_origin = converted(minus(points, origin), np.float64)
    lever = dot(from_origin, from_origin) if wanted.recentre else splat(0.0)
    pending &= bits(lever <= _LEVER * wanted.limit)
    limit = where(mask_of(pending), splat(np.float32(wanted.limit)), 0.0)
    packet = Packet(points, origin, limit)
    limit, candidates = sum_neighbours(tree, packet, wanted.k, precise, space, meter)
    summed = Summed(pending, candidates, converted(points, np.float64), limit, lever)
    return fit_sums(space.sums, summed, wanted.rounding, precise)


@inline
def fit_sums(sums: Array, summed: Summed, rounding: float, precise: bool) -> Fit:
    """Decompose each lane's `sums`, and settle the lanes whose precision was enough."""
    pending, candidates, positions, limit, lever = summed
    count, scatter, squares = moments_from_sums(sums)
    spread = squares / maximum(count, 1.0)
    narrowing = _NARROWING_ERROR * sqrt(lever + spread)
    x, y, z = magnitudes(positions)
    error = (
        fma(x, rounding, narrowing),
        fma(y, rounding, narrowing),
        fma(z, rounding, narrowing),
    )
    values, axes = decompose_3x3(scatter, count, error)
    values = zero_cancelled(values, squares)

    # Too few points have no spread to judge by, but the distance searched must still be sharp.
    too_few = count < PLANE_POINTS
    settled = lever <= _LEVER * where(too_few, convert(limit, np.float64), spread)
    if not precise:
        is_resolved = (values[1] >= _THIN * squares) & (values[0] >= _OFF_CENTRE * squares)
        settled &= too_few | is_resolved
    return Fit(pending & bits(settled), candidates, positions, limit, count, scatter, values, axes)


@inline
def _origin(coordinates: Array, index: int, recentre: bool) -> Vector:
    """Point `index` of the (3, n) `coordinates` if `recentre`, else (0, 0, 0)."""
    if not recentre:
        zero = coordinates.dtype.type(0)
        return zero, zero, zero
    return (
        peek(coordinates, (0, index)),
        peek(coordinates, (1, index)),
        peek(coordinates, (2, index)),
    )
