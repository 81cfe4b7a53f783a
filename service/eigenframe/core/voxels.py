"""The count, mean, covariance and normal of each occupied voxel."""

from functools import partial

import numpy as np

from eigenframe.contract import Array, Cloud, NormalsOptions, Voxels, VoxelsOptions
from eigenframe.contract.options import DEFAULT_K
from eigenframe.core.jit import inline, kernel
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals import normals
from eigenframe.core.normals.consistent import orient_rows
from eigenframe.core.normals.fits import status_of
from eigenframe.core.normals.orientation import choose_orientation, face_rows
from eigenframe.core.points import Points, gather, point_at, usable_points
from eigenframe.core.pool import in_turn, parallel_map, spans
from eigenframe.core.runs import CHUNK_POINTS
from eigenframe.core.simd.memory import peek, poke
from eigenframe.core.simd.vectors import Vector, minus, plus, row, scaled, set_row
from eigenframe.core.solver.decompose import decompose_packed
from eigenframe.core.solver.moments import PACKED_SIZE, Moments, add_outer, pack, scatter_entry

NDT_POINTS = 6
NDT_FLOOR = 0.01
_SCENE_POINTS = 4096
_STEP = 1 << 18
_MIXERS = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9)))


def voxels(cloud: Cloud, options: VoxelsOptions) -> Voxels:
    points = usable_points(cloud)
    voxel_of, packed = _moments(points, float(options.size), with_scatter=bool(options.outputs))
    result = Voxels(
        count=packed[:, 0].astype(np.int32),
        means=packed[:, 1:4].copy(),
        missing=len(cloud) - points.used,
    )
    if not options.outputs:
        return result
    if options.form == "vgicp":
        packed = _mean_gicp_covariances(cloud, points, voxel_of, len(packed))
    values, vectors = decompose_packed(packed, points.rounding)
    if "covariances" in options.outputs:
        result.covariances = out = np.empty((len(packed), 3, 3))
        parallel_map(
            lambda at: _covariances(
                packed[at], values[at], vectors[at], options.form == "ndt", out[at]
            ),
            [slice(*span) for span in spans(len(packed), CHUNK_POINTS)],
        )
    if "normals" in options.outputs:
        result.normals, result.status = (
            np.empty((len(packed), 3), np.float32),
            np.empty(len(packed), np.uint8),
        )
        least = NDT_POINTS if options.form == "ndt" else 3
        _normals(
            packed, values, vectors, options.form == "vgicp", least, result.normals, result.status
        )
        _orient(result, result.normals, cloud, points, options)
    return result


def _moments(points: Points, size: float, *, with_scatter: bool) -> tuple[Array, Array]:
    """Each point's voxel, and each voxel's packed moments."""
    voxel_of, firsts = np.empty((2, points.used), np.int32)
    slots = np.zeros(1 << (2 * points.used).bit_length() - 1, np.int32)
    cells = np.empty((3, points.used))
    with np.errstate(over="ignore"):
        parallel_map(
            lambda span: _cells(points.coordinates, *span, size, cells),
            spans(points.used, 4 * CHUNK_POINTS),
        )
    count = np.zeros(1, np.int64)
    in_turn(_number, points.used, _STEP, cells.view(np.uint64), slots, voxel_of, firsts, count)
    packed = np.zeros((count[0], PACKED_SIZE if with_scatter else 4))
    in_turn(_accumulate, points.used, _STEP, points.coordinates, voxel_of, firsts, packed)
    in_turn(_move_to_means, len(packed), _STEP, points.coordinates, firsts, packed)
    return voxel_of, packed


@kernel
def _cells(coordinates: Array, start: int, stop: int, size: float, cells: Array) -> None:
    """Grid positions as floats, which no offset overflows. Adding 0 turns -0 into 0."""
    for axis in range(3):
        for index in range(start, stop):
            poke(cells, (axis, index), np.floor(peek(coordinates, (axis, index)) / size) + 0.0)


@kernel
def _number(
    start: int,
    stop: int,
    cells: Array,
    slots: Array,
    voxel_of: Array,
    firsts: Array,
    counted: Array,
) -> None:
    """Numbers the voxels by an open hash table, whose slots hold a voxel's number plus 1."""
    count, voxel, mask = counted[0], 0, len(slots) - 1
    for index in range(start, stop):
        cell = _cell(cells, index)
        if index == start or cell != _cell(cells, index - 1):
            mixed = np.uint64(0)
            for axis in range(3):
                mixed = (mixed ^ cell[axis] ^ cell[axis] >> np.uint64(32)) * _MIXERS[axis]
            slot = np.int64(mixed >> np.uint64(32)) & mask
            voxel = peek(slots, slot) - 1
            while voxel >= 0 and _cell(cells, peek(firsts, voxel)) != cell:
                slot = slot + 1 & mask
                voxel = peek(slots, slot) - 1
            if voxel < 0:
                voxel, count = count, count + 1
                poke(firsts, voxel, index)
                poke(slots, slot, count)
        poke(voxel_of, index, voxel)
    counted[0] = count


@inline
def _cell(cells: Array, index: int) -> Vector:
    return peek(cells, (0, index)), peek(cells, (1, index)), peek(cells, (2, index))


@kernel
def _accumulate(
    start: int, stop: int, coordinates: Array, voxel_of: Array, firsts: Array, packed: Array
) -> None:
    """Sums about each voxel's first point."""
    for index in range(start, stop):
        voxel = peek(voxel_of, index)
        offset = minus(point_at(coordinates, index), point_at(coordinates, peek(firsts, voxel)))
        sums = packed[voxel]
        sums[0] += 1
        sums[1], sums[2], sums[3] = plus((sums[1], sums[2], sums[3]), offset)
        _add_outer(sums, offset, offset)


@kernel
def _move_to_means(start: int, stop: int, coordinates: Array, firsts: Array, packed: Array) -> None:
    for voxel in range(start, stop):
        sums = packed[voxel]
        first = sums[1], sums[2], sums[3]
        shift = scaled(first, 1 / sums[0])
        sums[1], sums[2], sums[3] = plus(point_at(coordinates, firsts[voxel]), shift)
        _add_outer(sums, scaled(shift, -1.0), first)


@inline
def _add_outer(sums: Array, a: Vector, b: Vector) -> None:
    if len(sums) == PACKED_SIZE:
        scatter = add_outer(((sums[4], sums[5], sums[6]), (sums[7], sums[8], sums[9])), a, b)
        (sums[4], sums[5], sums[6]), (sums[7], sums[8], sums[9]) = scatter


def _mean_gicp_covariances(cloud: Cloud, points: Points, voxel_of: Array, count: int) -> Array:
    """As packed moments whose covariance they are. Points with no normal are left out."""
    options = NormalsOptions(k=DEFAULT_K, orient="none", outputs=["gicp_covariances"])
    each = np.asarray(normals(cloud, options).gicp_covariances)[points.rows[: points.used]]
    known = np.isfinite(each[:, 0, 0])
    each, voxel_of = each[known].reshape(-1, 9), voxel_of[known]
    sizes = np.bincount(voxel_of, minlength=count)
    sums = np.stack([np.bincount(voxel_of, entry, count) for entry in each.T], axis=1)
    means = sums / np.where(sizes > 0, sizes, np.nan)[:, None]
    return pack(Moments(np.minimum(sizes, 1), np.zeros((count, 3)), means.reshape(-1, 3, 3)))


@kernel
def _covariances(packed: Array, values: Array, vectors: Array, is_ndt: bool, out: Array) -> None:
    for voxel in range(len(packed)):
        size, floor = packed[voxel, 0], NDT_FLOOR * values[voxel, 0]
        share = np.nan if is_ndt and (size < NDT_POINTS or floor == 0) else 1 / max(size - 1, 1)
        for i in range(3):
            for j in range(3):
                entry = scatter_entry(packed[voxel], i, j)
                for axis in range(1, 3 * is_ndt):
                    raised = max(floor - values[voxel, axis], 0.0)
                    entry += raised * (vectors[voxel, axis, i] * vectors[voxel, axis, j])
                out[voxel, i, j] = entry * share


@kernel
def _normals(
    packed: Array,
    values: Array,
    vectors: Array,
    of_normals: bool,
    least: int,
    out: Array,
    status: Array,
) -> None:
    for voxel in range(len(packed)):
        enough = packed[voxel, 0] >= (1 if of_normals else least)
        status[voxel] = status_of(3.0 * enough, row(values, voxel))
        defined = enough and values[voxel, 1] > 0
        set_row(out, voxel, row(vectors[voxel], 2) if defined else (np.nan, np.nan, np.nan))


def _orient(
    result: Voxels, found: Array, cloud: Cloud, points: Points, options: VoxelsOptions
) -> None:
    orientation = choose_orientation(cloud, options, partial(_tree_of_sample, points))
    result.orient, result.viewpoint = orientation.rule, orientation.viewpoint
    face_rows(found, result.means, orientation.facing)
    if orientation.rule == "consistent":
        orient_rows(result.means, found, orientation.facing)


def _tree_of_sample(points: Points) -> Tree:
    # An odd stride, so as not to fall in step with a sensor's beams.
    sample = points.coordinates[:, : points.used : points.used // _SCENE_POINTS | 1].T
    return build_tree(gather(sample, True), with_moments=False)
