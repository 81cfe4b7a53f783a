"""Which voxel each point is in."""

from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.numbering import Numbering, number_keys
from eigenframe.core.points import Points, aligned_empty, point_at
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.runs import CHUNK_POINTS
from eigenframe.core.simd.memory import peek, poke

_PIECE_POINTS = 4 * CHUNK_POINTS
"""A point is so little work that a smaller piece is not worth handing to a thread."""
_AXIS_BITS = 21
_MOST_STEPS = 2 ** (_AXIS_BITS - 1)
_INTO_A_FRACTION = 2.0**-1024
"""Takes any float64 under 1, and keeps every digit of one whose position overflows."""


def number_voxels(points: Points, size: float) -> Numbering:
    """Each point's voxel, and each voxel's first point. Voxels are numbered as they occur."""
    pieces = spans(points.used, _PIECE_POINTS)
    keys = aligned_empty((points.used,), np.dtype(np.int64))
    if all(parallel_map(lambda span: _find_keys(points.coordinates, *span, size, keys), pieces)):
        return number_keys(keys)
    cells = np.empty((3, points.used))
    parallel_map(lambda span: _find_cells(points.coordinates, *span, size, cells), pieces)
    return number_keys(*cells)


@kernel
def _find_keys(coordinates: Array, start: int, stop: int, size: float, keys: Array) -> bool:
    """Write the grid positions of points start..stop to `keys` (n,), and say whether all fitted.

    A key holds the steps along each axis from the first point's voxel.
    """
    x, y, z = point_at(coordinates, 0)
    first = np.floor(x / size), np.floor(y / size), np.floor(z / size)
    all_fit = True
    for index in range(start, stop):
        point = point_at(coordinates, index)
        key: Any = 0
        for axis in range(3):
            steps = np.floor(point[axis] / size) - first[axis]
            all_fit &= abs(steps) < _MOST_STEPS
            key = (key << _AXIS_BITS) + np.int32(steps)
        poke(keys, index, key)
    return all_fit


@kernel
def _find_cells(coordinates: Array, start: int, stop: int, size: float, cells: Array) -> None:
    """Write the grid positions of points start..stop to `cells` (3, n), as floats.

    Where a position overflows, each coordinate has a voxel to itself. It then stands for that
    voxel as a fraction, which no position is.
    """
    for axis in range(3):
        overflows = False
        for index in range(start, stop):
            # Positions are compared by their bits, so 0 is added to turn -0 into 0.
            cell = np.floor(peek(coordinates, (axis, index)) / size) + 0.0
            overflows |= abs(cell) == np.inf
            poke(cells, (axis, index), cell)
        if overflows:
            for index in range(start, stop):
                if np.isinf(cells[axis, index]):
                    cells[axis, index] = coordinates[axis, index] * _INTO_A_FRACTION
