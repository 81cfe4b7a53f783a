"""The axes of one cloud that lies in many parts: one pass for its moments, and one for its box."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, InvalidInput
from eigenframe.contract.analyses.axes import Axes, AxesOptions
from eigenframe.contract.cloud import is_lone_zero
from eigenframe.contract.options import BoxOptions
from eigenframe.core.axes import axes_of_run
from eigenframe.core.points import gather, gather_part
from eigenframe.core.poses.batch import Batch, RunsInMemory
from eigenframe.core.poses.measure import Frames, combined
from eigenframe.core.solver.moments import (
    Moments,
    at_origin,
    merge_pair,
    moments_of_runs,
    pack,
    unpack,
)
from eigenframe.core.solver.packed import PACKED_SIZE
from eigenframe.core.solver.spread import Fold, Spread


class _Tally(NamedTuple):
    """What the first pass learns of one part, or of several."""

    moments: Moments
    """Of the usable points, without any at (0, 0, 0) that may be missing returns."""
    zeros: int
    size: int
    """All points, the missing ones included."""
    rounding: float

    def merged(self, other: "_Tally") -> "_Tally":
        return _Tally(
            merge_pair(self.moments, other.moments),
            self.zeros + other.zeros,
            self.size + other.size,
            max(self.rounding, other.rounding),
        )


def merged_axes(fold: Fold, options: AxesOptions) -> Axes:
    """Each part is a `Cloud`. The box is the principal one: the others need all points at once."""
    moments, zeros, size, rounding = fold(_tally, _Tally.merged)
    if is_lone_zero(zeros):
        moments = merge_pair(moments, at_origin(1, 3))
    if moments.size == 0:
        raise InvalidInput(f"there is no point to use: {size} are missing")
    runs = _Parts(fold, int(moments.size), is_lone_zero(zeros))
    return axes_of_run(Batch(runs, pack(moments)[None], rounding), size, options)


def _tally(part: Cloud) -> _Tally:
    points, zeros = gather_part(part)
    packed = np.zeros(PACKED_SIZE)
    if points.used:
        (packed,) = moments_of_runs(points.coordinates, np.array([0, points.used]))
    return _Tally(unpack(packed), len(zeros), len(part), points.rounding)


def _run_of(part: Cloud, keep_zeros: bool) -> RunsInMemory:
    points = gather(part.points, keep_zeros=True) if keep_zeros else gather_part(part)[0]
    return RunsInMemory(points.coordinates, np.array([0, points.used]))


class _Parts(NamedTuple):
    """The `Runs` of a cloud in parts, which are one run between them."""

    fold: Fold
    used: int
    keep_zeros: bool

    def rows(self, run: int, mean: Array) -> Spread:
        keep = self.keep_zeros  # The work is sent to the parts, and must not take `self` along.
        return Spread(self.fold, lambda part: _run_of(part, keep).rows(0, mean), (self.used, 3))

    def measure(self, frames: Frames, trim: float = 0.0) -> Array:
        if trim:
            raise InvalidInput("a merged cloud cannot be trimmed")
        keep = self.keep_zeros
        measured: Array = self.fold(
            lambda part: _run_of(part, keep).measure(frames),
            lambda *pair: combined(np.vstack(pair), firsts=np.array([0, len(pair)])),
        )
        return measured

    def fit_boxes(self, frames: Frames, options: BoxOptions, ambiguous: Array) -> None:
        raise InvalidInput(f"a merged cloud has only the pca box, not {options.box!r}")
