"""The pose, box and plane of each run of points. One cloud is a batch of one."""

from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from eigenframe.contract import Array
from eigenframe.contract.options import BoxOptions
from eigenframe.core.blas import serial_blas
from eigenframe.core.pool import parallel_map, spans
from eigenframe.core.poses.arranging import keep_smaller, longest_first, toward_references
from eigenframe.core.poses.boxes import level_frame, tight_frames, upright_frames
from eigenframe.core.poses.measure import Frames, measure
from eigenframe.core.poses.result import Poses, keep_in_plane, write_boxes, write_statistics
from eigenframe.core.runs import batches
from eigenframe.core.solver.centred import Centred, Summable
from eigenframe.core.solver.decompose import decompose_packed, unresolved_rows
from eigenframe.core.solver.methods import resolve, scatter_along
from eigenframe.core.solver.moments import unpack
from eigenframe.core.solver.resolution import REFINED_RESOLUTION, storage_error
from eigenframe.core.solver.settle import Eigenpairs, settle
from eigenframe.core.stopping import stoppable

_BOX_BATCH_POINTS = 4096
_THIN_BATCH_RUNS = 1024
_UPRIGHT_BOXES = ("upright", "lshape")


class Runs(Protocol):
    """Runs of points, in memory or elsewhere. Each method is a pass over them."""

    def rows(self, run: int, mean: Array) -> Summable:
        """One run's points less its `mean`, as a matrix (n, 3)."""

    def measure(self, frames: Frames) -> Array:
        """(runs, MEASURES) along the frames' axes."""

    def fit_boxes(self, frames: Frames, options: BoxOptions) -> None:
        """Replace the frames' principal axes by those of the box that `options` ask for."""


class RunsInMemory(NamedTuple):
    coordinates: Array
    """(3, n)"""
    bounds: Array
    """(runs + 1,) where each run starts, and the last one stops."""

    def rows(self, run: int, mean: Array) -> Centred:
        return Centred(self.coordinates[:, self.bounds[run] : self.bounds[run + 1]].T, mean)

    def measure(self, frames: Frames) -> Array:
        return measure(self.coordinates, self.bounds, frames)

    def fit_boxes(self, frames: Frames, options: BoxOptions) -> None:
        def fit(runs: slice) -> None:
            bounds = self.bounds[runs.start : runs.stop + 1]
            some = Frames(frames.centroids[runs], frames.variances[runs], frames.axes[runs])
            if options.box == "tight":
                stoppable(tight_frames, self.coordinates, bounds, some)
            else:
                level = level_frame(options.up)
                is_lshape = options.box == "lshape"
                stoppable(upright_frames, self.coordinates, bounds, some, level, is_lshape)

        parallel_map(fit, batches(self.bounds, _BOX_BATCH_POINTS))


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
    if planar and options.box == "tight":  # In the plane, the least box is the least rectangle.
        options = replace(options, box="upright")
    has_references = references is not None
    if references is None:
        references = np.full((len(packed), 3, 3), np.nan)
    is_pca = options.box == "pca"
    is_upright = planar or options.box in _UPRIGHT_BOXES

    principal = _principal_axes(batch)
    write_statistics(packed, principal, references, is_pca, options.ddof, poses)
    if planar:
        keep_in_plane(packed, principal, references, poses)
    frames = Frames(poses.centroid, poses.eigenvalues, principal.vectors)
    measured = runs.measure(frames) if is_pca else _fit_boxes(runs, frames, options, poses.rank)
    if has_references and not is_pca:
        frames = toward_references(frames, measured, references, is_upright, runs.measure)
        measured = runs.measure(frames)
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


def _fit_boxes(runs: Runs, frames: Frames, options: BoxOptions, ranks: Array) -> Array:
    """Turn the principal `frames` into the boxes' own, longest side first, and measure them."""
    principal_axes = frames.axes.copy()
    runs.fit_boxes(frames, options)
    measured = runs.measure(frames)
    if options.box == "tight":
        # The search sees a simplified hull, so on a round object it can just lose.
        principal_measured = runs.measure(frames.with_axes(principal_axes))
        keep_smaller(frames.axes, measured, principal_axes, principal_measured, ranks)
    longest_first(frames.axes, measured, options.box in _UPRIGHT_BOXES)
    return measured
