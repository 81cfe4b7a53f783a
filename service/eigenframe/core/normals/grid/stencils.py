"""Summing the pixels around sixteen consecutive ones, but never across a depth step.

An image is float32, (rows, at least 3, columns), with x, y and z first and NaN where nothing is.
BORDER rows and MARGIN columns of NaN lie around it. Its pixels may be a pyramid's cells.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.simd.lanes import Lanes, minimum, splat
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import Vector, dot, minus, plus
from eigenframe.core.solver.packed import zero_symmetric
from eigenframe.core.solver.sums import Sums, with_offset

BORDER = 2
SIDES = ((0, 1), (1, 0))
CORNERS = ((1, 1), (1, -1))
RIM = ((0, 2), (2, 0), (1, 2), (2, 1), (1, -2), (2, -1))
"""Each stands for itself and its opposite. With the middle they add up to 5, 9 and 21 pixels."""

_BEND = 0.5
"""A pixel that lines up with its opposite, to this share of its distance, is never past a step.
That is so on a grazing floor."""


class Middle(NamedTuple):
    """Sixteen pixels, from one row and column of the image on."""

    row: int
    column: int
    points: Vector
    limit: Lanes
    """The squared distance within which an adjacent pixel is on the same side."""


@inline
def points_at(image: Array, row: int, column: int) -> Vector:
    return vectors_at(image, row, 0, column)


@inline
def vectors_at(image: Array, row: int, first: int, column: int) -> Vector:
    return (
        load(image, (row, first, column)),
        load(image, (row, first + 1, column)),
        load(image, (row, first + 2, column)),
    )


@inline
def middle_at(image: Array, row: int, column: int, step: float) -> Middle:
    """A pixel is past a depth step if it is over `step` times as far as the finest spacing says."""
    points = points_at(image, row, column)
    finest = splat(np.float32(np.inf))
    for down, across in SIDES:
        for sign in (1, -1):
            offset = minus(points_at(image, row + sign * down, column + sign * across), points)
            finest = minimum(dot(offset, offset), finest)
    return Middle(row, column, points, finest * (step * step))


@inline
def opposites(
    image: Array, middle: Middle, down: int, across: int
) -> tuple[Vector, Lanes, Vector, Lanes]:
    """The offset to a nearby pixel and whether it belongs, then the same for its opposite."""
    row, column, points, limit = middle
    ahead = minus(points_at(image, row + down, column + across), points)
    behind = minus(points_at(image, row - down, column - across), points)
    bend = plus(ahead, behind)
    is_straight = dot(bend, bend) < _BEND**2 * dot(ahead, ahead)
    limit = limit * (down * down + across * across)
    return (
        ahead,
        is_straight | (dot(ahead, ahead) < limit),
        behind,
        is_straight | (dot(behind, behind) < limit),
    )


@inline
def middle_alone() -> Sums:
    """In float32. The middle is the anchor."""
    zero = splat(np.float32(0))
    return zero + 1.0, (zero, zero, zero), zero_symmetric()


@inline
def with_pixels(
    sums: Sums, image: Array, middle: Middle, stencil: tuple[tuple[int, int], ...]
) -> Sums:
    for down, across in stencil:
        ahead, takes_ahead, behind, takes_behind = opposites(image, middle, down, across)
        sums = with_offset(with_offset(sums, ahead, takes_ahead), behind, takes_behind)
    return sums
