"""Filling a matrix's gaps: from the rest of it for a fit, and from a model for a projection."""

from collections.abc import Callable, Iterator
from math import isqrt
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FitOptions, InvalidInput, Model
from eigenframe.core.matrices.model import component_count
from eigenframe.core.pool import STEP, steps
from eigenframe.core.solver import latent
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.methods import principal
from eigenframe.core.solver.resolution import varies
from eigenframe.core.solver.settle import require_finite

METHOD = "the Bayesian information criterion"
MOST_CHOSEN_RANK = 32
_MOST_MOMENTS = 1 << 27


class Filled(NamedTuple):
    rows: Array
    """The samples that count and have a value, in float64 and with no gaps."""
    weights: Array | None
    dropped: int
    imputed: int
    rank: int = 0
    converged: bool = True


def most_rank(shape: tuple[int, int], options: FitOptions) -> int:
    """Of the factors that fill the gaps. They must leave some noise, beside the mean."""
    samples, width = shape
    return min(options.components or MOST_CHOSEN_RANK, max(samples - 2, 1), width - 1)


def fill_gaps(
    rows: Array, weights: Array | None, centre: Array | None, options: FitOptions
) -> Filled:
    """Of `rows` (n, d), whose `centre` is None if it is to be their mean."""
    observed = _observed(rows)
    has_values = observed.any(axis=1)
    kept = has_values if weights is None else has_values & (weights > 0)
    component_count(options, int(kept.sum()), rows.shape[1])
    observed = observed[kept]
    if not (is_seen := observed.any(axis=0)).all():
        line = "column" if options.samples == "rows" else "row"
        raise InvalidInput(
            f"{line} {is_seen.argmin()} (counting from 0) has no value to impute from; leave it out"
        )
    filled = Filled(
        rows=rows[kept].astype(float, copy=False),
        weights=None if weights is None else weights[kept],
        dropped=len(rows) - int(has_values.sum()),
        imputed=observed.size - int(np.count_nonzero(observed)),
    )
    return _fill(filled, observed, centre, options) if filled.imputed else filled


def _fill(filled: Filled, observed: Array, given: Array | None, options: FitOptions) -> Filled:
    rows = filled.rows
    weights = np.ones(len(rows)) if filled.weights is None else filled.weights
    weights = weights / min(weights.mean(), 1)  # However they are scaled, each row is a sample.
    centre, variances = _observed_moments(rows, observed, weights, given)
    for some in _steps(rows):
        np.copyto(rows[some], centre, where=~observed[some])
    varying = np.flatnonzero(varies(centre, variances, 1.0))
    most = most_rank((len(rows), len(varying)), options)
    if most < 1:
        return filled
    if not options.components:  # The search for a rank must stay within the limit too.
        most = max(min(most, isqrt(_MOST_MOMENTS // len(varying))), 1)
    _check_size(len(varying), most)

    unit = np.sqrt(variances[varying] if options.standardize else variances.max())
    values = rows.take(varying, axis=1)
    values -= centre[varying]
    values /= unit
    data = latent.Gappy(values, observed.take(varying, axis=1), weights, given is None)
    factors, _, converged = latent.fit_factors(data, _first_guess(data, most, options))
    factors.fill(values, data.observed)
    for some in _steps(rows):
        restored = centre[varying] + values[some] * unit
        rows[some, varying] = np.where(data.observed[some], rows[some, varying], restored)
    return filled._replace(rank=factors.loadings.shape[1], converged=converged)


def _first_guess(data: latent.Gappy, most: int, options: FitOptions) -> latent.Factors:
    """From PCA with each gap at its column's centre, at the rank that was given or fits best."""
    size = float(data.weights.sum())
    total = float(np.einsum("i,ij,ij->", data.weights, data.values, data.values))
    matrix = Centred(data.values, root_weights=np.sqrt(data.weights))
    pairs, _ = principal(matrix, most, size, np.zeros(matrix.shape[1]), None, total)

    def start_of(rank: int) -> latent.Factors:
        return latent.factors_of(pairs.values[:rank] / size, pairs.vectors[:rank], total / size)

    return start_of(most) if options.components else latent.best_rank(data, start_of, most)


def _observed_moments(
    rows: Array, observed: Array, weights: Array, centre: Array | None
) -> tuple[Array, Array]:
    """Each column's centre, and its mean square about that, over the values that are there."""
    anchor = rows[observed.argmax(axis=0), np.arange(rows.shape[1])] if centre is None else centre

    def mean_power(about: Array, power: int) -> Array:
        sums, sizes = np.zeros((2, len(about)))
        for some in _steps(rows):
            sums += weights[some] @ np.where(observed[some], rows[some] - about, 0.0) ** power
            sizes += weights[some] @ observed[some]
        return np.asarray(sums / sizes)

    centre = anchor + mean_power(anchor, 1) if centre is None else centre
    variances = mean_power(centre, 2)
    require_finite(variances)
    return centre, variances


def _check_size(width: int, rank: int) -> None:
    if width * rank * rank > _MOST_MOMENTS:
        raise InvalidInput(
            f'missing="impute" holds {rank} x {rank} values for each of the {width} variables, and '
            f"the limit is {_MOST_MOMENTS:,} in all; ask for fewer components"
        )


def gap_filler(model: Model) -> Callable[[Array], Array]:
    """A function that centres and scales rows, and puts what the model expects into their gaps.

    A row that has no value at all stays NaN.
    """
    used = model.explained_variance > 0
    factors = None
    if used.any():
        variances = model.explained_variance[used]
        factors = latent.factors_of(variances, model.components[used], model.total_variance)

    def filled(rows: Array) -> Array:
        observed = _observed(rows)
        offsets = np.where(observed, (rows - model.mean) / model.scale, 0.0)
        if factors:
            factors.fill(offsets, observed)
        offsets[~observed.any(axis=1)] = np.nan
        return offsets

    return filled


def _observed(rows: Array) -> Array:
    observed = np.empty(rows.shape, bool)
    for some in _steps(rows):
        np.isfinite(rows[some], out=observed[some])
    return observed


def _steps(rows: Array) -> Iterator[slice]:
    return steps(len(rows), max(STEP // rows.shape[1], 1))
