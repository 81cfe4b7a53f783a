"""Which way normals face: what the caller or the cloud states, or else what its shape shows."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, NormalsOptions
from eigenframe.core.jit import inline
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.scene import Scene, Shape, classify
from eigenframe.core.simd.lanes import where
from eigenframe.core.simd.vectors import Vector, dot, minus, scaled
from eigenframe.core.solver.closed_form import largest_entry_positive

_UP = np.array([0.0, 0.0, 1.0])
_EDGE_ON = 1e-6
"""The cosine under which a surface has no side to show, and keeps the solver's sign."""


class Facing(NamedTuple):
    """The normal at p faces along target - pull * p."""

    target: Vector
    pull: float


def choose_facing(
    cloud: Cloud, options: NormalsOptions, tree: Tree
) -> tuple[str, Array | None, Facing]:
    """The rule's name, the viewpoint if it uses one, and the rule."""
    if options.orient == "none":
        return "none", None, _facing(np.zeros(3), 0.0)
    if options.orient == "up" or options.up is not None:
        up = _UP if options.up is None else options.up / np.abs(options.up).max()
        return "up", None, _facing(up, 0.0)
    viewpoint = cloud.viewpoint if options.viewpoint is None else options.viewpoint
    if viewpoint is None and options.orient == "auto":
        match classify(tree):
            case Scene(Shape.TERRAIN, _):
                return "up", None, _facing(_UP, 0.0)
            case Scene(Shape.WALL, normal):
                return "outward", None, _facing(normal, 0.0)
            case Scene(Shape.OBJECT, centre):
                return "outward", None, _facing(-centre, -1.0)
    viewpoint = np.zeros(3) if viewpoint is None else viewpoint.copy()
    return "viewpoint", viewpoint, _facing(viewpoint, 1.0)


def _facing(target: Array, pull: float) -> Facing:
    x, y, z = target.tolist()
    return Facing((x, y, z), pull)


@inline
def face(normal: Vector, points: Vector, facing: Facing) -> Vector:
    normal = largest_entry_positive(normal)
    toward = minus(facing.target, scaled(points, facing.pull))
    along = dot(normal, toward)
    away = (along < 0.0) & (along * along > _EDGE_ON**2 * dot(toward, toward))
    return scaled(normal, where(away, -1.0, 1.0))
