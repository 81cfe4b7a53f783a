"""Splitting a run of points at an exact rank: find the value by counting, then move each once.

The value is narrowed down as in Hoare's quickselect, but a pass only counts the keys under its
pivot, which takes no branch and moves nothing. Pivots are interpolated between the bounds.

Runs start and stop on whole lanes. Only the cloud's last run has padding, which is NaN and so
stays at the end.
"""

from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.points import Points, aligned_empty, whole_lanes
from eigenframe.core.simd.across import (
    ALL_BITS,
    bits,
    count_bits,
    largest,
    smallest,
    total,
    without_lowest_bit,
)
from eigenframe.core.simd.lanes import LANES, convert, maximum, minimum, splat, where
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.packing import store_packed
from eigenframe.core.stopping import must_stop

_GUESSED_PASSES = 12
"""Passes after which keys are plainly not spread evenly, and may span many powers of ten."""
_LEAST_SHARE = 1 / 8
"""An interpolated pivot keeps this share of the range from either bound, so the range shrinks."""
_TINY = 1e-300
"""Stands in for a bound of 0 in a geometric mean."""
_MOVED_A_CHARGE = 1 << 18
_NANOSECONDS_TO_MOVE = 4
_COUNTED_A_NANOSECOND = 8
"""These three say how points are charged to the meter."""


class Spare(NamedTuple):
    """Where the right half of a run waits while the left half closes up."""

    coordinates: Array
    """(3, room)"""
    rows: Array
    """(room,) int32"""


def spare_for(length: int, precision: np.dtype[Any]) -> Spare:
    """For a run of this length, whose right side is at most half of it."""
    # A packed store writes whole lanes, however few it keeps.
    room = whole_lanes(length // 2) + 2 * LANES
    return Spare(aligned_empty((3, room), precision), aligned_empty((room,), np.dtype(np.int32)))


@inline
def value_range(values: Array, start: int, stop: int) -> tuple[Any, Any]:
    """The lowest and the highest of values[start:stop], leaving out NaN."""
    low = splat(values.dtype.type(np.inf))
    high = splat(values.dtype.type(-np.inf))
    for index in range(start, stop, LANES):
        block = load(values, index)
        low = minimum(block, low)
        high = maximum(block, high)
    return smallest(low), largest(high)


@inline
def split_run(
    points: Points, start: int, middle: int, stop: int, spare: Spare, meter: Array
) -> None:
    """Reorder start..stop so that, along its widest axis, the lowest points precede `middle`."""
    coordinates = points.coordinates
    axis = 0
    low, high = value_range(coordinates[0], start, stop)
    for other in range(1, 3):
        other_low, other_high = value_range(coordinates[other], start, stop)
        if other_high - other_low > high - low:
            axis = other
            low, high = other_low, other_high
    if low == high:
        return
    keys = coordinates[axis]
    pivot, ties = _value_of_rank(keys, start, stop, middle - start, (low, high), meter)
    left = start  # Where the next chosen point goes, in place.
    right = 0  # Where the next of the others goes, in `spare`.
    for index in range(start, stop, LANES):
        if index % _MOVED_A_CHARGE == 0 and must_stop(
            meter, _NANOSECONDS_TO_MOVE * _MOVED_A_CHARGE
        ):
            return
        block = load(keys, index)
        chosen = bits(block < pivot)
        if ties:
            tied = bits(block == pivot)
            while count_bits(tied) > ties:
                tied = without_lowest_bit(tied)
            ties -= count_bits(tied)
            chosen |= tied
        for moved in range(3):
            _deal(coordinates[moved], index, left, spare.coordinates[moved], right, chosen)
        _deal(points.rows, index, left, spare.rows, right, chosen)
        left += count_bits(chosen)
        right += LANES - count_bits(chosen)
    for index in range(0, right, LANES):
        for moved in range(3):
            store(coordinates, (moved, middle + index), load(spare.coordinates, (moved, index)))
        store(points.rows, middle + index, load(spare.rows, index))


@inline
def _deal(values: Array, index: int, left: int, spare: Array, right: int, chosen: int) -> None:
    """Send a block's chosen values left, in place, and the others to `spare`."""
    block = load(values, index)
    store_packed(values, left, block, chosen)
    store_packed(spare, right, block, chosen ^ ALL_BITS)


@inline
def _value_of_rank(
    keys: Array, start: int, stop: int, rank: int, bounds: tuple[Any, Any], meter: Array
) -> tuple[Any, int]:
    """A pivot, and how many keys equal to it must join those below it to make `rank`.

    `bounds` are the lowest and the highest of keys[start:stop].
    """
    low, high = bounds
    below = 0  # The keys under `low`.
    up_to = stop - start  # The keys that are not over `high`.
    passes = 0
    while low < high and not must_stop(meter, (stop - start) // _COUNTED_A_NANOSECOND):
        share = min(max((rank - below) / (up_to - below), _LEAST_SHARE), 1 - _LEAST_SHARE)
        pivot = keys.dtype.type(low * (1 - share) + high * share)
        passes += 1
        if passes > _GUESSED_PASSES and passes % 2 == 1:
            pivot = keys.dtype.type(_middle_by_ratio(low, high))
        if not low < pivot <= high:  # Rounding has left no room between the bounds.
            pivot = high
        counts = splat(np.int32(0))
        for index in range(start, stop, LANES):
            counts += convert(load(keys, index) < pivot, np.int32)
        count = total(counts)
        if count == rank:
            return pivot, 0
        # A pass that gained nothing fell in a gap. Stepping over it keeps ties and outliers
        # from costing a pass for each bit of the key.
        in_gap = count in (below, up_to)
        under, over = _keys_around(keys, start, stop, pivot) if in_gap else (pivot, pivot)
        if count < rank:
            low = over
            below = count
        else:
            high = under
            up_to = count
    return low, rank - below


@inline
def _middle_by_ratio(low: float, high: float) -> float:
    """The geometric mean, which halves the powers of ten between the two bounds.

    Their plain mean would need several passes for each power of ten.
    """
    if low < 0 < high:
        return 0.0
    middle: float = np.sqrt(max(abs(low), _TINY)) * np.sqrt(max(abs(high), _TINY))
    return middle if high > 0 else -middle


@inline
def _keys_around(keys: Array, start: int, stop: int, pivot: Any) -> tuple[Any, Any]:
    """The highest key under `pivot`, and the lowest that is not."""
    under = splat(keys.dtype.type(-np.inf))
    over = splat(keys.dtype.type(np.inf))
    for index in range(start, stop, LANES):
        block = load(keys, index)
        under = maximum(where(block < pivot, block, -np.inf), under)
        over = minimum(where(block < pivot, np.inf, block), over)
    return largest(under), smallest(over)
