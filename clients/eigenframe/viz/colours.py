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
    Status.SCATTERED: (0.35, 0.8, 0.3),
}
_RAMP_PERCENTILES = (2, 98)
_ROUNDING = 1e-6
"""Values that differ by less than this share of their size count as all the same."""
_PLACE_IF_ALL_SAME = 0.6
_NORMAL_GREY = 0.58
_LABEL_GREY = 0.65
_SWING = 0.3
"""How far a channel goes either way from grey. It is muted, so that the axes stand out."""
_GOLDEN_TURN = 0.381966
_LABEL_HUES = 4096
"""Labels wrap around here, because a huge one times the angle would have no fraction left."""
_CHANNEL_TURNS = np.array([0, 1 / 3, 2 / 3])


def along_ramp(values: Array, ramp: Array) -> Array:
    """The ramp spans the middle 96% of the values, so that a few strays do not flatten it."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, _RAMP_PERCENTILES) if len(known) else (0.0, 0.0)
    if high - low > _ROUNDING * abs(high):
        shares = (values - low) / (high - low)
    else:
        shares = np.where(np.isfinite(values), _PLACE_IF_ALL_SAME, np.nan)
    stops = np.linspace(0, 1, len(ramp))
    return _or_grey(np.stack([np.interp(shares, stops, channel) for channel in ramp.T], axis=1))


def of_normals(normals: Array) -> Array:
    """x, y and z as red, green and blue."""
    return _or_grey(_NORMAL_GREY + _SWING * normals.astype(float))


def of_status(status: Array) -> Array:
    colours: Array = np.array([_STATUS[value] for value in Status])[status]
    return colours


def of_labels(labels: Array) -> Array:
    """Steps of the golden angle keep consecutive labels apart in hue."""
    hues = np.where(labels < 0, np.nan, labels % _LABEL_HUES * _GOLDEN_TURN)[:, None]
    return _or_grey(_LABEL_GREY + _SWING * np.cos(2 * np.pi * (hues + _CHANNEL_TURNS)))


def _or_grey(colours: Array) -> Array:
    return np.where(np.isnan(colours), _NO_VALUE, colours)
