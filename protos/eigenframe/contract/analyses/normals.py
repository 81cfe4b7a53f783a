"""A normal for every point, and whatever else its neighbourhood tells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import as_cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import Count, Names, Points, Positive
from eigenframe.contract.open3d_clouds import for_registration
from eigenframe.contract.options import OrientOptions, option
from eigenframe.contract.results import CloudResult, output, rows

DEFAULT_K = 20
MAX_K = 4096
"""The largest k that is searched for. A k that covers the whole cloud needs no search."""


@dataclass(eq=False, kw_only=True)
class Normals(CloudResult):
    """A row for each of the N points or queries, in their order. NaN where there is no value.

    Arrays are float32 unless stated, and from `curvature` on they are None unless `outputs` names
    them. l1 >= l2 >= l3 are the neighbourhood's eigenvalues, in the cloud's unit squared.

    Attributes:
        count: Points used.
        normals: (N, 3) unit vectors.
        status: (N,) uint8 values of `Status`.
        orient: The rule that chose the signs: viewpoint, up, consistent or none.
        orient_evidence: What the signs rest on: "stated", "measured" or "guessed".
        viewpoint: (3,) float64, the point that the normals face under the viewpoint rule. None
            if each faces its own.
        curvature: (N,) l3 / (l1 + l2 + l3), where there is a plane.
        uncertainty: (N,) radians: about two normals in three are nearer than this to the truth.
        eigenvalues: (N, 3) l1, l2 and l3.
        direction: (N, 3) the first principal axis, a unit vector.
        neighbour_count: (N,) int32.
        covariances: (N, 3, 3) in the unit squared.
        gicp_covariances: (N, 3, 3) with variance 0.001 along the normal and 1 across it.
        linearity: (N,) (l1 - l2) / l1.
        planarity: (N,) (l2 - l3) / l1.
        sphericity: (N,) l3 / l1.
        anisotropy: (N,) (l1 - l3) / l1.
        omnivariance: (N,) the cube root of l1 l2 l3, in the unit squared.
        entropy: (N,) of the eigenvalues' shares of their sum, in nats.
        surface_variation: (N,) l3 / (l1 + l2 + l3).
        verticality: (N,) 1 - |the normal's z|.
        dip: (N,) degrees between the plane and the horizontal, 0 to 90.
        dip_direction: (N,) degrees clockwise from +y to the way down the plane.
        slope: (N,) the plane's rise over its run, in percent.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: int
    normals: Array = rows(np.float32, 3)
    status: Array = rows(np.uint8)
    orient: str
    orient_evidence: str = "guessed"
    viewpoint: Array | None = None
    curvature: Array | None = output(np.float32)
    uncertainty: Array | None = output(np.float32)
    eigenvalues: Array | None = output(np.float32, 3)
    direction: Array | None = output(np.float32, 3)
    neighbour_count: Array | None = output(np.int32)
    covariances: Array | None = output(np.float32, 3, 3)
    gicp_covariances: Array | None = output(np.float32, 3, 3)
    linearity: Array | None = output(np.float32, group="features")
    planarity: Array | None = output(np.float32, group="features")
    sphericity: Array | None = output(np.float32, group="features")
    anisotropy: Array | None = output(np.float32, group="features")
    omnivariance: Array | None = output(np.float32, group="features")
    entropy: Array | None = output(np.float32, group="features")
    surface_variation: Array | None = output(np.float32, group="features")
    verticality: Array | None = output(np.float32, group="features")
    dip: Array | None = output(np.float32)
    dip_direction: Array | None = output(np.float32)
    slope: Array | None = output(np.float32)

    def to_open3d(self, cloud: Any) -> Any:
        """An `open3d.geometry.PointCloud` that Open3D's ICP and GICP take as it is.

        It has the rows with a finite normal, in their order, with normals and GICP covariances.

        Args:
            cloud: The N points that these normals were fitted to, or the queries.
        """
        cloud = as_cloud(cloud)
        return for_registration(cloud.in_one_unit(cloud.points), self.normals)


OUTPUTS = Normals.output_names()
FEATURES = Normals.output_names("features")
ATTITUDES = ("dip", "dip_direction", "slope")
"""The outputs that take z for up and y for north."""


def require_z_up(outputs: Sequence[str], up: Array | None) -> None:
    """Refuse to measure from the horizontal where it is stated to lie otherwise."""
    if up is None or not (up[:2].any() or up[2] < 0):
        return
    for name in set(outputs) & set(ATTITUDES):
        raise InvalidInput(
            f"{name} takes +z for up, but up is stated as {up.round(3).tolist()}; "
            "reproject or turn it first, as from geocentric coordinates to a map's"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class NormalsOptions(OrientOptions):
    name = "normals"
    result = Normals

    k: int | None = option(
        None,
        Count(3, "a plane needs three points, and k counts the point itself"),
        "nearest points to use; with no k and no radius, they adapt to each point",
    )
    radius: float | None = option(None, Positive(), "use only points within this distance")
    window: int | None = option(
        None,
        Count(3, "it is the side of a square around a pixel"),
        "use the pixels in a square of this odd side, in a depth image or organised cloud",
    )
    outputs: Sequence[str] = option(
        ("curvature",), Names(OUTPUTS, {"features": FEATURES}), "further results"
    )
    queries: Array | None = option(None, Points(), "fit at these places, not at the cloud's points")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.window is None:
            return
        if self.window % 2 == 0:
            raise InvalidInput(f"window must be odd, to have a middle pixel; got {self.window}")
        for name in ("k", "radius", "queries"):
            if getattr(self, name) is not None:
                raise InvalidInput(f"give window or {name}, not both")

    def searched_neighbours(self, points: int) -> int:
        return self.k if self.k and self.k < min(points, MAX_K + 1) else 0
