"""A few weighted rows with the mean and covariance of all the samples that a model has seen.

Fitted together with new samples, they give the model of old and new, so `partial_fit` needs no
state on a server and no arithmetic of its own.
"""

import numpy as np

from eigenframe.contract import Array, Model


def is_complete(model: Model) -> bool:
    """Whether the model has kept all the variance of its samples."""
    return len(model.components) >= min(model.count - 1, len(model.mean))


def stand_ins(model: Model) -> tuple[Array, Array]:
    """The rows and their weights: a pair on either side of the mean, along each component.

    The variance that the model discarded is spread evenly over the other directions.
    """
    axes = model.components * np.sqrt(model.explained_variance)[:, None]
    if not is_complete(model):
        count, width = model.components.shape
        noise = max(model.total_variance - model.explained_variance.sum(), 0) / (width - count)
        across = np.eye(width) - model.components.T @ model.components
        axes = np.vstack([axes, np.sqrt(noise) * across])
    axes[:, model.constant_columns] = 0  # Standardising would magnify their rounding.
    offsets = axes * model.scale * np.sqrt(len(axes) * (model.count - model.ddof) / model.count)
    rows = np.vstack([model.mean + offsets, model.mean - offsets])
    return rows, np.full(len(rows), model.count / len(rows))
