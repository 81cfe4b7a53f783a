"""Fitting a model to a matrix in memory, to blocks that pass by once, or to parts elsewhere."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FitOptions, InvalidInput, Model
from eigenframe.contract.arrays import all_finite, float_type, rounding_of
from eigenframe.contract.matrices import Block
from eigenframe.core.blas import serial_blas
from eigenframe.core.matrices.model import Scaling, component_count, model_of, scaling_of
from eigenframe.core.matrices.samples import Counts, complete_rows, weigh_samples
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.methods import (
    principal,
    principal_of_factor,
    principal_of_tall,
    wants_scatter,
)
from eigenframe.core.solver.moments import Moments, at_origin, merge_pair
from eigenframe.core.solver.running import RunningFactor, check_factor_size
from eigenframe.core.solver.spread import Fold, Spread
from eigenframe.core.solver.summary import Summary, is_small, summarise


class _Tally(NamedTuple):
    """What the first pass learns of one part, or of several."""

    moments: Moments
    counts: Counts
    rounding: float

    def merged(self, other: "_Tally") -> "_Tally":
        return _Tally(
            merge_pair(self.moments, other.moments),
            self.counts.plus(other.counts),
            max(self.rounding, other.rounding),
        )


def fit(rows: Array, weights: Array | None, options: FitOptions) -> Model:
    """Of `rows` (n, d) that are held whole, with `weights` (n,)."""
    if is_small(rows):  # BLAS starts no threads for so little.
        return _fit_whole(rows, weights, options)
    with serial_blas():
        return _fit_whole(rows, weights, options)


@np.errstate(over="ignore", invalid="ignore")
def _fit_whole(rows: Array, weights: Array | None, options: FitOptions) -> Model:
    width = rows.shape[1]
    centre = _given_centre(options, width)
    weights, counts = weigh_samples(rows, weights, options)
    count = component_count(options, counts.used, width)
    check_factor_size(min(rows.shape), count if options.components else min(rows.shape))

    with_scatter = wants_scatter(rows.shape, count, float_type(rows))
    summary = _summary(rows, weights, centre, with_scatter, options)
    scaling = scaling_of(summary, options, rounding_of(rows))
    matrix = _centred(rows, weights, summary.centre, scaling.factors)
    scatter = _scale_scatter(summary, scaling)
    pairs = principal(matrix, count, summary.size, scaling.error, scatter)
    return model_of(pairs, summary, scaling, counts, options)


@np.errstate(over="ignore", invalid="ignore")
def fit_parts(fold: Fold, options: FitOptions) -> Model:
    """Each part is a `Block`. They are read once, or again if a variance needs refining."""
    moments, counts, rounding = fold(lambda block: _tally(block, options), _Tally.merged)
    size, centre, scatter = moments
    count = component_count(options, counts.used, len(centre))
    summary = Summary(float(size), centre, np.maximum(np.diagonal(scatter), 0), scatter)
    scaling = scaling_of(summary, options, rounding)

    def centred(block: Block) -> Centred:
        rows, given_weights = block
        weights, _ = weigh_samples(rows, given_weights, options)
        return _centred(rows, weights, centre, scaling.factors)

    matrix = Spread(fold, centred, (counts.used, len(centre)))
    scaled = _scale_scatter(summary, scaling)
    with serial_blas():
        pairs = principal_of_tall(matrix, count, summary.size, scaling.error, scaled)
    return model_of(pairs, summary, scaling, counts, options)


@np.errstate(over="ignore", invalid="ignore")
def fit_blocks(blocks: Iterable[Block], options: FitOptions) -> Model:
    """Of blocks of rows that can be read only once."""
    running, counts, rounding = _stream(blocks, options)
    count = component_count(options, counts.used, running.width)
    factor, summary = running.finish()
    scaling = scaling_of(summary, options, rounding)
    scaled = factor if scaling.factors is None else factor * scaling.factors
    with serial_blas():
        pairs = principal_of_factor(scaled, count, summary.size, scaling.error)
    return model_of(pairs, summary, scaling, counts, options)


def _tally(block: Block, options: FitOptions) -> _Tally:
    rows, given_weights = block
    width = rows.shape[1]
    weights, counts = weigh_samples(rows, given_weights, options)
    if not counts.used:
        return _Tally(at_origin(0, width), counts, rounding_of(rows))
    centre = _given_centre(options, width)
    with serial_blas(), np.errstate(over="ignore", invalid="ignore"):
        summary = _summary(rows, weights, centre, with_scatter=True, options=options)
    moments = Moments(np.array(summary.size), summary.centre, np.asarray(summary.scatter))
    return _Tally(moments, counts, rounding_of(rows))


def _stream(blocks: Iterable[Block], options: FitOptions) -> tuple[RunningFactor, Counts, float]:
    """Merge every block into one factor. Also returns the coarsest rounding among them."""
    running = None
    seen = dropped = 0
    rounding = 0.0
    for rows, weights in blocks:
        if running is None:
            running = RunningFactor(rows.shape[1], _given_centre(options, rows.shape[1]))
        kept = complete_rows(rows, options.missing, options.samples, seen)
        seen += len(rows)
        dropped += len(rows) - int(kept.sum())
        rounding = max(rounding, rounding_of(rows))
        if weights is not None:
            kept &= weights > 0
        chosen = slice(None) if kept.all() else kept  # A slice makes no copy.
        running.add(rows[chosen], 1.0 if weights is None else weights[chosen])
    if running is None:
        raise InvalidInput("X is empty: there were no blocks of rows")
    return running, Counts(running.count, dropped), rounding


def _summary(
    rows: Array,
    weights: Array | None,
    centre: Array | None,
    with_scatter: bool,
    options: FitOptions,
) -> Summary:
    summary = summarise(rows, weights, centre, with_scatter)
    # A missing value shows in the sums, so the rows are searched for it only then, to name it.
    if not all_finite(summary.squares):
        complete_rows(rows, options.missing, options.samples)
    return summary


def _centred(rows: Array, weights: Array | None, centre: Array, factors: Array | None) -> Centred:
    return Centred(rows, centre, factors, None if weights is None else np.sqrt(weights))


def _scale_scatter(summary: Summary, scaling: Scaling) -> Array | None:
    """The summary's scatter, if it has one, scaled in place."""
    scatter = summary.scatter
    if scatter is not None and scaling.factors is not None:
        scatter *= np.outer(scaling.factors, scaling.factors)
    return scatter


def _given_centre(options: FitOptions, width: int) -> Array | None:
    if options.mean is not None and len(options.mean) != width:
        raise InvalidInput(f"mean has {len(options.mean)} values, but X has {width} variables")
    return options.mean if options.center else np.zeros(width)
