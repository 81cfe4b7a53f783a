"""The sensor_msgs/LaserScan message, as points in the laser's plane."""

from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array, finite_array, numeric_array, real_array
from eigenframe.contract.errors import InvalidInput


def is_laser_scan(source: Any) -> bool:
    return hasattr(source, "ranges") and hasattr(source, "angle_increment")


def scan_points(message: Any) -> Array:
    """(N, 2), with NaN for each range that is not positive, or is outside the stated limits."""
    ranges = real_array(message.ranges, "ranges")
    if ranges.ndim != 1:
        raise InvalidInput(f"ranges must hold one number for each ray, got shape {ranges.shape}")
    first = finite_array(getattr(message, "angle_min", None), "angle_min", ())
    step = finite_array(message.angle_increment, "angle_increment", ())
    if step == 0 and len(ranges) > 1:
        raise InvalidInput("angle_increment is 0, so every ray would have the same bearing")
    # A limit that was never set is 0.
    nearest = real_array(getattr(message, "range_min", 0), "range_min")
    furthest = real_array(getattr(message, "range_max", 0) or np.inf, "range_max")
    is_outside = (ranges < nearest.astype(ranges.dtype)) | (ranges > furthest.astype(ranges.dtype))
    ranges = np.where(np.isfinite(ranges) & (ranges > 0) & ~is_outside, ranges, np.nan)
    bearings = first + step * np.arange(len(ranges))
    points = np.stack([ranges * np.cos(bearings), ranges * np.sin(bearings)], axis=1)
    return points.astype(ranges.dtype)


def scan_fields(message: Any) -> dict[str, Array]:
    """Its intensities, which many lasers leave empty."""
    intensities = numeric_array(getattr(message, "intensities", ()), "intensities")
    return {"intensity": intensities} if intensities.shape == (len(message.ranges),) else {}
