"""Fitting a frame to the flat faces that lie nearly along it, up to sixteen at once.

A slab is the points near a plane, weighted by Tukey's biweight. All slabs turn together, by
reweighted least squares, and narrow to the noise that they find. So exact faces give exact axes.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.poses.frames import free_axis_count
from eigenframe.core.poses.profiles import (
    BINS,
    THREE_LANES,
    Profiles,
    axes_in_lanes,
    point_in_lanes,
    position_of,
    take_profiles,
)
from eigenframe.core.poses.rectangles import turn_about
from eigenframe.core.poses.sample import RUN_NANOSECONDS, Samples
from eigenframe.core.simd.across import bits, lane_numbers, lowest_bit, smallest, total
from eigenframe.core.simd.lanes import Lanes, fma, maximum, splat, where
from eigenframe.core.simd.vectors import Vector, advanced, cross, dot, plus, scaled
from eigenframe.core.solver.packed import Symmetric, add_outer, inner, outer, zero_symmetric
from eigenframe.core.stopping import must_stop

FIRST_REACH = 0.12
"""How far a slab reaches to each side of its plane, until its noise is known."""
_LEAST_REACH = 1e-4
_MOST_REACH = 0.3
_REACH_IN_NOISE = 4.5
"""Times the weighted RMS distance. The reach then settles near four standard deviations."""
_MOST_ROUNDS = 8
_SETTLED = 0.005
_STILL_NARROWING = 0.8
"""The fit ends when a round moves points by that share of the reach, and keeps this much of it."""
_FLANK_BINS = 6
"""A face is a peak that stands above the profile at this distance on both sides."""
_PEAK_STANDARD_ERRORS = 3.0
_COUNT_VARIANCE = 0.73
"""The variance of a smoothed count of random points, over its mean."""
_LONE_ROW = 2.5
"""With no point beside it, three points make a face, as in a small grid."""
_DAMPING = 1e-4
"""Holds a turn that no face resists, which rounding would otherwise decide."""
_NO_WEIGHT = 1e-6
_NOWHERE = 1e6
"""The offset of a lane that has no face."""


class Planes(NamedTuple):
    """One to a lane, in float32: the points p with normal . p = offset."""

    normals: Vector
    offsets: Lanes


class Slabs(NamedTuple):
    """Weighted moments of the points near each lane's plane."""

    weight: Lanes
    mean: Vector
    scatter: Symmetric
    leaning: Vector
    """The scatter times the normal. It is summed by itself, as float32 would lose it there."""
    squares: Lanes
    """Of the distances from the plane."""


@inline
def closeness(distance: Lanes, reach: float) -> Lanes:
    """Tukey's biweight: 1 on the plane, and 0 from `reach` on."""
    root = maximum(fma(distance * distance, -1 / reach**2, 1.0), 0.0)
    return root * root


@routine
def slabs_about(points: Array, planes: Planes, reach: float) -> Slabs:
    """Sum the `points` (n, 3) that lie within `reach` of each plane."""
    zero = splat(np.float32(0))
    weights = distances = squares = zero
    sums = leaning = zero, zero, zero
    products = zero_symmetric()
    for index in range(len(points)):
        point = point_in_lanes(points, index)
        distance = dot(planes.normals, point) - planes.offsets
        weight = closeness(distance, reach)
        weighted = scaled(point, weight)
        weights += weight
        distances = fma(weight, distance, distances)
        squares = fma(weight * distance, distance, squares)
        sums = plus(sums, weighted)
        leaning = advanced(leaning, weighted, distance)
        products = add_outer(products, weighted, point)
    mean = scaled(sums, 1.0 / maximum(weights, _NO_WEIGHT))
    scatter = add_outer(products, scaled(sums, -1.0), mean)
    return Slabs(weights, mean, scatter, advanced(leaning, mean, 0.0 - distances), squares)


@kernel
def align_to_faces(
    samples: Samples, frames: Array, is_upright: bool, profiles: Profiles, meter: Array
) -> None:
    """Turn each of `frames` (runs, 3, 3) a little, onto its faces. An upright one stays so."""
    for run in range(len(frames)):
        points = samples.points[samples.bounds[run] : samples.bounds[run + 1]]
        if len(points) == 0 or must_stop(meter, RUN_NANOSECONDS):
            continue
        axes = frames[run]
        take_profiles(points, axes_in_lanes(axes, lane_numbers()), THREE_LANES, profiles)
        owners, offsets = _highest_peaks(profiles.density, free_axis_count(is_upright))
        reach = FIRST_REACH
        for _ in range(_MOST_ROUNDS):
            normals = axes_in_lanes(axes, owners)
            slabs = slabs_about(points, Planes(normals, offsets), reach)
            largest_turn = 0.0
            for fixed in range(2 if is_upright else 0, 3):
                pivot = axes_in_lanes(axes, splat(np.int32(fixed)))
                turn = _least_squares_turn(slabs, cross(pivot, normals))
                turn_about(axes, fixed, (np.cos(turn), np.sin(turn)))
                largest_turn = max(largest_turn, abs(turn))
            through_means = dot(axes_in_lanes(axes, owners), slabs.mean)
            offsets = where(slabs.weight > _NO_WEIGHT, through_means, _NOWHERE)
            noise = np.sqrt(total(slabs.squares) / max(total(slabs.weight), _NO_WEIGHT))
            last_reach = reach
            reach = min(max(_REACH_IN_NOISE * noise, _LEAST_REACH), _MOST_REACH)
            if largest_turn < _SETTLED * reach and reach > _STILL_NARROWING * last_reach:
                break


@inline
def _least_squares_turn(slabs: Slabs, sideways: Vector) -> float:
    """The angle that best flattens the slabs, of a turn that moves their normals `sideways`."""
    torque = total(dot(sideways, slabs.leaning))
    stiffness = total(inner(slabs.scatter, outer(sideways)))
    turn: float = -torque / (stiffness + _DAMPING * max(total(slabs.weight), 1.0))
    return turn


@inline
def _highest_peaks(density: Array, axis_count: int) -> tuple[Lanes, Lanes]:
    """Each face's axis and offset, from the profiles in the first lanes of `density`."""
    owners = splat(np.int32(0))
    offsets = splat(np.float32(_NOWHERE))
    heights = splat(np.float32(0))
    for axis in range(axis_count):
        for place in range(_FLANK_BINS, BINS - _FLANK_BINS):
            peak = density[place, axis]
            if peak <= density[place - 1, axis] or peak < density[place + 1, axis]:
                continue
            flank = max(density[place - _FLANK_BINS, axis], density[place + _FLANK_BINS, axis])
            height = peak - flank
            chance = _PEAK_STANDARD_ERRORS * np.sqrt(_COUNT_VARIANCE * (flank + peak))
            lowest = smallest(heights)
            if height > max(chance if flank > 0 else _LONE_ROW, lowest):
                replaced = lane_numbers() == lowest_bit(bits(heights == lowest))
                owners = where(replaced, axis, owners)
                offsets = where(replaced, position_of(place), offsets)
                heights = where(replaced, height, heights)
    return owners, offsets
