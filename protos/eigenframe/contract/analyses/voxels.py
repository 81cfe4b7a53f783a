"""The count, mean, covariance and normal of every occupied voxel."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import Cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import Choice, Names, Positive
from eigenframe.contract.open3d_clouds import for_registration
from eigenframe.contract.options import OrientOptions, option
from eigenframe.contract.results import CloudResult, output, rows

_LEAST_SIZE = 1e-300
"""Under this, dividing an ordinary coordinate by the size overflows."""


@dataclass(eq=False, kw_only=True)
class Voxels(CloudResult):
    """The V occupied voxels, in the order of their first points, in the cloud's unit and frame.

    Attributes:
        count: (V,) int32, the points in each.
        means: (V, 3) float64: the downsampled cloud.
        covariances: (V, 3, 3) float64, in the unit squared, or with no unit in the form vgicp.
            NaN where the form needs more points. None unless `outputs` names it.
        normals: (V, 3) float32 unit vectors, or NaN. None unless `outputs` names it.
        status: (V,) uint8 values of `Status`, with the normals.
        orient: The rule that chose the signs: viewpoint, up, consistent or none.
        orient_evidence: What the signs rest on: "stated", "measured" or "guessed".
        viewpoint: (3,) the point that the normals face under the viewpoint rule. None if each
            faces its own.
        seen_from: Where the sensor was, if that is stated or measured: (3,), or (V, 3) for each
            voxel's first point.
        up: (3,) the direction that the cloud states its ground to face.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: Array = rows(np.int32)
    means: Array = rows(np.float64, 3)
    covariances: Array | None = output(np.float64, 3, 3)
    normals: Array | None = output(np.float32, 3)
    status: Array | None = output(np.uint8, beside="normals")
    orient: str = "none"
    orient_evidence: str = "stated"
    viewpoint: Array | None = None
    seen_from: Array | None = None
    up: Array | None = None

    @property
    def cloud(self) -> Cloud:
        """The means, with what is known of the sensor, the frame and the stamp."""
        return Cloud(
            self.means,
            viewpoint=self.seen_from,
            up=self.up,
            frame_id=self.frame_id,
            stamp=self.stamp,
            sequence=self.sequence,
        )

    def to_open3d(self) -> Any:
        """What `Normals.to_open3d` gives, for the means of the voxels that have a normal."""
        if self.normals is None:
            raise InvalidInput("to_open3d needs the voxels' normals: name them in outputs")
        return for_registration(self.means, self.normals)


@dataclass(frozen=True, eq=False, kw_only=True)
class VoxelsOptions(OrientOptions):
    name = "voxels"
    result = Voxels

    size: float = option(1.0, Positive(_LEAST_SIZE), "a voxel's side")
    form: str = option("sample", Choice(("sample", "ndt", "vgicp")), "what a covariance is")
    outputs: Sequence[str] = option(
        Voxels.output_names(), Names(Voxels.output_names()), "results beside the count and mean"
    )
