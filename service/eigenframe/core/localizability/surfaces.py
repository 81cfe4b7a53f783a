"""The normals that take part: the caller's own, or the surer of those that are fitted."""

import numpy as np

from eigenframe.contract import Array, Cloud, Status
from eigenframe.contract.analyses.normals import Normals, NormalsOptions
from eigenframe.core import normals
from eigenframe.core.localizability.motions import Surfaces
from eigenframe.core.points import MAX_COORDINATE, usable_points
from eigenframe.core.pool import checkpoint, steps

FITTING = NormalsOptions(orient="none", outputs=["uncertainty"])
_SURE = np.radians(3)
"""Less certain normals are left out, up to half of all: their errors would pass for structure."""
_MEDIAN_OF = 1 << 20
"""An even sample of about this many is enough for the median uncertainty."""


def fitted_surfaces(cloud: Cloud) -> tuple[Surfaces, int]:
    """With the number of missing points."""
    fitted = normals.run(cloud, FITTING)
    return Surfaces(cloud.points, fitted.normals, _sure_normals(fitted)), fitted.missing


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


def _sure_normals(fitted: Normals) -> Array:
    """(n,) which points take part."""
    uncertainty = np.asarray(fitted.uncertainty)
    sure: Array = fitted.status == Status.OK.value
    if sure.any():
        checkpoint()
        sample = uncertainty[sure][:: len(sure) // _MEDIAN_OF + 1]
        sure &= uncertainty <= max(_SURE, np.median(sample))
    return sure
