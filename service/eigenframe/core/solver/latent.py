"""Components of a matrix with gaps, by alternating least squares over the values that are there.

Scores are fitted to each row, and then loadings to each column. Plain least squares lets a row
with few values fly far out, so each step is damped by the noise that the components leave. That
makes it the EM algorithm of probabilistic PCA (Tipping and Bishop, 1999; with gaps, Ilin and Raiko,
2010). Whitening the scores after each round speeds it up (Liu, Rubin and Wu, 1998).
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.pool import parallel_map, spans, steps
from eigenframe.core.solver.centred import sum_in_pieces
from eigenframe.core.solver.products import padded, padded_product
from eigenframe.core.solver.resolution import RESOLUTION

MAX_ROUNDS = 1000
_TOLERANCE = 1e-7
"""It has converged when a round gains less log-likelihood than this, for each value."""
_SEARCH_ROUNDS = 12
_SEARCH_GAIN = 0.05
"""For each column. To compare ranks, a round need only gain less than a parameter costs."""
_LEAST_NOISE = 1e-12
"""Of the total variance. It keeps a row with too few values solvable."""
_NOISE_BESIDE_LAST = 1e-8
"""The same for a finished model, whose variances may be of very different sizes."""
_BLOCK_VALUES = 1 << 17
MOST_OUTER_VALUES = 1 << 22


@dataclass(frozen=True)
class Factors:
    """A sample is offset + loadings @ scores + noise, for scores of unit variance."""

    loadings: Array
    """(d, k)"""
    offset: Array
    """(d,)"""
    noise: float
    """The variance that each variable has beside the loadings."""

    def fill(self, values: Array, observed: Array) -> None:
        """Put its expected value into each gap of `values` (n, d)."""

        def fill_span(span: tuple[int, int]) -> None:
            rows = span[0] + np.flatnonzero(~observed[slice(*span)].all(axis=1))
            if len(rows):
                offsets = np.where(observed[rows], values[rows] - self.offset, 0.0)
                sums = self.weighed(offsets)[..., None]
                scores = np.linalg.solve(self.normal_matrices(observed[rows]), sums)[..., 0]
                expected = self.offset + self.explained(scores)
                values[rows] = np.where(observed[rows], values[rows], expected)

        parallel_map(fill_span, spans(len(values), self.block_height))

    @property
    def block_height(self) -> int:
        width, rank = self.loadings.shape
        return max(_BLOCK_VALUES // max(width, rank * rank), 1)

    def weighed(self, offsets: Array) -> Array:
        return _times(offsets, self._columns, self.loadings.shape[1])

    def explained(self, scores: Array) -> Array:
        return _times(scores, self._rows, len(self.loadings))

    def normal_matrices(self, observed: Array) -> Array:
        """(n, k, k) of each row's damped least squares."""
        width, rank = self.loadings.shape
        if width * rank * rank <= MOST_OUTER_VALUES:
            grams = _times(observed.astype(float), self._outers, rank * rank)
        else:
            parts = (self.loadings[observed[row][0]] for row in steps(len(observed), 1))
            grams = np.array([part.T @ part for part in parts])
        return np.asarray(grams.reshape(-1, rank, rank) + self.noise * np.eye(rank))

    @cached_property
    def _columns(self) -> Array:
        return padded(self.loadings)

    @cached_property
    def _rows(self) -> Array:
        return padded(self.loadings.T)

    @cached_property
    def _outers(self) -> Array:
        return padded(_outers(self.loadings).reshape(len(self.loadings), -1))


class Gappy(NamedTuple):
    """A matrix whose largest column has a variance of about 1."""

    values: Array
    """(n, d) with 0 in the gaps."""
    observed: Array
    """(n, d) booleans."""
    weights: Array
    """(n,) whose mean is at least 1."""
    has_offset: bool
    """Whether the centre is to be fitted too."""


class Fitted(NamedTuple):
    factors: Factors
    log_likelihood: float
    converged: bool


def fit_factors(data: Gappy, start: Factors) -> Fitted:
    present = float(data.weights @ data.observed.sum(axis=1))
    return _alternate(data, start, MAX_ROUNDS, _TOLERANCE * present)


def best_rank(data: Gappy, start_of: Callable[[int], Factors], most: int) -> Factors:
    """Add components for as long as Schwarz's Bayesian information criterion improves."""
    width = data.values.shape[1]
    price = math.log(data.weights.sum()) / 2
    best = _alternate(data, start_of(1), _SEARCH_ROUNDS, _SEARCH_GAIN * width)
    for rank in range(2, most + 1):
        larger = _alternate(data, start_of(rank), _SEARCH_ROUNDS, _SEARCH_GAIN * width)
        new_parameters = width - rank + 1
        if larger.log_likelihood - best.log_likelihood <= price * new_parameters:
            break
        best = larger
    return best.factors


def _alternate(data: Gappy, factors: Factors, rounds: int, tolerance: float) -> Fitted:
    squares = np.einsum("i,ij,ij->j", data.weights, data.values, data.values)
    last = -np.inf
    for _ in range(rounds):
        moments, sums, log_likelihood = _fit_scores(data, factors)
        if abs(log_likelihood - last) < tolerance:
            return Fitted(factors, log_likelihood, converged=True)
        last = log_likelihood
        factors = _fit_loadings(moments, sums, squares, factors.noise, data.has_offset)
    return Fitted(factors, last, converged=False)


def _fit_scores(data: Gappy, factors: Factors) -> tuple[Array, Array, float]:
    """What the loadings need of the scores, which get a last entry of 1 for the offset.

    Returns their second moments (d + 1, k + 1, k + 1) over each column's rows and then over all
    rows, their products with each column (d, k + 1), and the log-likelihood of the `factors`.
    """
    height, width = data.values.shape
    rank = factors.loadings.shape[1]
    side = rank + 1
    area = side * side

    def add(rows: slice, values: Array, total: Array) -> None:
        observed = data.observed[rows]
        weights = data.weights[rows, None]
        offsets = (values - factors.offset) * observed
        normal = factors.normal_matrices(observed)
        inverses = np.linalg.inv(normal)
        scores = np.linalg.solve(normal, factors.weighed(offsets)[..., None])[..., 0]
        misses = (offsets - factors.explained(scores)) * observed
        distances = (misses * misses).sum(axis=1) / factors.noise + (scores * scores).sum(axis=1)
        volumes = np.linalg.slogdet(normal)[1]
        volumes += (observed.sum(axis=1) - rank) * math.log(factors.noise)

        extended = np.column_stack([scores, np.ones(len(values))])
        moments = _outers(extended)
        moments[:, :rank, :rank] += factors.noise * inverses
        counted = np.column_stack([observed * weights, weights])
        total[: width + 1, :area] += counted.T @ moments.reshape(-1, area)
        total[:width, area : area + side] += (values * weights).T @ extended
        total[width, area] -= weights[:, 0] @ (distances + volumes) / 2

    def blocks(start: int, stop: int) -> Iterator[tuple[slice, Array]]:
        for some in steps(stop - start, factors.block_height):
            rows = slice(start + some.start, start + some.stop)
            yield rows, data.values[rows]

    total = sum_in_pieces(add, (width + 1, area + side), height, height * width * rank, blocks)
    return total[:, :area].reshape(-1, side, side), total[:width, area:], float(total[width, area])


def _fit_loadings(
    moments: Array, sums: Array, squares: Array, noise: float, has_offset: bool
) -> Factors:
    """From what `_fit_scores` returns, and each column's sum of `squares` (d,)."""
    rank = sums.shape[1] - 1
    of_columns = moments[:-1]
    size = moments[-1, rank, rank]
    free = slice(rank + 1 if has_offset else rank)
    # No loading can be much above 1, which is all that a column with few values has to go by.
    damping = np.diag([noise] * rank + [0.0])
    solved = np.zeros(sums.shape)
    for some in steps(len(sums), max(_BLOCK_VALUES // damping.size, 1)):
        normal = (of_columns[some] + damping)[:, free, free]
        solved[some, free] = np.linalg.solve(normal, sums[some, free, None])[..., 0]
    loadings = solved[:, :rank]
    left = squares.sum() - np.vdot(solved, sums) - noise * np.vdot(loadings, loadings)
    noise = max(left / of_columns[:, rank, rank].sum(), _LEAST_NOISE * squares.sum() / size)

    mean = moments[-1, rank, :rank] / size if has_offset else np.zeros(rank)
    spread = np.linalg.cholesky(moments[-1, :rank, :rank] / size - np.outer(mean, mean))
    return Factors(loadings @ spread, solved[:, rank] + loadings @ mean, noise)


def _outers(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ik->ijk", rows, rows))


def _times(left: Array, right: Array, columns: int) -> Array:
    """By our own product, which gives a row the same bits whatever rows come with it."""
    return padded_product(left, right)[: len(left), :columns]


def factors_of(variances: Array, components: Array, total: float) -> Factors:
    """What PCA implies, where all that its components (k, d) leave of the `total` is noise."""
    count, width = components.shape
    left = (total - variances.sum()) / (width - count) if count < width else 0.0
    noise = max(left, _NOISE_BESIDE_LAST * variances[-1], RESOLUTION * variances[0])
    spreads = np.sqrt(np.maximum(variances - noise, _NOISE_BESIDE_LAST * noise))
    return Factors(components.T * spreads, np.zeros(width), noise)
