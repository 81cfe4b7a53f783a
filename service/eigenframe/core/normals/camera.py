"""The centre of the pinhole camera that took an organised cloud, wherever it has been moved."""

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.points import MAX_COORDINATE
from eigenframe.core.solver.decompose import eigenpairs

_PIXELS = 512
_LEAST_PIXELS = 32
_LEAST_MISFIT = 1e-12
"""Of the largest eigenvalue. Anything smaller is rounding."""
_UNIQUE = 1e3
"""Every other camera must fit so many times worse. Many fit a flat wall equally well."""
_FURTHEST = 100.0
"""In sizes of the cloud. Rays that meet further away are parallel, as in a gridded height map."""
_AT_THE_ORIGIN = 0.01
"""In sizes of the cloud. A camera as near as this is there, but for the error of finding it."""


def find_camera(cloud: Cloud) -> Array | None:
    """Where the rays through all the pixels meet, or None if they do not.

    This is the direct linear transform: the 3x4 matrix that best takes each point to its pixel.
    Noise in depth moves a point along its ray, and so does not disturb it.
    """
    if cloud.height == 1:
        return None
    places = spread_sample(len(cloud), _PIXELS)
    points = cloud.points[places].astype(float)
    usable = (np.abs(points) < MAX_COORDINATE).all(axis=1) & points.any(axis=1)
    if usable.sum() < _LEAST_PIXELS:
        return None
    points = points[usable]
    pixels = np.stack(np.divmod(places[usable], len(cloud) // cloud.height), axis=1)
    centre = points.mean(axis=0)
    size = np.linalg.norm(points.std(axis=0))
    if not (size and pixels.std(axis=0).all()):
        return None

    matrix = _projection((points - centre) / size, (pixels - pixels.mean(0)) / pixels.std(0))
    if matrix is None:
        return None
    # The camera's centre is the one place that the matrix takes to no pixel.
    homogeneous = eigenpairs(matrix.T @ matrix).vectors[-1]
    if np.linalg.norm(homogeneous[:3]) > _FURTHEST * abs(homogeneous[3]):
        return None
    camera = centre + size * homogeneous[:3] / homogeneous[3]
    return np.zeros(3) if np.linalg.norm(camera) < _AT_THE_ORIGIN * size else np.asarray(camera)


def _projection(points: Array, pixels: Array) -> Array | None:
    """The (3, 4) matrix that takes (n, 3) `points` to (n, 2) `pixels`, if just one does."""
    homogeneous = np.c_[points, np.ones(len(points))]
    zeros = np.zeros_like(homogeneous)
    equations = np.block(
        [
            [homogeneous, zeros, -pixels[:, :1] * homogeneous],
            [zeros, homogeneous, -pixels[:, 1:] * homogeneous],
        ]
    )
    misfits, matrices = eigenpairs(equations.T @ equations)
    if misfits[-2] < _UNIQUE * max(misfits[-1], _LEAST_MISFIT * misfits[0]):
        return None
    return np.asarray(matrices[-1].reshape(3, 4))
