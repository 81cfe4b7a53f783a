"""fit and project against scikit-learn and OpenCV."""

from functools import partial

import cv2
import numpy as np
from sklearn.decomposition import PCA

from benchmarks.timing import Table, peak_bytes, through

BLAS_SPIN = 0.15
SHAPES = [
    (1_000_000, 3, 3),
    (1_000_000, 32, 8),
    (70_000, 784, 50),
    (625, 1_024, 10),
    (165, 77_760, 20),
    (5_000, 5_000, 20),
]


def matrix(rows, columns, signal=1.0):
    """Up to 100 directions whose spread falls as 1 / rank, over unit noise, away from zero."""
    rng, rank = np.random.default_rng(0), min(rows, columns, 100)
    directions = rng.normal(size=(rank, columns)) * signal * 10 / np.arange(1, rank + 1)[:, None]
    return rng.normal(size=(rows, rank)) @ directions + rng.normal(5, 1, (rows, columns))


def fit_peers(X, k):
    peers = {"scikit-learn": partial(PCA(k).fit, X)}
    if min(X.shape) <= 700:  # OpenCV's Jacobi solver takes minutes beyond this.
        peers["OpenCV"] = partial(cv2.PCACompute2, X, None, maxComponents=k)
    return peers


def fit(clients, precision=np.float64):
    table = Table(f"fit, {precision.__name__}", 3, BLAS_SPIN)
    for rows, columns, k in SHAPES:
        X = matrix(rows, columns).astype(precision)
        table.row(f"{rows:,} x {columns:,}, k={k}", through(clients, "fit", X, k), fit_peers(X, k))
    table.close()


def fit_float32(clients):
    fit(clients, np.float32)


def fit_others(clients):
    table = Table("fit, other inputs", 3, BLAS_SPIN)
    for label, X, k in [
        ("150 x 4, k=2", matrix(150, 4), 2),
        ("1,000,000 x 6, k=6", matrix(1_000_000, 6), 6),
        ("20,000 x 200, all", matrix(20_000, 200), None),
        ("2,000 x 2,000, k=100", matrix(2_000, 2_000), 100),
        ("5,000 x 5,000 of pure noise, k=20", matrix(5_000, 5_000, signal=0), 20),
    ]:
        table.row(label, through(clients, "fit", X, k), fit_peers(X, k))
    for rows, columns, k in SHAPES[:3]:
        X = matrix(rows, columns)
        extra = peak_bytes(partial(clients["embedded"].fit, X, k)) / X.nbytes
        print(f"\nExtra memory at {rows:,} x {columns:,}: {extra:.1%} of the input")


def project(clients):
    table = Table("project, against scikit-learn's transform", 3, BLAS_SPIN)
    for rows, columns, k in SHAPES:
        X = matrix(rows, columns)
        ours = through(clients, "project", clients["embedded"].fit(X, k), X)
        peers = {"scikit-learn": partial(PCA(k).fit(X).transform, X)}
        table.row(f"{rows:,} x {columns:,}, k={k}", ours, peers)
    table.close()


BENCHMARKS = [fit, fit_float32, fit_others, project]
