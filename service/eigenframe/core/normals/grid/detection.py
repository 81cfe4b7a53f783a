"""Whether a cloud's pixels are neighbours in space. A file can claim any height."""

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.core.points import MAX_COORDINATE

_SHORTEST_SIDE = 32
"""A narrower image has no room for the coarser patches."""
_SAMPLE = 512
_FEWEST_PRESENT = 32
_STRIDE = 8
"""Over so many pixels, distance along the surface outweighs the noise."""
_MOST_STRETCH = 2.5
"""Beyond this ratio of row spacing to column spacing, a square of pixels is a sliver."""
_LEAST_GROWTH = 1.3
"""From one stride to three, the distance must grow this much. In a shuffled cloud it does not."""
_LEAST_SPACING = 1e-12
"""Smaller spacings have squares that float32 cannot hold to enough digits."""


def is_grid_of_neighbours(cloud: Cloud) -> bool:
    height = int(cloud.height)
    width = len(cloud) // height
    if min(height, width) < _SHORTEST_SIDE:
        return False
    if cloud.depth is not None:
        depths = cloud.depth.pixels[::_STRIDE, ::_STRIDE]
        furthest = float(depths.max(where=np.isfinite(depths), initial=0)) * cloud.depth.scale
        return _LEAST_SPACING * width < furthest < MAX_COORDINATE
    offsets = np.array([1, _STRIDE, 3 * _STRIDE])
    rng = np.random.default_rng(0)
    rows, columns = rng.integers((height - offsets[-1], width - offsets[-1]), size=(_SAMPLE, 2)).T
    firsts = rows * width + columns
    across = _typical_distances(cloud.points, firsts, offsets)
    down = _typical_distances(cloud.points, firsts, offsets * width)
    for adjacent, near, far in (across, down):
        if not _LEAST_SPACING < adjacent < near < far / _LEAST_GROWTH:
            return False
    return bool(max(across[1], down[1]) < _MOST_STRETCH * min(across[1], down[1]))


def _typical_distances(points: Array, firsts: Array, offsets: Array) -> Array:
    """The median distance to the row at each offset, or NaN if too few of them are usable."""
    taken = points[np.add.outer(firsts, (0, *offsets))].astype(float)
    is_usable = (np.abs(taken) < MAX_COORDINATE).all(axis=2) & taken.any(axis=2)
    taken = taken[is_usable.all(axis=1)]
    if len(taken) < _FEWEST_PRESENT:
        return np.full(len(offsets), np.nan)
    distances = np.linalg.norm(taken[:, 1:] - taken[:, :1], axis=2)
    return np.asarray(np.sort(distances, axis=0)[len(taken) // 2])
