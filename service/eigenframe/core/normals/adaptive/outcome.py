"""From a ballot to its points' rows of the result."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Status
from eigenframe.core.jit import inline, routine
from eigenframe.core.normals.adaptive.ballot import DIRECTION, GROUPS, Ballot, empty_ballot
from eigenframe.core.normals.adaptive.levels import rough_exp2
from eigenframe.core.normals.adaptive.sheet import ADMITTED, Sheet, empty_sheet, is_present
from eigenframe.core.normals.adaptive.vote import Layers, empty_layers, vote
from eigenframe.core.normals.adaptive.weights import DOUBT, SCATTER, SURFACE, WIRE, Weights
from eigenframe.core.normals.orientation import Facing, face
from eigenframe.core.normals.own_fits import WIDEST
from eigenframe.core.normals.staging import new_staging, put_numbers, put_vectors
from eigenframe.core.simd.lanes import LANES, Lanes, magnitude, maximum, minimum, splat, where
from eigenframe.core.simd.memory import load
from eigenframe.core.simd.vectors import Vector, converted, dot, load_rows, scaled

_RIGHT_ANGLE_POWER = np.pi / 2 - 1
"""The power for which `rough_exp2` gives a right angle."""
_SHALLOWEST_RAY = np.radians(0.5)


class Results(NamedTuple):
    """What the vote writes, as in `Normals`. An uncertainty that was not asked for has no rows."""

    normals: Array
    status: Array
    uncertainty: Array
    facing: Facing


class Decision(NamedTuple):
    """For each lane. The normal and its uncertainty are float32, and NaN where there is none."""

    normal: Vector
    status: Lanes
    uncertainty: Lanes


class Booth(NamedTuple):
    """All the memory that one thread needs to vote."""

    ballot: Ballot
    sheet: Sheet
    layers: Layers
    staging: Array


def empty_booth() -> Booth:
    return Booth(empty_ballot(), empty_sheet(), empty_layers(), new_staging())


@routine
def decide(booth: Booth, weights: Weights) -> Decision:
    """Vote on the booth's ballot."""
    ballot, sheet, layers, _ = booth
    normal = vote(ballot, weights, sheet, layers)
    uncertainty = rough_exp2(minimum(load(layers.outputs, DOUBT * LANES), _RIGHT_ANGLE_POWER))
    line = load_rows(ballot.planes[WIDEST], DIRECTION * LANES)
    line_pierces = magnitude(dot(normal, line)) > _SHALLOWEST_RAY + uncertainty
    status, if_normal = _judge(sheet, layers.outputs, line_pierces)
    return Decision(scaled(normal, if_normal), status, uncertainty * if_normal)


@routine
def write_decision(
    results: Results, decision: Decision, points: Vector, rows: Array, lanes: int, staging: Array
) -> None:
    """Write the `lanes` to their `rows`, facing as they should from the float64 `points`."""
    normal = face(converted(decision.normal, np.float64), points, results.facing)
    put_vectors(results.normals, normal, rows, lanes, staging)
    put_numbers(results.status, decision.status, rows, lanes, staging)
    if len(results.uncertainty):
        put_numbers(results.uncertainty, decision.uncertainty, rows, lanes, staging)


@inline
def _judge(sheet: Sheet, verdict: Array, line_pierces: Lanes) -> tuple[Lanes, Lanes]:
    """Each lane's status, and a factor that is 1 where it has a normal and NaN where it has none.

    A point with collinear neighbours gets a normal only if their line pierces a surface, as the
    repeated returns along one ray do. A line that lies in its plane would lie in any other too.
    """
    wire, scatter = load(verdict, WIRE * LANES), load(verdict, SCATTER * LANES)
    on_surface = load(verdict, SURFACE * LANES) >= maximum(wire, scatter)
    has_planes = False
    for group in range(GROUPS):
        has_planes |= is_present(sheet, group)
    on_surface &= splat(np.float32(has_planes)) > 0.0
    has_own_plane = load(sheet.details, (WIDEST, ADMITTED, 0)) > 0.0
    on_surface &= has_own_plane | line_pierces
    flag = where(has_own_plane & (scatter > wire), Status.SCATTERED.value, Status.LINE_LIKE.value)
    if_normal = where(on_surface | has_own_plane, splat(np.float32(1)), np.nan)
    return where(on_surface, Status.OK.value, flag), if_normal
