"""What a cloud would look like to a sensor at some place, judged by a sample of its rays.

A ray runs from the sensor through one point. Its neighbours are the points in the most nearly
equal directions, however near or far they are. Every length is measured in sizes of the point's
own leaf, so nothing depends on the unit or on how the cloud was thinned.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import allocating_kernel, inline, routine
from eigenframe.core.neighbours.tree import HIGH, LOW, MAX_LEVELS, Box, Tree, group_boxes
from eigenframe.core.normals.orientation import Facing
from eigenframe.core.points import load_points, point_at
from eigenframe.core.simd.across import bits, lowest_bit, without_lowest_bit
from eigenframe.core.simd.lanes import LANES, Lanes, maximum, minimum
from eigenframe.core.simd.memory import peek, poke, store
from eigenframe.core.simd.vectors import Vector, converted, dot, minus, scaled, store_rows

RAYS = 256
"""With so many, a share of them is known to within about 0.03."""
_ECHO = 1e-3
"""A point within so many leaf sizes of a ray is a copy of its point, or another echo of it."""
_LAYER = 0.25
"""A leaf is about six spacings across, so this is more than one surface's roughness."""
_RANGE_NOISE = 0.02
"""Of the range. A sensor may be this far out along its own ray."""
_EVEN = 0.95
"""Two distances are equal if their ratio is over this, as a tenth of random pairs are."""
_EXACT = 0.995
"""The same for the lattice of a camera or a raster, which hardly any random pair passes."""
_MOST_BOXES = 1024
"""That one ray opens. Only one that runs along a surface of a huge cloud would open more."""
_GOLDEN_RATIO = (5**0.5 - 1) / 2
_STEEPEST = 1e-20
"""Stands for a component of a ray's direction that is 0, which could not be divided by."""


class _Neighbour(NamedTuple):
    angle: float
    """Squared, and given as the offset that it makes at the ray's own point."""
    bearing: Vector
    """That offset."""
    along: float
    """How far beyond the ray's own point it lies."""


_NO_NEIGHBOUR = _Neighbour(angle=np.inf, bearing=(np.inf, np.inf, np.inf), along=0.0)


class View(NamedTuple):
    """Each is a share of the rays."""

    hidden: float
    """The nearest neighbour is on another surface, over a leaf's size ahead or behind."""
    layered: float
    """The same, counting also the other face of a thin wall, and noise."""
    even: float
    """The two nearest are at equal angles, as a scanner or a camera spaces its rays."""
    gridded: float
    """They are at equal distances too, so that they would look even from anywhere."""
    exact: float
    """The two angles are equal to within what a slightly different place would change."""


class _Ray(NamedTuple):
    point: Vector
    """In the cloud's precision. The rest is float32, and in leaf sizes from this point."""
    per_size: float
    direction: Vector
    """A unit vector, away from the sensor."""
    per_range: float
    """One over the distance to the sensor. It is 0 for a sensor that is only a direction."""


@allocating_kernel
def spread_sample(used: int, count: int) -> Array:
    """At most `count` places among `used`, spread evenly but in step with no pattern."""
    places = np.empty(min(used, count), np.int64)
    for index in range(len(places)):
        places[index] = index if used <= count else int(index * _GOLDEN_RATIO % 1 * used)
    return places


def view_from(tree: Tree, sensor: Facing, most_rays: int = RAYS) -> View:
    """Of the rays through a `spread_sample` of the tree's points."""
    rays, *counts = _count_rays(tree, sensor, most_rays)
    if not rays:
        return View(hidden=1.0, layered=1.0, even=0.0, gridded=0.0, exact=0.0)
    return View(*(count / rays for count in counts))


@allocating_kernel
def _count_rays(tree: Tree, sensor: Facing, most_rays: int) -> tuple[int, ...]:
    """How many rays have two neighbours, and how many of those count for each field of `View`."""
    stack = np.empty((MAX_LEVELS * LANES, 2), np.int64)
    offsets = np.empty((4, LANES), np.float32)
    rays = hidden = layered = even = gridded = exact = 0
    for index in spread_sample(tree.used, most_rays):
        ray = _ray_through(tree, sensor, index)
        first, second = _two_neighbours(tree, ray, index // LANES, stack, offsets)
        if second.angle == np.inf:
            continue
        rays += 1
        hidden += abs(first.along) > 1 and abs(first.along) * ray.per_range > _RANGE_NOISE
        layered += abs(first.along) > _LAYER
        if _are_equal(first.angle, second.angle, _EVEN):
            even += 1
            exact += _are_equal(first.angle, second.angle, _EXACT)
            gridded += _are_equal(
                first.angle + first.along**2, second.angle + second.along**2, _EVEN
            )
    return rays, hidden, layered, even, gridded, exact


@inline
def _are_equal(square: float, other_square: float, ratio: float) -> bool:
    return min(square, other_square) > ratio**2 * max(square, other_square)


@inline
def _ray_through(tree: Tree, sensor: Facing, index: int) -> _Ray:
    group, slot = divmod(index // LANES, LANES)
    squared_size = 0.0
    for axis in range(3):
        side = tree.boxes[group, HIGH + axis, slot] - tree.boxes[group, LOW + axis, slot]
        squared_size += np.float64(side) ** 2
    size = np.sqrt(squared_size)
    away = minus(scaled(point_at(tree.coordinates, index), sensor.pull), sensor.target)
    distance = np.sqrt(dot(away, away))
    x, y, z = scaled(away, 1 / distance)
    coordinates = tree.coordinates
    return _Ray(
        (coordinates[0, index], coordinates[1, index], coordinates[2, index]),
        np.float32(1 / size),  # type: ignore[arg-type]
        (np.float32(x or _STEEPEST), np.float32(y or _STEEPEST), np.float32(z or _STEEPEST)),
        np.float32(sensor.pull * size / distance),  # type: ignore[arg-type]
    )


@routine
def _two_neighbours(
    tree: Tree, ray: _Ray, own_leaf: int, stack: Array, offsets: Array
) -> tuple[_Neighbour, _Neighbour]:
    """The ray's own leaf gives a first answer, which leaves a thin cone to search for better."""
    first, second = _nearest_in_leaf(tree, ray, own_leaf, _NO_NEIGHBOUR, _NO_NEIGHBOUR, offsets)
    if second.angle == np.inf:
        return first, second
    stack[0, 0] = len(tree.first_groups) - 1  # Each row is a level and a group of it.
    stack[0, 1] = 0
    waiting = 1
    opened = 0
    while waiting and opened < _MOST_BOXES:
        waiting -= 1
        level = peek(stack, (waiting, 0))
        group = peek(stack, (waiting, 1))
        boxes = group_boxes(tree.boxes, peek(tree.first_groups, level) + group)
        touched = _in_cone(boxes, ray, np.float32(np.sqrt(second.angle)))
        while touched:
            node = group * LANES + lowest_bit(touched)
            touched = without_lowest_bit(touched)
            opened += 1
            if level > 0:
                poke(stack, (waiting, 0), level - 1)
                poke(stack, (waiting, 1), node)
                waiting += 1
            elif node != own_leaf:
                first, second = _nearest_in_leaf(tree, ray, node, first, second, offsets)
    return first, second


@inline
def _from_point(positions: Vector, ray: _Ray) -> Vector:
    return scaled(converted(minus(positions, ray.point), np.float32), ray.per_size)


@inline
def _in_cone(boxes: Box, ray: _Ray, angle: np.float32) -> int:
    """The bits of the boxes that may hold a point within `angle` of the ray.

    This is Kay and Kajiya's slab test, with each box grown by the cone's width at its far end.
    """
    low = _from_point(boxes[0], ray)
    high = _from_point(boxes[1], ray)
    x, y, z = ray.direction
    far_end = maximum(low[0] * x, high[0] * x) + maximum(low[1] * y, high[1] * y)
    far_end = far_end + maximum(low[2] * z, high[2] * z)
    width = (far_end * ray.per_range + 1.0) * angle
    enters_x, leaves_x = _crossing(low[0] - width, high[0] + width, x)
    enters_y, leaves_y = _crossing(low[1] - width, high[1] + width, y)
    enters_z, leaves_z = _crossing(low[2] - width, high[2] + width, z)
    enters = maximum(maximum(enters_x, enters_y), enters_z)
    leaves = minimum(minimum(leaves_x, leaves_y), leaves_z)
    is_used = low[0] <= high[0]
    return int(bits(is_used & (width > 0.0) & (enters <= leaves)))


@inline
def _crossing(low: Lanes, high: Lanes, component: float) -> tuple[Lanes, Lanes]:
    """How far along the ray it enters and leaves the slab between two values of a coordinate."""
    per_component = np.float32(1) / component
    at_low = low * per_component
    at_high = high * per_component
    return minimum(at_low, at_high), maximum(at_low, at_high)


@routine
def _nearest_in_leaf(
    tree: Tree, ray: _Ray, leaf: int, first: _Neighbour, second: _Neighbour, offsets: Array
) -> tuple[_Neighbour, _Neighbour]:
    """The two nearest in direction, among those so far and the leaf's points.

    `offsets`, (4, LANES), is room for each point's bearing and its offset along the ray.
    """
    offset = _from_point(load_points(tree.coordinates, leaf * LANES), ray)
    along = dot(offset, ray.direction)
    relative_range = along * ray.per_range + 1.0
    bearings = scaled(minus(offset, scaled(ray.direction, along)), 1.0 / relative_range)
    angles = dot(bearings, bearings)
    nearer = bits((relative_range > 0.0) & (angles > _ECHO**2) & (angles < second.angle))
    store_rows(offsets, 0, bearings)
    store(offsets, (3, 0), along)
    while nearer:
        lane = lowest_bit(nearer)
        nearer = without_lowest_bit(nearer)
        bearing = point_at(offsets, lane)
        neighbour = _Neighbour(dot(bearing, bearing), bearing, np.float64(peek(offsets, (3, lane))))
        from_first = minus(bearing, first.bearing)
        if dot(from_first, from_first) <= _ECHO**2:
            # Of two echoes, the one on the ray's own surface shows that nothing is hidden.
            first = neighbour if abs(neighbour.along) < abs(first.along) else first
        elif neighbour.angle < first.angle:
            second = first
            first = neighbour
        elif neighbour.angle < second.angle:
            second = neighbour
    return first, second
