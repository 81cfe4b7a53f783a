"""Choosing among boxes that were fitted: the smaller, its order of axes, and its turn.

`frames` (runs, 3, 3) holds each box's axes as rows, and `measured` (runs, MEASURES) what was
measured along them.
"""

from collections.abc import Callable

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.jit import inline, kernel
from eigenframe.core.poses.frames import (
    Ties,
    copy_frame,
    free_axis_count,
    has_reference,
    snap_to,
    ties_among,
    turn_to_reference,
)
from eigenframe.core.poses.measure import MEASURES, Frames, extent_along, extents_of
from eigenframe.core.simd.vectors import blend, cross, dot, row, set_row

_TIED_SIDES = 0.15
"""Sides within this share of each other may swap from one frame to the next."""
_FREE_TURN = 1.02
"""A box turns all the way to its reference if it grows by no more than this, as round ones do."""
_SIDE_ROUNDING = 1e-9
"""The share of the longest side by which rounding may change any side, even one of length 0."""


@kernel
def keep_smaller(
    frames: Array, measured: Array, other_frames: Array, other_measured: Array, ranks: Array
) -> None:
    """Take the other box where it is smaller. By `ranks` (runs,), flat boxes compare by area."""
    for run in range(len(frames)):
        ratio = 1.0
        for axis in range(ranks[run]):
            ratio *= extent_along(other_measured[run], axis) / extent_along(measured[run], axis)
        if ratio < 1:
            for slot in range(MEASURES):
                measured[run, slot] = other_measured[run, slot]
            copy_frame(other_frames[run], frames[run])


@kernel
def longest_first(frames: Array, measured: Array, is_upright: bool) -> None:
    """Bubble-sort each box's free axes, with their measures. Handedness is settled later."""
    for run in range(len(frames)):
        axes = frames[run]
        measures = measured[run]
        for last in range(free_axis_count(is_upright) - 1, 0, -1):
            for axis in range(last):
                if extent_along(measures, axis + 1) > extent_along(measures, axis):
                    for slot in range(axis, MEASURES, 3):
                        measures[slot], measures[slot + 1] = measures[slot + 1], measures[slot]
                    for i in range(3):
                        axes[axis, i], axes[axis + 1, i] = axes[axis + 1, i], axes[axis, i]


def toward_references(
    frames: Frames,
    measured: Array,
    references: Array,
    is_upright: bool,
    measure: Callable[[Frames], Array],
) -> Frames:
    """Each box turned toward its reference: freely if that hardly grows it, else by quarters."""
    sides = extents_of(measured)
    turned = frames.axes.copy()
    snapped = frames.axes.copy()
    _turn_boxes(frames.axes, sides, references.copy(), is_upright, turned, snapped)
    allowed = _FREE_TURN**0.5 * sides + _SIDE_ROUNDING * sides[:, :1]
    fits = extents_of(measure(frames.with_axes(turned))) <= allowed
    if is_upright:  # A turn about up leaves the height as it is.
        fits = fits[:, :2]
    turns_freely = fits.all(axis=1)
    return frames.with_axes(np.where(turns_freely[:, None, None], turned, snapped))


@kernel
def _turn_boxes(
    frames: Array, sides: Array, references: Array, is_upright: bool, turned: Array, snapped: Array
) -> None:
    """Change two copies of `frames`, by their `sides` (runs, 3) and `references` (runs, 3, 3).

    `turned` goes to the reference within tied sides, and `snapped` makes the quarter turns that
    come nearest to that. The references of upright boxes are levelled in place.
    """
    for run in range(len(frames)):
        reference = references[run]
        if not has_reference(reference) or np.isnan(sides[run, 0]):
            continue
        ties = ties_among(sides[run], _TIED_SIDES)
        if is_upright:  # Up stays up, however near the height is to the width.
            ties = Ties(ties.first_two, False)
            _level(reference, frames[run])
        turn_to_reference(turned[run], ties, reference)
        copy_frame(turned[run], snapped[run])
        snap_to(snapped[run], frames[run])


@inline
def _level(reference: Array, upright: Array) -> None:
    """Keep only the heading of `reference` (3, 3), about the last of the `upright` axes."""
    up = row(upright, 2)
    forward = row(reference, 0)
    heading = blend(forward, 1.0, up, -dot(forward, up))
    set_row(reference, 0, heading)
    set_row(reference, 1, cross(up, heading))
    set_row(reference, 2, up)
