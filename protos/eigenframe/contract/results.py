"""What the analyses return. Lengths are in the cloud's unit and frame."""

from dataclasses import dataclass
from enum import IntEnum

from eigenframe.contract.arrays import Array


class Status(IntEnum):
    """Why a point's normal is absent or doubtful."""

    OK = 0
    MISSING = 1
    TOO_FEW_NEIGHBOURS = 2
    COINCIDENT = 3
    LINE_LIKE = 4


@dataclass(eq=False, kw_only=True)
class CloudResult:
    """What every analysis of a cloud reports."""

    count: int
    """Points used."""
    missing: int
    """Points left out as missing returns."""
    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0
    compute_seconds: float = 0.0


@dataclass(eq=False, kw_only=True)
class Axes(CloudResult):
    centroid: Array
    """(3,)"""
    covariance: Array
    """(3, 3)"""
    eigenvalues: Array
    """(3,) variances along the axes, descending and never negative."""
    rotation: Array
    """(3, 3) with the axes as columns and determinant +1."""
    quaternion: Array
    """(4,) the same rotation as x, y, z, w, with w >= 0."""
    center: Array
    """(3,) the middle of the box."""
    extents: Array
    """(3,) full side lengths of the box, along the axes."""
    plane: Array
    """(4,) the best-fit plane ax + by + cz + d = 0, normal to the third axis. NaN below rank 2."""
    rank: int
    """Non-zero eigenvalues: 3 for a solid, 2 for a plane, 1 for a line, 0 for one spot."""
    ambiguous: bool
    """Two eigenvalues are tied, so the data does not fix their axes."""


@dataclass(eq=False, kw_only=True)
class Normals(CloudResult):
    normals: Array
    """(N, 3) float32 unit vectors, NaN where no plane is defined."""
    status: Array
    """(N,) uint8 values of `Status`."""
    orient: str
    """The rule that chose the signs: viewpoint, up, outward or none."""
    viewpoint: Array | None = None
    """(3,) the point that the normals face, under the viewpoint rule."""
    curvature: Array | None = None
    """(N,) float32, the smallest eigenvalue over the sum of all three. NaN with the normal."""
