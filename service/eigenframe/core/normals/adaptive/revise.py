"""Replacing the fits of a span of points with the result of their vote."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.jit import inline, kernel
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.normals.adaptive.ballot import (
    GROUPS,
    OWN_GROUPS,
    Ballot,
    empty_ballot,
    fill_ballot,
)
from eigenframe.core.normals.adaptive.levels import rough_exp2
from eigenframe.core.normals.adaptive.patches import Patches
from eigenframe.core.normals.adaptive.sheet import ADMITTED, Sheet, empty_sheet, is_present
from eigenframe.core.normals.adaptive.vote import Layers, empty_layers, vote
from eigenframe.core.normals.adaptive.weights import (
    DOUBT,
    SCATTER,
    SURFACE,
    WIRE,
    Weights,
    load_weights,
)
from eigenframe.core.normals.fits import Fits
from eigenframe.core.normals.orientation import Facing, face
from eigenframe.core.normals.staging import new_staging, put_numbers, put_vectors
from eigenframe.core.points import load_points
from eigenframe.core.simd.lanes import LANES, Lanes, convert, maximum, minimum, splat, where
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import converted, scaled

_RIGHT_ANGLE_OCTAVES = np.pi / 2 - 1
"""The power for which `rough_exp2` gives a right angle."""


class Election(NamedTuple):
    """What the votes of all the spans of a cloud share."""

    tree: Tree
    patches: Patches
    facing: Facing
    uncertainty: Array
    """(N,) to be filled, or with no rows."""


class _Scratch(NamedTuple):
    ballot: Ballot
    sheet: Sheet
    layers: Layers
    staging: Array


def revise(election: Election, fits: Fits, span: tuple[int, int], own_fits: Array) -> None:
    """Replace the normals and status of the span's points, whose leaves have these `own_fits`."""
    scratch = _Scratch(empty_ballot(), empty_sheet(), empty_layers(), new_staging())
    _revise(election, load_weights(), fits.normals, fits.status, span[0], own_fits, scratch)


@kernel
def _revise(
    election: Election,
    weights: Weights,
    normals: Array,
    status: Array,
    start: int,
    own_fits: Array,
    scratch: _Scratch,
) -> None:
    tree, patches, facing, uncertainty = election
    ballot, sheet, layers, staging = scratch
    for leaf in range(len(own_fits)):
        first = start + leaf * LANES
        lanes = fill_ballot(ballot, tree, first, own_fits[leaf], patches)
        if not lanes:
            continue
        normal = vote(ballot, weights, sheet, layers)
        verdict, if_normal = _judge(sheet, layers.outputs)
        rows = tree.rows[first:]
        points = converted(load_points(tree.coordinates, first), np.float64)
        put_vectors(normals, scaled(face(normal, points, facing), if_normal), rows, lanes, staging)
        put_numbers(status, verdict, rows, lanes, staging)
        if len(uncertainty):
            radians = rough_exp2(minimum(load(layers.outputs, DOUBT * LANES), _RIGHT_ANGLE_OCTAVES))
            put_numbers(uncertainty, convert(radians, np.float64) * if_normal, rows, lanes, staging)


@inline
def _judge(sheet: Sheet, verdict: Array) -> tuple[Lanes, Lanes]:
    """Each lane's status, and a factor that is 1 where it has a normal and NaN where it has none.

    A point with collinear neighbours gets a normal only if it is found to lie on a surface.
    """
    wire, scatter = load(verdict, WIRE * LANES), load(verdict, SCATTER * LANES)
    on_surface = load(verdict, SURFACE * LANES) >= maximum(wire, scatter)
    has_planes = False
    for group in range(GROUPS):
        has_planes |= is_present(sheet, group)
    on_surface &= splat(np.float32(has_planes)) > 0.0
    has_own_plane = load(sheet.details, (OWN_GROUPS - 1, ADMITTED, 0)) > 0.0
    flag = where(has_own_plane & (scatter > wire), Status.SCATTERED.value, Status.LINE_LIKE.value)
    return where(on_surface, Status.OK.value, flag), where(on_surface | has_own_plane, 1.0, np.nan)
