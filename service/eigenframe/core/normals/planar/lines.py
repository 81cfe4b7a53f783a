"""Normals of a planar scan: each is at right angles, in the plane, to its neighbourhood's line."""

import numpy as np

from eigenframe.contract import Array, Cloud, Status
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.contract.options import OrientOptions
from eigenframe.core.neighbours.packet import Search
from eigenframe.core.normals.evidence import stated_orientation
from eigenframe.core.normals.fits import Fits, fit_all
from eigenframe.core.normals.orientation import NO_FACING, Orientation, face_rows, toward
from eigenframe.core.normals.planes import Planes
from eigenframe.core.normals.problem import Problem, is_adaptive
from eigenframe.core.normals.queries import NEEDED_TO_REFIT, refit_distant
from eigenframe.core.normals.sensor import ORIGIN
from eigenframe.core.pool import steps

SCALES = (6, 12, 24, 48, 96)
"""The values of k among which each point chooses, when the caller states no neighbourhood."""
_LINE_POINTS = 2
"""A line has two parameters, so it fits this many points exactly."""
_SCATTERED = 0.3
"""The second eigenvalue over the first. The very corner of a room has 0.25."""
_RIGHT_ANGLE = np.float32(np.pi / 2)
_BEARINGS = 4096
_EVEN = 0.01
"""The share by which the middle half of the steps between a laser's bearings may differ."""


def orient_scan(cloud: Cloud, options: OrientOptions) -> Orientation:
    """What is stated, or else the origin, which evenly spaced bearings prove to be the laser."""
    if stated := stated_orientation(cloud, options):
        return stated
    x, y, _ = cloud.points[:_BEARINGS].T.astype(float)
    is_return = np.isfinite(x) & np.isfinite(y) & ((x != 0) | (y != 0))
    turns = np.diff(np.unique(np.arctan2(y[is_return], x[is_return])))
    low, high = np.quantile(turns, (0.25, 0.75)) if len(turns) > SCALES[0] else (0, 1)
    evidence = "measured" if high - low < _EVEN * high else "guessed"
    return Orientation("viewpoint", evidence, toward(ORIGIN), viewpoint=ORIGIN.copy())


def fit_lines(problem: Problem, options: NormalsOptions, orientation: Orientation) -> Planes:
    """As `fit_planes`. The neighbours are the same, and so are their eigenvalues."""
    tree, wanted, queries, _, size = problem
    arrays = {"direction", "eigenvalues", "neighbour_count", *options.outputs}
    if is_adaptive(options):
        fits = _straightest_fits(problem, arrays)
    elif problem.at_own_points:
        fits = fit_all(tree, queries, size, wanted, NO_FACING, arrays)
    else:
        fits = fit_all(tree, queries, size, wanted, NO_FACING, arrays | NEEDED_TO_REFIT)
        refit_distant(Search(tree, queries, wanted), NO_FACING, fits)

    uncertainty = np.empty(size, np.float32)
    for some in steps(size):
        uncertainty[some] = _turn_into_plane(_part(fits, some), is_adaptive(options))
    for some in steps(queries.used):
        rows = queries.rows[some]
        normals = fits.normals[rows]
        face_rows(normals, queries.coordinates[:, some].T.astype(float, "C"), orientation.facing)
        fits.normals[rows] = normals + 0.0  # Adding 0 turns -0 into 0.
    return Planes(fits, uncertainty)


def _straightest_fits(problem: Problem, arrays: set[str]) -> Fits:
    """Noise counts for less as a line grows, until the line reaches a corner."""
    tree, wanted, points, _, size = problem

    def fit(k: int) -> Fits:
        return fit_all(tree, points, size, wanted._replace(k=k), NO_FACING, arrays)

    best = fit(SCALES[0])
    for k in (k for k in SCALES[1:] if k < points.used):
        wider = fit(k)
        for some in steps(size):
            kept = _part(best, some)
            offered = _part(wider, some)
            is_straighter = _crookedness(offered) <= _crookedness(kept)
            for old, new in zip(kept, offered, strict=True):
                if len(old):
                    np.copyto(old.T, new.T, where=is_straighter)
    return best


def _part(fits: Fits, some: slice) -> Fits:
    return Fits._make(array[some] for array in fits)


def _crookedness(fits: Fits) -> Array:
    """The second eigenvalue over the first, allowing for how well few points fit any line."""
    along, across, _ = fits.eigenvalues.T
    count = fits.neighbour_count
    with np.errstate(all="ignore"):
        ratio: Array = across / along * count / (count - _LINE_POINTS)
    return np.where(ratio >= 0, ratio, np.inf)


def set_across_lines(normals: Array, status: Array, directions: Array) -> None:
    """Rewrite the `normals` (n, 3) and `status` (n,) of planes as those of their first axes."""
    has_line = (status == Status.OK.value) | (status == Status.LINE_LIKE.value)
    x, y, _ = directions.T
    normals[:] = np.where(has_line[:, None], np.stack([-y, x, np.zeros_like(x)], axis=1), np.nan)
    status[has_line] = Status.OK


def _turn_into_plane(fits: Fits, may_scatter: bool) -> Array:
    """Rewrite the normals, statuses and curvatures. Returns each line's standard error in radians.

    That is Anderson's, as for a plane. In one dimension, two errors in three are under it.
    """
    along, across, _ = fits.eigenvalues.T
    count = fits.neighbour_count
    set_across_lines(fits.normals, fits.status, fits.direction)
    has_line = fits.status == Status.OK.value
    if_line = np.where(has_line, np.float32(1), np.float32(np.nan))
    if may_scatter:
        fits.status[has_line & (across > _SCATTERED * along)] = Status.SCATTERED
    with np.errstate(all="ignore"):
        if len(fits.curvature):
            fits.curvature[:] = if_line * across / (along + across)
        gap = along - across
        error = np.sqrt(along / gap * across / gap / (count - _LINE_POINTS))
    return np.asarray(np.fmin(error, _RIGHT_ANGLE) * if_line)
