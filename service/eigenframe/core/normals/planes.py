"""Fitting a plane at every query, by the method that the options call for."""

from functools import partial
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.neighbours.packet import PLANE_POINTS, Search
from eigenframe.core.normals import features
from eigenframe.core.normals.adaptive.leaves import voting
from eigenframe.core.normals.consistent import (
    GRAPH_NEIGHBOURS,
    neighbour_graph,
    orient_consistently,
)
from eigenframe.core.normals.fits import Fits, fit_all
from eigenframe.core.normals.orientation import (
    NO_FACING,
    Orientation,
    as_ground,
    face_viewpoints,
)
from eigenframe.core.normals.problem import Problem, is_adaptive
from eigenframe.core.normals.queries import NEEDED_TO_REFIT, refit_distant
from eigenframe.core.pool import fill, steps


class Planes(NamedTuple):
    fits: Fits
    uncertainty: Array | None = None
    """(N,) radians, from the adaptive vote. Without a vote, a formula gives it instead."""


def fit_planes(
    problem: Problem,
    options: NormalsOptions,
    orientation: Orientation,
    *,
    with_reach: bool = False,
) -> Planes:
    """The normals face as `orientation` says."""
    tree, wanted, queries, _, size = problem
    facing = orientation.facing
    arrays = arrays_needed(options)
    if with_reach:
        arrays.add("reach")
    listed = GRAPH_NEIGHBOURS if _can_list_graph(problem, options, orientation) else 0
    fit_neighbourhoods = partial(
        fit_all, tree, queries, size, wanted, facing, arrays, listed=listed
    )
    if is_adaptive(options):
        uncertainty = empty_uncertainty(options, size)
        return Planes(fit_neighbourhoods(revise=voting(tree, facing, uncertainty)), uncertainty)
    fits = fit_neighbourhoods()
    if not problem.at_own_points:
        refit_distant(Search(tree, queries, wanted), facing, fits)
    return Planes(fits)


def settle_signs(
    cloud: Cloud, problem: Problem, orientation: Orientation, planes: Planes
) -> Orientation:
    """Apply the rules that fitting could not. Returns the one that the normals end up under."""
    normals = planes.fits.normals
    if orientation.is_per_point:
        face_viewpoints(normals, cloud if problem.at_own_points else _seen_queries(cloud, problem))
    if orientation.rule != "consistent":
        return orientation
    graph = planes.fits.neighbours
    if not len(graph):
        graph = neighbour_graph(problem.query_tree, problem.queries, problem.size)
    is_ground = orient_consistently(problem.queries, graph, normals, orientation.facing)
    return as_ground(normals, orientation) if is_ground else orientation


def _seen_queries(cloud: Cloud, problem: Problem) -> Cloud:
    """The queries, each with the viewpoint of the cloud's nearest point."""
    tree, wanted, queries, _, size = problem
    few = wanted._replace(k=PLANE_POINTS)
    nearest = fit_all(tree, queries, size, few, NO_FACING, outputs=(), listed=1).neighbours[:, 0]
    positions = np.zeros((size, 3))
    viewpoints = np.zeros((size, 3))
    for some in steps(queries.used):
        rows = queries.rows[some]
        positions[rows] = queries.coordinates[:, some].T
        viewpoints[rows] = cloud.viewpoints_of(tree.rows[np.maximum(nearest[some], 0)])
    return Cloud(positions, viewpoint=viewpoints)


def arrays_needed(options: NormalsOptions) -> set[str]:
    """What the search must keep: the outputs, and what the steps after it read."""
    arrays = set(options.outputs)
    if is_adaptive(options):
        arrays.discard("uncertainty")  # The vote gives it, so its formula needs nothing.
    arrays |= features.needs(arrays)
    if options.queries is not None:
        arrays |= NEEDED_TO_REFIT
    return arrays


def empty_uncertainty(options: NormalsOptions, size: int) -> Array:
    """For the vote to fill. It has no rows unless it was asked for."""
    return fill(np.empty(size if "uncertainty" in options.outputs else 0, np.float32), np.nan)


def _can_list_graph(problem: Problem, options: NormalsOptions, orientation: Orientation) -> bool:
    """Whether the search that fits also meets the neighbours that consistent signs need.

    Listing them on the way saves a second search.
    """
    return (
        orientation.rule == "consistent"
        and problem.at_own_points
        and options.radius is None
        and problem.wanted.k >= GRAPH_NEIGHBOURS
    )
