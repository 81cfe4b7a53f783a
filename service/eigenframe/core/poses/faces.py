"""The frame that an object's flat faces agree on, at any tilt.

1. Planes through three points are tried, as in Fischler and Bolles's RANSAC. The best get their
   normals from the PCA of all the points near them. Unlike the normals of small neighbourhoods,
   those hold on noisy surfaces and on a LiDAR's sparse rings.
2. A few of the largest faces each give a frame, turned about its normal to the other points.
3. The frame with the sharpest profiles wins.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.poses.frames import copy_frame
from eigenframe.core.poses.lshape import FIRST_TURN, contrast_of, sweep, turn_to_sharpest
from eigenframe.core.poses.profiles import (
    THREE_LANES,
    Profiles,
    axes_in_lanes,
    point_in_lanes,
    take_profiles,
)
from eigenframe.core.poses.rectangles import LAST_AXIS
from eigenframe.core.poses.sample import RUN_NANOSECONDS, SEARCH_POINTS, Samples
from eigenframe.core.poses.silhouettes import CLEAR_CONTRAST
from eigenframe.core.poses.slabs import FIRST_REACH, Planes, closeness, slabs_about
from eigenframe.core.simd.across import lane_numbers, total
from eigenframe.core.simd.lanes import LANES, maximum, splat, where
from eigenframe.core.simd.memory import poke, store
from eigenframe.core.simd.vectors import (
    Vector,
    across,
    choose,
    cross,
    dot,
    load_rows,
    minus,
    row,
    set_row,
    store_rows,
    unit,
)
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.stopping import must_stop, stoppable

_ROUNDS = 16
"""Of sixteen planes each. Even on a whole cube, all miss a face only once in a thousand times."""
_TRIPLES = np.random.RandomState(0).random_sample((_ROUNDS, 3, LANES))
"""The points of each plane, as shares of the sample's length. This generator never changes."""
_REFITS = 2
_WIDE_REACH = 3 * FIRST_REACH
_FACE_SHARE = 0.5
"""A face's slab has this much of a wide one's weight. A cut through a solid has a third."""
_CHANCE_WEIGHT = 0.5
"""Times the root of the wide weight: about one standard error."""
_FACE_FAVOUR = 1.1
_CUT_FAVOUR = 0.85
"""Factors on a frame's sharpness. A cut was picked from many, and so is flattered by chance."""
_MOST_FRAMES = 3
_SAME_AXIS = np.cos(np.radians(10))
_LONE_FACE = 0.03
"""With a smaller share of the points off the face, they are strays or noise, and no other face."""

_ROWS = 6
_OFFSET, _WEIGHT, _WIDE_WEIGHT = range(3, _ROWS)
"""The rows of a run's planes, after the three of their normals."""


class _Scratch(NamedTuple):
    profiles: Profiles
    sharpness: Array
    """(TURNS,) float32"""
    voters: Array
    """(SEARCH_POINTS, 3) float32"""
    frame: Array
    """(3, 3)"""


def turn_to_faces(
    samples: Samples, frames: Array, contrasts: Array, profiles: Profiles, sharpness: Array
) -> None:
    """Turn the principal `frames` (runs, 3, 3), and write their `contrasts` (runs, 3)."""
    planes = np.empty((len(frames), _ROWS, LANES), np.float32)
    stoppable(_largest_planes, samples, planes, np.empty((3, 3, LANES), np.float32))
    voters = np.empty((SEARCH_POINTS, 3), np.float32)
    scratch = _Scratch(profiles, sharpness, voters, np.empty((3, 3)))
    stoppable(_choose_frames, samples, planes, frames, contrasts, scratch)


@kernel
def _largest_planes(samples: Samples, out: Array, triples: Array, meter: Array) -> None:
    """Fill `out` (runs, _ROWS, LANES) with planes that hold many points. `triples` is scratch."""
    for run in range(len(out)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]][:SEARCH_POINTS]
        if len(points) == 0 or must_stop(meter, RUN_NANOSECONDS):
            continue
        most = zero = splat(np.float32(0))
        best = Planes((zero, zero, zero), zero)
        for attempt in range(_ROUNDS):
            planes = _planes_through_triples(points, attempt, triples)
            support = zero
            for index in range(len(points)):
                distance = dot(planes.normals, point_in_lanes(points, index)) - planes.offsets
                support += closeness(distance, FIRST_REACH)
            # Three points in a line give a normal of NaN, which no point is close to.
            is_better = support > most
            normals = choose(is_better, planes.normals, best.normals)
            best = Planes(normals, where(is_better, planes.offsets, best.offsets))
            most = maximum(support, most)
        for _ in range(_REFITS):
            slabs = slabs_about(points, best, FIRST_REACH)
            normals = decompose_roughly(slabs.scatter)[1][2]
            best = Planes(normals, dot(normals, slabs.mean))
        store_rows(out[run], 0, best.normals)
        store(out, (run, _OFFSET, 0), best.offsets)
        store(out, (run, _WEIGHT, 0), slabs_about(points, best, FIRST_REACH).weight)
        store(out, (run, _WIDE_WEIGHT, 0), slabs_about(points, best, _WIDE_REACH).weight)


@kernel
def _choose_frames(
    samples: Samples,
    planes: Array,
    frames: Array,
    contrasts: Array,
    scratch: _Scratch,
    meter: Array,
) -> None:
    profiles, sharpness, voters, frame = scratch
    for run in range(len(frames)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]]
        if len(points) == 0 or must_stop(meter, RUN_NANOSECONDS):
            continue
        few = points[:SEARCH_POINTS]
        axes = frames[run]
        faces = planes[run]
        # A solid has no faces, and then the principal axes are the better start.
        best_score = _sharpness(few, axes, profiles)
        unswept_axes = 3
        for _ in range(_MOST_FRAMES):
            lane = _heaviest(faces)
            if lane < 0:
                break
            _frame_about(_normal_in(faces, lane), axes, frame)
            count, share = _off_plane(points, row(frame, 2), faces[_OFFSET, lane], voters)
            is_lone = share < _LONE_FACE
            sweep(few if is_lone else voters[:count], frame, LAST_AXIS, profiles, sharpness)
            contrast = turn_to_sharpest(sharpness, frame)
            wide = faces[_WIDE_WEIGHT, lane]
            is_face = faces[_WEIGHT, lane] > _FACE_SHARE * wide + _CHANCE_WEIGHT * np.sqrt(wide)
            score = _sharpness(few, frame, profiles)
            score *= _FACE_FAVOUR if is_face else _CUT_FAVOUR
            if score > best_score:
                best_score = score
                copy_frame(frame, axes)
                # Lines on a lone face may be the sensor's rings, so its outline has a say.
                contrasts[run, 2] = min(contrast, CLEAR_CONTRAST) if is_lone else contrast
                unswept_axes = 2
            _drop_planes_along(frame, faces)
        for fixed in range(unswept_axes):
            sweep(few, axes, fixed, profiles, sharpness)
            contrasts[run, fixed] = contrast_of(sharpness, FIRST_TURN)


@inline
def _planes_through_triples(points: Array, attempt: int, triples: Array) -> Planes:
    """`triples` (3, 3, LANES) is scratch for the three corners' coordinates."""
    for corner in range(3):
        for lane in range(LANES):
            index = int(_TRIPLES[attempt, corner, lane] * len(points))
            for axis in range(3):
                poke(triples, (corner, axis, lane), points[index, axis])
    a, b, c = load_rows(triples[0], 0), load_rows(triples[1], 0), load_rows(triples[2], 0)
    normals = unit(cross(minus(b, a), minus(c, a)))
    return Planes(normals, dot(normals, a))


@inline
def _heaviest(planes: Array) -> int:
    """The lane of `planes` (_ROWS, LANES) with the most weight, or -1 if none has any."""
    best = -1
    most = 0.0
    for lane in range(LANES):
        if planes[_WEIGHT, lane] > most:
            best = lane
            most = planes[_WEIGHT, lane]
    return best


@inline
def _normal_in(planes: Array, lane: int) -> Vector:
    x, y, z = planes[0, lane], planes[1, lane], planes[2, lane]
    return unit((np.float64(x), np.float64(y), np.float64(z)))


@routine
def _drop_planes_along(axes: Array, planes: Array) -> None:
    """Take the weight from each face of `axes` (3, 3), since it would give them again."""
    for lane in range(LANES):
        normal = _normal_in(planes, lane)
        for axis in range(3):
            if abs(dot(normal, row(axes, axis))) > _SAME_AXIS:
                planes[_WEIGHT, lane] = 0


@inline
def _frame_about(normal: Vector, near: Array, frame: Array) -> None:
    """Make `frame` (3, 3) right-handed, with `normal` last and its first axis from `near`."""
    x, y = row(near, 0), row(near, 1)
    first = across(normal, x if abs(dot(normal, x)) < abs(dot(normal, y)) else y)
    set_row(frame, 0, first)
    set_row(frame, 1, cross(normal, first))
    set_row(frame, 2, normal)


@routine
def _off_plane(points: Array, normal: Vector, offset: float, others: Array) -> tuple[int, float]:
    """Write the first `points` outside a face's slab to `others`. Returns their count and share."""
    count = seen = 0
    while seen < len(points) and count < SEARCH_POINTS:
        set_row(others, count, row(points, seen))
        count += abs(dot(normal, row(points, seen)) - offset) > FIRST_REACH
        seen += 1
    return count, count / seen


@inline
def _sharpness(points: Array, axes: Array, profiles: Profiles) -> float:
    """The sum over the three `axes`."""
    directions = axes_in_lanes(axes, lane_numbers())
    return float(total(take_profiles(points, directions, THREE_LANES, profiles)))
