"""From each point's label to the points of each segment."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.segments import SegmentsOptions
from eigenframe.contract.kinds import as_labels
from eigenframe.core.jit import kernel
from eigenframe.core.numbering import ascending_order, number_keys
from eigenframe.core.points import Points, aligned_empty
from eigenframe.core.pool import MANY_ROWS, STEP, fill, in_turn, steps
from eigenframe.core.poses.batch import RunsInMemory
from eigenframe.core.simd.lanes import LANES
from eigenframe.core.simd.memory import peek, poke

_UNLABELLED = -1
"""Stands for every negative label."""
_TABLE_SLOTS_PER_POINT = 2
"""Labels that fit a table of this size index it directly. Larger ones are hashed."""


class Labelling(NamedTuple):
    names: Array
    """The distinct labels that are not negative, ascending."""
    numbers: Array
    """Each point's place among them, or _UNLABELLED."""


def labels_of(cloud: Cloud, options: SegmentsOptions) -> Array:
    labels = options.labels
    if labels is None:
        labels = as_labels(cloud.field(options.label_field or ""), "label_field")
    if len(labels) != len(cloud):
        raise InvalidInput(
            f"labels has {len(labels)} values, but the cloud has {len(cloud)} points"
        )
    return labels


def number_labels(labels: Array) -> Labelling:
    highest = max(int(labels.max(initial=_UNLABELLED)), _UNLABELLED)
    if highest > _TABLE_SLOTS_PER_POINT * len(labels):
        return _number_sparse(labels)
    # The table has a slot for each label from 0, and a last one that -1 indexes.
    present = np.zeros(highest + 2, bool)
    slots = aligned_empty((min(len(labels), STEP),), labels.dtype)

    def slots_of(some: slice) -> Array:
        return np.maximum(labels[some], _UNLABELLED, out=slots[: some.stop - some.start])

    for some in steps(len(labels)):
        present[slots_of(some)] = True
    names = np.flatnonzero(present[:-1])
    places = np.empty(len(present), np.int32)
    places[_UNLABELLED] = _UNLABELLED
    for some in steps(len(names)):
        places[names[some]] = np.arange(some.start, some.stop)
    numbers = aligned_empty((len(labels),), np.dtype(np.int32))
    for some in steps(len(labels)):
        places.take(slots_of(some), out=numbers[some], mode="wrap")
    return Labelling(names, numbers)


def _number_sparse(labels: Array) -> Labelling:
    """Number the labels as they occur, by hashing, and then renumber them in ascending order."""
    keys = np.empty(len(labels), np.int64)
    for some in steps(len(labels)):
        np.maximum(labels[some], _UNLABELLED, out=keys[some])
    numbers, firsts = number_keys(keys)
    named = np.flatnonzero(keys[firsts] >= 0)
    unsorted = np.empty(len(named), np.int64)
    for some in steps(len(named)):
        unsorted[some] = keys[firsts[named[some]]]
    order = ascending_order(unsorted)
    names = np.empty_like(unsorted)
    places = np.full(len(firsts), _UNLABELLED, np.int32)
    for some in steps(len(named)):
        names[some] = unsorted[order[some]]
        places[named[order[some]]] = np.arange(some.start, some.stop)
    for some in steps(len(labels)):
        numbers[some] = places.take(numbers[some])
    return Labelling(names, numbers)


def group_points(points: Points, labelling: Labelling) -> RunsInMemory:
    """A counting sort, which keeps the order within each segment."""
    grouped = aligned_empty((3, points.used + LANES), points.coordinates.dtype)
    if points.used >= MANY_ROWS:
        fill(grouped, 0)
    # Each segment's cursor starts where the segment does, and moves along to where it stops.
    # The cursors are then the bounds, so they are kept in the same array, after a leading 0.
    bounds = np.zeros(len(labelling.names) + 2, np.int64)
    cursors = bounds[1:]
    sizes = cursors[1:]
    in_turn(_count, points.used, STEP, points.rows, labelling.numbers, sizes)
    np.cumsum(bounds, out=bounds)
    in_turn(_move, points.used, STEP, points, labelling.numbers, cursors, grouped)
    return RunsInMemory(grouped, bounds[:-1])


@kernel
def _count(start: int, stop: int, rows: Array, numbers: Array, sizes: Array) -> None:
    """Count points start..stop in `sizes` (segments,). `numbers` is indexed by their `rows`."""
    for index in range(start, stop):
        segment = peek(numbers, peek(rows, index))
        if segment >= 0:
            poke(sizes, segment, peek(sizes, segment) + 1)


@kernel
def _move(
    start: int, stop: int, points: Points, numbers: Array, cursors: Array, grouped: Array
) -> None:
    """Copy points start..stop to `grouped` (3, n), each at its segment's cursor."""
    for index in range(start, stop):
        segment = peek(numbers, peek(points.rows, index))
        if segment >= 0:
            place = peek(cursors, segment)
            poke(cursors, segment, place + 1)
            for axis in range(3):
                poke(grouped, (axis, place), peek(points.coordinates, (axis, index)))
