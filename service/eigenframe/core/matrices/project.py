"""From samples to scores, and back."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from eigenframe.contract import Array, Model, Projection
from eigenframe.contract.arrays import all_finite
from eigenframe.contract.matrices import Rows, check_width
from eigenframe.contract.sparse import SparseRows
from eigenframe.core.blas import serial_blas
from eigenframe.core.jit import inline, kernel
from eigenframe.core.matrices.gaps import gap_filler
from eigenframe.core.matrices.samples import complete_rows, refuse_imputing
from eigenframe.core.pool import parallel_map, steps
from eigenframe.core.simd.across import total
from eigenframe.core.simd.lanes import LANES, fma, splat
from eigenframe.core.simd.memory import load_first, peek, poke, store
from eigenframe.core.simd.tiles import Operand
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.products import READ_MATRIX, add_rows, new_total, padded, padded_product
from eigenframe.core.solver.settle import require_finite
from eigenframe.core.solver.sparse import centred_sparse

_CANCELLED = 1e-5
"""The share of a squared length under which a difference of squares has lost too many digits."""
_BATCH_VALUES = 1 << 18
_GROUP = 32
"""Rows that are finished while they and their scores are still in the cache."""


class _Axes(NamedTuple):
    """A model of k components of d variables, as the kernel takes it."""

    columns: Array
    """(d, k) and padded: the components."""
    inverses: Array
    """(k,) of the variances, or 0."""
    factors: Array
    """(k,) what each score is multiplied by."""


class _Results(NamedTuple):
    scores: Array
    t_squared: Array
    residual: Array

    def part(self, rows: slice) -> "_Results":
        return _Results(self.scores[rows], self.t_squared[rows], self.residual[rows])


def project(model: Model, rows: Rows, missing: str, offset: int = 0) -> Projection:
    """`offset` is the position of the first of `rows` (n, d) in the caller's matrix."""
    count, width = model.components.shape
    check_width(rows, width, "X", "variables")
    results = _new_results(len(rows), count)
    axes = _axes_of(model)
    if isinstance(rows, SparseRows):
        refuse_imputing(missing, "a sparse one, where what is not stored is 0")
        _project_sparse(model, axes, rows, results)
    else:
        _project_dense(_centred(model, rows), axes, results)
        if missing == "impute":
            _project_through_gaps(model, axes, rows, results)
    scores, t_squared, residual = results
    if not (all_finite(t_squared) and all_finite(residual)):
        complete = complete_rows(rows, missing, model.samples, offset)
        require_finite(t_squared[complete] + residual[complete])
        failed = ~np.isfinite(t_squared + residual)
        scores[failed] = t_squared[failed] = residual[failed] = np.nan
    return Projection(scores=scores, t_squared=t_squared, residual=residual)


def _new_results(rows: int, count: int) -> _Results:
    return _Results(np.empty((rows, count)), np.empty(rows), np.empty(rows))


def _centred(model: Model, rows: Array) -> Centred:
    return Centred(rows, model.mean, None if (model.scale == 1).all() else 1 / model.scale)


def _project_dense(matrix: Centred, axes: _Axes, results: _Results) -> None:
    def project_block(at: slice, block: Array) -> None:
        plain = new_total(_GROUP, len(axes.inverses))
        _projecting_kernel()(np.ascontiguousarray(block), axes, plain, results.part(at))

    matrix.each(project_block)


def _project_again(
    chosen: Array, centred: Callable[[Array], Centred], axes: _Axes, results: _Results
) -> None:
    """Replace the results of the `chosen` rows, which `centred` gives a few at a time."""
    for some in steps(len(chosen), max(_BATCH_VALUES // len(axes.columns), 1)):
        positions = chosen[some]
        again = _new_results(len(positions), len(axes.inverses))
        _project_dense(centred(positions), axes, again)
        for whole, part in zip(results, again, strict=True):
            whole[positions] = part


@serial_blas()
@np.errstate(over="ignore", invalid="ignore")
def _project_through_gaps(model: Model, axes: _Axes, rows: Array, results: _Results) -> None:
    gappy = np.flatnonzero(~np.isfinite(results.t_squared))
    fill = gap_filler(model)
    _project_again(gappy, lambda chosen: Centred(fill(rows[chosen])), axes, results)


@np.errstate(over="ignore", invalid="ignore")
def _project_sparse(model: Model, axes: _Axes, rows: SparseRows, results: _Results) -> None:
    count = len(axes.inverses)
    factors = 1 / model.scale
    outright = (model.mean * factors) ** 2 > model.total_variance

    def project_run(run: slice) -> Array:
        """Returns the rows whose residuals have lost too many digits."""
        block = centred_sparse(rows[run], model.mean, factors, None, outright)
        stored, shift = block.stored, block.column_factors
        scores = padded_product(block, axes.columns)[: len(block), :count]
        squares = scores * scores
        far = (shift * shift).sum()
        beyond = stored.values * (stored.values - 2 * shift[stored.columns])
        lengths = far + np.bincount(stored.owners(), beyond, len(block))
        left = lengths - squares.sum(axis=1)
        results.scores[run] = scores * axes.factors
        results.t_squared[run] = (squares * axes.inverses).sum(axis=1)
        if count == rows.width:
            results.residual[run] = 0
            return np.empty(0, np.int64)
        results.residual[run] = np.sqrt(left)
        return np.asarray(run.start + np.flatnonzero(left < _CANCELLED * (lengths + far)))

    runs = rows.runs(max(_BATCH_VALUES, rows.width), per_row=count + int(outright.sum()))
    close = np.concatenate(parallel_map(project_run, runs))
    _project_again(close, lambda chosen: _centred(model, rows.dense(chosen)), axes, results)


def _axes_of(model: Model) -> _Axes:
    variances = model.explained_variance
    inverses = np.divide(1, variances, out=np.zeros(len(variances)), where=variances > 0)
    factors = np.sqrt(inverses) if model.whiten else np.ones(len(variances))
    return _Axes(padded(model.components.T), inverses, factors)


@cache
def _projecting_kernel() -> Callable[..., None]:
    matrix, vector = np.empty((1, 1)), np.empty(1)
    others = _Axes(matrix, vector, vector), matrix, _Results(matrix, vector, vector)
    return kernel(_project_rows, (READ_MATRIX, *map(numba.typeof, others)))


def _project_rows(block: Array, axes: _Axes, plain: Array, results: _Results) -> None:
    """Fill the `results` of the centred `block` (n, d). `plain` is room for a group's scores."""
    height, width = block.shape
    count = len(axes.inverses)
    for first in range(0, height, _GROUP):
        rows = min(_GROUP, height - first)
        for at in range(0, plain.size, LANES):
            store(plain, at, splat(0.0))
        add_rows(Operand(block, first * width, 1, width), rows, width, axes.columns, plain)
        for member in range(rows):
            row = first + member
            explained = distances = splat(0.0)
            for at in range(0, count, LANES):
                scores = load_first(plain, (member, at), count - at)
                squares = scores * scores
                explained += squares
                distances = fma(squares, load_first(axes.inverses, at, count - at), distances)
            poke(results.t_squared, row, total(distances))
            for at in range(count):
                poke(results.scores, (row, at), peek(plain, (member, at)) * peek(axes.factors, at))
            left = 0.0
            if count < width:
                left = _squared_residual(block[row], plain[member], total(explained), axes)
            poke(results.residual, row, np.sqrt(left))


@inline
def _squared_residual(sample: Array, scores: Array, explained: float, axes: _Axes) -> float:
    """The squared distance of a `sample` (d,) from the components' span.

    Pythagoras gives it without reconstructing the sample, unless that lies almost in the span.
    """
    width = len(sample)
    squares = splat(0.0)
    for at in range(0, width, LANES):
        values = load_first(sample, at, width - at)
        squares = fma(values, values, squares)
    length: float = total(squares)
    if not length - explained < _CANCELLED * length:
        return length - explained
    count = len(scores)
    left = 0.0
    for variable in range(width):
        parts = splat(0.0)
        for at in range(0, count, LANES):
            loadings = load_first(axes.columns, (variable, at), count - at)
            parts = fma(loadings, load_first(scores, at, count - at), parts)
        left += (sample[variable] - total(parts)) ** 2
    return left


@serial_blas()
def reconstruct(model: Model, scores: Array) -> Array:
    """Fewer scores than components use the leading components."""
    count = min(scores.shape[1], len(model.components))
    check_width(scores, count, "scores", "components")
    basis = model.components[:count] * model.scale
    if model.whiten:
        basis *= np.sqrt(model.explained_variance[:count, None])
    rows = Centred(scores).times(basis)
    rows += model.mean
    return rows
