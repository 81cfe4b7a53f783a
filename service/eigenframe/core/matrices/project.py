"""From samples to scores, and back."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numba
import numpy as np

from eigenframe.contract import Array, Model, Projection
from eigenframe.contract.arrays import all_finite
from eigenframe.contract.matrices import check_width
from eigenframe.core.blas import serial_blas
from eigenframe.core.jit import inline, kernel
from eigenframe.core.matrices.samples import complete_rows
from eigenframe.core.simd.across import total
from eigenframe.core.simd.lanes import LANES, fma, splat
from eigenframe.core.simd.memory import load_first, peek, poke, store
from eigenframe.core.simd.tiles import Operand
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.products import READ_MATRIX, add_rows, new_total, padded
from eigenframe.core.solver.settle import require_finite

_CANCELLED = 1e-5
"""The share of a squared length under which a difference of squares has lost too many digits."""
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


def project(model: Model, rows: Array, missing: str, offset: int = 0) -> Projection:
    """`offset` is the position of the first of `rows` (n, d) in the caller's matrix."""
    count, width = model.components.shape
    check_width(rows, width, "X", "variables")
    results = _Results(np.empty((len(rows), count)), np.empty(len(rows)), np.empty(len(rows)))
    scores, t_squared, residual = results
    axes = _axes_of(model)

    def project_block(at: slice, block: Array) -> None:
        part = _Results(scores[at], t_squared[at], residual[at])
        _projecting_kernel()(np.ascontiguousarray(block), axes, new_total(_GROUP, count), part)

    factors = None if (model.scale == 1).all() else 1 / model.scale
    Centred(rows, model.mean, factors).each(project_block)
    if not (all_finite(t_squared) and all_finite(residual)):
        complete = complete_rows(rows, missing, model.samples, offset)
        require_finite(t_squared[complete] + residual[complete])
        scores[~complete] = t_squared[~complete] = residual[~complete] = np.nan
    return Projection(scores=scores, t_squared=t_squared, residual=residual)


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
