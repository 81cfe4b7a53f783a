"""What is likely of a cloud whose spacing shows no sensor, such as one that has been voxelised."""

from math import ceil

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.neighbours.tree import BOX_ROWS, HIGH, LOW, Tree
from eigenframe.core.normals.orientation import UP, Orientation, along
from eigenframe.core.normals.rays import RAYS, View, spread_sample, view_from
from eigenframe.core.normals.sensor import AT_ORIGIN, ORIGIN, OVERHEAD, is_more_exact
from eigenframe.core.points import MAX_COORDINATE
from eigenframe.core.simd.lanes import LANES

_LAYERED_GROUND = 0.2
_LAYERED_VIEW = 0.4
_HIDDEN_VIEW = 0.15
"""Shares of the rays. From outside, a closed surface is layered for about half of them."""
_LEVEL_RISE = 0.6
"""The height of a typical leaf of ground, over its width, is under this: a slope of 30 degrees."""
_CHANCE = 0.1
"""Two views of the same rays may differ by so much for no reason."""

_DIRECTIONS = 8192
"""From inside a flat box, few points lie in the directions of its two large faces."""
_CELLS_A_SIDE = 3
"""Directions are counted in the cells of a cube around the origin."""
_WIDEST_VIEW = 2 / 3
"""Of those cells. An object that is centred on the origin fills more."""
_CLEARANCE = 0.1
"""Of its size. A leaf that comes nearer passes through the origin."""
_NARROWEST_VIEW = np.radians(1.0)
_CAMERA_VIEWS = np.radians([10.0, 40.0])
"""As the typical angle between a ray and the middle of the view."""


def guess_orientation(tree: Tree) -> Orientation:
    """A view from the origin, or else open ground, or else surfaces with an inside."""
    from_above = view_from(tree, OVERHEAD)
    from_origin = view_from(tree, AT_ORIGIN)
    leaves = _leaf_boxes(tree)
    is_level = _is_level(leaves)
    if not _touches_origin(leaves) and _is_seen_from_origin(
        tree, from_origin, from_above, is_level
    ):
        return Orientation("viewpoint", "guessed", AT_ORIGIN, viewpoint=ORIGIN.copy())
    if is_level and from_above.layered <= _LAYERED_GROUND:
        return Orientation("up", "guessed", along(UP))
    return Orientation("consistent", "guessed", along(UP), may_be_ground=True)


def _is_seen_from_origin(tree: Tree, view: View, from_above: View, is_level: bool) -> bool:
    """Whether a sensor at the origin could have seen all of the cloud.

    Open ground can be seen whole from below too. So where that is as likely, the points must lie on
    a lattice of rays, or fill the view of a depth camera, which looks along the z axis.
    """
    if view.hidden > _HIDDEN_VIEW or view.layered > _LAYERED_VIEW:
        return False
    middle = _directions(tree, RAYS).mean(axis=1)
    spread = np.arccos(np.linalg.norm(middle).clip(max=1.0))
    is_overhead = middle[2] > 0 and from_above.layered <= view.layered + _CHANCE
    may_be_ground = is_overhead or (is_level and from_above.layered <= _LAYERED_GROUND)
    if may_be_ground and not is_more_exact(view, from_above):
        off_axis = np.arctan2(np.hypot(*middle[:2]), abs(middle[2]))
        is_camera = off_axis < spread and _CAMERA_VIEWS[0] < spread < _CAMERA_VIEWS[1]
        return bool(is_camera) and not is_more_exact(from_above, view)
    is_narrow = spread < _CAMERA_VIEWS[1]
    return bool(spread > _NARROWEST_VIEW and (is_narrow or _share_of_all(tree) <= _WIDEST_VIEW))


def _leaf_boxes(tree: Tree) -> Array:
    """(BOX_ROWS, leaves), with the boxes of strays cut short."""
    leaves = ceil(tree.used / LANES)
    groups = tree.boxes[: ceil(leaves / LANES)]
    boxes = groups.transpose(1, 0, 2).reshape(BOX_ROWS, -1)[:, :leaves]
    return np.asarray(boxes.clip(-MAX_COORDINATE, MAX_COORDINATE))


def _is_level(leaves: Array) -> bool:
    """Half of a shell is one sheet from above too, but most of it is steep."""
    x, y, z = leaves[HIGH:] - leaves[LOW:HIGH]
    return bool((z <= _LEVEL_RISE * np.maximum(x, y)).mean() > 0.5)


def _touches_origin(leaves: Array) -> bool:
    """A sensor has room around it, which the foot of a model that stands at the origin has not."""
    low = leaves[LOW:HIGH]
    high = leaves[HIGH:]
    margins = _CLEARANCE * (high - low).max(axis=0)
    return bool(((low <= margins) & (high >= -margins)).all(axis=0).any())


def _directions(tree: Tree, count: int) -> Array:
    """(3, at most `count`) unit vectors from the origin to a sample of the points."""
    points = tree.coordinates.take(spread_sample(tree.used, count), axis=1).astype(float)
    points = points.clip(-MAX_COORDINATE, MAX_COORDINATE)
    ranges = np.linalg.norm(points, axis=0)
    return np.asarray(points.compress(ranges > 0, axis=1) / ranges[ranges > 0])


def _share_of_all(tree: Tree) -> float:
    """How much of the sphere of directions from the origin the points cover."""
    directions = _directions(tree, _DIRECTIONS)
    # Along each axis, the first and last numbers stand for the two faces, and the rest for cells.
    on_cube = directions / np.abs(directions).max(axis=0)
    inner = np.ceil((on_cube + 1) / 2 * _CELLS_A_SIDE)
    cells = np.where(on_cube == 1, _CELLS_A_SIDE + 1, inner).astype(int)
    filled = np.bincount(np.ravel_multi_index(tuple(cells), (_CELLS_A_SIDE + 2,) * 3))
    return int(np.count_nonzero(filled)) / (6 * _CELLS_A_SIDE**2)
