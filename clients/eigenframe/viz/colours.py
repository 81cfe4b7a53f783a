"""Per-point values as colours."""

import numpy as np

from eigenframe.contract import Array, Status

_NO_VALUE = (0.45, 0.45, 0.45)
HEIGHT_RAMP = np.array([[0.36, 0.42, 0.52], [0.62, 0.66, 0.70], [0.98, 0.95, 0.86]])
VALUE_RAMP = np.array([[0.28, 0.25, 0.55], [0.75, 0.35, 0.62], [0.98, 0.62, 0.3], [1, 0.97, 0.6]])
_STATUS = {
    Status.OK: (0.55, 0.62, 0.7),
    Status.MISSING: _NO_VALUE,
    Status.TOO_FEW_NEIGHBOURS: (0.85, 0.3, 0.85),
    Status.COINCIDENT: (1.0, 1.0, 1.0),
    Status.LINE_LIKE: (1.0, 0.55, 0.15),
}


def along_ramp(values: Array, ramp: Array) -> Array:
    """The ramp spans the middle 96% of the values, so that a few strays do not flatten it."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [2, 98]) if len(known) else (0.0, 0.0)
    shares = (values - low) / (high - low) if high - low > 1e-6 * abs(high) else 0 * values + 0.6
    stops = np.linspace(0, 1, len(ramp))
    return _or_grey(np.stack([np.interp(shares, stops, channel) for channel in ramp.T], axis=1))


def of_normals(normals: Array) -> Array:
    """Muted, so that the axes stand out."""
    return _or_grey(0.58 + 0.3 * normals.astype(float))


def of_status(status: Array) -> Array:
    colours: Array = np.array([_STATUS[value] for value in Status])[status]
    return colours


def of_labels(labels: Array) -> Array:
    """Steps of the golden angle keep consecutive labels apart in hue."""
    hues = np.where(labels < 0, np.nan, labels % 4096 * 0.381966)[:, None]
    return _or_grey(0.65 + 0.3 * np.cos(2 * np.pi * (hues + np.array([0, 1 / 3, 2 / 3]))))


def _or_grey(colours: Array) -> Array:
    return np.where(np.isnan(colours), _NO_VALUE, colours)
