"""The arrays of a batch's poses, and the two kernels that fill them."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.poses.frames import (
    free_axis_count,
    has_reference,
    quaternion_of,
    sampling_error,
    settle_equal_axes,
    sign_by_skew,
    ties_among,
    turn_to_reference,
)
from eigenframe.core.poses.measure import AHEAD, BEHIND, extent_along
from eigenframe.core.simd.vectors import blend, cross, dot, row, set_row, unit
from eigenframe.core.solver.packed import COUNT, SLOT_OF_ENTRY, mean_of
from eigenframe.core.solver.resolution import rank_of
from eigenframe.core.solver.settle import Eigenpairs

_NO_VECTOR = (np.nan, np.nan, np.nan)
_PLANE_OFFSET = 3
"""A plane is its normal, and then the offset d of n . p + d = 0."""


class Poses(NamedTuple):
    """The attributes of `Axes`, with a leading axis of runs."""

    centroid: Array
    covariance: Array
    eigenvalues: Array
    rotation: Array
    quaternion: Array
    center: Array
    extents: Array
    plane: Array
    rank: Array
    ambiguous: Array


def empty_poses(count: int) -> Poses:
    return Poses(
        centroid=np.empty((count, 3)),
        covariance=np.empty((count, 3, 3)),
        eigenvalues=np.empty((count, 3)),
        rotation=np.empty((count, 3, 3)),
        quaternion=np.empty((count, 4)),
        center=np.empty((count, 3)),
        extents=np.empty((count, 3)),
        plane=np.empty((count, 4)),
        rank=np.empty(count, np.int64),
        ambiguous=np.empty(count, bool),
    )


@kernel
def write_statistics(
    packed: Array, principal: Eigenpairs, references: Array, is_pca: bool, ddof: int, poses: Poses
) -> None:
    """Write all that does not depend on the box, and settle the `principal` axes in place.

    `packed` (runs, PACKED_SIZE) holds the moments, and `references` is (runs, 3, 3).
    """
    for run in range(len(packed)):
        moments = packed[run]
        values = principal.values[run]
        axes = principal.vectors[run]
        share = 1 / max(moments[COUNT] - ddof, 1)
        set_row(poses.centroid, run, mean_of(moments))
        for i in range(3):
            poses.eigenvalues[run, i] = values[i] * share
            for j in range(3):
                poses.covariance[run, i, j] = moments[SLOT_OF_ENTRY[i, j]] * share
        poses.rank[run] = rank_of(values)
        ties = ties_among(values, sampling_error(moments[COUNT]))
        poses.ambiguous[run] = ties.first_two or ties.last_two

        settle_equal_axes(axes, values)
        if is_pca and has_reference(references[run]):
            turn_to_reference(axes, ties, references[run])
        has_plane = poses.rank[run] >= 2
        set_row(poses.plane, run, row(axes, 2) if has_plane else _NO_VECTOR)
        if not is_pca:  # The searches for other boxes start from a right-handed frame.
            set_row(axes, 2, cross(row(axes, 0), row(axes, 1)))


@kernel
def keep_in_plane(packed: Array, principal: Eigenpairs, references: Array, poses: Poses) -> None:
    """After `write_statistics` of a planar scan, make z each third axis. A line leaves it free."""
    for run in range(len(packed)):
        axes = principal.vectors[run]
        x, y, _ = row(axes, 0)
        first = unit((x, y, 0.0)) if x or y else (1.0, 0.0, 0.0)
        is_upside_down = has_reference(references[run]) and axes[2, 2] < 0
        third = 0.0, 0.0, -1.0 if is_upside_down else 1.0
        set_row(axes, 0, first)
        set_row(axes, 1, cross(third, first))
        set_row(axes, 2, third)
        ties = ties_among(principal.values[run], sampling_error(packed[run, COUNT]))
        poses.ambiguous[run] = ties.first_two


@kernel
def write_boxes(
    packed: Array, measured: Array, frames: Array, references: Array, is_upright: bool, poses: Poses
) -> None:
    """Write each box and its pose, from its axes in `frames` (runs, 3, 3), which are changed.

    `measured` (runs, MEASURES) was taken along those axes. The rest is as for `write_statistics`.
    """
    for run in range(len(packed)):
        count = packed[run, COUNT]
        measures = measured[run]
        axes = frames[run]
        centroid = row(poses.centroid, run)
        if np.isnan(centroid[0]):
            _write_no_box(poses, run)
            continue

        center = centroid
        for axis in range(3):
            to_middle = (measures[AHEAD + axis] - measures[BEHIND + axis]) / 2
            center = blend(center, 1.0, row(axes, axis), to_middle)
            poses.extents[run, axis] = _unsigned_zero(extent_along(measures, axis))
        set_row(poses.center, run, center)

        # A reference has already decided the signs.
        if not has_reference(references[run]):
            sign_by_skew(axes, measures, count, free_axis_count(is_upright))
        for index, part in enumerate(quaternion_of(axes)):
            poses.quaternion[run, index] = _unsigned_zero(part)
        for i in range(3):
            for j in range(3):
                poses.rotation[run, i, j] = _unsigned_zero(axes[j, i])

        # The plane's normal points to the same side as the box's third axis.
        side = np.copysign(1.0, dot(row(poses.plane, run), row(axes, 2)))
        for i in range(3):
            poses.plane[run, i] = _unsigned_zero(poses.plane[run, i] * side)
        poses.plane[run, _PLANE_OFFSET] = _unsigned_zero(-dot(row(poses.plane, run), centroid))


@inline
def _write_no_box(poses: Poses, run: int) -> None:
    set_row(poses.center, run, _NO_VECTOR)
    set_row(poses.extents, run, _NO_VECTOR)
    for axis in range(3):
        set_row(poses.rotation[run], axis, _NO_VECTOR)
    for index in range(4):
        poses.quaternion[run, index] = poses.plane[run, index] = np.nan


@inline
def _unsigned_zero(value: float) -> float:
    """The same value, but 0 for -0, which would be printed with its sign."""
    return value + 0.0
