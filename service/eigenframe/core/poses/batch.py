"""The pose, box and plane of each run of points. One cloud is a batch of one."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.options import STANDING_BOXES, BoxOptions
from eigenframe.core.blas import serial_blas
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.poses.arranging import keep_smaller, longest_first, toward_references
from eigenframe.core.poses.boxes import BoxRuns, fit_boxes
from eigenframe.core.poses.measure import Frames, measure
from eigenframe.core.poses.result import Poses, keep_in_plane, write_boxes, write_statistics
from eigenframe.core.poses.trimming import trim_reaches
from eigenframe.core.runs import batches
from eigenframe.core.solver.centred import Centred, Summable
from eigenframe.core.solver.decompose import decompose_packed, unresolved_rows
from eigenframe.core.solver.methods import resolve, scatter_along
from eigenframe.core.solver.moments import unpack
from eigenframe.core.solver.resolution import REFINED_RESOLUTION, storage_error
from eigenframe.core.solver.settle import Eigenpairs, settle
from eigenframe.core.stopping import stoppable

_BOX_BATCH_POINTS = 16_384
_THIN_BATCH_RUNS = 1024
_IN_A_PLANE = {"tight": "upright", "faces": "lshape"}
"""In a planar scan the least box is the least rectangle, and faces are straight sides."""


class Runs(Protocol):
    """Runs of points, in memory or elsewhere. Each method is a pass over them."""

    def rows(self, run: int, mean: Array) -> Summable:
        """One run's points less its `mean`, as a matrix (n, 3)."""

    def measure(self, frames: Frames, trim: float = 0.0) -> Array:
        """(runs, MEASURES) along the frames' axes. Each reach leaves out the share `trim`."""

    def fit_boxes(self, frames: Frames, options: BoxOptions, ambiguous: Array) -> None:
        """Replace the frames' principal axes, and `ambiguous`, by those of the box asked for."""


class RunsInMemory(NamedTuple):
    coordinates: Array
    """(3, n)"""
    bounds: Array
    """(runs + 1,) where each run starts, and the last one stops."""

    def rows(self, run: int, mean: Array) -> Centred:
        return Centred(self.coordinates[:, self.bounds[run] : self.bounds[run + 1]].T, mean)

    def measure(self, frames: Frames, trim: float = 0.0) -> Array:
        def shorten(runs: slice) -> None:
            stoppable(trim_reaches, *self._part(frames, runs), measured[runs], trim)

        measured = measure(self.coordinates, self.bounds, frames)
        if trim:
            parallel_map(shorten, batches(self.bounds, _BOX_BATCH_POINTS))
        return measured

    def fit_boxes(self, frames: Frames, options: BoxOptions, ambiguous: Array) -> None:
        def fit(runs: slice) -> None:
            fit_boxes(BoxRuns(*self._part(frames, runs), ambiguous[runs]), options)

        parallel_map(fit, batches(self.bounds, _BOX_BATCH_POINTS))

    def _part(self, frames: Frames, runs: slice) -> tuple[Array, Array, Frames]:
        """The coordinates, and the bounds and frames of some `runs`."""
        some = Frames(frames.centroids[runs], frames.variances[runs], frames.axes[runs])
        return self.coordinates, self.bounds[runs.start : runs.stop + 1], some


class Batch(NamedTuple):
    """Runs of points, and what a first pass has shown of them."""

    runs: Runs
    packed: Array
    """(runs, PACKED_SIZE) their moments."""
    rounding: float
    """The relative error of a stored coordinate."""
    planar: bool = False
    """They are of a planar scan, so each pose is a turn about z."""


def find_poses(batch: Batch, options: BoxOptions, references: Array | None, poses: Poses) -> None:
    """Fill `poses`, with NaN for a run that is empty or overflows.

    `references` (runs, 3, 3) has each run's reference axes as rows, or NaN if it has none.
    """
    runs, packed, _, planar = batch
    if planar and options.box in _IN_A_PLANE:
        options = replace(options, box=_IN_A_PLANE[options.box])
    has_references = references is not None
    if references is None:
        references = np.full((len(packed), 3, 3), np.nan)
    is_pca = options.box == "pca"
    is_upright = planar or options.box in STANDING_BOXES

    principal = _principal_axes(batch)
    write_statistics(packed, principal, references, is_pca, options.ddof, poses)
    if planar:
        keep_in_plane(packed, principal, references, poses)
    frames = Frames(poses.centroid, poses.eigenvalues, principal.vectors)
    measure_box = partial(runs.measure, trim=options.trim)
    measured = measure_box(frames) if is_pca else _fit_boxes(runs, frames, options, poses)
    if has_references and not is_pca:
        frames = toward_references(frames, measured, references, is_upright, measure_box)
        measured = measure_box(frames)
    write_boxes(packed, measured, frames.axes, references, is_upright, poses)


def _principal_axes(batch: Batch) -> Eigenpairs:
    """From the moments alone, except that a very thin run's points are read again."""
    principal = decompose_packed(batch.packed, batch.rounding)
    thin_runs = unresolved_rows(batch.packed, principal.values)
    for start, stop in spans(len(thin_runs), _THIN_BATCH_RUNS):
        some = thin_runs[start:stop]
        refined = _read_again(batch, some, principal.vectors[some])
        principal.values[some], principal.vectors[some] = refined
    return principal


def _read_again(batch: Batch, thin_runs: list[int], rough_axes: Array) -> Eigenpairs:
    """The second pass, along each run's `rough_axes` (runs, 3, 3)."""
    sizes, means, scatters = unpack(batch.packed[thin_runs])
    with serial_blas():
        turned = [
            scatter_along(batch.runs.rows(run, mean), axes)
            for run, mean, axes in zip(thin_runs, means, rough_axes, strict=True)
        ]
        refined = resolve(np.array(turned), rough_axes)
    squares = np.diagonal(scatters, axis1=1, axis2=2)
    error = storage_error(means, squares, sizes, batch.rounding)
    return settle(refined, sizes, error, REFINED_RESOLUTION)


def _fit_boxes(runs: Runs, frames: Frames, options: BoxOptions, poses: Poses) -> Array:
    """Turn the principal `frames` into the boxes' own, longest side first, and measure them."""
    principal_axes = frames.axes.copy()
    runs.fit_boxes(frames, options, poses.ambiguous)
    measured = runs.measure(frames, options.trim)
    if options.box == "tight":
        # The search sees a simplified hull, so on a round object it can just lose.
        principal_measured = runs.measure(frames.with_axes(principal_axes), options.trim)
        keep_smaller(frames.axes, measured, principal_axes, principal_measured, poses.rank)
    longest_first(frames.axes, measured, options.box in STANDING_BOXES)
    return measured
