"""From samples to scores, and back."""

from collections.abc import Callable

import numpy as np

from eigenframe.contract import Array, Model, Projection
from eigenframe.contract.arrays import all_finite
from eigenframe.contract.matrices import Rows, check_width
from eigenframe.contract.sparse import SparseRows
from eigenframe.core.blas import serial_blas
from eigenframe.core.matrices.gaps import gap_filler
from eigenframe.core.matrices.samples import complete_rows, refuse_imputing
from eigenframe.core.matrices.scoring import (
    CANCELLED,
    Basis,
    Results,
    basis_of,
    new_results,
    project_dense,
)
from eigenframe.core.pool import parallel_map, steps
from eigenframe.core.solver.centred import Centred
from eigenframe.core.solver.products import (
    padded_product,
)
from eigenframe.core.solver.settle import require_finite
from eigenframe.core.solver.sparse import centred_sparse

_BATCH_VALUES = 1 << 18


def project(model: Model, rows: Rows, missing: str, offset: int = 0) -> Projection:
    """`offset` is the position of the first of `rows` (n, d) in the caller's matrix."""
    count, width = model.components.shape
    check_width(rows, width, "X", "variables")
    results = new_results(len(rows), count)
    basis = basis_of(model)
    if isinstance(rows, SparseRows):
        refuse_imputing(missing, "a sparse one, where what is not stored is 0")
        _project_sparse(model, basis, rows, results)
    else:
        project_dense(_centred(model, rows), basis, results)
        if missing == "impute":
            _project_through_gaps(model, basis, rows, results)
    scores, t_squared, residual = results
    if not (all_finite(t_squared) and all_finite(residual)):
        complete = complete_rows(rows, missing, model.samples, offset)
        require_finite(t_squared[complete] + residual[complete])
        failed = ~np.isfinite(t_squared + residual)
        scores[failed] = t_squared[failed] = residual[failed] = np.nan
    return Projection(scores=scores, t_squared=t_squared, residual=residual)


def _centred(model: Model, rows: Array) -> Centred:
    return Centred(rows, model.mean, None if (model.scale == 1).all() else 1 / model.scale)


def _project_again(
    chosen: Array, centred: Callable[[Array], Centred], basis: Basis, results: Results
) -> None:
    """Replace the results of the `chosen` rows, which `centred` gives a few at a time."""
    for some in steps(len(chosen), max(_BATCH_VALUES // len(basis.columns), 1)):
        positions = chosen[some]
        again = new_results(len(positions), results.scores.shape[1])
        project_dense(centred(positions), basis, again)
        for whole, part in zip(results, again, strict=True):
            whole[positions] = part


@serial_blas()
@np.errstate(over="ignore", invalid="ignore")
def _project_through_gaps(model: Model, basis: Basis, rows: Array, results: Results) -> None:
    gappy = np.flatnonzero(~np.isfinite(results.t_squared))
    fill = gap_filler(model)
    _project_again(gappy, lambda chosen: Centred(fill(rows[chosen])), basis, results)


@np.errstate(over="ignore", invalid="ignore")
def _project_sparse(model: Model, basis: Basis, rows: SparseRows, results: Results) -> None:
    count = len(model.components)
    factors = 1 / model.scale
    outright = (model.mean * factors) ** 2 > model.total_variance

    def project_run(run: slice) -> Array:
        """Returns the rows whose residuals have lost too many digits."""
        block = centred_sparse(rows[run], model.mean, factors, None, outright)
        stored, shift = block.stored, block.column_factors
        scores = padded_product(block, basis.columns)[: len(block), :count]
        squares = scores * scores
        far = (shift * shift).sum()
        beyond = stored.values * (stored.values - 2 * shift[stored.columns])
        lengths = far + np.bincount(stored.owners(), beyond, len(block))
        left = lengths - squares.sum(axis=1)
        results.scores[run] = scores * basis.factors[:count]
        results.t_squared[run] = (squares * basis.inverses[:count]).sum(axis=1)
        if count == rows.width:
            results.residual[run] = 0
            return np.empty(0, np.int64)
        results.residual[run] = np.sqrt(left)
        return np.asarray(run.start + np.flatnonzero(left < CANCELLED * (lengths + far)))

    runs = rows.runs(max(_BATCH_VALUES, rows.width), per_row=count + int(outright.sum()))
    close = np.concatenate(parallel_map(project_run, runs))
    _project_again(close, lambda chosen: _centred(model, rows.dense(chosen)), basis, results)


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
