"""What the network is shown: ratios of squared lengths and squared cosines, as `level`s.

Nothing else reaches it, so it cannot know the cloud's unit, offset or axes.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals.adaptive.ballot import (
    CENTRE,
    DIRECTION,
    GROUPS,
    NORMAL,
    OWN_GROUPS,
    THICKNESS,
    VALUES,
)
from eigenframe.core.normals.adaptive.levels import level, raw_level
from eigenframe.core.normals.adaptive.sheet import (
    ADMITTED,
    LEAN,
    LEVELS,
    OUTER,
    PER_SIZE,
    PLANE_LEVELS,
    POSITION,
    SPREAD,
    USABLE,
    VOTES,
    Sheet,
    is_present,
)
from eigenframe.core.normals.own_fits import WIDEST
from eigenframe.core.simd.across import total
from eigenframe.core.simd.lanes import LANES, Lanes, convert, fma, magnitude
from eigenframe.core.simd.memory import load, store
from eigenframe.core.simd.vectors import Vector, cross, dot, load_rows, minus, store_rows
from eigenframe.core.solver.packed import (
    Symmetric,
    add_scaled,
    inner,
    load_symmetric,
    outer,
    store_symmetric,
    zero_symmetric,
)

PAIR_INPUTS = 4
_OF_AN_OWN_FIT = PLANE_LEVELS + 2
LEAF_INPUTS = GROUPS * PLANE_LEVELS
POINT_INPUTS = OWN_GROUPS * _OF_AN_OWN_FIT
_OF_AN_OUTCOME = 3
"""Levels for each group, and as many for each own fit."""
OUTCOME_INPUTS = _OF_AN_OUTCOME * (GROUPS + OWN_GROUPS) + 2

_LINE = 1e-6
"""A plane whose width is under this share of its length is a line: float32 hides its normal."""
_SPREAD_GROUP = 1
"""The own fit whose neighbours are held against each plane."""
_LEAST_SIZE = 1e-12
# The floors of the levels.
_FLAT = 1e-7
_ALIGNED = 1e-6
_SLIGHT = 1e-5
_SMALL = 1e-3
_CENTRAL = 2e-2


class Voter(NamedTuple):
    position: Vector
    spread: Symmetric
    """The covariance of its nearest points."""
    lean: Symmetric
    """The outer product of its normal so far."""


class Plane(NamedTuple):
    centre: Vector
    normal: Vector
    outer: Symmetric
    """Of the normal."""
    per_size: Lanes


@inline
def pair_inputs(voter: Voter, plane: Plane) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """How far the point is above the plane and from its middle, and how well the plane suits it."""
    offset = minus(voter.position, plane.centre)
    height = dot(offset, plane.normal)
    squared_height = height * height
    aside = dot(offset, offset) - squared_height
    spread = inner(voter.spread, plane.outer)
    # Rounding can make these two negative, and the last input by less than its floor.
    return (
        raw_level(fma(squared_height, plane.per_size, _FLAT), _FLAT),
        raw_level(fma(magnitude(aside), plane.per_size, _CENTRAL), _CENTRAL),
        raw_level(fma(magnitude(spread), plane.per_size, _FLAT), _FLAT),
        raw_level((1.0 + _SLIGHT) - inner(voter.lean, plane.outer), _SLIGHT),
    )


@routine
def describe_ballot(
    sheet: Sheet, planes: Array, points: Array, summary: Array, inputs: Array
) -> None:
    """Start the `sheet` for a ballot, and describe it.

    That fills `summary`, (LEAF_INPUTS,), and `inputs`, (POINT_INPUTS, LANES).
    """
    for group in range(GROUPS):
        _describe_planes(planes[group], sheet.details[group], summary[group * PLANE_LEVELS :])
    position = load_rows(points, 0)
    for group in range(OWN_GROUPS):
        own = inputs[group * _OF_AN_OWN_FIT :]
        details = sheet.details[group]
        for index in range(PLANE_LEVELS):
            store(own, (index, 0), load(details, (LEVELS + index, 0)))
        shift = minus(load_rows(planes[group], CENTRE * LANES), position)
        off_centre = dot(shift, shift) * load(details, (PER_SIZE, 0))
        store(own, (PLANE_LEVELS, 0), level(off_centre, _SMALL))
        other = load_symmetric(sheet.details[(group + 1) % OWN_GROUPS], OUTER)
        dissent = 1.0 - inner(load_symmetric(details, OUTER), other)
        store(own, (PLANE_LEVELS + 1, 0), level(dissent, _ALIGNED))

    store_rows(sheet.voters, POSITION * LANES, position)
    store_symmetric(sheet.voters, SPREAD, _covariance(planes[_SPREAD_GROUP]))
    store_symmetric(sheet.voters, LEAN, load_symmetric(sheet.details[WIDEST], OUTER))
    store(sheet.voters, (USABLE, 0), convert(load(planes, (WIDEST, VALUES, 0)) > 0.0, np.float32))


@inline
def _describe_planes(planes: Array, details: Array, summary: Array) -> None:
    """Fill one group's `details`, and put the mean of each level in `summary`."""
    long, wide, thin = load_rows(planes, VALUES * LANES)
    size = long + wide
    per_size = 1.0 / (size + _LEAST_SIZE)
    store_symmetric(details, OUTER, outer(load_rows(planes, NORMAL * LANES)))
    store(details, (PER_SIZE, 0), per_size)
    store(details, (ADMITTED, 0), convert(wide > _LINE * long, np.float32))
    levels = (
        level(size, _SMALL),
        level(wide * per_size, _SLIGHT),
        level(thin * per_size, _FLAT),
        level(load(planes, (THICKNESS, 0)) * per_size, _FLAT),
    )
    is_filled = convert(size > 0.0, np.float32)
    per_filled = np.float32(1 / max(total(is_filled), 1))
    for index in range(PLANE_LEVELS):
        filled = levels[index] * is_filled
        store(details, (LEVELS + index, 0), filled)
        summary[index] = total(filled) * per_filled


@inline
def second_axis(planes: Array) -> Vector:
    """Of a group of own fits."""
    return cross(load_rows(planes, NORMAL * LANES), load_rows(planes, DIRECTION * LANES))


@inline
def _covariance(planes: Array) -> Symmetric:
    long, wide, thin = load_rows(planes, VALUES * LANES)
    covariance = add_scaled(zero_symmetric(), outer(load_rows(planes, DIRECTION * LANES)), long)
    covariance = add_scaled(covariance, outer(second_axis(planes)), wide)
    return add_scaled(covariance, outer(load_rows(planes, NORMAL * LANES)), thin)


@routine
def describe_outcome(
    sheet: Sheet, planes: Array, normal: Vector, support: Vector, inputs: Array
) -> None:
    """Lean each voter toward its `normal`, and fill `inputs`, (OUTCOME_INPUTS, LANES).

    `support` is the vote's three eigenvalues.
    """
    lean = outer(normal)
    store_symmetric(sheet.voters, LEAN, lean)
    for group in range(GROUPS):
        votes = load_symmetric(sheet.tallies[group], VOTES)
        present = np.float32(is_present(sheet, group))
        levels = (
            level(1.0 - inner(votes, lean), _ALIGNED) * present,
            level(1.0 - inner(votes, votes), _ALIGNED) * present,
            level(load(sheet.shares, (group, 0)), _SLIGHT),
        )
        store_rows(inputs, _OF_AN_OUTCOME * group * LANES, levels)

    position = load_rows(sheet.voters, POSITION * LANES)
    for group in range(OWN_GROUPS):
        own = planes[group]
        per_size = load(sheet.details, (group, PER_SIZE, 0))
        along = dot(load_rows(own, DIRECTION * LANES), normal)
        height = dot(minus(load_rows(own, CENTRE * LANES), position), normal)
        levels = (
            level(inner(_covariance(own), lean) * per_size, _FLAT),
            level(along * along, _FLAT),
            level(height * height * per_size, _FLAT),
        )
        store_rows(inputs, _OF_AN_OUTCOME * (GROUPS + group) * LANES, levels)
    store(inputs, (OUTCOME_INPUTS - 2, 0), level(support[0] - support[1], _SMALL))
    store(inputs, (OUTCOME_INPUTS - 1, 0), level(support[1] - support[2], _ALIGNED))
