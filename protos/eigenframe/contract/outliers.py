"""Which samples a model does not explain, and which variables are the cause.

The limits are quantiles for Gaussian samples, given that the model is itself an estimate.

| Statistic        | Its distribution                                                         |
| T-squared        | Beta for a fitted sample, F for a new one (Tracy, Young and Mason, 1992) |
| residual squared | A weighted sum of chi-squares, matched in three moments (Imhof, 1961)    |

Jackson and Mudholkar's formula for the residual takes the discarded variances as known, and so
misses its share when the samples are few beside the variables.
"""

from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from eigenframe.contract.arrays import Array
from eigenframe.contract.errors import InvalidInput, needs_extra

if TYPE_CHECKING:
    from eigenframe.contract.matrices import Model

_SPARE_SAMPLES = 3
"""Beyond one for each component: one for the mean, and two that show a spread about the model."""
_LEVERAGE_STEPS = 1000


@dataclass(frozen=True, kw_only=True)
class Limits:
    """A sample is an outlier if a value of its `Projection` is above the limit of the same name.

    Attributes:
        t_squared: Beyond it, a sample lies far out along the components.
        residual: Beyond it, a sample lies far from their span. It is a distance, not its square.
        confidence: The share of Gaussian samples that stay within each limit.
    """

    t_squared: float
    residual: float
    confidence: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Contributions:
    """Each variable's part in n samples' statistics. No part is negative.

    Attributes:
        t_squared: (n, d) whose rows sum to each sample's T-squared.
        residual: (n, d) whose rows sum to the square of each sample's residual.
    """

    t_squared: Array
    residual: Array


def check_confidence(confidence: float) -> None:
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InvalidInput(f"confidence must be between 0 and 1, as 0.95; got {confidence!r}")


def limits_of(model: "Model", confidence: float, fitted: bool) -> Limits:
    check_confidence(confidence)
    if model.discarded_norms is None or model.total_weight is None:
        raise InvalidInput(
            "this model does not record the variances that it discarded, which limits need: it is "
            "from a model file of version 1 or an older server; fit it again"
        )
    # Weights count repeats, unless they were scaled down to less than one a sample.
    size = max(model.total_weight, model.count)
    if size < model.rank + _SPARE_SAMPLES:
        raise InvalidInput(
            f"limits need {_SPARE_SAMPLES} samples more than components, and this model has "
            f"{size:g} samples and {model.rank} components; keep fewer components"
        )
    # Turns the model's variances into sums of squares over `size` samples.
    divisor = (model.total_weight - model.ddof) * size / model.total_weight
    discarded = divisor * model.discarded_norms
    if not fitted:  # A filled-in value has no noise, which every value of a new sample has.
        discarded /= 1 - model.imputed / (model.count * len(model.mean))
    with needs_extra("tables", "Finding a model's limits"):
        leverage = float(_leverage(np.array(confidence), model.rank, size, fitted))
        residual = _residual_limit(model, discarded, size, confidence, fitted)
    return Limits(t_squared=divisor * leverage, residual=residual, confidence=confidence)


def contributions_of(model: "Model", rows: Array) -> Contributions:
    """Of `rows` (n, d): the complete decomposition of Alcala and Qin (2009)."""
    centred = (rows - model.mean) / model.scale
    centred[~np.isfinite(centred).all(axis=1)] = np.nan
    scores = centred @ model.components.T
    spreads = np.sqrt(model.explained_variance)
    whitened = scores / np.where(spreads > 0, spreads, np.inf)
    count, width = model.components.shape
    spanned = scores @ model.components if count < width else centred
    return Contributions(
        t_squared=(whitened @ model.components) ** 2, residual=(centred - spanned) ** 2
    )


def _leverage(shares: Array, rank: int, size: float, fitted: bool) -> Array:
    """Quantiles of a sample's T-squared, over the divisor of the model's variances."""
    from scipy.special import betaincinv

    if rank == 0:
        return np.zeros_like(shares)
    if fitted:
        return np.asarray((1 - 1 / size) * betaincinv(rank / 2, (size - rank - 1) / 2, shares))
    beta = betaincinv(rank / 2, (size - rank) / 2, shares)
    return np.asarray((1 + 1 / size) * beta / (1 - beta))


def _residual_limit(
    model: "Model", norms: Array, size: float, confidence: float, fitted: bool
) -> float:
    """`norms` (3,) are those of the discarded eigenvalues of the scatter."""
    from scipy.optimize import brentq
    from scipy.special import betainc, betaincinv

    if norms[0] == 0:
        return 0.0
    freedom = size - model.rank - 1
    second, third = _true_power_sums(norms, freedom, len(model.mean))
    terms = second**3 / third**2
    varying = terms * third / second  # The mean of the chi-square part. The rest is constant.
    shape = terms / 2, terms * (freedom - 1 if fitted else freedom) / 2

    # As in a regression, the model leans towards a fitted sample and misses a new one, the more so
    # the further out the sample lies.
    steps = (np.arange(_LEVERAGE_STEPS) + 0.5) / _LEVERAGE_STEPS
    leverages = 1 / size + _leverage(steps, model.rank, size, fitted)
    factors = 1 - leverages if fitted else 1 + leverages

    def share_within(limit: float) -> float:
        """`limit` is a squared residual, in units of the sum of the true discarded variances."""
        ratios = np.maximum(limit / factors - (1 - varying), 0) / (varying * freedom)
        betas = np.minimum(ratios, 1) if fitted else ratios / (1 + ratios)
        return float(betainc(*shape, betas).mean())

    beta = betaincinv(*shape, (1 + confidence) / 2)
    ratio = beta if fitted else beta / (1 - beta)
    too_high = factors.max() * (1 - varying + varying * freedom * ratio)
    limit = brentq(lambda limit: share_within(limit) - confidence, 0, too_high)
    return float(np.sqrt(limit * norms[0] / freedom))


def _true_power_sums(norms: Array, freedom: float, width: int) -> tuple[float, float]:
    """Of the squares and of the cubes of the true discarded variances, if those sum to 1.

    Sampling spreads eigenvalues apart. A Wishart matrix's moments undo that (Srivastava, 2005).
    """
    squares = float(norms[1] / norms[0]) ** 2
    cubes = float(norms[2] / norms[0]) ** 3
    # Each is divided by the same estimate for a single variance, which so comes out exactly.
    second = max((squares - 1 / freedom) / (1 - 1 / freedom), 1 / width)
    single = (1 - 1 / freedom) * (1 - 2 / freedom)
    third = (cubes - 3 * squares / freedom + 2 / freedom**2) / single if single > 0 else 0.0
    # Equal variances give the least sum of cubes, and a single one the most.
    return second, float(np.clip(third, second**2, second**1.5))
