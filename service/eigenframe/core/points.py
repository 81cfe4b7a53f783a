"""The usable points of a cloud, laid out for the kernels. Missing returns are decided here."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numba
import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.arrays import rounding_of
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.core.jit import inline, kernel
from eigenframe.core.pool import checkpoint, steps
from eigenframe.core.recycling import recycled_bytes
from eigenframe.core.simd.across import lane_numbers
from eigenframe.core.simd.lanes import LANES, splat
from eigenframe.core.simd.memory import load, peek, poke
from eigenframe.core.simd.vectors import Vector, choose, converted, minus

MAX_POINTS = 2**31 - 2 * LANES
"""Row numbers are int32."""
MAX_COORDINATE = 1e15
"""Beyond this, squared distances overflow the float32 of a search. Only strays may lie there."""
_GLANCE = 64
"""About this many points are looked at, to see whether all must be checked for their range."""
_CACHE_LINE = 64

_Tally: TypeAlias = tuple[int, int, int]
"""Of the rows so far: the usable points, the points at (0, 0, 0), and the last such row."""


class Points(NamedTuple):
    coordinates: Array
    """(3, at least `padded`): x, y and z as rows, in the cloud's precision, then NaN."""
    rows: Array
    """(at least `padded`,) int32: where each point stands in the cloud."""
    used: int
    padded: int
    """`used`, rounded up to whole lanes."""

    @property
    def rounding(self) -> float:
        return rounding_of(self.coordinates)


def usable_points(cloud: Cloud) -> Points:
    size = len(cloud)
    if size == 0:
        raise InvalidInput("cloud is empty: it has no points")
    if size > MAX_POINTS:
        raise InvalidInput(f"cloud has {size} points; the limit is {MAX_POINTS}")
    points = gather(cloud.points, cloud.keep_zeros)
    if points.used == 0:
        raise InvalidInput(
            f"all {size} points of the cloud are missing: each is non-finite or a repeated "
            "(0, 0, 0), which keep_zeros would keep"
        )
    _require_in_range(points)
    return points


def _require_in_range(points: Points) -> None:
    coordinates, _, used, _ = points
    # Counting every point would slow the fastest analyses, so a few say whether it is worth it.
    if not _count_beyond_range(coordinates, 0, used, used // _GLANCE + 1):
        return
    beyond = sum(_count_beyond_range(coordinates, some.start, some.stop, 1) for some in steps(used))
    if 2 * beyond > used:
        raise InvalidInput(
            f"{beyond} of the {used} points have a coordinate beyond {MAX_COORDINATE:g}, where "
            "squared distances overflow; subtract an offset, or use a larger unit"
        )


@kernel
def _count_beyond_range(coordinates: Array, start: int, stop: int, stride: int) -> int:
    """Among one in `stride` of the points start..stop of `coordinates` (3, n)."""
    count = 0
    for index in range(start, stop, stride):
        x, y, z = point_at(coordinates, index)
        count += max(abs(x), abs(y), abs(z)) > MAX_COORDINATE
    return count


def gather(source: Array, keep_zeros: bool) -> Points:
    """The usable points of `source` (n, 3) in order, except that a lone (0, 0, 0) comes last."""
    capacity = whole_lanes(len(source))
    coordinates = aligned_empty((3, capacity), source.dtype)
    rows = aligned_empty((capacity,), np.dtype(np.int32))
    gather_span = _gather_kernel(source.dtype)
    tally = 0, 0, 0
    for some in steps(len(source)):
        tally = gather_span(source[some], some.start, bool(keep_zeros), coordinates, rows, tally)
    used, zeros, last_zero = tally
    used = _finish_gathering(coordinates, rows, used, is_lone_zero(zeros), last_zero)
    return Points(coordinates, rows, used, whole_lanes(used))


def restore_order(points: Points) -> None:
    """Move a lone (0, 0, 0) from the end to its place in the cloud's order."""
    rows = points.rows
    last = points.used - 1
    if last == 0 or rows[last] > rows[last - 1]:
        return
    place = int(np.searchsorted(rows[:last], rows[last]))
    for values in (*points.coordinates, rows):
        checkpoint()
        moved = values[last]
        values[place + 1 : last + 1] = values[place:last]
        values[place] = moved


def gather_part(cloud: Cloud) -> tuple[Points, Array]:
    """Of part of a cloud, where it is too early to say whether (0, 0, 0) is a missing return.

    Leaves out every such point, and gives their rows.
    """
    source = cloud.points
    points = gather(source, cloud.keep_zeros)
    # Looking at x alone first leaves few rows to look at whole.
    zeros = np.empty(0, np.int64) if cloud.keep_zeros else np.flatnonzero(source[:, 0] == 0)
    zeros = zeros[~source[zeros].any(axis=1)]
    if is_lone_zero(len(zeros)):  # It was placed last.
        points = points._replace(used=points.used - 1, padded=whole_lanes(points.used - 1))
        points.coordinates[:, points.used] = np.nan
    _require_in_range(points)
    return points, zeros


def whole_lanes(count: int) -> int:
    return (count + LANES - 1) // LANES * LANES


def aligned_empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """Like np.empty, but recycled, and on a cache line so that no load of lanes straddles two."""
    size = dtype.itemsize
    for length in shape:
        size *= length
    raw = recycled_bytes(size + _CACHE_LINE)
    return np.ndarray(shape, dtype, raw, _bytes_to_cache_line(raw))


def rows_of_lanes(*shape: int) -> Array:
    """Aligned, empty and float32, with a last axis of LANES."""
    return aligned_empty((*shape, LANES), np.dtype(np.float32))


@kernel
def _bytes_to_cache_line(raw: Array) -> int:
    """This is a kernel because `ctypes` is slow to give an array's address in Python."""
    return -int(raw.ctypes.data) % _CACHE_LINE


@inline
def load_points(coordinates: Array, start: int) -> Vector:
    """The next LANES points of `coordinates` (3, n), in their own precision."""
    return (
        load(coordinates, (0, start)),
        load(coordinates, (1, start)),
        load(coordinates, (2, start)),
    )


@inline
def offsets_from(centre: Vector, coordinates: Array, start: int, stop: int) -> Vector:
    """The next LANES points minus `centre`, in float64. Zero from `stop` on."""
    offsets = minus(converted(load_points(coordinates, start), np.float64), centre)
    zero = splat(0.0)
    return choose(lane_numbers() < stop - start, offsets, (zero, zero, zero))


@inline
def point_at(coordinates: Array, index: int) -> Vector:
    """One point of `coordinates` (3, n), in float64."""
    return (
        np.float64(peek(coordinates, (0, index))),
        np.float64(peek(coordinates, (1, index))),
        np.float64(peek(coordinates, (2, index))),
    )


@cache
def _gather_kernel(dtype: np.dtype[Any]) -> Callable[..., _Tally]:
    """One compilation per precision, whether the input is strided, read-only or neither."""
    scalar = numba.from_dtype(dtype)
    anything = numba.types.Array(scalar, 2, "A", readonly=True, aligned=False)
    coordinates = scalar[:, ::1]
    rows = numba.int32[::1]
    tally = numba.types.UniTuple(numba.intp, 3)
    return kernel(_gather, (anything, numba.intp, numba.boolean, coordinates, rows, tally))


def _gather(
    source: Array, first_row: int, keep_zeros: bool, coordinates: Array, rows: Array, tally: _Tally
) -> _Tally:
    """Append the usable points of `source` (n, 3) to the `coordinates` and `rows` of `Points`."""
    used, zeros, last_zero = tally
    for index in range(len(source)):
        x, y, z = source[index, 0], source[index, 1], source[index, 2]
        row = first_row + index
        # Every point is written, and a missing one is overwritten, which spares a branch.
        _place(coordinates, rows, used, (x, y, z), row)
        if x == 0 and y == 0 and z == 0 and not keep_zeros:
            zeros += 1
            last_zero = row
        else:
            # A value less itself is 0 only if it is finite, so one comparison tests all three.
            is_finite = (x - x) + (y - y) + (z - z) == 0
            used += is_finite
    return used, zeros, last_zero


@kernel
def _finish_gathering(
    coordinates: Array, rows: Array, used: int, has_lone_zero: bool, zero_row: int
) -> int:
    """Append a lone (0, 0, 0), and pad the last lanes with NaN. Returns the points in use."""
    if has_lone_zero:
        _place(coordinates, rows, used, (0.0, 0.0, 0.0), zero_row)
        used += 1
    for padding in range(used, min(used + LANES, len(rows))):
        _place(coordinates, rows, padding, (np.nan, np.nan, np.nan), 0)
    return used


@inline
def _place(coordinates: Array, rows: Array, index: int, point: Vector, row: int) -> None:
    poke(coordinates, (0, index), point[0])
    poke(coordinates, (1, index), point[1])
    poke(coordinates, (2, index), point[2])
    poke(rows, index, row)
