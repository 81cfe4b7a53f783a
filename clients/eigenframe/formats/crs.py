"""Coordinate systems: their units, whether two are the same, and noticing degrees."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, FileError, needs_extra

_SAMPLE = 1000
_NEEDLE = 1000.0
"""In degrees and metres, ground that rises by 1 in 100 looks this many times taller than wide."""
_SAME_UNIT = 1e-5
"""The survey foot and the international foot differ by 2e-6, which turns no normal."""


class System(NamedTuple):
    """What a file states of its coordinates."""

    crs: str = ""
    z_scale: float = 1.0


def check_one_system(systems: Iterable[tuple[Path, System]]) -> None:
    """A file that states no system is taken to share the others', unless the unit of z differs."""
    distinct = {system: path for path, system in systems}
    for (first, first_path), (second, path) in combinations(distinct.items(), 2):
        if first.crs and second.crs and not _same_system(first.crs, second.crs):
            raise FileError(f"{path}: its coordinate system is not that of {first_path}")
        if not math.isclose(first.z_scale, second.z_scale, rel_tol=_SAME_UNIT):
            raise FileError(
                f"{path}: it does not state the same unit of z as {first_path}; give both the "
                "same coordinate system"
            )


def is_geographic(text: str) -> bool:
    system = _parsed(text)
    return system is not None and bool(system.is_geographic)


def z_scale(text: str) -> float:
    """The unit of z, in that of x and y. It is 1 unless the system states both, as lengths."""
    system = _parsed(text)
    if system is None or system.is_geographic or len(system.axis_info) < 3:
        return 1.0
    across, _, up = (_metres_in(axis) for axis in system.axis_info[:3])
    return (
        1.0 if min(across, up) <= 0 or math.isclose(across, up, rel_tol=_SAME_UNIT) else up / across
    )


def unit_of(text: str) -> str | None:
    """The name of the unit of x and y, if the system states one."""
    system = _parsed(text) if text else None
    return str(system.axis_info[0].unit_name) if system is not None and system.axis_info else None


def has_vertical(text: str) -> bool:
    system = _parsed(text)
    return system is not None and len(system.axis_info) > 2


def as_wkt(text: str) -> str | None:
    """In the dialect that LAS uses, or None for an unknown code."""
    if "[" in text:
        return text
    system = _parsed(text)
    return None if system is None else str(system.to_wkt("WKT1_GDAL") or system.to_wkt())


def _same_system(first: str, second: str) -> bool:
    """Whether coordinates mean the same, however the two systems are spelled.

    Heights are compared only if both state a vertical system.
    """
    if first.split() == second.split():
        return True
    systems = _parsed(first), _parsed(second)
    if any(system is None for system in systems):
        return False
    parts = (system.sub_crs_list or [system.to_2d()] for system in systems)
    return all(_same_part(a, b) for a, b in zip(*parts, strict=False))


def fits_on_globe(low: Array, high: Array) -> bool:
    return bool(low[:2].min() >= -180 and high[:2].max() <= 360)


def looks_like_degrees(points: Array) -> bool:
    """For files that state no system: a needle along z, far thinner than it is from the origin."""
    sample = points[:: len(points) // _SAMPLE + 1]
    if len(sample) < 4 or not 0.01 < np.abs(sample[0, :2]).max() <= 360:
        return False
    low, high = sample.min(axis=0), sample.max(axis=0)
    if not (np.isfinite([low, high]).all() and fits_on_globe(low, high)):
        return False
    east, north, up = high - low
    width = max(east, north)
    return bool(
        min(east, north) > 1e-5 and _NEEDLE * width < up and np.abs(low[:2]).max() > 50 * width
    )


@lru_cache(16)
def _parsed(text: str) -> Any:
    with needs_extra("formats", "Understanding a coordinate system"):
        import pyproj
    try:
        return pyproj.CRS(text)
    except pyproj.exceptions.CRSError:
        return None


def _metres_in(axis: Any) -> float:
    """libLAS wrote a factor of 1 beside the name of a foot, so a known name overrules it."""
    import pyproj

    named = pyproj.get_units_map(category="linear").get(axis.unit_name)
    return float(named.conv_factor if named else axis.unit_conversion_factor)


def _same_part(first: Any, second: Any) -> bool:
    a, b = (system.source_crs if system.is_bound else system for system in (first, second))
    if a.is_engineering or b.is_engineering:  # Only its name tells one local grid from another.
        return bool(a.name == b.name)
    if a.equals(b, ignore_axis_order=True):
        return True
    return a.to_epsg() is not None and bool(a.to_epsg() == b.to_epsg())
