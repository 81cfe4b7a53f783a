"""The principal axes of a whole cloud, with its pose, box and best-fit plane."""

import numpy as np

from eigenframe.contract import Array, Axes, AxesOptions, Cloud
from eigenframe.core import pose
from eigenframe.core.blas import serial_blas
from eigenframe.core.jit import kernel
from eigenframe.core.points import Points, offsets_from, usable_points
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.simd.across import largest, smallest, total
from eigenframe.core.simd.lanes import LANES, fma, maximum, minimum, splat
from eigenframe.core.simd.vectors import dot, row
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.decompose import decompose
from eigenframe.core.solver.methods import is_resolved, principal
from eigenframe.core.solver.moments import CHUNK_POINTS, moments_of_points
from eigenframe.core.solver.settle import storage_error

_BLOCK = 1024
"""Points that stay in the L1 cache while they are measured along each axis in turn."""


def axes(cloud: Cloud, options: AxesOptions) -> Axes:
    points = usable_points(cloud)
    moments, count, ddof = moments_of_points(points), points.used, options.ddof
    scatters, frame = decompose(moments, points.rounding)
    if count > 3 and not is_resolved(scatters):
        rows = Centred(points.coordinates[:, :count].T, moments.mean)
        error = storage_error(moments.mean, np.diagonal(moments.scatter), count, points.rounding)
        with serial_blas():
            scatters, frame = principal(rows, 3, count, error, moments.scatter)
    variances, rank = scatters / max(count - ddof, 1), np.count_nonzero(scatters)
    centroid = moments.mean.copy()

    pose.settle_equal_axes(frame, variances)
    if options.reference is not None:
        pose.turn_to_reference(frame, variances, count, options.reference.T.copy())
    low, high, skews = _measure(points, centroid, frame, variances)
    center = centroid + (low + high) / 2 @ frame
    if options.reference is None:
        pose.sign_by_skew(frame, skews, count)

    frame += 0.0  # No negative zeros in what people read.
    return Axes(
        count=count,
        missing=len(cloud) - count,
        centroid=centroid,
        covariance=moments.scatter / max(count - ddof, 1),
        eigenvalues=variances,
        rotation=frame.T.copy(),
        quaternion=np.array(pose.quaternion_of(frame)) + 0.0,
        center=center,
        extents=high - low,
        plane=np.array(
            [*frame[2].tolist(), 0.0 - frame[2] @ centroid] if rank > 1 else [np.nan] * 4
        ),
        rank=int(rank),
        ambiguous=pose.is_ambiguous(variances, count),
    )


def _measure(
    points: Points, centroid: Array, frame: Array, variances: Array
) -> tuple[Array, Array, Array]:
    """Along each axis: the lowest and highest offset from the centroid, and the skewness."""

    def measure(span: tuple[int, int]) -> Array:
        found = np.zeros((3, 3))
        _measure_chunk(points.coordinates, *span, centroid, frame, variances, found)
        return found

    found, *others = parallel_map(measure, spans(points.used, CHUNK_POINTS))
    low, high, cubes = found
    for other in others:
        low, high, cubes = np.minimum(low, other[0]), np.maximum(high, other[1]), cubes + other[2]
    return low, high, cubes / points.used


@kernel
def _measure_chunk(
    coordinates: Array,
    start: int,
    stop: int,
    centroid: Array,
    frame: Array,
    variances: Array,
    found: Array,
) -> None:
    """Starting from zero is harmless, padding included: the centroid is inside the box."""
    centre = centroid[0], centroid[1], centroid[2]
    for block in range(start, stop, _BLOCK):
        for axis in range(3):
            direction = row(frame, axis)
            scale = 1 / np.sqrt(variances[axis]) if variances[axis] > 0 else 0.0
            low = high = cubes = splat(0.0)
            for index in range(block, min(block + _BLOCK, stop), LANES):
                along = dot(offsets_from(centre, coordinates, index, stop), direction)
                low, high, score = minimum(along, low), maximum(along, high), along * scale
                cubes = fma(score * score, score, cubes)
            found[0, axis] = min(found[0, axis], smallest(low))
            found[1, axis] = max(found[1, axis], largest(high))
            found[2, axis] += total(cubes)
