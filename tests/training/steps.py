"""The product's own steps of the vote, run over a batch of leaves, and the slopes of its weighing.

A batch's arrays are those of one leaf with a further first axis.
"""

import numba
import numpy as np

from eigenframe.core.normals.adaptive.ballot import GROUPS, Ballot
from eigenframe.core.normals.adaptive.inputs import (
    PAIR_INPUTS,
    Voter,
    describe_ballot,
    describe_outcome,
    pair_inputs,
)
from eigenframe.core.normals.adaptive.sheet import (
    ADMITTED,
    LEAN,
    LEVELS,
    OUTER,
    PLANE_LEVELS,
    POSITION,
    SPREAD,
    STRENGTH,
    UNITS,
    VOTES,
    Sheet,
    is_present,
)
from eigenframe.core.normals.adaptive.vote import vote
from eigenframe.core.normals.adaptive.weighing import (
    BIAS,
    OF_PAIR,
    OF_PLANE,
    OUTPUT,
    add_planes_parts,
    every_plane,
    groups_by_point,
    hidden_unit,
    mean_voter,
    shares_of,
    usable_shares,
    weigh_groups,
)
from eigenframe.core.simd.across import lane_numbers, total
from eigenframe.core.simd.lanes import LANES, convert, fma, splat, where
from eigenframe.core.simd.memory import load, peek, store
from eigenframe.core.simd.vectors import in_every_lane, load_rows, store_rows
from eigenframe.core.solver.closed_form import decompose_roughly
from eigenframe.core.solver.packed import load_symmetric

_ENTRIES = 6
_compiled = numba.njit(error_model="numpy", _nrt=False)


@_compiled
def _sheet_of(sheets, leaf):
    details, voters, tallies, shares, of_planes, of_leaf, scores = sheets
    return Sheet(
        details[leaf], voters[leaf], tallies[leaf], shares[leaf], of_planes, of_leaf, scores
    )


@_compiled
def describe_ballots(sheets, planes, points, summaries, inputs):
    for leaf in range(len(planes)):
        sheet = _sheet_of(sheets, leaf)
        describe_ballot(sheet, planes[leaf], points[leaf], summaries[leaf], inputs[leaf])


@_compiled
def describe_outcomes(sheets, planes, normals, support, inputs):
    for leaf in range(len(planes)):
        vectors = load_rows(normals[leaf], 0), load_rows(support[leaf], 0)
        describe_outcome(_sheet_of(sheets, leaf), planes[leaf], *vectors, inputs[leaf])


@_compiled
def weigh(sheets, planes, round_, units, of_points, by_point):
    """Also fills `by_point`, (leaves,), with each leaf's `groups_by_point`."""
    for leaf in range(len(planes)):
        by_point[leaf] = groups_by_point(_sheet_of(sheets, leaf), round_)
        weigh_groups(_sheet_of(sheets, leaf), planes[leaf], round_, units, of_points[leaf])


@_compiled
def decompose(votes, values, axes):
    """(leaves, 6, LANES) into (leaves, 3, LANES) and (leaves, 3, 3, LANES)."""
    for leaf in range(len(votes)):
        eigenvalues, vectors = decompose_roughly(load_symmetric(votes[leaf], 0))
        store_rows(values[leaf], 0, eigenvalues)
        for axis in range(3):
            store_rows(axes[leaf, axis], 0, vectors[axis])


@_compiled
def vote_as_the_product(planes, points, weights, sheet, layers, normals, verdicts):
    for leaf in range(len(planes)):
        normal = vote(Ballot(planes[leaf], points[leaf]), weights, sheet, layers)
        store_rows(normals[leaf], 0, normal)
        for row in range(verdicts.shape[1]):
            store(verdicts, (leaf, row, 0), load(layers.outputs, (row, 0)))


@_compiled
def weigh_backward(sheets, planes, round_, units, of_points, to_tallies, to_units, to_points):
    """Add the loss's slopes to `to_units`, (*units.shape, LANES), and to `to_points`.

    Both ways of weighing are one here: a voter is the mean of some of a leaf's points.
    """
    for leaf in range(len(planes)):
        sheet = _sheet_of(sheets, leaf)
        by_point = groups_by_point(sheet, round_)
        for group in range(GROUPS):
            if not is_present(sheet, group) or (round_ > 0 and not by_point & (1 << group)):
                continue
            add_planes_parts(sheet.details[group], units[group], sheet.of_planes)
            given = planes[leaf, group], units[group], of_points[leaf], to_tallies[leaf, group]
            slopes = to_units[group], to_points[leaf]
            if not by_point & (1 << group):
                shares = usable_shares(sheet)
                voter = mean_voter(sheet.voters, shares)
                _backward(sheet, group, voter, shares, splat(np.float32(1)), given, slopes)
                continue
            for lane in range(LANES):
                alone = convert(lane_numbers() == lane, np.float32)
                _backward(sheet, group, _one_voter(sheet.voters, lane), alone, alone, given, slopes)


@_compiled
def _one_voter(voters, lane):
    return Voter(
        in_every_lane(voters, POSITION, lane),
        (in_every_lane(voters, SPREAD, lane), in_every_lane(voters, SPREAD + 3, lane)),
        (in_every_lane(voters, LEAN, lane), in_every_lane(voters, LEAN + 3, lane)),
    )


@numba.njit(error_model="numpy", _nrt=False, forceinline=True)
def _backward(sheet, group, voter, shares, served, given, slopes):
    """For the voter made of these `shares` of the points, whose tally the `served` lanes got."""
    planes, units, of_points, to_tally = given
    to_units, to_points = slopes
    details = sheet.details[group]
    inputs = pair_inputs(voter, every_plane(planes, details))
    hidden = sheet.scores
    scores = splat(np.float32(0))
    for unit in range(UNITS):
        parts = load(sheet.of_planes, (unit, 0)) + total(load(of_points, (unit, 0)) * shares)
        store(hidden, (unit, 0), hidden_unit(units, unit, inputs, parts))
        scores = fma(load(hidden, (unit, 0)), peek(units, (unit, OUTPUT)), scores)
    weights, _ = shares_of(scores, load(details, (ADMITTED, 0)))

    # A plane's weight matters by how far its vote is from the mean vote.
    to_weights = splat(np.float32(0))
    for entry in range(_ENTRIES):
        to_entry = total(load(to_tally, (VOTES + entry, 0)) * served)
        to_weights = fma(load(details, (OUTER + entry, 0)), to_entry, to_weights)
    to_strength = total(load(to_tally, (STRENGTH, 0)) * served)
    to_scores = weights * ((to_weights - total(to_weights * weights)) * np.log(2) + to_strength)

    for unit in range(UNITS):
        value = load(hidden, (unit, 0))
        _add(to_units, (unit, OUTPUT, 0), to_scores * value)
        slope = where(value > 0.0, to_scores * peek(units, (unit, OUTPUT)), 0.0)
        _add(to_units, (unit, BIAS, 0), slope)
        for index in range(PAIR_INPUTS):
            _add(to_units, (unit, OF_PAIR + index, 0), slope * inputs[index])
        for index in range(PLANE_LEVELS):
            _add(to_units, (unit, OF_PLANE + index, 0), slope * load(details, (LEVELS + index, 0)))
        _add(to_points, (unit, 0), shares * total(slope))


@numba.njit(error_model="numpy", _nrt=False, forceinline=True)
def _add(array, index, lanes):
    store(array, index, load(array, index) + lanes)
