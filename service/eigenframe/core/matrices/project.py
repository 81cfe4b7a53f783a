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
from eigenframe.core.jit import inline, kernel, routine
from eigenframe.core.matrices.samples import complete_rows
from eigenframe.core.simd.across import total
from eigenframe.core.simd.lanes import LANES, fma, splat
from eigenframe.core.simd.memory import load_first, load_half, peek, poke, store
from eigenframe.core.simd.tiles import Operand
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.products import READ_MATRIX, STRIP, add_rows, new_total, padded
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
    """(k,) and padded: of the variances, or 0."""
    factors: Array
    """(k,) and padded: what each score is multiplied by."""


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
    columns = padded(model.components.T)
    inverses = np.zeros(columns.shape[1])
    np.divide(1, variances, out=inverses[: len(variances)], where=variances > 0)
    return _Axes(columns, inverses, np.sqrt(inverses) if model.whiten else np.ones(len(inverses)))


@cache
def _projecting_kernel() -> Callable[..., None]:
    matrix, vector = np.empty((1, 1)), np.empty(1)
    others = _Axes(matrix, vector, vector), matrix, _Results(matrix, vector, vector)
    return kernel(_project_rows, (READ_MATRIX, *map(numba.typeof, others)))


def _project_rows(block: Array, axes: _Axes, plain: Array, results: _Results) -> None:
    """Fill the `results` of the centred `block` (n, d). `plain` is room for a group's scores."""
    height, width = block.shape
    for first in range(0, height, _GROUP):
        rows = min(_GROUP, height - first)
        for at in range(0, plain.size, LANES):
            store(plain, at, splat(0.0))
        add_rows(Operand(block, first * width, 1, width), rows, width, axes.columns, plain)
        # Each short loop over the group lets the processor work on several rows at once.
        for member in range(rows):
            _write_scores(plain, member, axes.factors, results.scores, first + member)
        for member in range(rows):
            scores = load_half(plain, (member, 0))
            explained = scores * scores
            distances = explained * load_half(axes.inverses, 0)
            for at in range(STRIP, plain.shape[1], STRIP):
                scores = load_half(plain, (member, at))
                explained = fma(scores, scores, explained)
                distances = fma(scores * scores, load_half(axes.inverses, at), distances)
            poke(results.t_squared, first + member, total(distances))
            poke(results.residual, first + member, total(explained))  # Until the next loop.
        for member in range(rows):
            row = first + member
            left = 0.0
            if results.scores.shape[1] < width:
                length = _squared_length(block, row)
                # Pythagoras spares reconstructing the row, unless that lies almost in the span.
                left = length - peek(results.residual, row)
                if left < _CANCELLED * length:
                    left = _squared_residual(block[row], plain[member], axes.columns)
            poke(results.residual, row, np.sqrt(left))


@inline
def _write_scores(plain: Array, member: int, factors: Array, scores: Array, row: int) -> None:
    """A whole strip spills into later rows, which are yet to be written. The last have none."""
    count = scores.shape[1]
    if (row + 1) * count + STRIP <= scores.size:
        for at in range(0, count, STRIP):
            store(scores, (row, at), load_half(plain, (member, at)) * load_half(factors, at))
    else:
        for at in range(count):
            poke(scores, (row, at), peek(plain, (member, at)) * peek(factors, at))


@inline
def _squared_length(block: Array, row: int) -> float:
    width = block.shape[1]
    squares = splat(0.0)
    for at in range(0, width, LANES):
        values = load_first(block, (row, at), width - at)
        squares = fma(values, values, squares)
    length: float = total(squares)
    return length


@routine
def _squared_residual(sample: Array, scores: Array, columns: Array) -> float:
    """Of a `sample` (d,) from what its padded `scores` (k,) make of the `columns` (d, k)."""
    left = 0.0
    for variable in range(len(sample)):
        parts = load_half(columns, (variable, 0)) * load_half(scores, 0)
        for at in range(STRIP, len(scores), STRIP):
            parts = fma(load_half(columns, (variable, at)), load_half(scores, at), parts)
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
