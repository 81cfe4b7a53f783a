"""Telling the walls of a room from the skin of an object, by whether they shut anything in."""

from itertools import product

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.points import MAX_COORDINATE

SAMPLE = 8192
_POINTS_A_CELL = 16
"""Of each picture of the cloud. With so many, the front surface leaves few cells empty."""
_CELLS_DEEP = 2.0
"""A point within so many cells of the front belongs to it, as the inside of a thin wall does."""
_LEAST_CONTENTS = 0.04
"""The share of the points that must be shut in. Narrow holes in a solid hide fewer."""
_LEAST_FLOOR = 0.3
"""The share of a room's normals that lie along one axis: the floor's and the ceiling's."""
_PARALLEL = 0.98
_TRIED_AXES = 32
_BULK = (0.01, 0.99)

_VIEWS = np.array([view for view in product((-1, 0, 1), repeat=3) if view > (0, 0, 0)], float)
"""The 13 axes of a cube, each of which is looked along from both ends."""


def is_furnished_room(points: Array, normals: Array) -> bool:
    """Of a sample of at most `SAMPLE` points and their normals, both (n, 3)."""
    if len(points) < SAMPLE // 4 or not _has_floor(normals):
        return False
    points = points.clip(-MAX_COORDINATE, MAX_COORDINATE)
    low, high = np.quantile(points, _BULK, axis=0)
    size = np.linalg.norm(high - low)
    if not size:
        return False
    scaled = (points - (low + high) / 2) / size
    scaled = scaled[(np.abs(scaled) < 1).all(axis=1)]  # Strays would stretch the pictures.
    cell = np.sqrt(_POINTS_A_CELL / len(points) / 2)  # An outline fills about half a square.
    unseen = np.ones(len(scaled), bool)
    for view in _VIEWS:
        unseen &= _is_behind_both_fronts(scaled / cell, view)
        if unseen.sum() < _LEAST_CONTENTS * len(points):
            return False
    return True


def _has_floor(normals: Array) -> bool:
    axes = normals[:: len(normals) // _TRIED_AXES]
    parallel = np.abs(np.einsum("ai,ni->an", axes, normals)) > _PARALLEL
    return bool(parallel.mean(axis=1).max() >= _LEAST_FLOOR)


def _is_behind_both_fronts(points: Array, view: Array) -> Array:
    """Which of the (n, 3) points, measured in cells, a depth buffer hides from both ends."""
    sideways = np.cross(view, np.eye(3)[np.abs(view).argmin()])
    frame = np.array([sideways, np.cross(view, sideways), view])
    frame /= np.linalg.norm(frame, axis=1, keepdims=True)
    across, upward, depths = np.einsum("ai,ni->an", frame, points)
    columns = (across - across.min()).astype(int)
    rows = (upward - upward.min()).astype(int)
    cells = rows * (columns.max() + 1) + columns
    nearest = np.full(cells.max() + 1, np.inf)
    furthest = -nearest
    np.minimum.at(nearest, cells, depths)
    np.maximum.at(furthest, cells, depths)
    return np.asarray(np.minimum(depths - nearest[cells], furthest[cells] - depths) > _CELLS_DEEP)
