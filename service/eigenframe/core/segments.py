"""The principal axes, pose, box and plane of each labelled segment of a cloud."""

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.segments import Segments, SegmentsOptions
from eigenframe.core.costs import Bill, Rate, gathered
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.points import usable_points
from eigenframe.core.pool import steps
from eigenframe.core.poses.batch import Batch, RunsInMemory, find_poses
from eigenframe.core.poses.cost import of_boxes
from eigenframe.core.poses.labels import group_points, labels_of, number_labels
from eigenframe.core.poses.result import Poses, empty_poses
from eigenframe.core.solver.moments import moments_of_runs

SEGMENTS_AT_ONCE = 1 << 15
"""Bounds both the working memory and the time between two chances to stop."""

_GROUPED_POINT = Rate(10, 28)
_SEGMENT = Rate(500, 130, Segments.row_bytes())
_SEGMENT_IN_HAND = Rate(0, 700)
_THIN_SEGMENT = Rate(60_000)
"""One that is nearly a line or a plane gets a second pass, if it has this many points."""
_THIN_SEGMENT_POINTS = 4
_FEW_SEGMENTS = 256
"""Up to this, the highest label is near enough to their count."""


def run(cloud: Cloud, options: SegmentsOptions) -> Segments:
    labels = labels_of(cloud, options)
    points = usable_points(cloud)
    labelling = number_labels(labels)
    segments = group_points(points, labelling)
    references = _references(options, labelling.names)
    poses = _poses_of(segments, points.rounding, references, options, planar=is_planar_scan(cloud))
    return Segments(
        labels=labelling.names,
        count=np.diff(segments.bounds),
        missing=len(cloud) - points.used,
        **poses._asdict(),
    )


def _poses_of(
    segments: RunsInMemory,
    rounding: float,
    references: Array | None,
    options: SegmentsOptions,
    *,
    planar: bool,
) -> Poses:
    count = len(segments.bounds) - 1
    poses = empty_poses(count)
    for some in steps(count, SEGMENTS_AT_ONCE):
        runs = RunsInMemory(segments.coordinates, segments.bounds[some.start : some.stop + 1])
        batch = Batch(runs, moments_of_runs(runs.coordinates, runs.bounds), rounding, planar)
        their_references = None if references is None else references[some]
        find_poses(batch, options, their_references, Poses._make([whole[some] for whole in poses]))
    return poses


def _references(options: SegmentsOptions, names: Array) -> Array | None:
    """(segments, 3, 3): each one's reference axes as rows, or NaN if it has none."""
    if options.reference is None:
        return None
    given = options.reference.swapaxes(1, 2)
    labels = options.reference_labels
    if labels is None and len(given) != len(names):
        raise InvalidInput(f"reference has {len(given)} rotations for {len(names)} segments")
    references = np.empty((len(names), 3, 3))
    for some in steps(len(names)):
        references[some] = given[some] if labels is None else np.nan
    if labels is not None and len(names):
        # Of a repeated label the first counts, so it must be written last.
        given = given[::-1]
        labels = labels[::-1]
        for some in steps(len(labels)):
            places = np.searchsorted(names, labels[some]).clip(max=len(names) - 1)
            known = names[places] == labels[some]
            references[places[known]] = given[some][known]
    return references


def cost(cloud: Cloud, options: SegmentsOptions) -> Bill:
    labels = labels_of(cloud, options)
    size = len(cloud)
    count = min(size, max(int(labels.max(initial=0)), 0) + 1)
    if count > _FEW_SEGMENTS:
        count = len(number_labels(labels).names)
    return [
        *of_boxes(cloud, options, count),
        (size, gathered(cloud.points.itemsize)),
        (size, _GROUPED_POINT),
        (count, _SEGMENT),
        (min(count, SEGMENTS_AT_ONCE), _SEGMENT_IN_HAND),
        (min(count, size // _THIN_SEGMENT_POINTS), _THIN_SEGMENT),
    ]


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, SegmentsOptions]]:
    sparse_labels = np.full(len(sample), 2**40)
    return [(sample, SegmentsOptions(labels=sparse_labels))]
