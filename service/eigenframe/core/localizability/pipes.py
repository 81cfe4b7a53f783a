"""Whether a scan that is free along one shift is also round about it.

Far along a narrow pipe, two scan lines span a convincing plane across its hollow, which would seem
to hold the roll. The points' distances from the axis settle it with no normals at all.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.localizability.motions import Surfaces
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.pool import checkpoint
from eigenframe.core.solver.decompose import eigenpairs

_SAMPLE = 4096
_FITS = 3
"""Each is to the points that the last one left on the wall, and about the axis that it found."""
_WALL = 0.1
"""The share of the radius by which a point of the wall may be off it."""
_LEAST_ON_WALL = 0.97
"""The floor of a tunnel may have little more than the rest."""
_SECTORS = 24
_LEAST_SECTORS = 6
_ROUND = 0.01
"""The mean squared slope of the wall against a circle. That of an octagon is more."""


class Pipe(NamedTuple):
    centre: Array
    """(3,) a point on its axis."""
    axis: Array
    radius: float

    def outward(self, points: Array) -> tuple[Array, Array]:
        """The (n, 3) offsets of `points` from the axis in radii, and their (n,) lengths."""
        offsets = (points - self.centre) / self.radius
        offsets -= np.outer(offsets @ self.axis, self.axis)
        return offsets, np.sqrt(np.einsum("ij,ij->i", offsets, offsets))


def find_pipe(surfaces: Surfaces, shift: Array) -> Pipe | None:
    """The round wall about an axis near `shift` on which nearly all the points lie, if any."""
    size = len(surfaces.used)
    rows = spread_sample(size, min(size, _SAMPLE))
    points = surfaces.points[rows[surfaces.used[rows]]].astype(float)
    wall = points
    axis = shift
    for _ in range(_FITS):
        if len(wall) < _SECTORS or (pipe := _fitted_pipe(wall, axis)) is None:
            return None
        axis = pipe.axis
        misses = np.abs(pipe.outward(points)[1] - 1)
        wall = points[misses <= max(_WALL, np.quantile(misses, _LEAST_ON_WALL))]
    assert pipe is not None
    is_on_wall = misses <= _WALL
    return pipe if is_on_wall.mean() >= _LEAST_ON_WALL and _is_round(pipe, wall) else None


def face_axis(surfaces: Surfaces, pipe: Pipe) -> None:
    """Turn the wall's normals about the axis until they point at it. Their lean along it stays."""
    for at in surfaces.pieces():
        checkpoint()
        rows = at.start + np.flatnonzero(surfaces.used[at])
        offsets, distances = pipe.outward(surfaces.points[rows])
        is_on_wall = np.abs(distances - 1) <= _WALL
        rows = rows[is_on_wall]
        outward = offsets[is_on_wall] / distances[is_on_wall, None]
        normals = surfaces.normals[rows]
        leans = normals @ pipe.axis
        sides = np.einsum("ij,ij->i", normals, outward)
        across = np.copysign(np.sqrt(np.maximum(1 - leans**2, 0)), sides)
        surfaces.normals[rows] = outward * across[:, None] + np.outer(leans, pipe.axis)


def _frame_of(axis: Array) -> Array:
    """(3, 3) orthonormal rows: two across the axis, and then the axis."""
    return np.vstack([eigenpairs(np.outer(axis, axis)).vectors[1:], axis])


def _fitted_pipe(points: Array, axis: Array) -> Pipe | None:
    """Kasa's circle, whose centre may drift along the axis, so that the axis is corrected too."""
    frame = _frame_of(axis)
    middle = np.median(points, axis=0)
    local = frame @ (points - middle).T
    if not (scale := np.abs(local).max()):
        return None
    x, y, along = local / scale
    terms = np.array([2 * x, 2 * y, 2 * x * along, 2 * y * along, along, along**2, np.ones(len(x))])
    fit = np.linalg.lstsq(terms.T, x**2 + y**2, rcond=None)[0]
    centre = middle + scale * fit[:2] @ frame[:2]
    corrected = axis + fit[2:4] @ frame[:2]
    pipe = Pipe(centre, corrected / np.linalg.norm(corrected), scale)
    radius = scale * float(np.median(pipe.outward(points)[1]))
    return pipe._replace(radius=radius) if radius else None


def _is_round(pipe: Pipe, wall: Array) -> bool:
    """Noise averages out within each sector, and the shape shows from one to the next."""
    offsets, distances = pipe.outward(wall)
    x, y = _frame_of(pipe.axis)[:2] @ offsets.T
    width = 2 * np.pi / _SECTORS
    sectors = np.floor(np.arctan2(y, x) / width).astype(int) % _SECTORS
    counts = np.bincount(sectors, minlength=_SECTORS)
    seen = np.flatnonzero(counts)
    if len(seen) < _LEAST_SECTORS:
        return False
    radii = np.bincount(sectors, distances)[seen] / counts[seen]
    slopes = np.diff(radii) / (width * np.diff(seen))
    weights = np.minimum(counts[seen][1:], counts[seen][:-1])
    return bool(np.average(slopes**2, weights=weights) < _ROUND)
