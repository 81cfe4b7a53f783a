"""A rule for the signs of normals, and how it is applied."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.core.jit import inline, kernel
from eigenframe.core.pool import steps
from eigenframe.core.simd.lanes import where
from eigenframe.core.simd.vectors import Vector, dot, minus, row, scaled, set_row
from eigenframe.core.solver.closed_form import largest_entry_positive

UP = np.array([0.0, 0.0, 1.0])
_EDGE_ON = 1e-6
"""The cosine under which a surface has no side to show, and keeps the solver's sign."""


class Facing(NamedTuple):
    """The normal at p faces along target - pull * p, which serves every rule with no branch."""

    target: Vector
    """A viewpoint, or a direction such as up."""
    pull: float
    """1 if the target is a viewpoint, and 0 if it is a direction."""


NO_FACING = Facing(target=(0.0, 0.0, 0.0), pull=0.0)
"""Every normal keeps the solver's sign."""


class Orientation(NamedTuple):
    rule: str
    evidence: str
    facing: Facing
    """Under the consistent rule, this is for parts that have no outside."""
    viewpoint: Array | None = None
    """(3,) under the viewpoint rule, unless each point has its own."""
    may_be_ground: bool = False
    """The consistent rule gives way to `facing` if the parts prove to be open ground."""

    @property
    def is_per_point(self) -> bool:
        return self.rule == "viewpoint" and self.viewpoint is None


def toward(viewpoint: Array) -> Facing:
    return Facing(as_vector(viewpoint), pull=1.0)


def along(direction: Array) -> Facing:
    # The direction may have any length, and `face` squares it.
    return Facing(as_vector(direction / np.abs(direction).max()), pull=0.0)


def as_vector(array: Array) -> Vector:
    x, y, z = array.tolist()
    return x, y, z


@inline
def face(normal: Vector, points: Vector, facing: Facing) -> Vector:
    """Each lane's normal, with the sign that `facing` asks for at its point."""
    normal = largest_entry_positive(normal)
    wanted = minus(facing.target, scaled(points, facing.pull))
    share = dot(normal, wanted)
    away = (share < 0.0) & (share * share > _EDGE_ON**2 * dot(wanted, wanted))
    return scaled(normal, where(away, -1.0, 1.0))


@kernel
def face_rows(normals: Array, points: Array, facing: Facing) -> None:
    """`face`, in place, for (n, 3) normals at (n, 3) points."""
    for index in range(len(normals)):
        set_row(normals, index, face(row(normals, index), row(points, index), facing))


def face_viewpoints(normals: Array, cloud: Cloud) -> None:
    """Turn `normals`, (N, 3), in place to where the cloud says that each point was seen from."""
    for some in steps(len(normals)):
        sight_lines = np.subtract(cloud.points[some], cloud.viewpoints_of(some), order="C")
        face_rows(normals[some], sight_lines, Facing(target=(0.0, 0.0, 0.0), pull=1.0))


def as_ground(normals: Array, orientation: Orientation) -> Orientation:
    """Turn up the consistent `normals`, (N, 3), of open ground, unless that rule was asked for.

    Foliage breaks the ground into islands and joins them at random, which does not affect up.
    """
    if not orientation.may_be_ground:
        return orientation
    for some in steps(len(normals)):
        face_rows(normals[some], np.zeros(normals[some].shape), orientation.facing)
    return orientation._replace(rule="up")
