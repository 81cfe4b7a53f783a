"""Whether a cloud is one scan from a given place, which the adaptive vote's costs depend on."""

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import kernel
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.vectors import Vector

_SAMPLE = 256
_HUGE = 1e200
ORIGIN = (0.0, 0.0, 0.0)


def is_scan_from(tree: Tree, sensor: Vector) -> bool:
    return _thins_out_with_range(tree.boxes, tree.used // LANES, sensor)


@kernel
def _thins_out_with_range(boxes: Array, leaves: int, sensor: Vector) -> bool:
    """A sensor samples by angle, so the size of a leaf grows with its distance from the sensor."""
    count = min(_SAMPLE, leaves)
    n = sum_x = sum_y = xx = xy = yy = 0.0
    for index in range(count):
        group, slot = divmod((2 * index + 1) * leaves // (2 * count), LANES)
        distance = size = nearest = 0.0
        for axis in range(3):
            low = boxes[group, axis, slot] - sensor[axis]
            high = boxes[group, axis + 3, slot] - sensor[axis]
            distance, size = distance + (high + low) ** 2, size + (high - low) ** 2
            nearest += max(low, -high, 0.0) ** 2
        if 0 < size < 100 * nearest < _HUGE:  # Not a leaf that one stray point has stretched.
            x, y = np.log(distance) / 2, np.log(size) / 2
            n, sum_x, sum_y = n + 1, sum_x + x, sum_y + y
            xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    xx, xy, yy = xx - sum_x * sum_x / n, xy - sum_x * sum_y / n, yy - sum_y * sum_y / n
    varied_range, steep = xx > 0.3**2 * n, xy > 0.25 * xx
    significant = xy * xy * (n - 2) > 4.0**2 * (xx * yy - xy * xy)
    return n >= 8 and varied_range and steep and significant
