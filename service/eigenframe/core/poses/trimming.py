"""Reaches that leave out a share of the points at each end, by Hoare's quickselect."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, routine
from eigenframe.core.points import point_at
from eigenframe.core.poses.measure import AHEAD, BEHIND, Frames
from eigenframe.core.simd.memory import peek, poke
from eigenframe.core.simd.vectors import dot, minus, row
from eigenframe.core.stopping import STRIDE, must_stop, stride_from

_GOLDEN_SECTION = (5**0.5 - 1) / 2
"""The place of the pivot moves on by this share, so that sorted values are no slower."""
_SHARE_ROUNDING = 1 + 1e-12
"""So that 0.29 of 100 points is 29, where the plain product is just under."""


@allocating_kernel
def trim_reaches(
    coordinates: Array, bounds: Array, frames: Frames, measured: Array, trim: float, meter: Array
) -> None:
    """Shorten the reaches in `measured` (runs, MEASURES), to leave out the share `trim`."""
    for run in range(len(measured)):
        start = bounds[run]
        count = bounds[run + 1] - start
        left_out = min(int(trim * count * _SHARE_ROUNDING), (count - 1) // 2)
        if left_out < 1 or not frames.variances[run, 0] > 0:
            continue
        centroid = row(frames.centroids, run)
        along = np.empty(count)
        for axis in range(3):
            direction = row(frames.axes[run], axis)
            for first in range(0, count, STRIDE):
                for index in stride_from(first, count, meter):
                    offset = minus(point_at(coordinates, start + index), centroid)
                    along[index] = dot(offset, direction)
            low, high = inner_range(along, left_out, meter)
            measured[run, BEHIND + axis] = -low
            measured[run, AHEAD + axis] = high


@routine
def inner_range(values: Array, left_out: int, meter: Array) -> tuple[float, float]:
    """The lowest and highest of `values` (n,) but for so many at each end. They are reordered."""
    return _select(values, left_out, meter), _select(values, len(values) - 1 - left_out, meter)


@routine
def _select(values: Array, rank: int, meter: Array) -> float:
    """The value that would stand at `rank` if they were sorted. Meaningless if stopped."""
    start = 0
    stop = len(values)
    share = 0.5
    while stop - start > 1 and not must_stop(meter, 0):
        share = (share + _GOLDEN_SECTION) % 1
        pivot: float = values[start + int(share * (stop - start))]
        lower_stop = start + _move_forward(values[start:stop], pivot, meter)
        if rank < lower_stop:
            stop = lower_stop
        elif lower_stop > start:
            start = lower_stop
        else:  # The pivot is the least, so set aside all that equal it.
            start += _move_forward(values[start:stop], np.nextafter(pivot, np.inf), meter)
            if rank < start:
                return pivot
    return float(values[rank])


@routine
def _move_forward(values: Array, limit: float, meter: Array) -> int:
    """Put the `values` under `limit` first, and count them."""
    kept = 0
    for first in range(0, len(values), STRIDE):
        for index in stride_from(first, len(values), meter):
            # Swapping every value is faster than a branch that cannot be predicted.
            value = peek(values, index)
            poke(values, index, peek(values, kept))
            poke(values, kept, value)
            kept += value < limit
    return kept
