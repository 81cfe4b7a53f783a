"""The pose and box of every labelled segment of a cloud."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import Cloud
from eigenframe.contract.errors import InvalidInput
from eigenframe.contract.kinds import Labels, Rotations, Text, as_labels
from eigenframe.contract.options import BoxOptions, option
from eigenframe.contract.results import CloudResult, rows


@dataclass(eq=False, kw_only=True)
class Segments(CloudResult):
    """What `Axes` holds, for each of S segments, in the cloud's unit and frame.

    A segment whose points are all missing has count 0, rank 0 and NaN for the rest.

    Attributes:
        labels: (S,) ascending.
        count: (S,) points used.
        centroid: (S, 3) their mean.
        covariance: (S, 3, 3) in the unit squared.
        eigenvalues: (S, 3) variances along the principal axes, descending.
        rotation: (S, 3, 3) with the box's axes as columns.
        quaternion: (S, 4) the same rotation as x, y, z, w.
        center: (S, 3) the middle of the box.
        extents: (S, 3) its full side lengths.
        plane: (S, 4) the best-fit plane ax + by + cz + d = 0. NaN below rank 2.
        rank: (S,) non-zero eigenvalues.
        ambiguous: (S,) whether the data fails to fix the box's axes, as for a round object.

    It also has `missing`, `frame_id`, `stamp`, `sequence` and `compute_seconds`.
    """

    labels: Array = rows(np.int64)
    count: Array = rows(np.int64)
    centroid: Array = rows(np.float64, 3)
    covariance: Array = rows(np.float64, 3, 3)
    eigenvalues: Array = rows(np.float64, 3)
    rotation: Array = rows(np.float64, 3, 3)
    quaternion: Array = rows(np.float64, 4)
    center: Array = rows(np.float64, 3)
    extents: Array = rows(np.float64, 3)
    plane: Array = rows(np.float64, 4)
    rank: Array = rows(np.int64)
    ambiguous: Array = rows(np.bool_)


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentsOptions(BoxOptions):
    """A name given as `labels` moves to `label_field`, and a reference's labels to their own."""

    name = "segments"
    result = Segments

    labels: Array | None = option(None, Labels(), "each point's segment")
    label_field: str | None = option(None, Text(), None)
    reference: Array | None = option(
        None, Rotations(several=True), "each pose is the equivalent one nearest to its own in this"
    )
    reference_labels: Array | None = option(None, Labels(), None)
    """Which segment each reference is for. Without them, every segment in order."""

    def __post_init__(self) -> None:
        if isinstance(self.labels, str) and self.label_field is None:
            self._set("label_field", self.labels)
            self._set("labels", None)
        if isinstance(self.reference, Segments | Mapping):
            labels, rotations = _labelled(self.reference)
            self._set("reference_labels", labels)
            self._set("reference", rotations)
        super().__post_init__()
        if (self.labels is None) == (self.label_field is None):
            raise InvalidInput("give labels, or a label_field of the cloud, but not both")
        if self.reference is not None and self.reference_labels is not None:
            wanted = (len(self.reference_labels), 3, 3)
            if self.reference.shape != wanted:
                raise InvalidInput(
                    f"reference must have shape {wanted}, got {self.reference.shape}"
                )

    def for_cloud(self, cloud: Cloud) -> "SegmentsOptions":
        options = super().for_cloud(cloud)
        if self.label_field is None:
            return options
        return replace(options, labels=cloud.field(self.label_field), label_field=None)

    def following(self, result: Any) -> "SegmentsOptions":
        return replace(self, reference=result)

    def fields_of(self, cloud: Cloud) -> dict[str, Array]:
        name = self.label_field
        return {} if name is None else {name: as_labels(cloud.field(name), name)}


def _labelled(reference: Segments | Mapping[int, Any]) -> tuple[Any, Any]:
    """The labels that have a rotation, and their rotations."""
    if isinstance(reference, Mapping):
        return list(reference), list(reference.values()) or None
    posed = np.isfinite(reference.rotation[:, 0, 0])
    return reference.labels[posed], reference.rotation[posed]
