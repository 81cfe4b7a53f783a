"""Telling a normal's error from structure, along the shift that the scan holds least.

Squashing a cloud along that shift keeps each plane a plane, so a face across it keeps its normal.
But a neighbourhood then reaches much further along it, and the tilt that noise, a scan line or a
corner gave to a wall's normal shrinks by as much.
"""

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core import normals
from eigenframe.core.costs import Bill, Rate
from eigenframe.core.localizability.motions import Surfaces
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.pool import steps

_NEIGHBOURS = 16
_SLIGHT_LEAN = 0.05
"""A normal with less than this along the shift adds too little to be worth a look."""
_LEAST_SHRINKING = 3.0
"""A curved surface that the longer neighbourhood merely blurs loses less of its lean."""
_FEWEST_POINTS = 1 << 14
_THINNING = 8
"""A larger cloud is thinned to one point in so many, which also lifts the fits out of its noise."""
_SUSPECT = Rate(700, 110)
_SAMPLED_POINT = Rate(300, 110)


def look_again(surfaces: Surfaces, shift: Array, factor: float) -> None:
    """Replace each normal by that of the cloud squashed by `factor`, if it leans far less."""
    suspects = np.concatenate([_leaning(surfaces, shift, at) for at in surfaces.pieces()])
    if not len(suspects):
        return
    squash = np.eye(3) - (1 - 1 / factor) * np.outer(shift, shift)
    size = len(surfaces.used)
    sample = np.sort(spread_sample(size, _sample_size(size)))
    sample = sample[np.diff(sample, prepend=-1) > 0]  # A large share of the rows has repeats.
    sample = sample[surfaces.used[sample]]
    if len(sample) < _NEIGHBOURS:
        return
    cloud = Cloud(_squashed(surfaces.points, sample, squash), keep_zeros=True)
    queries = _squashed(surfaces.points, suspects, squash)
    options = NormalsOptions(k=_NEIGHBOURS, queries=queries, orient="none", outputs=())
    refitted = normals.run(cloud, options).normals
    for some in steps(len(suspects)):
        rows = suspects[some]
        # Normals go back by the inverse transpose of what takes points back: the squash itself.
        second = refitted[some] @ squash
        second /= np.sqrt(np.einsum("ij,ij->i", second, second))[:, None]
        was_error = _LEAST_SHRINKING * np.abs(second @ shift) < np.abs(
            surfaces.normals[rows] @ shift
        )
        surfaces.normals[rows[was_error]] = second[was_error]


def cost(size: int) -> Bill:
    """Every point may be a suspect. A further look is taken only where few are left."""
    return [(size, _SUSPECT), (_sample_size(size), _SAMPLED_POINT)]


def _sample_size(size: int) -> int:
    return min(size, max(_FEWEST_POINTS, size // _THINNING))


def _leaning(surfaces: Surfaces, shift: Array, at: slice) -> Array:
    leans = np.abs(surfaces.normals[at] @ shift.astype(np.float32))
    return np.flatnonzero(surfaces.used[at] & (leans > _SLIGHT_LEAN)) + int(at.start)


def _squashed(points: Array, rows: Array, squash: Array) -> Array:
    squashed = np.empty((len(rows), 3), points.dtype)
    for some in steps(len(rows)):
        squashed[some] = points[rows[some]] @ squash
    return squashed
