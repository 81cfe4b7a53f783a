"""Small trees to choose signs by. One of the whole cloud would cost more than the voxels do."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.tree import Tree, build_tree
from eigenframe.core.normals.orientation import as_vector
from eigenframe.core.normals.rays import spread_sample
from eigenframe.core.points import Points, gather, point_at
from eigenframe.core.pool import steps
from eigenframe.core.simd.vectors import Vector, dot

_SAMPLE_POINTS = 4096
_SLICE_SINE = 0.04
"""Half a slice's thickness: two degrees, so that few of its rays lose a neighbour at its faces."""
_OBLIQUE = np.array([0.48, 0.6, 0.64])
"""A direction that is along no axis, and so across no sensor's field of view."""


def tree_of_sample(points: Points) -> Tree:
    return _tree_at(points, spread_sample(points.used, _SAMPLE_POINTS))


def tree_of_slice(points: Points) -> Tree:
    """Of points near one plane through the origin, where they keep their neighbouring rays."""
    middle = points.used // 2
    across = np.cross(points.coordinates[:, middle], _OBLIQUE)
    sine = min(_SLICE_SINE, _SAMPLE_POINTS / points.used)  # More points have finer steps.
    normal = as_vector(across / (np.hypot.reduce(across) or 1.0) / sine)
    places = np.full(_SAMPLE_POINTS, middle)
    count = 0
    for some in steps(points.used):
        count = _list_slice(points.coordinates, some.start, some.stop, normal, places, count)
    return _tree_at(points, places[: max(count, 1)])


@kernel
def _list_slice(
    coordinates: Array, start: int, stop: int, normal: Vector, places: Array, count: int
) -> int:
    """Append to the first `count` `places` until they are full, and return how many there are.

    The longer the plane's `normal` is, the thinner is the slice.
    """
    for index in range(start, stop):
        point = point_at(coordinates, index)
        if dot(point, normal) ** 2 <= dot(point, point):
            if count == len(places):
                break
            places[count] = index
            count += 1
    return count


def _tree_at(points: Points, places: Array) -> Tree:
    sample = points.coordinates.take(places, axis=1).T
    return build_tree(gather(sample, keep_zeros=True), with_moments=False)
