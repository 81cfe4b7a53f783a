"""A model as a Gaussian: the probabilistic PCA of Tipping and Bishop (1999)."""

from dataclasses import dataclass

import numpy as np

from eigenframe.contract import Array, Model, Projection


@dataclass(frozen=True)
class Gaussian:
    """It has `variances` (k,) along the model's components, and `noise` across them."""

    model: Model
    variances: Array
    noise: float

    @classmethod
    def of(cls, model: Model) -> "Gaussian":
        """With scikit-learn's noise, and its variances, which change under whitening."""
        variances = model.explained_variance
        discarded = min(model.count, len(model.mean)) - len(variances)
        noise = _discarded_variance(model) / discarded if discarded else 0.0
        signal = np.maximum(variances - noise, 0) * (variances if model.whiten else 1)
        return cls(model, noise + signal, noise)

    def covariance(self) -> Array:
        scales = np.outer(self.model.scale, self.model.scale)
        return np.asarray(self._matrix(self.variances, self.noise) * scales)

    def precision(self) -> Array:
        if self._is_singular:
            raise np.linalg.LinAlgError("the covariance is singular; keep fewer components")
        scales = np.outer(self.model.scale, self.model.scale)
        across = 1 / self.noise if self._other_directions else 0.0
        return np.asarray(self._matrix(1 / self.variances, across) / scales)

    def log_density(self, projection: Projection) -> Array:
        """(n,) in the variables' own units. A singular Gaussian has none, and gives -inf."""
        if self._is_singular:
            return np.full(len(projection.scores), -np.inf)
        squares = projection.scores**2
        if self.model.whiten:
            squares *= self.model.explained_variance
        distances = squares @ (1 / self.variances)
        log_determinant = np.log(self.variances).sum() + 2 * np.log(self.model.scale).sum()
        if self._other_directions:
            distances += projection.residual**2 / self.noise
            log_determinant += self._other_directions * np.log(self.noise)
        constant = len(self.model.mean) * np.log(2 * np.pi)
        return np.asarray(-(distances + log_determinant + constant) / 2)

    @property
    def _other_directions(self) -> int:
        return len(self.model.mean) - len(self.variances)

    @property
    def _is_singular(self) -> bool:
        return not self.variances.all() or (self._other_directions > 0 and self.noise == 0)

    def _matrix(self, along: Array, across: float) -> Array:
        """(d, d) with the eigenvalues `along` (k,) the components, and `across` them."""
        components = self.model.components
        matrix: Array = (components.T * (along - across)) @ components
        matrix[np.diag_indices_from(matrix)] += across
        return matrix


def _discarded_variance(model: Model) -> float:
    if model.discarded_norms is not None:  # It has more digits than the difference.
        return float(model.discarded_norms[0])
    return max(model.total_variance - float(model.explained_variance.sum()), 0.0)
