"""How far each run of points reaches along its axes, and how it is skewed."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.points import offsets_from
from eigenframe.core.runs import map_runs
from eigenframe.core.simd.across import largest, smallest, total
from eigenframe.core.simd.lanes import LANES, fma, maximum, minimum, splat
from eigenframe.core.simd.vectors import dot, row

BEHIND, AHEAD, SQUARES, CUBES = 0, 3, 6, 9
"""Where the three values of each kind stand in a row. The sums are in units of the first sigma."""
_BLOCK = 1024
"""Points that stay in the L1 cache while they are measured along each axis in turn."""


def measure(
    coordinates: Array, bounds: Array, centroids: Array, variances: Array, frames: Array
) -> Array:
    found, firsts = map_runs(_measure_pieces, coordinates, bounds, 12, centroids, frames, variances)
    return found if firsts is None else combined(found, firsts)


def combined(found: Array, firsts: Array) -> Array:
    """One row for each run of pieces between consecutive `firsts`."""
    reaches = np.maximum.reduceat(found[:, :SQUARES], firsts[:-1])
    return np.hstack([reaches, np.add.reduceat(found[:, SQUARES:], firsts[:-1])])


def extents_of(measured: Array) -> Array:
    extents: Array = measured[:, BEHIND:AHEAD] + measured[:, AHEAD:SQUARES]
    return extents


@kernel
def _measure_pieces(
    coordinates: Array,
    bounds: Array,
    runs: Array,
    centroids: Array,
    frames: Array,
    variances: Array,
    out: Array,
) -> None:
    """Starting from zero is harmless, padding included: the centroid is inside the box."""
    for piece, run in enumerate(runs):
        found, stop = out[piece], bounds[piece + 1]
        scale = 1 / np.sqrt(variances[run, 0]) if variances[run, 0] > 0 else 0.0
        for block in range(bounds[piece], stop, _BLOCK):
            for axis in range(3):
                centre, direction = row(centroids, run), row(frames[run], axis)
                low = high = squares = cubes = splat(0.0)
                for index in range(block, min(block + _BLOCK, stop), LANES):
                    along = dot(offsets_from(centre, coordinates, index, stop), direction)
                    low, high, score = minimum(along, low), maximum(along, high), along * scale
                    squares, cubes = fma(score, score, squares), fma(score * score, score, cubes)
                found[BEHIND + axis] = max(found[BEHIND + axis], -smallest(low))
                found[AHEAD + axis] = max(found[AHEAD + axis], largest(high))
                found[SQUARES + axis] += total(squares)
                found[CUBES + axis] += total(cubes)
