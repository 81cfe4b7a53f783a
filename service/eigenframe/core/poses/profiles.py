"""The density of a sample's points along sixteen directions at once, and how sharp each is.

Seen edge on, a flat face is a spike in the profile. Sharpness is the sum of the squared density.
That equals a sum of a bell curve over all pairs of projections, but it takes linear time, and no
single point matters to it.
"""

from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.simd.across import lane_numbers
from eigenframe.core.simd.lanes import LANES, Lanes, convert, fma, maximum, minimum, splat
from eigenframe.core.simd.memory import load, peek, poke, store
from eigenframe.core.simd.vectors import Vector, choose, converted, dot, row

_BINS_A_UNIT = 32
"""With the smoothing, the bell curve over pairs has a standard deviation of 0.046 units."""
BINS = 6 * _BINS_A_UNIT
_SMOOTHING = (1 / 6, 4 / 6, 1.0, 4 / 6, 1 / 6)
"""A binomial curve with a peak of 1, so that a spike's density is its number of points."""
_COUNTED_BINS = BINS + len(_SMOOTHING) + 1
"""Smoothing reads past both ends. Beyond that, a bin at each end takes the points out of range."""
ALL_LANES: Any = np.int64(LANES)
THREE_LANES: Any = np.int64(3)
"""These are typed, since Numba would compile a callee again for each literal."""


class Profiles(NamedTuple):
    density: Array
    """(BINS, LANES) float32"""
    counts: Array
    """(_COUNTED_BINS, LANES) int32 scratch."""
    places: Array
    """(LANES,) int32 scratch."""


def empty_profiles() -> Profiles:
    return Profiles(
        np.empty((BINS, LANES), np.float32),
        np.empty((_COUNTED_BINS, LANES), np.int32),
        np.empty(LANES, np.int32),
    )


@routine
def take_profiles(points: Array, directions: Vector, used: int, profiles: Profiles) -> Lanes:
    """Fill `profiles` for `points` (n, 3), and return their sharpness.

    `directions` are float32 unit vectors, of which the first `used` count. The rest stay empty.
    """
    density, counts, places = profiles
    for place in range(_COUNTED_BINS):
        store(counts, place * LANES, splat(np.int32(0)))
    for index in range(len(points)):
        position = fma(
            dot(directions, point_in_lanes(points, index)), _BINS_A_UNIT, _COUNTED_BINS / 2
        )
        bins = convert(minimum(maximum(position, 0.0), _COUNTED_BINS - 1), np.int32)
        store(places, 0, bins * LANES + lane_numbers())
        for lane in range(used):
            place = peek(places, lane)
            poke(counts, place, np.int32(peek(counts, place) + 1))

    sharpness = splat(np.float32(0))
    for place in range(BINS):
        smooth = splat(np.float32(0))
        for tap in range(len(_SMOOTHING)):
            count = convert(load(counts, (place + tap + 1) * LANES), np.float32)
            smooth = fma(count, _SMOOTHING[tap], smooth)
        store(density, place * LANES, smooth)
        sharpness = fma(smooth, smooth, sharpness)
    return sharpness


@inline
def position_of(place: int) -> float:
    """The middle of a bin of the density."""
    return (place + 0.5 - BINS / 2) / _BINS_A_UNIT


@inline
def point_in_lanes(points: Array, index: int) -> Vector:
    """One of `points` (n, 3), in every lane."""
    x, y, z = row(points, index)
    return splat(x), splat(y), splat(z)


@inline
def axes_in_lanes(axes: Array, chosen: Lanes) -> Vector:
    """For each lane the row of `axes` (3, 3) that `chosen` numbers, in float32."""
    others = choose(chosen == 1, row(axes, 1), row(axes, 2))
    return converted(choose(chosen == 0, row(axes, 0), others), np.float32)
