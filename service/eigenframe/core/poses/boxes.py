"""The axes of boxes other than the principal one."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.options import BoxOptions
from eigenframe.core.jit import allocating_kernel, routine
from eigenframe.core.points import offsets_from, point_at
from eigenframe.core.poses.faces import turn_to_faces
from eigenframe.core.poses.facets import overrule_by_facets
from eigenframe.core.poses.hull import convex_hull
from eigenframe.core.poses.least_volume import least_volume
from eigenframe.core.poses.lshape import TURNS, turn_to_sides
from eigenframe.core.poses.measure import Frames
from eigenframe.core.poses.profiles import empty_profiles
from eigenframe.core.poses.rectangles import (
    LAST_AXIS,
    corners_of,
    has_rival,
    least_rectangle,
    turn_about,
)
from eigenframe.core.poses.sample import sample_runs
from eigenframe.core.poses.silhouettes import confirm_turns
from eigenframe.core.poses.slabs import align_to_faces
from eigenframe.core.simd.lanes import LANES, convert
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.vectors import Vector, blend, dot, minus, row, scaled, set_row
from eigenframe.core.solver.resolution import TINY
from eigenframe.core.stopping import STRIDE, must_stop, stoppable, stride_from

_SEARCH_NANOSECONDS = 50_000
_SEARCH_NANOSECONDS_PER_CORNER = 5_000
_WHITENING_NANOSECONDS = 2 * LANES
_PLUMB = 1 - 1e-12
"""A line whose cosine with up is above this has no footprint but rounding."""


class BoxRuns(NamedTuple):
    """Consecutive runs, and what the search for their boxes changes."""

    coordinates: Array
    """(3, n)"""
    bounds: Array
    frames: Frames
    """Their principal axes, which become those of their boxes."""
    ambiguous: Array
    """(runs,) whether clearly different axes would suit as well. A run with too little spread for a
    search keeps what its eigenvalues said."""


def level_frame(up: Array | None) -> Array:
    """(3, 3): a right-handed frame whose last row is `up`, or else z."""
    if up is None:
        return np.eye(3)
    up = up / np.abs(up).max()  # So that its squared length cannot overflow or vanish.
    up /= np.linalg.norm(up)
    most_level = np.eye(3)[np.abs(up).argmin()]
    side = np.cross(up, most_level)
    side /= np.linalg.norm(side)
    return np.array([np.cross(side, up), side, up])


def fit_boxes(runs: BoxRuns, options: BoxOptions) -> None:
    if options.box == "upright":
        stoppable(upright_frames, *runs, _stand_up(runs, level_frame(options.up)))
    elif options.box == "lshape":
        _fit_lshape(runs, level_frame(options.up))
    elif options.box == "faces":
        _fit_faces(runs)
    else:
        stoppable(tight_frames, *runs)


def _fit_lshape(runs: BoxRuns, level: Array) -> None:
    """The straight sides of each footprint."""
    axes = runs.frames.axes
    samples = sample_runs(runs.coordinates, runs.bounds, _stand_up(runs, level), level[2])
    profiles = empty_profiles()
    contrasts = np.full((len(axes), 3), np.inf)  # Up fixes the turns about the other two axes.
    stoppable(turn_to_sides, samples, axes, contrasts, profiles, np.empty(TURNS, np.float32))
    stoppable(confirm_turns, samples, axes, contrasts, runs.ambiguous)
    stoppable(align_to_faces, samples, axes, True, profiles)


def _fit_faces(runs: BoxRuns) -> None:
    """The flat faces of each run that is more than a line."""
    axes = runs.frames.axes
    samples = sample_runs(
        runs.coordinates, runs.bounds, runs.frames.variances[:, 1] > 0, np.zeros(3)
    )
    profiles = empty_profiles()
    contrasts = np.empty((len(axes), 3))
    turn_to_faces(samples, axes, contrasts, profiles, np.empty(TURNS, np.float32))
    stoppable(confirm_turns, samples, axes, contrasts, runs.ambiguous)
    overrule_by_facets(samples, axes, runs.ambiguous)
    stoppable(align_to_faces, samples, axes, False, profiles)


def _stand_up(runs: BoxRuns, level: Array) -> Array:
    """Give each run the `level` frame. Returns which have a footprint to turn that to."""
    _, variances, axes = runs.frames
    is_plumb = (variances[:, 1] == 0) & (np.abs(axes[:, 0] @ level[2]) > _PLUMB)
    runs.ambiguous[is_plumb] = True
    axes[:] = level
    has_footprint: Array = (variances[:, 0] > 0) & ~is_plumb
    return has_footprint


@allocating_kernel
def upright_frames(
    coordinates: Array, bounds: Array, frames: Frames, ambiguous: Array, wanted: Array, meter: Array
) -> None:
    """Turn the level frames that are `wanted` (runs,) about up, to the least rectangle."""
    for run in range(len(frames.axes)):
        if wanted[run]:
            span = bounds[run], bounds[run + 1]
            axes = frames.axes[run]
            flat = _flattened(coordinates, span, row(frames.centroids, run), axes, meter)
            ambiguous[run] = _turn_to_least_area(flat, axes, meter)


@allocating_kernel
def tight_frames(
    coordinates: Array, bounds: Array, frames: Frames, ambiguous: Array, meter: Array
) -> None:
    """From the principal axes to those of least volume, or of least area for a flat run."""
    for run in range(len(frames.axes)):
        span = bounds[run], bounds[run + 1]
        centroid = row(frames.centroids, run)
        variances = frames.variances[run]
        axes = frames.axes[run]
        if variances[2] > 0:
            # Whitened points are about as wide every way, so one tolerance suits every side.
            sigmas = np.sqrt(variances[0]), np.sqrt(variances[1]), np.sqrt(variances[2])
            whitened = _whitened(coordinates, span, centroid, axes, sigmas, meter)
            if must_stop(meter, _SEARCH_NANOSECONDS):
                return
            corners, faces = convex_hull(whitened, span[1] - span[0], meter)
            if must_stop(meter, _SEARCH_NANOSECONDS_PER_CORNER * len(corners)):
                return
            _undo_whitening(corners, axes, sigmas)
            least_volume(corners, faces, axes, meter)
            ambiguous[run] = _turns_freely(corners, axes, span[1] - span[0])
        elif variances[1] > 0:
            flat = _flattened(coordinates, span, centroid, axes, meter)
            ambiguous[run] = _turn_to_least_area(flat, axes, meter)


@allocating_kernel
def _turn_to_least_area(flat: Array, axes: Array, meter: Array) -> bool:
    """Turn the first two `axes`, which `flat` (n, 2) is along. Returns whether it has a rival."""
    corners = corners_of(flat, meter)
    direction = least_rectangle(corners)
    turn_about(axes, LAST_AXIS, direction)
    return has_rival(corners, direction, len(flat))


@allocating_kernel
def _turns_freely(corners: Array, axes: Array, count: int) -> bool:
    """Whether the box along `axes` around `corners` (n, 3) has a rival about any of those axes."""
    flat = np.empty((len(corners), 2))
    for fixed in range(3):
        for corner in range(len(corners)):
            for side in range(2):
                flat[corner, side] = dot(row(corners, corner), row(axes, (fixed + 1 + side) % 3))
        if has_rival(flat, (1.0, 0.0), count):
            return True
    return False


@allocating_kernel
def _flattened(
    coordinates: Array, span: tuple[int, int], centre: Vector, axes: Array, meter: Array
) -> Array:
    """(n, 2): the span's points along the first two `axes`, at most 1 wide. Empty if stopped."""
    start, stop = span
    flat = np.empty((stop - start, 2))
    reach = TINY
    for first in range(0, len(flat), STRIDE):
        for index in stride_from(first, len(flat), meter):
            offset = minus(point_at(coordinates, start + index), centre)
            x, y = dot(offset, row(axes, 0)), dot(offset, row(axes, 1))
            flat[index, 0], flat[index, 1] = x, y
            reach = max(reach, abs(x), abs(y))
    if must_stop(meter, 0):
        return flat[:0]
    scale = 0.5 / reach
    for index in range(len(flat)):
        flat[index, 0] *= scale
        flat[index, 1] *= scale
    return flat


@allocating_kernel
def _whitened(
    coordinates: Array,
    span: tuple[int, int],
    centre: Vector,
    axes: Array,
    sigmas: Vector,
    meter: Array,
) -> Array:
    """(3, n + LANES) float32: the span's points along `axes`, in standard deviations."""
    start, stop = span
    points = np.empty((3, stop - start + LANES), np.float32)
    for index in range(start, stop, LANES):
        if must_stop(meter, _WHITENING_NANOSECONDS):
            break
        offsets = offsets_from(centre, coordinates, index, stop)
        for axis in range(3):
            along = dot(offsets, scaled(row(axes, axis), 1 / sigmas[axis]))
            store(points, (axis, index - start), convert(along, np.float32))
    return points


@routine
def _undo_whitening(corners: Array, axes: Array, sigmas: Vector) -> None:
    """Give `corners` (n, 3) the cloud's shape and directions again, in units of the first sigma."""
    for corner in range(len(corners)):
        x, y, z = row(corners, corner)
        in_plane = blend(row(axes, 0), x, row(axes, 1), y * sigmas[1] / sigmas[0])
        set_row(corners, corner, blend(in_plane, 1.0, row(axes, 2), z * sigmas[2] / sigmas[0]))
