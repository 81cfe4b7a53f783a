"""eigenframe's PCA as a scikit-learn transformer."""

from eigenframe.contract import needs_extra

with needs_extra("sklearn", "The scikit-learn estimator"):
    from eigenframe.estimators.pca import PCA

__all__ = ["PCA"]
