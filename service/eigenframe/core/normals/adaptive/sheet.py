"""The working memory of one leaf's vote. Every array is float32, with rows of LANES."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline
from eigenframe.core.normals.adaptive.ballot import GROUPS
from eigenframe.core.points import rows_of_lanes
from eigenframe.core.simd.across import bits
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import load

PLANE_LEVELS = 4
UNITS = 8
"""Of the hidden layer that scores a pair of a point and a plane."""

OUTER, PER_SIZE, ADMITTED, LEVELS, DETAIL_ROWS = 0, 6, 7, 8, 8 + PLANE_LEVELS
"""Of a plane: its normal's outer product, 1 / its size, 1 if it may vote, and its inputs."""
POSITION, SPREAD, LEAN, USABLE, VOTER_ROWS = 0, 3, 9, 15, 16
"""Of a point: the fields of an `inputs.Voter`, and 1 if the lane gets a normal."""
VOTES, STRENGTH, TREND, TALLY_ROWS = 0, 6, 7, 13
"""Of one group, for a point: the weighted mean of the planes' outer products, the logarithm of
their total weight, and how that mean would change if the planes were centred on the point."""


class Sheet(NamedTuple):
    details: Array
    """(GROUPS, DETAIL_ROWS, LANES), a plane to a lane."""
    voters: Array
    """(VOTER_ROWS, LANES), a point to a lane."""
    tallies: Array
    """(GROUPS, TALLY_ROWS, LANES), a point to a lane."""
    shares: Array
    """(GROUPS, LANES): each group's share of each point's vote."""
    of_planes: Array
    """(UNITS, LANES): what the planes of one group add to the hidden units by themselves."""
    of_leaf: Array
    """(UNITS,): what the mean point adds to them."""
    scores: Array
    """(LANES, LANES): of each plane of one group, for each point."""


def empty_sheet() -> Sheet:
    return Sheet(
        details=rows_of_lanes(GROUPS, DETAIL_ROWS),
        voters=rows_of_lanes(VOTER_ROWS),
        tallies=rows_of_lanes(GROUPS, TALLY_ROWS),
        shares=rows_of_lanes(GROUPS),
        of_planes=rows_of_lanes(UNITS),
        of_leaf=np.empty(UNITS, np.float32),
        scores=rows_of_lanes(LANES),
    )


@inline
def is_present(sheet: Sheet, group: int) -> bool:
    """Whether any plane of the group may vote."""
    return bool(bits(load(sheet.details, (group, ADMITTED, 0)) > 0.0))
