"""What a call for normals searches: among which points, around which places, and how far."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.normals import DEFAULT_K, NormalsOptions
from eigenframe.contract.arrays import rounding_of
from eigenframe.core.neighbours.packet import Neighbourhood, neighbourhood
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.points import Points, usable_points
from eigenframe.core.pool import steps


class Problem(NamedTuple):
    tree: Tree
    """Of the cloud's usable points."""
    wanted: Neighbourhood
    queries: Points
    """Where to fit, in k-d order: the cloud's own points, unless the caller gave other places."""
    query_tree: Tree
    size: int
    """The rows of the result, which has one for each missing query too."""

    @property
    def at_own_points(self) -> bool:
        return self.query_tree is self.tree


def is_adaptive(options: NormalsOptions) -> bool:
    """Whether each point chooses its own neighbourhood, because the caller has stated none."""
    stated = options.k, options.radius, options.window, options.queries
    return all(option is None for option in stated)


def starting_k(options: NormalsOptions) -> int | None:
    """How many nearest points the search takes, or None for all those within the radius."""
    return DEFAULT_K if options.k is None and options.radius is None else options.k


def set_up(cloud: Cloud, options: NormalsOptions) -> Problem:
    """Leave out the missing points, and sort the others and any queries into k-d trees."""
    if options.queries is None:
        points = usable_points(cloud)
        tree, wanted = _index(points, cloud, options)
        return Problem(tree, wanted, queries=points, query_tree=tree, size=len(cloud))

    # The search needs the points and the queries in one precision.
    precision = np.result_type(cloud.points, options.queries)
    points = usable_points(replace(cloud, points=_in_precision(cloud.points, precision)))
    tree, wanted = _index(points, cloud, options)
    queries = _usable_queries(_in_precision(options.queries, precision), cloud.keep_zeros)
    query_tree = build_tree(queries, with_moments=False)
    return Problem(tree, wanted, queries, query_tree, size=len(options.queries))


def _index(points: Points, cloud: Cloud, options: NormalsOptions) -> tuple[Tree, Neighbourhood]:
    wanted = neighbourhood(points, starting_k(options), options.radius)
    # Points that were widened to match the queries are still as coarse as they were stored.
    wanted = wanted._replace(rounding=rounding_of(cloud.points))
    return build_tree(points, with_moments=wanted.k == 0), wanted


def _in_precision(points: Array, precision: np.dtype[Any]) -> Array:
    """`astype`, with chances to stop."""
    if points.dtype == precision:
        return points
    widened = np.empty(points.shape, precision)
    for some in steps(len(points)):
        widened[some] = points[some]
    return widened


def _usable_queries(positions: Array, keep_zeros: bool) -> Points:
    queries = Cloud(positions, keep_zeros=keep_zeros)
    try:
        return usable_points(queries)
    except InvalidInput as error:
        raise InvalidInput(f"queries: {error}") from None
