"""A normal, a status and a curvature for every point, from its exact neighbourhood."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, Normals, NormalsOptions, Status
from eigenframe.contract.options import DEFAULT_K
from eigenframe.core.jit import inline, kernel
from eigenframe.core.neighbours.packet import Neighbourhood, fit_packet, neighbourhood
from eigenframe.core.neighbours.search import Workspace, workspace
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.orientation import Facing, choose_facing, face
from eigenframe.core.points import load_points, usable_points
from eigenframe.core.pool import parallel_map, spans, thread_count
from eigenframe.core.simd.across import bits, lane_numbers, lowest_bit
from eigenframe.core.simd.lanes import LANES, Lanes, convert, where
from eigenframe.core.simd.memory import peek, poke, store
from eigenframe.core.simd.vectors import Vector, converted, scaled

LINE_LIKE_RATIO = 0.05
"""A fit is line-like when its second eigenvalue is under this share of its first."""

_PIECE_POINTS = (1024, 32768)
"""The least work that is worth a hand-off, and the most that a thread takes at once."""


class _Outputs(NamedTuple):
    normals: Array
    status: Array
    curvature: Array
    """Empty when it is not asked for."""


def normals(cloud: Cloud, options: NormalsOptions) -> Normals:
    points = usable_points(cloud)
    k = DEFAULT_K if options.k is None and options.radius is None else options.k
    wanted = neighbourhood(points, k, options.radius)
    tree = build_tree(points, with_moments=wanted.k == 0)
    rule, viewpoint, facing = choose_facing(cloud, options, tree)

    size, with_curvature = len(cloud), "curvature" in options.outputs
    outputs = _Outputs(
        np.empty((size, 3), np.float32),
        np.empty(size, np.uint8),
        np.empty(size if with_curvature else 0, np.float32),
    )
    if points.used < size:
        for output, absent in zip(outputs, (np.nan, Status.MISSING, np.nan), strict=True):
            output.fill(absent)

    def fit(span: tuple[int, int]) -> None:
        staging = np.empty(5 * LANES, np.float32)
        _fit_leaves(tree, *span, wanted, facing, workspace(wanted.k), outputs, staging)

    piece = points.padded // (12 * thread_count() * LANES) * LANES
    parallel_map(fit, spans(points.used, min(max(piece, _PIECE_POINTS[0]), _PIECE_POINTS[1])))
    return Normals(
        count=points.used,
        missing=size - points.used,
        normals=outputs.normals,
        status=outputs.status,
        curvature=outputs.curvature if with_curvature else None,
        orient=rule,
        viewpoint=viewpoint,
    )


@kernel
def _fit_leaves(
    tree: Tree,
    start: int,
    stop: int,
    wanted: Neighbourhood,
    facing: Facing,
    space: Workspace,
    outputs: _Outputs,
    staging: Array,
) -> None:
    for first in range(start, stop, LANES):
        points = load_points(tree.coordinates, first)
        pending, precise = bits(lane_numbers() < stop - first), False
        while pending:
            settled, count, values, axes = fit_packet(
                tree, first, points, pending, precise, wanted, space
            )
            _stage(staging, count, values, face(axes[2], converted(points, np.float64), facing))
            _write(outputs, staging, tree.rows, first, settled)
            pending, precise = pending ^ settled, True


@inline
def _stage(staging: Array, count: Lanes, values: Vector, normal: Vector) -> None:
    """Lay out each lane's normal, curvature and status as five rows."""
    status = where(values[1] < LINE_LIKE_RATIO * values[0], Status.LINE_LIKE.value, Status.OK.value)
    status = where(values[0] == 0.0, Status.COINCIDENT.value, status)
    status = where(count < 3.0, Status.TOO_FEW_NEIGHBOURS.value, status)
    defined = where((count >= 3.0) & (values[1] > 0.0), 1.0, np.nan)
    x, y, z = converted(scaled(normal, defined), np.float32)
    store(staging, 0, x)
    store(staging, LANES, y)
    store(staging, 2 * LANES, z)
    store(
        staging,
        3 * LANES,
        convert(defined * values[2] / (values[0] + values[1] + values[2]), np.float32),
    )
    store(staging, 4 * LANES, convert(status, np.float32))


@inline
def _write(outputs: _Outputs, staging: Array, rows: Array, first: int, settled: int) -> None:
    while settled:
        lane = lowest_bit(settled)
        settled &= settled - 1
        row = np.int64(peek(rows, first + lane))
        for axis in range(3):
            poke(outputs.normals, 3 * row + axis, peek(staging, axis * LANES + lane))
        if len(outputs.curvature):
            poke(outputs.curvature, row, peek(staging, 3 * LANES + lane))
        poke(outputs.status, row, peek(staging, 4 * LANES + lane))
