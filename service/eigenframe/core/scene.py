"""Telling a scan from a survey from an object, by a sample of the points and in any unit."""

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.solver.decompose import decompose
from eigenframe.core.solver.moments import moments_of_rows

_SAMPLE = 256
_ONE_SHEET = 0.9
_STRAY = 20.0
"""Points beyond this many median distances from the middle say nothing of the shape."""


class Shape(Enum):
    SCAN = auto()
    TERRAIN = auto()
    WALL = auto()
    OBJECT = auto()


class Scene(NamedTuple):
    shape: Shape
    vector: Array
    """An object's centre or a wall's normal."""


def classify(tree: Tree) -> Scene:
    if _thins_out_with_range(tree.boxes, tree.used // LANES):
        return Scene(Shape.SCAN, np.zeros(3))
    sample = _sample(tree)
    moments = moments_of_rows(sample)
    variances, components, _ = decompose(moments, ddof=0)
    xx, yy, zz = np.diagonal(moments.scatter)
    flat = variances[2] <= 0.01 * variances[1]
    if zz <= 0.01 * (xx + yy):
        return Scene(Shape.TERRAIN, moments.mean)
    # Near 0 for one sheet seen from above, and over 1 for a closed surface.
    layering = _step_to_nearest_in_plan(sample) / np.sqrt(zz / len(sample))
    if layering < _ONE_SHEET and _fills_a_camera_view(sample):
        return Scene(Shape.SCAN, np.zeros(3))
    if flat:
        return Scene(Shape.TERRAIN if abs(components[2, 2]) > 0.2 else Shape.WALL, components[2])
    low = zz <= 0.125 * (xx + yy)
    return Scene(Shape.TERRAIN if low and layering < _ONE_SHEET else Shape.OBJECT, moments.mean)


def _sample(tree: Tree) -> Array:
    count = min(_SAMPLE, tree.used)
    picked = (2 * np.arange(count) + 1) * tree.used // (2 * count)
    sample = tree.coordinates[:, picked].T.astype(float).clip(-1e100, 1e100)
    distances = np.abs(sample - np.sort(sample, axis=0)[count // 2]).max(axis=1)
    typical = np.sort(distances)[count // 2]
    return np.ascontiguousarray(sample[distances <= _STRAY * typical] if typical else sample)


def _fills_a_camera_view(sample: Array) -> bool:
    """A depth camera looks along +z, and its range varies too little to show in the spacing."""
    if sample[:, 2].min() <= 0:
        return False
    image = sample[:, :2] / sample[:, 2:]
    return bool(np.abs(image.mean(axis=0)).max() < 0.2 and 0.25 < np.hypot(*image.std(axis=0)) < 1)


@kernel
def _thins_out_with_range(boxes: Array, leaves: int) -> bool:
    """A sensor samples by angle, so the size of a leaf grows with its distance from the sensor."""
    count = min(_SAMPLE, leaves)
    n = sum_x = sum_y = xx = xy = yy = 0.0
    for index in range(count):
        group, slot = divmod((2 * index + 1) * leaves // (2 * count), LANES)
        distance = size = 0.0
        for axis in range(3):
            low, high = (
                np.float64(boxes[group, axis, slot]),
                np.float64(boxes[group, axis + 3, slot]),
            )
            distance, size = distance + (high + low) ** 2, size + (high - low) ** 2
        if 0 < size < 4 * distance < np.inf:
            x, y = np.log(distance) / 2, np.log(size) / 2
            n, sum_x, sum_y = n + 1, sum_x + x, sum_y + y
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    xx, xy, yy = xx - sum_x * sum_x / n, xy - sum_x * sum_y / n, yy - sum_y * sum_y / n
    varied_range, steep = xx > 0.3**2 * n, xy > 0.25 * xx
    significant = xy * xy * (n - 2) > 4.0**2 * (xx * yy - xy * xy)
    return n >= 8 and varied_range and steep and significant


@kernel
def _step_to_nearest_in_plan(sample: Array) -> float:
    """The mean difference in z between each point and the nearest other one in x and y."""
    steps = 0.0
    for i in range(len(sample)):
        least, nearest = np.inf, i
        for j in range(len(sample)):
            distance = (sample[i, 0] - sample[j, 0]) ** 2 + (sample[i, 1] - sample[j, 1]) ** 2
            if distance < least and i != j:
                least, nearest = distance, j
        steps += abs(sample[i, 2] - sample[nearest, 2])
    return steps / len(sample)
