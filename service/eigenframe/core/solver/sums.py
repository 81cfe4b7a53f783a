"""Moments in one pass, for points that arrive in no order: a voxel's, or a query's neighbours.

Offsets are summed about an anchor near the points, so that little cancels when the sums are
moved to the mean (the shifted-data algorithm). The sums use the slots of a packed row: the
count, the offsets in X, Y, Z, and their products in the rest.

There are two forms. The first sums one set, in a row (PACKED_SIZE,). The second is the search's
hot loop, which sums sixteen sets, one to a lane, in an array (PACKED_SIZE, LANES). A test holds
both equal to the two passes of `moments`.
"""

from typing import Any, TypeAlias

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.points import aligned_empty, point_at
from eigenframe.core.pool import STEP, fill, in_turn, steps
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, splat, splat_part, where
from eigenframe.core.simd.memory import load, load_part, peek, store
from eigenframe.core.simd.vectors import (
    Vector,
    choose,
    load_rows,
    minus,
    plus,
    scaled,
    store_rows,
)
from eigenframe.core.solver.packed import (
    COUNT,
    PACKED_SIZE,
    SCATTER,
    SIZE_WITHOUT_SCATTER,
    SLOT_OF_ENTRY,
    XX,
    XY,
    YY,
    ZZ,
    Symmetric,
    X,
    Y,
    Z,
    add_outer,
    mean_of,
    scatter_of,
    set_scatter,
)
from eigenframe.core.solver.settle import require_finite


@inline
def add_points(sums: Array, count: float, offset: Vector) -> None:
    """Add `count` points that all lie at `offset` from the anchor."""
    weighted = scaled(offset, count)
    sums[COUNT] += count
    sums[X], sums[Y], sums[Z] = plus(mean_of(sums), weighted)
    if len(sums) == PACKED_SIZE:
        set_scatter(sums, add_outer(scatter_of(sums), weighted, offset))


@inline
def add_scatter(sums: Array, packed: Array) -> None:
    """Complete a set, given by its `packed` moments, whose points were added at its mean."""
    for slot in range(XX, PACKED_SIZE):
        sums[slot] += packed[slot]


def moments_of_groups(
    coordinates: Array, groups: Array, firsts: Array, *, with_scatter: bool
) -> Array:
    """The packed moments of each group of the points (3, n), one to a row.

    `groups` is each point's group, and `firsts` each group's first point, which is its anchor.
    """
    slots = PACKED_SIZE if with_scatter else SIZE_WITHOUT_SCATTER
    packed = fill(aligned_empty((len(firsts), slots), np.dtype(float)), 0)
    in_turn(_sum_groups, len(groups), STEP, coordinates, groups, firsts, packed)
    for some in steps(len(packed)):
        require_finite(_move_to_means(some.start, some.stop, coordinates, firsts, packed))
    return packed


@kernel
def _sum_groups(
    start: int, stop: int, coordinates: Array, groups: Array, firsts: Array, sums: Array
) -> None:
    """Add the points start..stop to their groups' rows of `sums` (groups, slots)."""
    for index in range(start, stop):
        group = peek(groups, index)
        anchor = point_at(coordinates, peek(firsts, group))
        add_points(sums[group], 1.0, minus(point_at(coordinates, index), anchor))


@kernel
def _move_to_means(
    start: int, stop: int, coordinates: Array, firsts: Array, packed: Array
) -> float:
    """Turn rows start..stop of sums into moments. Returns a trace that overflowed, or else 0."""
    overflowed = 0.0
    for group in range(start, stop):
        sums = packed[group]
        offsets = sums[X], sums[Y], sums[Z]
        shift = scaled(offsets, 1 / sums[COUNT])
        sums[X], sums[Y], sums[Z] = plus(point_at(coordinates, firsts[group]), shift)
        if len(sums) == PACKED_SIZE:
            set_scatter(sums, add_outer(scatter_of(sums), scaled(shift, -1.0), offsets))
            trace = sums[XX] + sums[YY] + sums[ZZ]
            if not np.isfinite(trace):
                overflowed = trace
    return overflowed


def mean_covariances(covariances: Array, rows: Array, groups: Array, count: int) -> Array:
    """The mean of each group's finite `covariances` (n, 3, 3), as `count` rows of moments.

    Member i is `covariances[rows[i]]`, of `groups[i]`. Each row has a count of 1, so that its
    scatter is also its covariance. A group with no member has a count of 0, and NaN.
    """
    packed = np.zeros((count, PACKED_SIZE))
    in_turn(_sum_covariances, len(groups), STEP, covariances, rows, groups, packed)
    for some in steps(count):
        sizes = packed[some, COUNT]
        packed[some, SCATTER] /= np.where(sizes > 0, sizes, np.nan)[:, None]
        np.minimum(sizes, 1, out=sizes)
    return packed


@kernel
def _sum_covariances(
    start: int, stop: int, covariances: Array, rows: Array, groups: Array, packed: Array
) -> None:
    """Add the members start..stop to their groups' rows of `packed` (groups, PACKED_SIZE)."""
    for index in range(start, stop):
        covariance = covariances[rows[index]]
        sums = packed[groups[index]]
        if np.isfinite(covariance[0, 0]):
            sums[COUNT] += 1
            for i in range(3):
                for j in range(i, 3):
                    sums[SLOT_OF_ENTRY[i, j]] += covariance[i, j]


# The form for sixteen sets at once. Each lane's anchor is its own query.


@inline
def clear_sums(sums: Array) -> None:
    for slot in range(PACKED_SIZE):
        store(sums, slot * LANES, splat(-0.0))  # With 0.0, LLVM would call the slower memset.


@inline
def _add_to_slot(sums: Array, slot: int, values: Lanes) -> None:
    store(sums, slot * LANES, load(sums, slot * LANES) + convert(values, np.float64))


@inline
def add_node(sums: Array, packed: Array, queries: Vector, inside: Lanes) -> None:
    """Add a whole set of points, by its `packed` moments, to the lanes that are `inside`."""
    zero = splat(0.0)
    share = convert(inside, np.float64)
    offset = choose(inside, minus(mean_of(packed), queries), (zero, zero, zero))
    squares, products = scatter_of(packed)
    scatter = scaled(squares, share), scaled(products, share)
    first = scaled(offset, packed[COUNT])
    _add_to_slot(sums, COUNT, share * packed[COUNT])
    _add_to_lanes(sums, first, add_outer(scatter, first, offset))


@inline
def moments_from_sums(sums: Array) -> tuple[Lanes, Symmetric, Lanes]:
    """Each lane's count, centred scatter, and sum of squared distances from its anchor."""
    count = load(sums, COUNT * LANES)
    offsets = load_rows(sums, X * LANES)
    squares = load_rows(sums, XX * LANES)
    products = load_rows(sums, XY * LANES)
    mean_to_anchor = scaled(offsets, -1.0 / maximum(count, 1.0))
    scatter = add_outer((squares, products), mean_to_anchor, offsets)
    return count, scatter, squares[0] + squares[1] + squares[2]


@inline
def mean_offset(sums: Array) -> Vector:
    """From each lane's anchor to its mean."""
    return scaled(load_rows(sums, X * LANES), 1.0 / load(sums, COUNT * LANES))


@inline
def _add_to_lanes(sums: Array, first: Vector, second: Symmetric) -> None:
    for axis in range(3):
        _add_to_slot(sums, X + axis, first[axis])
        _add_to_slot(sums, XX + axis, second[0][axis])
        _add_to_slot(sums, XY + axis, second[1][axis])


# The same sixteen sets in registers, for a loop that adds to them many times.

Sums: TypeAlias = tuple[Lanes, Vector, Symmetric]


@inline
def no_sums() -> Sums:
    zero = splat(0.0)
    zeros = zero, zero, zero
    return zero, zeros, (zeros, zeros)


@inline
def with_points(sums: Sums, points: Vector, anchor: Vector) -> Sums:
    """Add each lane's point, unless it is NaN."""
    count, first, second = sums
    offset = minus(points, anchor)
    is_there = offset[0] >= -np.inf
    offset = choose(is_there, offset, no_sums()[1])
    count = where(is_there, count + 1.0, count)
    return count, plus(first, offset), add_outer(second, offset, offset)


@inline
def no_sums_in_part(precision: Any) -> Sums:
    zero = splat_part(precision(0))
    zeros = zero, zero, zero
    return splat_part(np.int32(0)), zeros, (zeros, zeros)


@inline
def add_part(array: Array, lane: int, sums: Sums) -> None:
    """Add the sums of PART lanes to those of (PACKED_SIZE, LANES), from `lane` on."""
    count, first, (squares, products) = sums
    _add_to_part(array, COUNT * LANES + lane, count)
    for axis in range(3):
        _add_to_part(array, (X + axis) * LANES + lane, first[axis])
        _add_to_part(array, (XX + axis) * LANES + lane, squares[axis])
        _add_to_part(array, (XY + axis) * LANES + lane, products[axis])


@inline
def _add_to_part(array: Array, at: int, values: Lanes) -> None:
    store(array, at, load_part(array, at) + convert(values, np.float64))


@inline
def with_offset(sums: Sums, offset: Vector, is_taken: Lanes) -> Sums:
    """Add a point to each lane that takes it."""
    count, first, second = sums
    offset = choose(is_taken, offset, (0.0, 0.0, 0.0))
    count = where(is_taken, count + 1, count)
    return count, plus(first, offset), add_outer(second, offset, offset)


@inline
def sum_of_both(a: Sums, b: Sums) -> Sums:
    """They must have the same anchor."""
    return a[0] + b[0], plus(a[1], b[1]), (plus(a[2][0], b[2][0]), plus(a[2][1], b[2][1]))


@inline
def load_sums(array: Array, at: int) -> Sums:
    """From the (PACKED_SIZE, LANES) that start at index `at` of the flattened array."""
    second = load_rows(array, at + XX * LANES), load_rows(array, at + XY * LANES)
    return load(array, at + COUNT * LANES), load_rows(array, at + X * LANES), second


@inline
def store_sums(array: Array, at: int, sums: Sums) -> None:
    count, first, (squares, products) = sums
    store(array, at + COUNT * LANES, count)
    store_rows(array, at + X * LANES, first)
    store_rows(array, at + XX * LANES, squares)
    store_rows(array, at + XY * LANES, products)


@inline
def centred(sums: Sums) -> tuple[Lanes, Vector, Symmetric]:
    """The count, the offset from the anchor to the mean, and the scatter, of sets with a point."""
    count, first, second = sums
    shift = scaled(first, 1.0 / count)
    return count, shift, add_outer(second, scaled(shift, -1.0), first)
