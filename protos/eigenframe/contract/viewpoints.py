"""What a cloud states of where it was seen from, and of which way is up."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array, finite_array, numeric_array
from eigenframe.contract.errors import InvalidInput

VIEWPOINT_FIELDS = ("vp_x", "vp_y", "vp_z")
"""PCL's names for each point's own viewpoint, in files and messages."""

_GEOCENTRIC = re.compile(r"GEOCCS|geocentric[XYZ]", re.IGNORECASE)
_EARTH_RADII = (6.3e6, 6.45e6)
_HIGHEST_MAP = 1e5
"""No height on a map is greater, in metres or in feet."""
_GLANCE = 64


def as_viewpoints(value: Any, name: str) -> Array:
    """(3,) or (n, 3), finite and float64."""
    array = numeric_array(value, name)
    if array.ndim not in (1, 2) or array.shape[-1] != 3:
        raise InvalidInput(
            f"{name} must have shape (3,), or (N, 3) with one for each point, got {array.shape}"
        )
    return finite_array(array, name, array.shape)


def checked_scan_sizes(sizes: Any, viewpoint: Array | None, points: int) -> Array | None:
    """As int64, if with them `viewpoint` gives one place for each of so many points."""
    rows = len(viewpoint) if viewpoint is not None and viewpoint.ndim == 2 else None
    if sizes is None:
        if rows not in (None, points):
            raise InvalidInput(
                f"viewpoint has {rows} rows, but there are {points} points; give one for each "
                "point, or one for each scan with the cloud's scan_sizes"
            )
        return None
    counts = numeric_array(sizes, "scan_sizes")
    if counts.dtype.kind not in "iu" or counts.shape != (rows,):
        raise InvalidInput("scan_sizes must hold an integer for each row of an (S, 3) viewpoint")
    if ((counts < 0) | (counts > points)).any() or counts.sum() != points:
        raise InvalidInput(f"scan_sizes must not be negative, and must add up to {points} points")
    return counts.astype(np.int64)


def viewpoints_among(fields: Mapping[str, Array]) -> Array | None:
    """The (N, 3) that the fields hold, unless they are what writers leave when they know none."""
    columns = [fields.get(name) for name in VIEWPOINT_FIELDS]
    present = [column for column in columns if column is not None and _is_numbers(column)]
    if len(present) < len(columns):
        return None
    viewpoints = np.stack(present, axis=1, dtype=float)
    return viewpoints if viewpoints.any() and np.isfinite(viewpoints).all() else None


def _is_numbers(column: Array) -> bool:
    return column.ndim == 1 and column.dtype.kind in "fiu"


def viewpoint_fields(viewpoints: Array) -> dict[str, Array]:
    """The inverse of `viewpoints_among`, in float32 if that loses nothing."""
    with np.errstate(over="ignore"):
        narrow = viewpoints.astype(np.float32)
    columns = narrow.T if np.array_equal(narrow, viewpoints) else viewpoints.T
    return dict(zip(VIEWPOINT_FIELDS, columns, strict=True))


def vertical_of(crs: str, points: Array) -> Array:
    """Up in a survey's coordinates: +z, or away from the Earth's centre if that is their origin."""
    some = points[:: len(points) // _GLANCE + 1]
    some = some[np.isfinite(some).all(axis=1) & some.any(axis=1)]
    if len(some):
        place: Array = np.median(some, axis=0).astype(float)
        radius = np.hypot.reduce(place)
        # Near the equator, only the system's name tells geocentric coordinates from a map's.
        is_no_map = abs(place[2]) > _HIGHEST_MAP or crs == "EPSG:4978" or _GEOCENTRIC.search(crs)
        if is_no_map and _EARTH_RADII[0] < radius < _EARTH_RADII[1]:
            return np.asarray(place / radius)
    return np.array([0.0, 0.0, 1.0])
