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

    missing: int
    """Points left out as missing returns."""
    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0
    compute_seconds: float = 0.0


@dataclass(eq=False, kw_only=True)
class Axes(CloudResult):
    count: int
    """Points used."""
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
class Segments(CloudResult):
    """The attributes of `Axes`, each with a leading axis of S segments.

    A segment whose points are all missing has count 0, rank 0 and NaN for the rest.
    """

    labels: Array
    """(S,) ascending."""
    count: Array
    centroid: Array
    covariance: Array
    eigenvalues: Array
    rotation: Array
    quaternion: Array
    center: Array
    extents: Array
    plane: Array
    rank: Array
    ambiguous: Array


@dataclass(eq=False, kw_only=True)
class Voxels(CloudResult):
    """The V occupied voxels, in the order of their first points."""

    count: Array
    """(V,) int32"""
    means: Array
    """(V, 3) float64: the downsampled cloud."""
    covariances: Array | None = None
    """(V, 3, 3) float64, NaN where the form needs more points."""
    normals: Array | None = None
    """(V, 3) float32"""
    status: Array | None = None
    """(V,) uint8, with the normals."""
    orient: str = "none"
    viewpoint: Array | None = None


@dataclass(eq=False, kw_only=True)
class Localizability(CloudResult):
    """How well the scan's surfaces hold it in place. Directions are rows, the weakest first.

    A score is the share of a small motion's squared displacement that lies along the normals.
    """

    count: int
    """Points whose normal was sure enough to use."""
    translation_directions: Array
    translation_scores: Array
    rotation_directions: Array
    rotation_scores: Array
    weak_translations: Array
    """(0 to 3, 3) the directions that score under the threshold."""
    weak_rotations: Array


@dataclass(eq=False, kw_only=True)
class Normals(CloudResult):
    """Per-point arrays are float32 unless stated, and None unless they were in `outputs`."""

    count: int
    """Points used."""
    normals: Array
    """(N, 3) float32 unit vectors, NaN where no plane is defined."""
    status: Array
    """(N,) uint8 values of `Status`."""
    orient: str
    """The rule that chose the signs: viewpoint, up, consistent or none."""
    viewpoint: Array | None = None
    """(3,) the point that the normals face, under the viewpoint rule."""
    curvature: Array | None = None
    """(N,) float32, the smallest eigenvalue over the sum of all three. NaN with the normal."""
    uncertainty: Array | None = None
    """(N,) radians: about two normals in three are nearer than this to the truth."""
    eigenvalues: Array | None = None
    """(N, 3) descending."""
    direction: Array | None = None
    """(N, 3) the first principal axis."""
    neighbour_count: Array | None = None
    """(N,) int32"""
    covariances: Array | None = None
    """(N, 3, 3)"""
    gicp_covariances: Array | None = None
    """(N, 3, 3) with variance 0.001 along the normal and 1 across it."""
    linearity: Array | None = None
    planarity: Array | None = None
    sphericity: Array | None = None
    anisotropy: Array | None = None
    omnivariance: Array | None = None
    entropy: Array | None = None
    surface_variation: Array | None = None
    verticality: Array | None = None
