"""The principal axes of a whole cloud, with its pose, box and best-fit plane."""

from dataclasses import dataclass, replace

from eigenframe.contract.arrays import Array
from eigenframe.contract.kinds import Rotations
from eigenframe.contract.options import BoxOptions, option
from eigenframe.contract.results import CloudResult


@dataclass(eq=False, kw_only=True)
class Axes(CloudResult):
    """A cloud's pose and box. Arrays are float64, in the cloud's unit and frame.

    Attributes:
        count: Points used.
        centroid: (3,) their mean.
        covariance: (3, 3) in the unit squared.
        eigenvalues: (3,) variances along the principal axes, descending and never negative.
        rotation: (3, 3) with the box's axes as columns, and determinant +1.
        quaternion: (4,) the same rotation as x, y, z, w, with w >= 0.
        center: (3,) the middle of the box.
        extents: (3,) its full side lengths, along its axes.
        plane: (4,) the best-fit plane ax + by + cz + d = 0, with a unit normal. NaN below rank 2.
        rank: Non-zero eigenvalues: 3 for a solid, 2 for a plane, 1 for a line, 0 for one spot.
        ambiguous: The data does not fix the box's axes, as for a round object.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: int
    centroid: Array
    covariance: Array
    eigenvalues: Array
    rotation: Array
    quaternion: Array
    center: Array
    extents: Array
    plane: Array
    rank: int
    ambiguous: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class AxesOptions(BoxOptions):
    name = "axes"
    result = Axes

    reference: Array | None = option(
        None, Rotations(several=False), "the pose is the equivalent one nearest to this one"
    )

    def __post_init__(self) -> None:
        if isinstance(self.reference, Axes):
            self._set("reference", self.reference.rotation)
        super().__post_init__()

    def following(self, result: Axes) -> "AxesOptions":
        return replace(self, reference=result.rotation.copy())
