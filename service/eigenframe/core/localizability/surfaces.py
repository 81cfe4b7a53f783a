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
_SURE = np.radians(3)
"""A normal that is less certain than this is in doubt."""
_FREE = 0.02
"""The score under which a shift is free enough for the scan to be of a pipe."""
_MEDIAN_OF = 1 << 20
"""An even sample of about this many is enough for the median uncertainty."""


@serial_blas()
def fitted_surfaces(cloud: Cloud, planar: bool) -> tuple[Surfaces, int]:
    """With the number of missing points."""
    fitted = normals.run(cloud, FITTING)
    if planar:
        return Surfaces(cloud.points, fitted.normals, _surer_normals(fitted)), fitted.missing
    surfaces = Surfaces(cloud.points, fitted.normals, fitted.status == Status.OK.value)
    doubtful = surfaces.used & (np.asarray(fitted.uncertainty) > _SURE)
    look_again(surfaces, doubtful, shifts_by_normals(surfaces).directions[0])
    shifts = shifts_by_normals(surfaces)
    if shifts.scores[0] < _FREE and (pipe := find_pipe(surfaces, shifts.directions[0])):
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


def _surer_normals(fitted: Normals) -> Array:
    """(N,) which points of a planar scan take part: all but the doubtful, and at least half."""
    uncertainty = np.asarray(fitted.uncertainty)
    sure: Array = fitted.status == Status.OK.value
    if sure.any():
        checkpoint()
        sample = uncertainty[sure][:: len(sure) // _MEDIAN_OF + 1]
        sure &= uncertainty <= max(_SURE, np.median(sample))
    return sure
