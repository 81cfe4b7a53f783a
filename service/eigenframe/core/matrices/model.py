"""From a matrix's moments and components to its model: the scaling, and how many are kept."""

from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FitOptions, InvalidInput, Model
from eigenframe.core.matrices.samples import Counts
from eigenframe.core.solver.resolution import storage_error, underflows, varies
from eigenframe.core.solver.settle import Eigenpairs, require_finite
from eigenframe.core.solver.summary import Summary

_WEIGHT_ROUNDING = 1e-9
"""Weights that exceed ddof by less than this share of their sum exceed it by rounding alone."""
_SHARE_ROUNDING = 1e-12
"""A share of the variance that is this near to the target has reached it."""


class Scaling(NamedTuple):
    divisor: float
    """Turns a scatter into a covariance."""
    scale: Array
    """(d,) the unit of each variable."""
    factors: Array | None
    """What each variable is multiplied by: 1 / scale, 0 for a constant one. None for all ones."""
    error: Array
    """(d,) the rounding of a stored value, once it is scaled."""
    total_variance: float


def component_count(options: FitOptions, samples: int, width: int) -> int:
    """How many components to compute."""
    if samples < 2:
        given = f"one {options.samples.removesuffix('s')}" if samples else "none"
        raise InvalidInput(
            f"PCA needs at least 2 samples ({options.samples}) to use; X has {given}"
        )
    most = min(samples, width)
    if (options.components or 0) > most:
        raise InvalidInput(
            f"components is {options.components}, but {samples} samples of {width} variables "
            f"have at most {most}"
        )
    return int(options.components or most)


def scaling_of(summary: Summary, options: FitOptions, rounding: float) -> Scaling:
    size, centre, squares, _ = summary
    total = float(squares.sum())
    require_finite(total)
    divisor = size - options.ddof
    if divisor <= _WEIGHT_ROUNDING * size:
        raise InvalidInput(
            f"weights count repeats of a sample, and these sum to {size:g}, which must exceed "
            f"ddof={options.ddof}; scale them up, or pass ddof=0"
        )
    require_finite(total / divisor)
    error = storage_error(centre, squares, size, rounding)
    if not options.standardize:
        return Scaling(divisor, np.ones(len(centre)), None, error, total / divisor)
    if (lost := underflows(centre, squares / divisor)).any():
        raise InvalidInput(
            f"variable {lost.argmax()} is too small to standardize: its squares underflow "
            "float64; scale it up, or take its logarithm"
        )
    varying = varies(centre, squares, size)
    scale = np.where(varying, np.sqrt(squares / divisor), 1.0)
    return Scaling(
        divisor=divisor,
        scale=scale,
        factors=np.where(varying, 1 / scale, 0.0),
        error=np.where(varying, error / scale, 0.0),
        total_variance=float(varying.sum()),
    )


def model_of(
    pairs: Eigenpairs, summary: Summary, scaling: Scaling, counts: Counts, options: FitOptions
) -> Model:
    variances = pairs.values / scaling.divisor
    kept = _kept_count(variances, scaling.total_variance, options.variance)
    factors = scaling.factors
    return Model(
        mean=summary.centre.copy(),
        scale=scaling.scale,
        # A copy lets the components that are not kept be freed.
        components=pairs.vectors if kept == len(variances) else pairs.vectors[:kept].copy(),
        explained_variance=variances[:kept],
        total_variance=scaling.total_variance,
        count=counts.used,
        dropped=counts.dropped,
        whiten=options.whiten,
        samples=options.samples,
        constant_columns=np.empty(0, np.int64) if factors is None else np.flatnonzero(factors == 0),
        _from_solver=True,
    )


def _kept_count(variances: Array, total: float, share: float | None) -> int:
    """The fewest components that explain this `share` of the total variance."""
    if share is None:
        return len(variances)
    needed = int(np.count_nonzero(variances))
    if share < 1:
        target = (share - _SHARE_ROUNDING) * total
        needed = min(needed, int(np.searchsorted(np.cumsum(variances), target)) + 1)
    return max(needed, 1)
