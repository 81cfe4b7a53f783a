"""Coordinate systems: carrying them between formats, and noticing degrees."""

import re
from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud, needs_extra

_DEGREES = "degrees"
_COMMENT_LENGTH = 900
"""Open3D and PCL read header lines into buffers of 1,024 bytes."""
_SAMPLE = 1000
_NEEDLE = 1000.0
"""In degrees and metres, ground that rises by 1 in 100 looks this many times taller than wide."""


def as_comments(cloud: Cloud) -> list[str]:
    """For formats with no place for a coordinate system. Each piece stands between bars."""
    text = " ".join(cloud.crs.split())
    pieces = [text[at : at + _COMMENT_LENGTH] for at in range(0, len(text), _COMMENT_LENGTH)]
    return [f"crs |{piece}|" for piece in pieces] + [f"crs {_DEGREES}"] * cloud.in_degrees


def add_comment(details: dict[str, Any], words: list[str]) -> None:
    if words == [_DEGREES]:
        details["in_degrees"] = True
    elif piece := re.fullmatch(r"\|(.*)\|", " ".join(words)):
        details["crs"] = details.get("crs", "") + piece[1]


def same_system(first: str, second: str) -> bool:
    """Whether x and y mean the same, however the two are spelled."""
    with needs_extra("formats", "Comparing coordinate systems"):
        import pyproj
    try:
        a, b = (pyproj.CRS(text).to_2d() for text in (first, second))
    except pyproj.exceptions.CRSError:
        return first.split() == second.split()
    a, b = (system.source_crs if system.is_bound else system for system in (a, b))
    return bool(a.equals(b, ignore_axis_order=True) or a.to_epsg() == (b.to_epsg() or 0))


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
