"""The axes of boxes other than the principal one. Each kernel replaces its runs' `frames`."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline
from eigenframe.core.points import offsets_from, point_at
from eigenframe.core.poses.hull import convex_hull
from eigenframe.core.poses.rectangles import closest_rectangle, least_rectangle
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, minimum, splat
from eigenframe.core.simd.memory import store
from eigenframe.core.simd.vectors import (
    Vector,
    blend,
    cross,
    dot,
    load_rows,
    minus,
    row,
    scaled,
    set_row,
    unit,
)

_POLISHED = 6
"""How many of the best face-aligned boxes are improved further."""


@allocating_kernel
def upright_frames(
    coordinates: Array,
    bounds: Array,
    centroids: Array,
    variances: Array,
    frames: Array,
    level: Array,
    lshape: bool,
) -> None:
    """`level` is a right-handed frame whose last row is up."""
    for run in range(len(frames)):
        for axis in range(3):
            set_row(frames[run], axis, row(level, axis))
        if variances[run, 0] > 0:
            flat = _flattened(coordinates, bounds[run], bounds[run + 1], row(centroids, run), level)
            _turn(frames[run], 2, closest_rectangle(flat) if lshape else least_rectangle(flat))


@allocating_kernel
def tight_frames(
    coordinates: Array, bounds: Array, centroids: Array, variances: Array, frames: Array
) -> None:
    """`frames` come in as the principal axes."""
    for run in range(len(frames)):
        start, stop, frame, centroid = (
            bounds[run],
            bounds[run + 1],
            frames[run],
            row(centroids, run),
        )
        if variances[run, 2] > 0:
            sigmas = (
                np.sqrt(variances[run, 0]),
                np.sqrt(variances[run, 1]),
                np.sqrt(variances[run, 2]),
            )
            corners, faces = convex_hull(
                _whitened(coordinates, start, stop, centroid, frame, sigmas), stop - start
            )
            for corner in range(len(corners)):
                x, y, z = row(corners, corner)
                back = blend(row(frame, 0), x, row(frame, 1), y * sigmas[1] / sigmas[0])
                set_row(corners, corner, blend(back, 1.0, row(frame, 2), z * sigmas[2] / sigmas[0]))
            _least_volume(corners, faces, frame)
        elif variances[run, 1] > 0:
            _turn(frame, 2, least_rectangle(_flattened(coordinates, start, stop, centroid, frame)))


@allocating_kernel
def _flattened(coordinates: Array, start: int, stop: int, centre: Vector, frame: Array) -> Array:
    """The points along the frame's first two axes, scaled to a width of about 1."""
    flat, reach = np.empty((stop - start, 2)), 1e-300
    for index in range(stop - start):
        offset = minus(point_at(coordinates, start + index), centre)
        flat[index, 0], flat[index, 1] = dot(offset, row(frame, 0)), dot(offset, row(frame, 1))
        reach = max(reach, abs(flat[index, 0]), abs(flat[index, 1]))
    for index in range(stop - start):
        flat[index, 0], flat[index, 1] = (
            flat[index, 0] * (0.5 / reach),
            flat[index, 1] * (0.5 / reach),
        )
    return flat


@allocating_kernel
def _whitened(
    coordinates: Array, start: int, stop: int, centre: Vector, frame: Array, sigmas: Vector
) -> Array:
    points = np.empty((3, stop - start + LANES), np.float32)
    for index in range(start, stop, LANES):
        offsets = offsets_from(centre, coordinates, index, stop)
        for axis in range(3):
            along = dot(offsets, scaled(row(frame, axis), 1 / sigmas[axis]))
            store(points, (axis, index - start), convert(along, np.float32))
    return points


@inline
def _turn(frame: Array, fixed: int, turn: tuple[float, float]) -> None:
    a, b = row(frame, (fixed + 1) % 3), row(frame, (fixed + 2) % 3)
    set_row(frame, (fixed + 1) % 3, blend(a, turn[0], b, turn[1]))
    set_row(frame, (fixed + 2) % 3, blend(b, turn[0], a, -turn[1]))


@allocating_kernel
def _least_volume(corners: Array, faces: Array, frame: Array) -> None:
    """Try a box on each side of each face of the hull; then improve the best, and `frame`."""
    count = 3 * len(faces)
    tried, volumes = np.zeros(((count + LANES) // LANES, 6, LANES)), np.zeros(count + LANES)
    for index in range(count):
        face, side = divmod(index, 3)
        a = row(corners, faces[face, side])
        edge = minus(row(corners, faces[face, (side + 1) % 3]), a)
        normal = unit(cross(edge, minus(row(corners, faces[face, (side + 2) % 3]), a)))
        for entry, value in enumerate(normal + unit(edge)):
            tried[index // LANES, entry, index % LANES] = value
    for first in range(0, count, LANES):
        store(
            volumes,
            first,
            _volumes(corners, load_rows(tried, 6 * first), load_rows(tried, 6 * first + 3 * LANES)),
        )

    least, trial, flat = (
        _polish(corners, frame, np.empty((len(corners), 2))),
        np.empty((3, 3)),
        np.empty((len(corners), 2)),
    )
    for _ in range(_POLISHED):
        best, volume = -1, np.inf
        for index in range(count):
            if 0 < volumes[index] < volume:
                best, volume = index, volumes[index]
        if best < 0:
            break
        for side in range(3):
            volumes[best // 3 * 3 + side] = np.inf
        for entry in range(6):
            trial[entry // 3, entry % 3] = tried[best // LANES, entry, best % LANES]
        set_row(trial, 2, unit(cross(row(trial, 0), row(trial, 1))))
        set_row(trial, 1, cross(row(trial, 2), row(trial, 0)))
        volume = _polish(corners, trial, flat)
        if volume < least * (1 - 1e-7):
            least = volume
            for axis in range(3):
                set_row(frame, axis, row(trial, axis))


@inline
def _width(corners: Array, direction: Vector, zero: Lanes) -> Lanes:
    low, high = zero + np.inf, zero - np.inf
    for corner in range(len(corners)):
        along = dot(direction, row(corners, corner))
        low, high = minimum(along, low), maximum(along, high)
    return high - low


@inline
def _volumes(corners: Array, a: Vector, b: Vector) -> Lanes:
    zero = splat(0.0)
    return _width(corners, a, zero) * _width(corners, b, zero) * _width(corners, cross(a, b), zero)


@allocating_kernel
def _polish(corners: Array, frame: Array, flat: Array) -> float:
    """Turn the frame to the least rectangle about each axis in turn, while that gains."""
    volume, fruitless = np.inf, 0
    for step in range(12):
        a, b = row(frame, (step + 1) % 3), row(frame, (step + 2) % 3)
        for corner in range(len(corners)):
            flat[corner, 0], flat[corner, 1] = (
                dot(row(corners, corner), a),
                dot(row(corners, corner), b),
            )
        _turn(frame, step % 3, least_rectangle(flat))
        before, volume = volume, 1.0
        for axis in range(3):
            volume *= _width(corners, row(frame, axis), 0.0)
        fruitless = 0 if volume < before * (1 - 1e-5) else fruitless + 1
        if fruitless == 2:
            break
    return volume
