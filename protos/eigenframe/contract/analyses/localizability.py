"""The translations and rotations that a scan constrains weakly."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from eigenframe.contract.analyses.normals import Normals
from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import NORMAL_FIELDS, Cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import Names, Positive, Switch, Vectors, Viewpoints
from eigenframe.contract.options import ViewpointOptions, option
from eigenframe.contract.results import CloudResult, Status, output


@dataclass(eq=False, kw_only=True)
class Localizability(CloudResult):
    """How well a scan's surfaces hold it in place. Arrays are float64, in the cloud's frame.

    A score, from 0 to 1 and with no unit, is the share of a small motion's squared displacement
    that lies along the normals. Of a planar scan, motions out of the plane come last, score NaN
    and are never weak.

    Attributes:
        count: Points whose normal was used.
        translation_directions: (3, 3) unit vectors as rows, the weakest first.
        translation_scores: (3,) theirs, which sum to 1.
        rotation_directions: (3, 3) axes of rotation as rows, the weakest first.
        rotation_scores: (3,) theirs.
        weak_translations: (0 to 3, 3) the directions that score under the threshold.
        weak_rotations: (0 to 3, 3) the axes that do.
        information: (6, 6) the sum of J'J over the points used, with J = [n, (p - pivot) x n]:
            the Hessian of point-to-plane ICP for a shift and then a turn in radians. Divide it
            by the variance of a residual.
        pivot: (3,) the point that `information` turns about: the viewpoint, or the mean of
            several, or else the origin.
        contributions: (N, 6) float32, each point's part of the three translation scores and
            then of the three rotation scores. A column sums to its score, and a point that was
            not used has 0. None unless `outputs` names it.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    count: int
    translation_directions: Array
    translation_scores: Array
    rotation_directions: Array
    rotation_scores: Array
    weak_translations: Array
    weak_rotations: Array
    information: Array
    pivot: Array
    contributions: Array | None = output(np.float32, 6)


@dataclass(frozen=True, eq=False, kw_only=True)
class LocalizabilityOptions(ViewpointOptions):
    """A `Normals` result given as `normals` becomes its normals, with NaN for the doubtful."""

    name = "localizability"
    result = Localizability

    threshold: float = option(0.01, Positive(), "a lower score is weak")
    viewpoint: Array | None = option(None, Viewpoints(), "the sensor's place, and so the pivot")
    normals: Array | None = option(None, Vectors(), "use these normals, one for each point")
    stored_normals: bool = option(
        False, Switch(), "use the cloud's fields normal_x, normal_y and normal_z"
    )
    outputs: Sequence[str] = option((), Names(Localizability.output_names()), "further results")

    def __post_init__(self) -> None:
        if isinstance(fitted := self.normals, Normals):
            is_sound = fitted.status == Status.OK.value
            self._set("normals", np.where(is_sound[:, None], fitted.normals, np.nan))
        super().__post_init__()
        if self.stored_normals and self.normals is not None:
            raise InvalidInput("give normals or stored_normals, not both")

    def for_cloud(self, cloud: Cloud) -> "LocalizabilityOptions":
        options = super().for_cloud(cloud)
        if not self.stored_normals:
            return options
        return replace(options, normals=self.normals_of(cloud), stored_normals=False)

    def normals_of(self, cloud: Cloud) -> Array | None:
        """The caller's own, (N, 3), if there are any."""
        if self.stored_normals:
            return np.stack(list(self.fields_of(cloud).values()), axis=1)
        if self.normals is not None and len(self.normals) != len(cloud):
            raise InvalidInput(
                f"normals has {len(self.normals)} rows, but there are {len(cloud)} points"
            )
        return self.normals

    def fields_of(self, cloud: Cloud) -> dict[str, Array]:
        names = NORMAL_FIELDS if self.stored_normals else ()
        return {name: cloud.real_field(name) for name in names}

    def require_fit_for_any_cloud(self) -> None:
        super().require_fit_for_any_cloud()
        if self.normals is not None:
            raise InvalidInput(
                "normals belong to one cloud, and these options serve many; give each cloud the "
                "fields normal_x, normal_y and normal_z, and set stored_normals"
            )
