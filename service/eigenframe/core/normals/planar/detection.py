"""Whether a cloud is a planar scan: what it states, else what its points prove."""

from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.normals.fits import fit_all
from eigenframe.core.normals.orientation import NO_FACING
from eigenframe.core.normals.problem import set_up
from eigenframe.core.points import MAX_COORDINATE
from eigenframe.core.pool import steps
from eigenframe.core.solver.decompose import eigenpairs

_GLANCE = 16
_NARROWING = 2.0**-22
"""The share by which the sensor's z may change as it is stored in float32."""
_ARITHMETIC = 1e-14
"""The share of x and y that a turn about z may leave in z."""

_LEAST_POINTS = 32
"""Fewer show neither curves nor a sheet."""
_SAMPLE = 2048
"""A dense, noisy curve is a ribbon to its nearest points, but still a curve in a sample."""
_PLACES = 64
_SCALES = (8, 32, 128)
_WIDEST_SHARE = 1 / 12
"""Of the points. A larger neighbourhood would take in the far side of a room."""
_THIN = 0.1
_FILLED = 0.5
"""The second eigenvalue over the first is typically under _THIN along a curve, and over _FILLED
in a sheet."""
_BENT = 9.0
"""All the points have so many times a neighbourhood's second eigenvalue, unless they are a line."""


def is_planar_scan(cloud: Cloud, viewpoint: Array | None = None) -> bool:
    """`viewpoint` is the call's, which overrules the cloud's. With neither, it is the origin."""
    if cloud.planar:
        _require_one_z(cloud)
        return True
    if not may_be_planar_scan(cloud, viewpoint):
        return False
    level = _level_of_sensor(cloud, viewpoint)
    if cloud.viewpoint is not None and viewpoint is None and np.ptp(cloud.viewpoint[..., 2]):
        return False
    return _all_at(cloud, level) and _forms_curves(_sample_of(cloud.points))


def may_be_planar_scan(cloud: Cloud, viewpoint: Array | None = None) -> bool:
    """Nearly every cloud is told apart by a point or two, at no cost that a small call feels."""
    if cloud.planar:
        return True
    size = len(cloud)
    if cloud.depth is not None or size < _LEAST_POINTS:
        return False
    level = _level_of_sensor(cloud, viewpoint)
    for row in range(size // (2 * _GLANCE), size, size // _GLANCE):
        x, y, z = cloud.points[row].tolist()
        if (x or y or z) and abs(z) < np.inf and abs(z - level) > _tolerance(x, y, level):
            return False
    return True


def _level_of_sensor(cloud: Cloud, viewpoint: Array | None) -> float:
    sensor = cloud.viewpoint if viewpoint is None else viewpoint
    return 0.0 if sensor is None else float(sensor.flat[2])


def _tolerance(x: Any, y: Any, level: float) -> Any:
    return _NARROWING * abs(level) + _ARITHMETIC * (abs(x) + abs(y))


def _returns_among(points: Array) -> Array:
    """Without (0, 0, 0), which is the sensor's own place or a missing return."""
    x, y, z = points.T
    is_return = np.isfinite(x) & np.isfinite(y) & np.isfinite(z) & ((x != 0) | (y != 0) | (z != 0))
    return np.compress(is_return, points, axis=0)


def _all_at(cloud: Cloud, level: float) -> bool:
    for some in steps(len(cloud)):
        x, y, z = _returns_among(cloud.points[some]).T.astype(float)
        with np.errstate(over="ignore"):
            if (np.abs(z - level) > _tolerance(x, y, level)).any():
                return False
    return True


def _require_one_z(cloud: Cloud) -> None:
    pieces = (_returns_among(cloud.points[some]) for some in steps(len(cloud)))
    first = next((piece[0] for piece in pieces if len(piece)), None)
    if first is not None and not _all_at(cloud, float(first[2])):
        raise InvalidInput("the cloud is marked planar, but its points differ in z")


def _sample_of(points: Array) -> Array:
    """At most _SAMPLE returns. They are random, since every nth point of a grid forms lines."""
    drawn = min(len(points), _GLANCE * _SAMPLE)  # Most may be missing.
    rows = np.random.default_rng(0).choice(len(points), drawn, replace=False)
    some = _returns_among(points[rows])
    some = some[np.abs(some[:, :2]).max(axis=1, initial=0) < MAX_COORDINATE]
    return np.asarray(some[:_SAMPLE])


def _forms_curves(points: Array) -> bool:
    """They are thin at some scale, are no sheet of lines at the widest, and are not one line."""
    if len(points) < _LEAST_POINTS:
        return False
    widest = int(np.clip(_WIDEST_SHARE * len(points), _SCALES[0], _SCALES[-1]))
    scales = [k for k in _SCALES if k < widest] + [widest]
    places = points[:_PLACES]
    tree, wanted, queries, _, size = set_up(Cloud(points), NormalsOptions(k=3, queries=places))
    ratios = []
    thicknesses = []
    for k in scales:
        fits = fit_all(tree, queries, size, wanted._replace(k=k), NO_FACING, ["eigenvalues"])
        along, across, _ = fits.eigenvalues.T
        ratios.append(np.median(np.divide(across, along, out=np.ones(size), where=along > 0)))
        thicknesses.append(np.median(across))
    if min(ratios) > _THIN or ratios[-1] > _FILLED:
        return False
    length, breadth, _ = eigenpairs(np.cov(points.T)).values
    rounding = wanted.rounding * float(np.abs(points).max())
    noise = max(thicknesses[int(np.argmin(ratios))], rounding**2, _ARITHMETIC * length)
    return bool(breadth > _BENT * noise)
