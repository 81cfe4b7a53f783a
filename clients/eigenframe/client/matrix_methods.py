"""PCA of a matrix, as methods of a client and as plain functions."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from eigenframe.client.session import Session, as_function, checked_timeout
from eigenframe.contract import Array, FitOptions, InvalidInput, Model, Projection
from eigenframe.contract.arrays import is_dask_array
from eigenframe.contract.kinds import check_choice
from eigenframe.contract.matrices import (
    MISSING_RULES,
    Blocks,
    as_rows,
    as_weights,
    as_whole,
    row_blocks,
)
from eigenframe.contract.outliers import Contributions, Limits

__all__ = ["Contributions", "Limits", "Model", "Projection", "fit", "project", "reconstruct"]


class MatrixMethods(Session):
    def fit(
        self,
        X: Any,
        components: int | Literal["auto"] | None = None,
        *,
        variance: float | None = None,
        standardize: bool = False,
        whiten: bool = False,
        ddof: int = 1,
        center: bool = True,
        mean: Any = None,
        weights: Any = None,
        missing: str = "error",
        samples: str = "rows",
        timeout: float | None = None,
    ) -> Model:
        """PCA of n samples of d variables.

        Args:
            X: (n, d) real numbers: an array, a SciPy sparse matrix, a DataFrame, an Arrow table or
                a Dask array. An iterator of dense blocks is read once, in memory that does not
                grow with it.
            components: How many to keep, or "auto" for those that stand out from the noise. By
                default all: the smaller of n and d.
            variance: Instead, keep the fewest that reach this share, above 0 and at most 1.
            standardize: Divide each variable by its spread about the centre.
            whiten: Give each score unit variance.
            ddof: Variances are divided by n less this, 0 or 1.
            center: Subtract the mean.
            mean: (d,) a centre of your own, in the variables' units.
            weights: (n,) how many times each sample counts.
            missing: At NaN or infinity, "error", "drop" to leave the sample out, or "impute" to
                fit through the gaps. Then see `model.converged`.
            samples: "rows", or "columns" if X is (d, n).
            timeout: Seconds that the call may take. By default the client's, and none for an
                iterator.

        Returns:
            A `Model` of k components, in float64.
        """
        options = FitOptions(
            components=components,  # type: ignore[arg-type]  # It turns "auto" into its flag.
            variance=variance,
            standardize=standardize,
            whiten=whiten,
            ddof=ddof,
            center=center,
            mean=mean,
            missing=missing,
            samples=samples,
        )
        if is_dask_array(X):
            return self._fit_dask_array(X, weights, options, timeout)
        if isinstance(X, Iterator) or hasattr(X, "read_next_batch"):  # Arrow's reader iterates.
            # How long the blocks take is the caller's affair, so there is no default timeout.
            return self._fit_blocks(X, weights, options, checked_timeout(timeout))
        rows, columns = as_whole(X, samples, "X")
        block = rows, None if weights is None else as_weights(weights, len(rows))
        model = self._backend.fit(block, options, self._seconds(timeout))
        model.columns = columns
        return model

    def project(
        self, model: Model, X: Any, *, missing: str = "error", timeout: float | None = None
    ) -> Projection:
        """Each sample's scores, T-squared and residual under a model.

        Args:
            model: From `fit` or `load_model`, with k components of d variables.
            X: (n, d) in the model's units, or (d, n) if it takes samples as columns. A table's
                columns are matched to the model's by name, and a Series is one sample. It may be
                sparse.
            missing: At NaN or infinity, "error", "drop" to give that sample NaN, or "impute" to
                take what the model expects there.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            A `Projection`, with (n, k) scores.
        """
        if self._computes_here(X):
            return self._on_computed(
                X, timeout, lambda X: self.project(model, X, missing=missing, timeout=timeout)
            )
        _check_model(model)
        check_choice("missing", missing, MISSING_RULES)
        rows, _ = as_whole(X, model.samples, "X", like=model.columns)
        result = self._backend.project(model, rows, missing, self._seconds(timeout))
        return result if model.samples == "rows" else replace(result, scores=result.scores.T)

    def reconstruct(self, model: Model, scores: Any, *, timeout: float | None = None) -> Array:
        """The samples that have these scores.

        Args:
            model: From `fit` or `load_model`, with k components of d variables.
            scores: (n, k) as `project` gives them. Fewer than k use the leading components.
            timeout: Seconds that the call may take. By default the client's.

        Returns:
            (n, d) float64 in the variables' own units, or (d, n) if samples are columns.
        """
        if self._computes_here(scores):
            return self._on_computed(
                scores, timeout, lambda scores: self.reconstruct(model, scores, timeout=timeout)
            )
        _check_model(model)
        scores = as_rows(scores, model.samples, "scores")
        rows = self._backend.reconstruct(model, scores, self._seconds(timeout))
        return rows if model.samples == "rows" else rows.T

    def _fit_dask_array(
        self, X: Any, weights: Any, options: FitOptions, timeout: float | None
    ) -> Model:
        if self._is_embedded and weights is None:
            from eigenframe import batch

            with self._time_limit(timeout):
                return batch.fit(X, **vars(options))
        parts = row_blocks(X, options.samples).blocks
        blocks = ((part if options.samples == "rows" else part.T).compute() for part in parts)
        seconds = self._seconds(timeout) if self._is_embedded else checked_timeout(timeout)
        return self._fit_blocks(blocks, weights, options, seconds)

    def _fit_blocks(
        self, source: Any, weights: Any, options: FitOptions, seconds: float | None
    ) -> Model:
        blocks = Blocks(source, None if weights is None else as_weights(weights), options.samples)
        model = self._backend.fit_blocks(blocks, options, seconds)
        model.columns = blocks.columns
        return model


def _check_model(model: object) -> None:
    if not isinstance(model, Model):
        raise InvalidInput(
            f"model must be what fit or load_model returns, got {type(model).__name__}"
        )


fit = as_function(MatrixMethods, MatrixMethods.fit)
project = as_function(MatrixMethods, MatrixMethods.project)
reconstruct = as_function(MatrixMethods, MatrixMethods.reconstruct)
