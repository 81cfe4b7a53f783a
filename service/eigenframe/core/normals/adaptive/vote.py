"""One leaf's vote: rounds of weighing the planes, each better informed than the one before.

A plane votes with the outer product of its normal, so signs do not matter, and the result is the
leading axis of the weighted sum. The network only sets the weights.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals.adaptive.ballot import DIRECTION, GROUPS, OWN_GROUPS, Ballot
from eigenframe.core.normals.adaptive.inputs import (
    LEAF_INPUTS,
    OUTCOME_INPUTS,
    POINT_INPUTS,
    describe_ballot,
    describe_outcome,
    second_axis,
)
from eigenframe.core.normals.adaptive.levels import rectified, rough_exp2
from eigenframe.core.normals.adaptive.sheet import (
    ADMITTED,
    STRENGTH,
    TREND,
    VOTES,
    Sheet,
    is_present,
)
from eigenframe.core.normals.adaptive.weighing import ABSENT, ROUNDS, weigh_groups
from eigenframe.core.normals.adaptive.weights import (
    ACROSS_LINE,
    AGAINST,
    BLOCK,
    FOR,
    SECOND_AXIS,
    STATE,
    Weights,
)
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.simd.lanes import LANES, PART, Lanes, fma, maximum, minimum, splat, splat_part
from eigenframe.core.simd.memory import load, load_part, peek, store
from eigenframe.core.simd.vectors import Vector, load_rows, plus, scaled
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.solver.packed import (
    Symmetric,
    add_scaled,
    load_symmetric,
    outer,
    store_symmetric,
    zero_symmetric,
)

LOUDEST = 4.0
"""No objection or further axis has over 2 to this power times the say of all the planes."""


class Layers(NamedTuple):
    """The network's working memory, with rows of LANES and a point to a lane."""

    summary: Array
    """(LEAF_INPUTS,)"""
    inputs: Array
    state: Array
    outputs: Array
    """Of the latest layer. After `vote`, they are the verdict."""


def empty_layers() -> Layers:
    return Layers(
        summary=np.empty(LEAF_INPUTS, np.float32),
        inputs=rows_of_lanes(max(POINT_INPUTS, OUTCOME_INPUTS)),
        state=rows_of_lanes(STATE),
        outputs=rows_of_lanes(STATE),
    )


@inline
def vote(ballot: Ballot, weights: Weights, sheet: Sheet, layers: Layers) -> Vector:
    """Each lane's normal. Leaves the verdict in `layers.outputs`."""
    planes = ballot.planes
    summary, inputs, state, outputs = layers
    describe_ballot(sheet, planes, ballot.points, summary, inputs)
    _start_state(weights, layers)
    for round_ in range(ROUNDS):
        _apply(weights.point[round_], state, outputs)
        weigh_groups(sheet, planes, round_, weights.units[round_], outputs)
        _apply(weights.say[round_], state, outputs)
        normal, support = _elect(sheet, planes, outputs)
        describe_outcome(sheet, planes, normal, support, inputs)
        _learn(weights.outcome[round_], layers)

    _apply(weights.trend, state, outputs)
    _follow_trends(sheet.tallies, outputs)
    _apply(weights.say[ROUNDS], state, outputs)
    elected, _ = _elect(sheet, planes, outputs)
    _apply(weights.verdict, state, outputs)
    return elected


@routine
def _apply(layer: Array, inputs: Array, outputs: Array) -> None:
    """A linear layer, (inputs + 1, outputs). Summing a block of outputs at once hides latency."""
    count = len(layer) - 1
    width = layer.shape[1]
    for lane in range(0, LANES, PART):
        for first in range(0, width, BLOCK):
            zero = splat_part(np.float32(0))
            sums: tuple[Lanes, ...] = zero, zero, zero, zero, zero, zero, zero, zero
            sums = _add_input(sums, splat_part(np.float32(1)), layer, count * width + first)
            for index in range(count):
                value = load_part(inputs, index * LANES + lane)
                sums = _add_input(sums, value, layer, index * width + first)
            for output in range(BLOCK):
                store(outputs, (first + output) * LANES + lane, sums[output])


@inline
def _add_input(sums: tuple[Lanes, ...], value: Lanes, layer: Array, at: int) -> tuple[Lanes, ...]:
    return (
        fma(value, peek(layer, at), sums[0]),
        fma(value, peek(layer, at + 1), sums[1]),
        fma(value, peek(layer, at + 2), sums[2]),
        fma(value, peek(layer, at + 3), sums[3]),
        fma(value, peek(layer, at + 4), sums[4]),
        fma(value, peek(layer, at + 5), sums[5]),
        fma(value, peek(layer, at + 6), sums[6]),
        fma(value, peek(layer, at + 7), sums[7]),
    )


@inline
def _start_state(weights: Weights, layers: Layers) -> None:
    """The leaf's part is the same for all its points, so there the lanes are the outputs."""
    summary, inputs, state, outputs = layers
    _apply(weights.first, inputs, state)
    for first in range(0, STATE, LANES):
        of_leaf = splat(np.float32(0))
        for index in range(LEAF_INPUTS):
            of_leaf = fma(load(weights.leaf, index * STATE + first), peek(summary, index), of_leaf)
        store(outputs, first, of_leaf)
    for row in range(STATE):
        store(state, row * LANES, rectified(load(state, row * LANES) + peek(outputs, row)))


@inline
def _learn(layer: Array, layers: Layers) -> None:
    """Add to the state what the layer makes of the inputs, rectified."""
    _, inputs, state, outputs = layers
    _apply(layer, inputs, outputs)
    for at in range(0, STATE * LANES, LANES):
        store(state, at, load(state, at) + rectified(load(outputs, at)))


@inline
def _follow_trends(tallies: Array, reaches: Array) -> None:
    for group in range(GROUPS):
        tally = tallies[group]
        votes, trend = load_symmetric(tally, VOTES), load_symmetric(tally, TREND)
        store_symmetric(tally, VOTES, add_scaled(votes, trend, load(reaches, group * LANES)))


@routine
def _elect(sheet: Sheet, planes: Array, says: Array) -> tuple[Vector, Vector]:
    """The leading axis of the combined votes, and their eigenvalues as shares of 1."""
    _share_out(sheet, says)
    values, axes = decompose_roughly(_combine(sheet, planes, says))
    return axes[0], scaled(values, 1.0 / (values[0] + values[1] + values[2]))


@inline
def _share_out(sheet: Sheet, says: Array) -> None:
    """Each group's share follows the weight of its planes, raised or lowered by its say."""
    shares = sheet.shares
    top = splat(np.float32(ABSENT))
    for group in range(GROUPS):
        score = load(sheet.tallies, (group, STRENGTH, 0)) + load(says, (FOR + group) * LANES)
        store(shares, group * LANES, score)
        top = maximum(score, top)
    weight = splat(np.float32(0))
    for at in range(0, GROUPS * LANES, LANES):
        store(shares, at, rough_exp2(load(shares, at) - top))
        weight += load(shares, at)
    per_weight = 1.0 / weight
    for at in range(0, GROUPS * LANES, LANES):
        store(shares, at, load(shares, at) * per_weight)


@inline
def _combine(sheet: Sheet, planes: Array, says: Array) -> Symmetric:
    """The votes of all the groups, with three more kinds that mend a lone scan line.

    AGAINST      The normal is at right angles to a group's, as a wall's is to the floor's.
    ACROSS_LINE  It is at right angles to the line of an own fit.
    SECOND_AXIS  It is an own fit's second axis, along which range noise spreads a scan line.

    A vote for all that is at right angles to v is the identity less v's outer product.
    """
    votes = zero_symmetric()
    identities = splat(np.float32(0))
    for group in range(GROUPS):
        against = _say(says, AGAINST + group) * np.float32(is_present(sheet, group))
        net = load(sheet.shares, group * LANES) - against
        votes = add_scaled(votes, load_symmetric(sheet.tallies[group], VOTES), net)
        identities += against
    for group in range(OWN_GROUPS):
        admitted = load(sheet.details, (group, ADMITTED, 0))
        across = _say(says, ACROSS_LINE + group) * admitted
        second = _say(says, SECOND_AXIS + group) * admitted
        votes = add_scaled(votes, outer(load_rows(planes[group], DIRECTION * LANES)), -1.0 * across)
        votes = add_scaled(votes, outer(second_axis(planes[group])), second)
        identities += across
    return plus(votes[0], (identities, identities, identities)), votes[1]


@inline
def _say(says: Array, row: int) -> Lanes:
    return rough_exp2(minimum(load(says, row * LANES), LOUDEST))
