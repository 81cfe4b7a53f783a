"""The points by which a box's axes are judged: an even sample, in a unit of the object's own.

The unit is the RMS distance of the object's points from their mean. Every width in the search for
faces is a share of it, so no result depends on the cloud's unit.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.points import point_at
from eigenframe.core.simd.vectors import Vector, advanced, dot, minus, plus, row, scaled, set_row
from eigenframe.core.solver.resolution import TINY

SAMPLE_POINTS = 2048
"""The most that faces are fitted to."""
SEARCH_POINTS = 256
"""The most that faces are searched for in."""
RUN_NANOSECONDS = 20_000
"""What one stage of the search is charged for a sample."""

_PLACE_IN_STRETCH, _PLACE_IN_ORDER = np.random.RandomState(0).random_sample((2, SAMPLE_POINTS))
"""Random shares, from a generator that never changes."""
_BODY_RADIUS = 3.0
"""Points beyond this many units do not set the unit. So up to a tenth may be far strays."""
_MOST_ROUNDS = 8
_FARTHEST = 12.0
"""Points beyond this many units are left out. A lorry's sparse side still lies within."""


class Samples(NamedTuple):
    """Of several runs. The first points of each, however many, are an even sample too."""

    points: Array
    """(n, 3) float32"""
    bounds: Array
    """(runs + 1,) where each run's sample starts, and the last one stops."""


def sample_runs(coordinates: Array, bounds: Array, wanted: Array, unseen: Array) -> Samples:
    """Of those `wanted` (runs,), flattened along `unseen` (3,), which is a unit vector or 0."""
    room = min(bounds[-1] - bounds[0], len(wanted) * SAMPLE_POINTS)
    samples = Samples(np.empty((room, 3), np.float32), np.zeros(len(bounds), np.int64))
    _sample(coordinates, bounds, wanted, unseen, np.empty((SAMPLE_POINTS, 3)), samples)
    return samples


@kernel
def _sample(
    coordinates: Array, bounds: Array, wanted: Array, unseen: Array, flat: Array, out: Samples
) -> None:
    """`flat` (SAMPLE_POINTS, 3) is scratch."""
    normal = unseen[0], unseen[1], unseen[2]
    for run in range(len(wanted)):
        out.bounds[run + 1] = out.bounds[run]
        if not wanted[run]:
            continue
        start = bounds[run]
        size = bounds[run + 1] - start
        count = min(size, SAMPLE_POINTS)
        for index in range(count):
            # One point of each stretch. A fixed step could pick one column of a depth image.
            place = int((index + _PLACE_IN_STRETCH[index]) * (size / count))
            point = point_at(coordinates, start + place)
            # This is the Fisher-Yates shuffle, made while the points arrive.
            slot = int(_PLACE_IN_ORDER[index] * (index + 1))
            set_row(flat, index, row(flat, slot))
            set_row(flat, slot, advanced(point, normal, -dot(point, normal)))
        out.bounds[run + 1] += _standardise(flat[:count], out.points[out.bounds[run] :])


@routine
def _standardise(points: Array, sample: Array) -> int:
    """Write `points` (n, 3) to `sample` about their body's mean and in its unit. Count them."""
    mean = row(points, 0)
    variance = np.inf
    last_count = 0
    for _ in range(_MOST_ROUNDS):
        count, mean, variance = _spread_within(points, mean, _BODY_RADIUS**2 * variance)
        if count == last_count:
            break
        last_count = count
    scale = 1 / np.sqrt(max(variance, TINY))
    kept = 0
    for index in range(len(points)):
        point = scaled(minus(row(points, index), mean), scale)
        if dot(point, point) <= _FARTHEST**2:
            set_row(sample, kept, point)
            kept += 1
    return kept


@inline
def _spread_within(points: Array, centre: Vector, limit: float) -> tuple[int, Vector, float]:
    """The count, mean and variance of the points within a squared distance of `centre`."""
    count = 0
    total = 0.0, 0.0, 0.0
    for index in range(len(points)):
        offset = minus(row(points, index), centre)
        if dot(offset, offset) <= limit:
            count += 1
            total = plus(total, offset)
    mean = advanced(centre, total, 1 / max(count, 1))
    squares = 0.0
    for index in range(len(points)):
        offset = minus(row(points, index), centre)
        if dot(offset, offset) <= limit:
            from_mean = minus(row(points, index), mean)
            squares += dot(from_mean, from_mean)
    return count, mean, squares / max(count, 1)
