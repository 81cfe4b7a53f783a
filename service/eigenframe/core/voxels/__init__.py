"""The count, mean, covariance and normal of each occupied voxel."""

from functools import partial

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.voxels import Voxels, VoxelsOptions
from eigenframe.core.jit import kernel
from eigenframe.core.normals.consistent import orient_rows
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.orientation import Orientation, as_ground, face_rows, face_viewpoints
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.normals.planar.lines import orient_scan, set_across_lines
from eigenframe.core.points import Points, aligned_empty, restore_order, usable_points
from eigenframe.core.pool import STEP, in_turn, steps
from eigenframe.core.simd.vectors import set_row
from eigenframe.core.solver.decompose import decompose_packed
from eigenframe.core.solver.packed import COUNT, mean_of
from eigenframe.core.solver.sums import moments_of_groups
from eigenframe.core.voxels.cells import number_voxels
from eigenframe.core.voxels.cost import cost as cost
from eigenframe.core.voxels.forms import covariances_of, mean_gicp_covariances, normals_of
from eigenframe.core.voxels.samples import tree_of_sample, tree_of_slice


def run(cloud: Cloud, options: VoxelsOptions) -> Voxels:
    points = usable_points(cloud)
    restore_order(points)
    voxels = number_voxels(points, float(options.size))
    packed = moments_of_groups(points.coordinates, *voxels, with_scatter=bool(options.outputs))
    result = _counts_and_means(packed, missing=len(cloud) - points.used)
    _note_what_is_stated(result, cloud, options, points, voxels.firsts)
    if not options.outputs:
        return result

    if options.form == "vgicp":
        packed = mean_gicp_covariances(cloud, points, voxels)
    principal = decompose_packed(packed, points.rounding)
    if "covariances" in options.outputs:
        result.covariances = covariances_of(packed, principal, options.form)
    if "normals" in options.outputs:
        result.normals, result.status = normals_of(packed, principal, options.form)
        planar = is_planar_scan(cloud, options.viewpoint)
        if planar and options.form != "vgicp":  # That form averages normals that are in the plane.
            for some in steps(len(packed)):
                directions = principal.vectors[some, 0]
                set_across_lines(result.normals[some], result.status[some], directions)
        del packed, principal  # Consistent signs need as much memory again.
        trees = partial(tree_of_sample, points), partial(tree_of_slice, points)
        rule = orient_scan(cloud, options) if planar else choose_orientation(cloud, options, *trees)
        _orient(result, result.normals, rule)
    return result


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, VoxelsOptions]]:
    too_fine_for_one_key = VoxelsOptions(size=1e-9, outputs=[])
    return [
        (sample, options)
        for options in (VoxelsOptions(), VoxelsOptions(form="vgicp"), too_fine_for_one_key)
    ]


def _counts_and_means(packed: Array, missing: int) -> Voxels:
    counts = aligned_empty((len(packed),), np.dtype(np.int32))
    means = aligned_empty((len(packed), 3), np.dtype(float))
    in_turn(_copy_counts_and_means, len(packed), STEP, packed, counts, means)
    return Voxels(count=counts, means=means, missing=missing)


@kernel
def _copy_counts_and_means(
    start: int, stop: int, packed: Array, counts: Array, means: Array
) -> None:
    """NumPy is slow to copy such short rows."""
    for voxel in range(start, stop):
        counts[voxel] = packed[voxel, COUNT]
        set_row(means, voxel, mean_of(packed[voxel]))


def _note_what_is_stated(
    result: Voxels, cloud: Cloud, options: VoxelsOptions, points: Points, firsts: Array
) -> None:
    """A voxel was seen from where its first point was, which no mean of several need be."""
    result.up = cloud.up
    if options.viewpoint is not None:
        result.seen_from = options.viewpoint.copy()
    elif cloud.has_many_viewpoints:
        result.seen_from = cloud.viewpoints_of(points.rows[firsts])
    elif cloud.viewpoint is not None:
        result.seen_from = cloud.viewpoint.copy()


def _orient(result: Voxels, normals: Array, orientation: Orientation) -> None:
    """Choose the signs of `normals` (voxels, 3) in place, and note the rule in `result`."""
    for some in steps(len(normals)):
        face_rows(normals[some], result.means[some], orientation.facing)
    if orientation.is_per_point:
        face_viewpoints(normals, result.cloud)
    if orientation.rule == "consistent" and orient_rows(result.means, normals, orientation.facing):
        orientation = as_ground(normals, orientation)
    result.orient = orientation.rule
    result.orient_evidence = orientation.evidence
    result.viewpoint = orientation.viewpoint
    if orientation.evidence == "measured":
        result.seen_from = orientation.viewpoint
