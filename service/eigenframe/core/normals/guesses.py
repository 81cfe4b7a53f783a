"""What is likely of a cloud whose spacing shows no sensor, such as one that has been voxelised."""

from math import ceil

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.neighbours.tree import HIGH, LOW, Tree
from eigenframe.core.normals.orientation import UP, Orientation, along, toward
from eigenframe.core.normals.rays import View, spread_sample, view_from
from eigenframe.core.normals.sensor import ORIGIN, RAYS
from eigenframe.core.points import MAX_COORDINATE
from eigenframe.core.simd.lanes import LANES

_LAYERED_GROUND = 0.2
_LAYERED_VIEW = 0.4
_HIDDEN_VIEW = 0.15
"""Shares of the rays. From outside, a closed surface is layered for about half of them."""
_CHANCE = 0.1
"""Two views of the same rays may differ by so much for no reason."""

_DIRECTIONS = 1024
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
    sample = spread_sample(tree.used, RAYS)
    from_above = view_from(tree, along(UP), sample)
    from_origin = view_from(tree, toward(ORIGIN), sample)
    if _is_seen_from_origin(tree, from_origin, from_above):
        return Orientation("viewpoint", "guessed", toward(ORIGIN), viewpoint=ORIGIN.copy())
    if from_above.layered <= _LAYERED_GROUND:
        return Orientation("up", "guessed", along(UP))
    return Orientation("consistent", "guessed", along(UP), may_be_ground=True)


def _is_seen_from_origin(tree: Tree, view: View, from_above: View) -> bool:
    """Whether a sensor at the origin could have seen all of the cloud.

    Open ground can be seen whole from below too. So where that is as likely, the view must also be
    that of a depth camera, which looks along the z axis.
    """
    if view.hidden > _HIDDEN_VIEW or view.layered > _LAYERED_VIEW or _touches_origin(tree):
        return False
    points = tree.coordinates[:, spread_sample(tree.used, _DIRECTIONS)].astype(float)
    points = points[:, points.any(axis=0) & (np.abs(points) < MAX_COORDINATE).all(axis=0)]
    directions = points / np.hypot.reduce(points, axis=0)
    middle = directions.mean(axis=1)
    spread = np.arccos(np.linalg.norm(middle).clip(max=1.0))
    is_overhead = middle[2] > 0 and from_above.layered <= view.layered + _CHANCE
    if from_above.layered <= _LAYERED_GROUND or is_overhead:
        off_axis = np.arctan2(np.hypot(*middle[:2]), abs(middle[2]))
        return bool(off_axis < spread and _CAMERA_VIEWS[0] < spread < _CAMERA_VIEWS[1])
    return bool(spread > _NARROWEST_VIEW and _share_of_all(directions) <= _WIDEST_VIEW)


def _touches_origin(tree: Tree) -> bool:
    """A sensor has room around it, which the foot of a model that stands at the origin has not."""
    leaves = tree.boxes[: ceil(tree.used / LANES**2)]
    low = leaves[:, LOW:HIGH].clip(-MAX_COORDINATE, MAX_COORDINATE)
    high = leaves[:, HIGH:].clip(-MAX_COORDINATE, MAX_COORDINATE)
    margins = _CLEARANCE * (high - low).max(axis=1, keepdims=True)
    return bool(((low <= margins) & (high >= -margins)).all(axis=1).any())


def _share_of_all(directions: Array) -> float:
    """How much of the sphere the (3, n) `directions` cover."""
    # Along each axis, the first and last numbers stand for the two faces, and the rest for cells.
    on_cube = directions / np.abs(directions).max(axis=0)
    inner = np.ceil((on_cube + 1) / 2 * _CELLS_A_SIDE)
    cells = np.where(on_cube == 1, _CELLS_A_SIDE + 1, inner).astype(int)
    filled = np.unique(np.ravel_multi_index(tuple(cells), (_CELLS_A_SIDE + 2,) * 3))
    return len(filled) / (6 * _CELLS_A_SIDE**2)
