"""Each point's k of least eigenentropy, after Weinmann, Jutzi, Hinz and Mallet (2015).

Every k is tried by adding one neighbour to the sums of the last, so here alone the neighbours
must be in order.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.features.narrowing import keep_within
from eigenframe.core.jit import inline, routine
from eigenframe.core.neighbours.candidates import distances_to, position_of
from eigenframe.core.neighbours.packet import Fit
from eigenframe.core.neighbours.workspace import Workspace
from eigenframe.core.points import aligned_empty, rows_of_lanes
from eigenframe.core.simd.across import largest
from eigenframe.core.simd.lanes import (
    LANES,
    Lanes,
    convert,
    fma,
    from_ordinals,
    maximum,
    minimum,
    ordinals,
    splat,
    where,
)
from eigenframe.core.simd.memory import load, peek, poke, store
from eigenframe.core.simd.vectors import Vector, converted, load_rows, scaled
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.solver.sums import Sums, centred, no_sums, store_sums, with_points

_INDICES = 1 << 20
"""More than a workspace has candidates. With a distance's 31 bits, a key is exact in float64."""
_INDEX_BITS = _INDICES - 1
_CLEARER = 4e-6
"""A larger k must lower the entropy by more than float32 can by chance, as along a line."""
_LEAST_SHARE = 1e-30
"""Keeps the logarithm finite, so that a share of 0 adds nothing to the entropy."""
_FLOAT32_DIGITS = 23
_EXPONENT_BITS = -1 << _FLOAT32_DIGITS
_ROOT_OF_HALF = int(np.float32(0.5**0.5).view(np.int32))
_LOG_OF_EXPONENT_BIT = float(np.log(2) / 2**_FLOAT32_DIGITS)


class Sorting(NamedTuple):
    keys: Array
    """(candidates, LANES) float64: a candidate's distance from each lane, and then its index."""
    neighbours: Array
    """(at least k, 3, LANES) float32: each lane's neighbours, the nearest first."""


def new_sorting(candidates: int) -> Sorting:
    """For a workspace with room for so many `candidates`, which is over LANES for each of k."""
    keys = aligned_empty((candidates, LANES), np.dtype(np.float64))
    return Sorting(keys, rows_of_lanes(candidates // LANES, 3))


@routine
def sum_optimal(space: Workspace, sorting: Sorting, fit: Fit, choices: Array) -> None:
    """From the candidates of `fit`, fill the sums at each lane's best of ascending `choices`."""
    queries = load_rows(space.packet, 0)
    listed = _list_in_order(space, sorting, queries, fit)
    anchor = converted(queries, np.float64)
    best = _least_entropy(sorting.neighbours[:listed], anchor, fit.size, choices)
    sums = no_sums()
    for rank in range(listed):
        sums = _with_neighbour(sums, sorting.neighbours, rank, anchor, best)
    store_sums(space.sums, 0, sums)


@inline
def _list_in_order(space: Workspace, sorting: Sorting, queries: Vector, fit: Fit) -> int:
    """Fill `sorting.neighbours`, and return how many the fullest lane has.

    Of candidates that are equally far, the first that the search met comes first, as in its sums.
    """
    keys, neighbours = sorting
    candidates = space.candidates
    count = keep_within(space, fit.candidates, fit.limit)
    for index in range(count):
        distances = ordinals(distances_to(position_of(candidates, index), queries))
        store(keys, (index, 0), fma(convert(distances, np.float64), _INDICES, index))
    _sort_lanes(keys, count)
    listed = min(int(largest(fit.size)), count)
    for rank in range(listed):
        for lane in range(LANES):
            position = position_of(candidates, int(peek(keys, (rank, lane))) & _INDEX_BITS)
            for axis in range(3):
                poke(neighbours, (rank, axis, lane), position[axis])
    return listed


@inline
def _sort_lanes(keys: Array, count: int) -> None:
    """Sort each lane of the first `count` rows, by Batcher's merge exchange (Knuth's 5.2.2 M).

    Its comparisons do not depend on the values. Each pass compares the rows that are `apart`, and
    whose lower one has its `bit` as `phase` says.
    """
    top = 1
    while 2 * top < count:
        top *= 2
    bit = top
    while bit:
        apart, phase, merged = bit, 0, top
        while apart:
            for run in range(phase, count - apart, 2 * bit):
                for row in range(run, min(run + bit, count - apart)):
                    low, high = load(keys, (row, 0)), load(keys, (row + apart, 0))
                    store(keys, (row, 0), minimum(low, high))
                    store(keys, (row + apart, 0), maximum(low, high))
            apart, phase, merged = merged - bit, bit, merged // 2
        bit //= 2


@inline
def _least_entropy(neighbours: Array, anchor: Vector, size: Lanes, choices: Array) -> Lanes:
    """Each lane's best count of `neighbours`. A choice beyond its `size` means all that it has."""
    best = minimum(size, choices[0])
    least = splat(np.float32(np.inf))
    sums = no_sums()
    summed = 0
    for choice in choices:
        while summed < min(choice, len(neighbours)):
            sums = _with_neighbour(sums, neighbours, summed, anchor, size)
            summed += 1
        count, _, (diagonal, off_diagonal) = centred(sums)
        scatter = converted(diagonal, np.float32), converted(off_diagonal, np.float32)
        entropy = _entropy(decompose_roughly(scatter)[0])
        is_clearer = entropy < least - _CLEARER  # The NaN of coincident points never is.
        least = where(is_clearer, entropy, least)
        best = where(is_clearer, count, best)
        if summed == len(neighbours):
            break
    return best


@inline
def _with_neighbour(sums: Sums, neighbours: Array, rank: int, anchor: Vector, size: Lanes) -> Sums:
    """Add the neighbour of this rank, in the lanes whose `size` takes it in."""
    x, y, z = converted(load_rows(neighbours, 3 * LANES * rank), np.float64)
    return with_points(sums, (where(size > rank, x, np.nan), y, z), anchor)


@inline
def _entropy(values: Vector) -> Lanes:
    """The formula of the output `entropy`, for float32 lanes."""
    a, b, c = scaled(values, 1.0 / (values[0] + values[1] + values[2]))
    return 0.0 - (a * _log(a) + b * _log(b) + c * _log(c))


@inline
def _log(share: Lanes) -> Lanes:
    """The natural logarithm of float32 lanes, to their precision.

    A power of two leaves a factor m within the root of 2 from 1. Then ln m = 2 artanh t, with
    t = (m - 1) / (m + 1), and four terms of that series are enough.
    """
    number = ordinals(maximum(share, _LEAST_SHARE))
    power = (number - _ROOT_OF_HALF) & _EXPONENT_BITS
    factor = from_ordinals(number - power)
    t = (factor - 1.0) / (factor + 1.0)
    square = t * t
    series = fma(fma(fma(2 / 7, square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(convert(power, np.float32), _LOG_OF_EXPONENT_BIT, t * series)
