"""Weighing the planes of each group against each other.

One hidden layer scores a pair of a point and a plane, and a plane's weight is 2 to the power of its
score. The layer's input is a sum of a plane's part, a point's part and the pair's part, so only the
last is computed for every pair.
"""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals.adaptive.ballot import CENTRE, GROUPS, NORMAL, OWN_GROUPS
from eigenframe.core.normals.adaptive.inputs import PAIR_INPUTS, Plane, Voter, pair_inputs
from eigenframe.core.normals.adaptive.levels import rectified, rough_exp2, rough_log2
from eigenframe.core.normals.adaptive.sheet import (
    ADMITTED,
    LEAN,
    LEVELS,
    OUTER,
    PER_SIZE,
    PLANE_LEVELS,
    POSITION,
    SPREAD,
    STRENGTH,
    TREND,
    UNITS,
    USABLE,
    VOTES,
    Sheet,
    is_present,
)
from eigenframe.core.simd.across import (
    bits,
    lane_numbers,
    largest,
    lowest_bit,
    total,
    without_lowest_bit,
)
from eigenframe.core.simd.lanes import LANES, Lanes, fma, maximum, splat, sqrt, where
from eigenframe.core.simd.memory import load, peek, store
from eigenframe.core.simd.vectors import (
    Vector,
    advanced,
    dot,
    in_every_lane,
    load_rows,
    minus,
    scaled,
)
from eigenframe.core.solver.packed import (
    Symmetric,
    add_scaled,
    load_symmetric,
    scaled_symmetric,
    store_symmetric,
    zero_symmetric,
)

ROUNDS = 2
_FIRST_BY_POINT = 1 | 1 << OWN_GROUPS
"""As bits: the finest own fits and the finest patches, which differ most from point to point."""
_LATER_BY_POINT = 3
"""After the first round, it is so many of the groups that had the greatest shares."""

OF_PAIR = 0
OF_PLANE = OF_PAIR + PAIR_INPUTS
BIAS = OF_PLANE + PLANE_LEVELS
OUTPUT = BIAS + 1
UNIT_SIZE = OUTPUT + 1
"""Where a hidden unit's weights stand in its row."""
ABSENT = -1e30
"""The score of a plane that may not vote."""
_LEAST_SPREAD = 1e-3


@inline
def groups_by_point(sheet: Sheet, round_: int) -> int:
    """As bits, the groups that each point weighs for itself.

    The others are weighed in the first round only, and only for the leaf's mean point.
    """
    if round_ == 0:
        return _FIRST_BY_POINT
    usable = load(sheet.voters, USABLE * LANES)
    greatest = splat(np.float32(-1))  # A group to a lane: its greatest share of any point's vote.
    for group in range(GROUPS):
        share = largest(where(usable > 0.0, load(sheet.shares, group * LANES), 0.0))
        greatest = where(lane_numbers() == group, share, greatest)
    chosen = 0
    for _ in range(_LATER_BY_POINT):
        group = lowest_bit(bits(greatest == largest(greatest)))
        chosen |= 1 << group
        greatest = where(lane_numbers() == group, -1.0, greatest)
    return chosen


@routine
def weigh_groups(sheet: Sheet, planes: Array, round_: int, units: Array, of_points: Array) -> None:
    """Fill `sheet.tallies`. A later round renews only those that it weighs by point, with trends.

    `units` is (GROUPS, UNITS, UNIT_SIZE), and `of_points`, (UNITS, LANES), the points' parts.
    """
    by_point = groups_by_point(sheet, round_)
    if round_ == 0:
        _weigh_for_leaf(sheet, planes, by_point, units, of_points)
    while by_point:
        group = lowest_bit(by_point)
        by_point = without_lowest_bit(by_point)
        admitted = bits(load(sheet.details, (group, ADMITTED, 0)) > 0.0)
        if not admitted:
            continue
        add_planes_parts(sheet.details[group], units[group], sheet.of_planes)
        top = _score_for_points(sheet, planes, group, admitted, units[group], of_points)
        centre = _tally_for_points(sheet, planes, group, admitted, top)
        if round_ > 0:
            _find_trend(sheet, planes, group, admitted, centre)


@inline
def _weigh_for_leaf(
    sheet: Sheet, planes: Array, by_point: int, units: Array, of_points: Array
) -> None:
    """Clear every tally, and fill those of the groups that are not weighed `by_point`."""
    lane_shares = usable_shares(sheet)
    leaf = mean_voter(sheet.voters, lane_shares)
    for unit in range(UNITS):
        sheet.of_leaf[unit] = total(load(of_points, unit * LANES) * lane_shares)
    for group in range(GROUPS):
        tally = sheet.tallies[group]
        store_symmetric(tally, VOTES, zero_symmetric())
        store(tally, STRENGTH * LANES, splat(np.float32(ABSENT)))
        store_symmetric(tally, TREND, zero_symmetric())
        if is_present(sheet, group) and not by_point & (1 << group):
            add_planes_parts(sheet.details[group], units[group], sheet.of_planes)
            _tally_for_leaf(sheet, planes, group, leaf, units[group])


@inline
def add_planes_parts(details: Array, units: Array, of_planes: Array) -> None:
    for unit in range(UNITS):
        part = splat(peek(units, unit * UNIT_SIZE + BIAS))
        for index in range(PLANE_LEVELS):
            weight = peek(units, unit * UNIT_SIZE + OF_PLANE + index)
            part = fma(load(details, (LEVELS + index) * LANES), weight, part)
        store(of_planes, unit * LANES, part)


@inline
def hidden_unit(units: Array, unit: int, inputs: tuple[Lanes, ...], parts: Lanes) -> Lanes:
    """`parts` is the sum of the plane's and the point's."""
    for index in range(PAIR_INPUTS):
        parts = fma(inputs[index], peek(units, unit * UNIT_SIZE + OF_PAIR + index), parts)
    return rectified(parts)


@inline
def _tally_for_leaf(sheet: Sheet, planes: Array, group: int, leaf: Voter, units: Array) -> None:
    """With a plane to a lane."""
    details = sheet.details[group]
    candidates = every_plane(planes[group], details)
    inputs = pair_inputs(leaf, candidates)
    scores = splat(np.float32(0))
    for unit in range(UNITS):
        parts = load(sheet.of_planes, unit * LANES) + peek(sheet.of_leaf, unit)
        output = peek(units, unit * UNIT_SIZE + OUTPUT)
        scores = fma(hidden_unit(units, unit, inputs, parts), output, scores)
    shares, strength = shares_of(scores, load(details, (ADMITTED, 0)))
    votes = _means(details, OUTER, shares), _means(details, OUTER + 3, shares)
    store_symmetric(sheet.tallies[group], VOTES, votes)
    store(sheet.tallies, (group, STRENGTH, 0), strength)


@inline
def shares_of(scores: Lanes, admitted: Lanes) -> tuple[Lanes, Lanes]:
    """With a plane to a lane: each one's share of the weight, and the logarithm of all of it."""
    top = largest(where(admitted > 0.0, scores, ABSENT))
    weights = where(admitted > 0.0, rough_exp2(scores - top), 0.0)
    weight = splat(total(weights))
    return weights / weight, rough_log2(weight) + top


@inline
def _score_for_points(
    sheet: Sheet, planes: Array, group: int, admitted: int, units: Array, of_points: Array
) -> Lanes:
    """With a point to a lane: fill `sheet.scores`, and return each point's highest."""
    voters = Voter(
        load_rows(sheet.voters, POSITION * LANES),
        load_symmetric(sheet.voters, SPREAD),
        load_symmetric(sheet.voters, LEAN),
    )
    top = splat(np.float32(ABSENT))
    while admitted:
        plane = lowest_bit(admitted)
        admitted = without_lowest_bit(admitted)
        inputs = pair_inputs(voters, _one_plane(planes[group], sheet.details[group], plane))
        score = splat(np.float32(0))
        for unit in range(UNITS):
            parts = load(of_points, unit * LANES) + peek(sheet.of_planes, unit * LANES + plane)
            output = peek(units, unit * UNIT_SIZE + OUTPUT)
            score = fma(hidden_unit(units, unit, inputs, parts), output, score)
        store(sheet.scores, plane * LANES, score)
        top = maximum(score, top)
    return top


@inline
def _tally_for_points(sheet: Sheet, planes: Array, group: int, admitted: int, top: Lanes) -> Vector:
    """Also returns the weighted mean of the planes' centres."""
    weight = splat(np.float32(0))
    centre = weight, weight, weight
    votes = zero_symmetric()
    while admitted:
        plane = lowest_bit(admitted)
        admitted = without_lowest_bit(admitted)
        say = rough_exp2(load(sheet.scores, plane * LANES) - top)
        weight += say
        centre = advanced(centre, in_every_lane(planes[group], CENTRE, plane), say)
        votes = add_scaled(votes, _matrix_of(sheet.details[group], OUTER, plane), say)
    per_weight = 1.0 / weight
    store_symmetric(sheet.tallies[group], VOTES, scaled_symmetric(votes, per_weight))
    store(sheet.tallies, (group, STRENGTH, 0), rough_log2(weight) + top)
    return scaled(centre, per_weight)


@inline
def _find_trend(sheet: Sheet, planes: Array, group: int, admitted: int, centre: Vector) -> None:
    """Regress the votes on the planes' places, and follow that from their `centre` to the point.

    On a curve, this removes the tilt that comes from planes that lie more to one side.
    """
    is_admitted = load(sheet.details, (group, ADMITTED, 0))
    count = total(is_admitted)
    middle = _means(planes[group], CENTRE, is_admitted / count)
    apart = minus(load_rows(planes[group], CENTRE * LANES), middle)
    spread = total(dot(apart, apart) * is_admitted) + _LEAST_SPREAD
    step = minus(load_rows(sheet.voters, POSITION * LANES), centre)
    # The step is shortened so that it never leaves the planes far behind.
    step = scaled(step, 1.0 / (spread * sqrt(fma(dot(step, step), count / spread, 1.0))))
    trend = zero_symmetric()
    while admitted:
        plane = lowest_bit(admitted)
        admitted = without_lowest_bit(admitted)
        leverage = dot(minus(in_every_lane(planes[group], CENTRE, plane), middle), step)
        trend = add_scaled(trend, _matrix_of(sheet.details[group], OUTER, plane), leverage)
    store_symmetric(sheet.tallies[group], TREND, trend)


@inline
def every_plane(planes: Array, details: Array) -> Plane:
    return Plane(
        load_rows(planes, CENTRE * LANES),
        load_rows(planes, NORMAL * LANES),
        load_symmetric(details, OUTER),
        load(details, PER_SIZE * LANES),
    )


@inline
def _one_plane(planes: Array, details: Array, lane: int) -> Plane:
    return Plane(
        in_every_lane(planes, CENTRE, lane),
        in_every_lane(planes, NORMAL, lane),
        _matrix_of(details, OUTER, lane),
        splat(peek(details, PER_SIZE * LANES + lane)),
    )


@inline
def usable_shares(sheet: Sheet) -> Lanes:
    """Equal shares of 1 for the lanes that get a normal."""
    usable = load(sheet.voters, USABLE * LANES)
    return usable / total(usable)


@inline
def mean_voter(voters: Array, shares: Lanes) -> Voter:
    return Voter(
        _means(voters, POSITION, shares),
        (_means(voters, SPREAD, shares), _means(voters, SPREAD + 3, shares)),
        (_means(voters, LEAN, shares), _means(voters, LEAN + 3, shares)),
    )


@inline
def _mean(rows: Array, row: int, shares: Lanes) -> Lanes:
    """The weighted mean of a row's lanes, in every lane."""
    return splat(total(load(rows, row * LANES) * shares))


@inline
def _means(rows: Array, first: int, shares: Lanes) -> Vector:
    return (
        _mean(rows, first, shares),
        _mean(rows, first + 1, shares),
        _mean(rows, first + 2, shares),
    )


@inline
def _matrix_of(rows: Array, first: int, lane: int) -> Symmetric:
    return in_every_lane(rows, first, lane), in_every_lane(rows, first + 3, lane)
