"""The vote for a cloud in no order: a leaf of its k-d tree to a ballot."""

from collections.abc import Callable
from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel, routine
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.normals.adaptive.ballot import (
    CELL_SIZES,
    OWN_GROUPS,
    Ballot,
    close_ballot,
    enter_patch,
    open_ballot,
    spread_lanes,
)
from eigenframe.core.normals.adaptive.outcome import (
    Booth,
    Results,
    decide,
    empty_booth,
    write_decision,
)
from eigenframe.core.normals.adaptive.patches import PATCH_CELLS, Patches, fit_patches
from eigenframe.core.normals.adaptive.weights import Weights, load_weights
from eigenframe.core.normals.fits import Fits
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.points import load_points
from eigenframe.core.simd.across import bits, lane_numbers
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import peek
from eigenframe.core.simd.vectors import converted, row


def voting(
    tree: Tree, facing: Facing, uncertainty: Array
) -> Callable[[Fits, tuple[int, int], Array], None]:
    """Fit the patches. Returns the `revise` with which `fit_all` puts each span to the vote."""
    patches = fit_patches(tree)
    weights = load_weights("tree")

    def revise(fits: Fits, span: tuple[int, int], own_fits: Array) -> None:
        results = Results(fits.normals, fits.status, uncertainty, facing)
        _vote_on_leaves(tree, span[0], own_fits, patches, weights, empty_booth(), results)

    return revise


@kernel
def _vote_on_leaves(
    tree: Tree,
    start: int,
    own_fits: Array,
    patches: Patches,
    weights: Weights,
    booth: Booth,
    results: Results,
) -> None:
    for leaf in range(len(own_fits)):
        first = start + leaf * LANES
        lanes = fill_ballot(booth.ballot, tree, first, own_fits[leaf], patches)
        if lanes:
            points = converted(load_points(tree.coordinates, first), np.float64)
            decision = decide(booth, weights)
            write_decision(results, decision, points, tree.rows[first:], lanes, booth.staging)


@routine
def fill_ballot(ballot: Ballot, tree: Tree, first: int, own: Array, patches: Patches) -> int:
    """For the leaf that starts at point `first`. Returns, as bits, the lanes that get a vote.

    Its patches are those around its cell at each scale. Where it holds several, they take turns.
    """
    lanes = spread_lanes(own) & bits(lane_numbers() < tree.used - first)
    if not lanes:
        return 0
    points = converted(load_points(tree.coordinates, first), np.float64)
    origin, per_unit = open_ballot(ballot, points, own, lanes)
    for scale in range(len(patches.firsts) - 1):
        planes = ballot.planes[OWN_GROUPS + scale]
        cells_in_leaf = max(LANES // CELL_SIZES[scale], 1)
        # The last few points of a cloud are in no cell, and borrow the last ones.
        last_cell = patches.firsts[scale + 1] - cells_in_leaf
        first_cell = min(patches.firsts[scale] + first // CELL_SIZES[scale], last_cell)
        listed_count = PATCH_CELLS // cells_in_leaf
        for turn in range(cells_in_leaf):
            for index in range(listed_count):
                listed = peek(patches.nearby, (first_cell + turn, index))
                if listed >= 0:
                    patch: Any = np.uint32(listed)  # This spares a test for negative indices.
                    centre = row(patches.centres, patch)
                    lane = turn * listed_count + index
                    enter_patch(planes, lane, centre, patches.fitted[patch], origin)
    return close_ballot(ballot, per_unit)
