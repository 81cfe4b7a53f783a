"""The principal axes, pose, box and plane of a cloud, or of each of its segments."""

import numpy as np

from eigenframe.contract import (
    Array,
    Axes,
    AxesOptions,
    Cloud,
    InvalidInput,
    Segments,
    SegmentsOptions,
)
from eigenframe.contract.options import as_labels
from eigenframe.core.jit import kernel
from eigenframe.core.points import usable_points
from eigenframe.core.poses.batch import Runs, RunsInMemory, poses
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import peek, poke
from eigenframe.core.solver.moments import moments_of_runs
from eigenframe.core.solver.settle import require_finite


def axes(cloud: Cloud, options: AxesOptions) -> Axes:
    points = usable_points(cloud)
    runs = RunsInMemory(points.coordinates, np.array([0, points.used]))
    return axes_of_run(runs, moments_of_runs(*runs), points.rounding, len(cloud), options)


def axes_of_run(
    runs: Runs, packed: Array, rounding: float, size: int, options: AxesOptions
) -> Axes:
    reference = None if options.reference is None else options.reference.T[None].copy()
    found, used = poses(runs, packed, rounding, options, reference), int(packed[0, 0])
    require_finite(found.eigenvalues)
    fields = {
        name: values[0] if values.ndim > 1 else values.item()
        for name, values in found._asdict().items()
    }
    return Axes(count=used, missing=size - used, **fields)


def segments(cloud: Cloud, options: SegmentsOptions) -> Segments:
    labels = options.labels
    if labels is None:
        labels = as_labels(cloud.field(options.label_field or ""), "label_field")
    if len(labels) != len(cloud):
        raise InvalidInput(
            f"labels has {len(labels)} values, but the cloud has {len(cloud)} points"
        )
    points, (names, numbers) = usable_points(cloud), _numbered(labels)
    grouped = np.empty((3, points.used + LANES), points.coordinates.dtype)
    bounds = np.zeros(len(names) + 2, np.int64)
    _group(points.coordinates, points.rows[: points.used], numbers, bounds, grouped)
    runs, references = RunsInMemory(grouped, bounds[:-1]), _references(options, names)
    found = poses(runs, moments_of_runs(*runs), points.rounding, options, references)
    return Segments(
        labels=names,
        count=np.diff(bounds[:-1]),
        missing=len(cloud) - points.used,
        **found._asdict(),
    )


def _numbered(labels: Array) -> tuple[Array, Array]:
    """The labels that are not negative, and each point's place among them, or -1."""
    if labels.max() > 4 * len(labels):
        names = np.unique(labels[labels >= 0])
        return names, np.where(labels < 0, -1, np.searchsorted(names, labels))
    slots = np.maximum(labels, -1) + 1
    present = np.bincount(slots) > 0
    present[0] = False
    return np.flatnonzero(present) - 1, (np.cumsum(present) - 1)[slots]


def _references(options: SegmentsOptions, names: Array) -> Array | None:
    if options.reference is None:
        return None
    given = options.reference.swapaxes(1, 2)
    if options.reference_labels is None:
        if len(given) != len(names):
            raise InvalidInput(f"reference has {len(given)} rotations for {len(names)} segments")
        return given.copy()
    references = np.full((len(names), 3, 3), np.nan)
    _, here, there = np.intersect1d(names, options.reference_labels, return_indices=True)
    references[here] = given[there]
    return references


@kernel
def _group(coordinates: Array, rows: Array, numbers: Array, bounds: Array, grouped: Array) -> None:
    """A counting sort. Segment s ends up between bounds[s] and bounds[s + 1]."""
    for index in range(len(rows)):
        segment = peek(numbers, peek(rows, index))
        if segment >= 0:
            poke(bounds, segment + 2, peek(bounds, segment + 2) + 1)
    for segment in range(2, len(bounds)):
        bounds[segment] += bounds[segment - 1]
    for index in range(len(rows)):
        segment = peek(numbers, peek(rows, index))
        if segment >= 0:
            place = peek(bounds, segment + 1)
            poke(bounds, segment + 1, place + 1)
            for axis in range(3):
                poke(grouped, (axis, place), peek(coordinates, (axis, index)))
