"""The transformer: scikit-learn's parameters and attributes, over a `Client`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from eigenframe.client import Client, InvalidInput, Model, Projection, Tls
from eigenframe.contract import Array
from eigenframe.contract.arrays import is_sparse
from eigenframe.contract.kinds import check_choice
from eigenframe.estimators.likelihood import Gaussian
from eigenframe.estimators.stand_ins import is_complete, stand_ins

_FLOATS = (np.float64, np.float32)


class PCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Exact principal component analysis, in place of `sklearn.decomposition.PCA`.

    Args:
        n_components: How many to keep, or as a float between 0 and 1 the share of the variance to
            reach, or "mle" for those that stand out from the noise. By default all.
        whiten: Give each score unit variance.
        standardize: Divide each variable by its spread.
        missing: At NaN, "error", or "impute" for `fit` and `transform` to work through gaps.
        address: A server, as `Client` takes it. By default it computes in this process.
        timeout: Seconds that a call may take.
        tls: How to secure the connection.
        copy, svd_solver, tol, iterated_power, n_oversamples, power_iteration_normalizer,
            random_state: Accepted, with no effect. The input is never changed, and the result is
            always exact and the same.

    Attributes:
        model_: The `Model`, for its `limits` and `contributions`, or for `save_model`.
        components_, explained_variance_, explained_variance_ratio_, singular_values_, mean_,
            n_components_, n_samples_, noise_variance_, n_features_in_, feature_names_in_: As in
            scikit-learn, and always float64.
        scale_: (d,) ones, or with `standardize` each variable's spread.

    Example:
        >>> make_pipeline(PCA(0.95, standardize=True), LogisticRegression()).fit(X, y)
    """

    def __init__(
        self,
        n_components: int | float | str | None = None,
        *,
        whiten: bool = False,
        standardize: bool = False,
        missing: str = "error",
        address: str | Sequence[str] | None = None,
        timeout: float | None = None,
        tls: Tls | None = None,
        copy: bool = True,
        svd_solver: str = "auto",
        tol: float = 0.0,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "auto",
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.whiten = whiten
        self.standardize = standardize
        self.missing = missing
        self.address = address
        self.timeout = timeout
        self.tls = tls
        self.copy = copy
        self.svd_solver = svd_solver
        self.tol = tol
        self.iterated_power = iterated_power
        self.n_oversamples = n_oversamples
        self.power_iteration_normalizer = power_iteration_normalizer
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> "PCA":
        """Fit the model, and forget any earlier samples.

        Args:
            X: (n, d) samples.
            y: Ignored.
        """
        check_choice("missing", self.missing, ("error", "impute"))
        rows = self._validated(X, reset=True, ensure_min_samples=2, may_have_gaps=True)
        with self._client() as client:
            self._adopt(client.fit(rows, missing=self._missing_rule(rows), **self._options()))
        if not self.model_.converged:
            message = "the imputation did not converge; ask for fewer components"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self._seen = self.model_
        return self

    def partial_fit(self, X: Any, y: Any = None) -> "PCA":
        """Add samples. The model is the one that `fit` would give for all the batches together.

        Between calls it keeps every component, which is up to d x d values.

        Args:
            X: (n, d) samples. The first batch needs at least two, and one for each component.
            y: Ignored.
        """
        seen = getattr(self, "_seen", None)
        rows = self._validated(X, reset=seen is None, ensure_min_samples=1 if seen else 2)
        rows = rows.toarray() if is_sparse(rows) else rows
        count = len(rows)
        weights = np.ones(count)
        if seen is not None:
            _check_continuable(seen)
            earlier_rows, earlier_weights = stand_ins(seen)
            count += seen.count
            rows = np.vstack([earlier_rows, rows])
            weights = np.concatenate([earlier_weights, weights])
        most = min(count, rows.shape[1])
        options = self._options()
        if isinstance(wanted := options.get("components"), Integral) and int(wanted) > most:
            raise InvalidInput(f"n_components is {wanted}, but the samples so far have {most}")
        with self._client() as client:
            whole = client.fit(
                rows, most, weights=weights, standardize=self.standardize, whiten=self.whiten
            )
            is_all = self.n_components is None
            kept = whole if is_all else client.fit(rows, weights=weights, **options)
        self._adopt(replace(kept, count=count))
        self._seen = replace(whole, count=count)
        return self

    def transform(self, X: Any) -> Array:
        """The (n, k) scores, in float32 if `X` is.

        Args:
            X: (n, d) samples.
        """
        check_is_fitted(self)
        rows = self._validated(X, reset=False, may_have_gaps=True)
        return self._projection(rows).scores.astype(rows.dtype, copy=False)

    def inverse_transform(self, X: Any) -> Array:
        """The (n, d) samples that have these scores.

        Args:
            X: (n, k) scores.
        """
        check_is_fitted(self)
        scores = check_array(X, dtype=_FLOATS)
        if scores.shape[1] != self.n_components_:
            raise InvalidInput(
                f"X has {scores.shape[1]} scores a sample, but there are {self.n_components_} "
                "components"
            )
        with self._client() as client:
            return client.reconstruct(self.model_, scores).astype(scores.dtype, copy=False)

    def score_samples(self, X: Any) -> Array:
        """Each sample's log-likelihood under probabilistic PCA, or -inf if that is singular.

        Args:
            X: (n, d) samples.
        """
        return self._gaussian().log_density(self._projection(self._validated(X, reset=False)))

    def score(self, X: Any, y: Any = None) -> float:
        """The mean of `score_samples`, by which a search can choose `n_components`.

        Args:
            X: (n, d) samples.
            y: Ignored.
        """
        return float(self.score_samples(X).mean())

    def get_covariance(self) -> Array:
        """(d, d) of the probabilistic model, in the variables' units."""
        return self._gaussian().covariance()

    def get_precision(self) -> Array:
        """The inverse of `get_covariance`."""
        return self._gaussian().precision()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.allow_nan = self.missing == "impute"
        return tags

    @property
    def _n_features_out(self) -> int:
        return self.n_components_

    def _client(self) -> Client:
        """A new one for each call, as a connection can be neither cloned nor pickled."""
        return Client(self.address, timeout=self.timeout, tls=self.tls)

    def _options(self) -> dict[str, Any]:
        wanted = "auto" if self.n_components == "mle" else self.n_components
        is_share = isinstance(wanted, Real) and not isinstance(wanted, Integral)
        return {
            "variance" if is_share else "components": wanted,
            "standardize": self.standardize,
            "whiten": self.whiten,
        }

    def _validated(self, X: Any, *, may_have_gaps: bool = False, **checks: Any) -> Any:
        finite = "allow-nan" if may_have_gaps and self.missing == "impute" else True
        return validate_data(
            self, X, dtype=_FLOATS, accept_sparse="csr", ensure_all_finite=finite, **checks
        )

    def _missing_rule(self, rows: Any) -> str:
        """What a sparse matrix does not store is 0, so it has no gaps to fill."""
        return "error" if is_sparse(rows) else self.missing

    def _projection(self, rows: Any) -> Projection:
        with self._client() as client:
            return client.project(self.model_, rows, missing=self._missing_rule(rows))

    def _gaussian(self) -> Gaussian:
        check_is_fitted(self)
        return Gaussian.of(self.model_)

    def _adopt(self, model: Model) -> None:
        model.columns = tuple(getattr(self, "feature_names_in_", ()))
        self.model_ = model
        self.components_ = model.components
        self.explained_variance_ = model.explained_variance
        self.explained_variance_ratio_ = model.explained_variance_ratio
        self.singular_values_ = np.sqrt(model.explained_variance * (model.count - 1))
        self.mean_ = model.mean
        self.scale_ = model.scale
        self.n_components_ = len(model.components)
        self.n_samples_ = self.n_samples_seen_ = model.count
        self.noise_variance_ = Gaussian.of(model).noise


def _check_continuable(seen: Model) -> None:
    if is_complete(seen):
        return
    cause = "fit kept only some components of its samples"
    advice = "give those samples to partial_fit instead"
    if seen.count < len(seen.mean):
        raise InvalidInput(f"{cause}, so partial_fit cannot add to them; {advice}")
    warnings.warn(f"{cause}, so partial_fit is approximate; {advice}", stacklevel=3)
