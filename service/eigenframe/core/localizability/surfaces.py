"""The normals that take part: the caller's own, or fitted ones with their errors taken out."""

import numpy as np

from eigenframe.contract import Array, Cloud, Status
from eigenframe.contract.analyses.normals import Normals, NormalsOptions
from eigenframe.core import normals
from eigenframe.core.blas import serial_blas
from eigenframe.core.localizability.motions import Surfaces, shifts_by_normals
from eigenframe.core.localizability.pipes import face_axis, find_pipe
from eigenframe.core.localizability.second_look import look_again
from eigenframe.core.points import MAX_COORDINATE, usable_points
from eigenframe.core.pool import checkpoint, steps

FITTING = NormalsOptions(orient="none", outputs=["uncertainty"])
_FEW_POINTS = 256
_AMONG_FEW = NormalsOptions(k=8, orient="none", outputs=())
"""Most planes in the default's vote would span all of so few points, and flatten their corners."""
_WIDEST_VOTE = 4096
_ONE_PLANE = 0.05
"""Up to so many points, the vote can take a narrow tunnel for one plane, with two low scores."""
_FIRMLY_HELD = 0.2
"""Errors alone give a shift under half of this score, and a look would only blur real curves."""
_SQUASH = 5.0
"""With much more, a row of trees would become a wall."""
_NEARLY_FREE = 0.02
_HARD_SQUASH = 12.0
"""For a shift that is nearly free. Far along a passage, rings of points lie metres apart."""
_SURE = np.radians(3)
"""A planar scan's less certain normals are left out: their errors would pass for structure."""
_MEDIAN_OF = 1 << 20
"""An even sample of about this many is enough for the median uncertainty."""


@serial_blas()
def fitted_surfaces(cloud: Cloud, planar: bool) -> tuple[Surfaces, int]:
    """With the number of missing points."""
    fitted = normals.run(cloud, FITTING)
    if planar:
        return Surfaces(cloud.points, fitted.normals, _surer_normals(fitted)), fitted.missing
    surfaces = _sound_surfaces(cloud, fitted)
    shifts = shifts_by_normals(surfaces)
    may_be_flattened = fitted.count <= _WIDEST_VOTE and shifts.scores[1] < _ONE_PLANE
    if fitted.count <= _FEW_POINTS or may_be_flattened:
        surfaces = _sound_surfaces(cloud, normals.run(cloud, _AMONG_FEW))
        shifts = shifts_by_normals(surfaces)
    if shifts.scores[0] < _FIRMLY_HELD:
        look_again(surfaces, shifts.directions[0], _SQUASH)
        shifts = shifts_by_normals(surfaces)
    if shifts.scores[0] < _NEARLY_FREE:
        look_again(surfaces, shifts.directions[0], _HARD_SQUASH)
        if pipe := find_pipe(surfaces, shifts.directions[0]):
            face_axis(surfaces, pipe)
    return surfaces, fitted.missing


def given_surfaces(cloud: Cloud, given: Array, planar: bool) -> tuple[Surfaces, int]:
    """With the number of missing points. Of a planar scan's normals, only x and y count."""
    present = usable_points(cloud)
    used = np.zeros(len(cloud), bool)
    for some in steps(present.used):
        in_range = np.abs(present.coordinates[:, some]).max(axis=0) < MAX_COORDINATE
        used[present.rows[some]] = in_range
    units = np.empty(given.shape)
    for some in steps(len(cloud)):
        vectors = units[some]
        vectors[:] = given[some]
        if planar:
            vectors[:, 2] = 0
        with np.errstate(all="ignore"):
            lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
            vectors /= lengths[:, None]
        used[some] &= (lengths > 0) & (lengths < np.inf)
    return Surfaces(cloud.points, units, used), len(cloud) - present.used


def _sound_surfaces(cloud: Cloud, fitted: Normals) -> Surfaces:
    return Surfaces(cloud.points, fitted.normals, fitted.status == Status.OK.value)


def _surer_normals(fitted: Normals) -> Array:
    """(N,) which points of a planar scan take part: all but the doubtful, and at least half."""
    uncertainty = np.asarray(fitted.uncertainty)
    sure: Array = fitted.status == Status.OK.value
    if sure.any():
        checkpoint()
        sample = uncertainty[sure][:: len(sure) // _MEDIAN_OF + 1]
        sure &= uncertainty <= max(_SURE, np.median(sample))
    return sure
