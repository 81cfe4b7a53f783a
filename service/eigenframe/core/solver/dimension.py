"""How many components stand out from the noise.

T. Minka, "Automatic choice of dimensionality for PCA" (2000): the count under which probabilistic
PCA makes the data most likely, with its parameters integrated out by Laplace's approximation.
"""

import math

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.pool import checkpoint

METHOD = "Minka's Bayesian evidence"
_TIED = 1e-12
"""Eigenvalues that differ by less than this share are equal, but for rounding."""


def likeliest_count(values: Array, samples: float, sides: tuple[int, int]) -> int:
    """From all the descending eigenvalues, after their noise was zeroed.

    `sides` are the data's independent rows, and its columns that vary.
    """
    rows, columns = sides
    possible = min(sides)
    rank = int(np.count_nonzero(values))
    if rank < possible or possible < 2:  # With no noise at all, the evidence has no bound.
        return max(rank, 1)
    # Noise that is alike in all variables is also alike in all samples, so the two can swap.
    repeats = samples if rows >= columns else columns
    return 1 + int(_log_evidence(values[:possible] / values[0], repeats).argmax())


def _log_evidence(values: Array, samples: float) -> Array:
    """(d - 1,) for 1 to d - 1 components: equation 30, with each sum carried from k to k + 1."""
    side = len(values)
    noises = np.cumsum(values[::-1])[::-1] / np.arange(side, 0, -1)
    evidence = np.full(side - 1, -np.inf)
    prior = kept = curvature = 0.0
    for last in range(side - 1):
        checkpoint()
        count = last + 1
        left = side - count
        value = values[last]
        if value - values[-1] <= _TIED * value:  # The approximation fails within a flat floor.
            break
        prior += math.lgamma((left + 1) / 2) - (left + 1) / 2 * math.log(math.pi) - math.log(2)
        kept += math.log(value)
        curvature += _log_gaps(value, values[count:]) + _log_gaps(1 / value, 1 / values[:last])
        noise = noises[count]
        angles = side * count - count * (count + 1) / 2
        likelihood = -samples / 2 * (kept + left * math.log(noise))
        hessian = curvature + left * _log_gaps(1 / noise, 1 / values[:count])
        width = (angles + count) * math.log(2 * math.pi / samples) - hessian
        evidence[last] = prior + likelihood + width / 2
    return evidence


def _log_gaps(value: float, smaller: Array) -> float:
    return float(np.log(np.maximum(value - smaller, _TIED * value)).sum())
