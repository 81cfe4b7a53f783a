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
OTHER_SHAPES = [
    (400_000, 11, 4),
    (150_000, 72, 12),
    (40_000, 310, 25),
    (12_000, 1_500, 30),
    (1_800, 2_600, 15),
    (350, 21_000, 40),
]
"""No threshold or block size was chosen on these."""
SMALL_CALLS = 200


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
    for title, shapes in ("", SHAPES), (", other shapes", OTHER_SHAPES):
        table = Table(f"fit, {precision.__name__}{title}", 3, BLAS_SPIN)
        for rows, columns, k in shapes:
            X = matrix(rows, columns).astype(precision)
            ours = through(clients, "fit", X, k)
            table.row(f"{rows:,} x {columns:,}, k={k}", ours, fit_peers(X, k))
        table.close()


def fit_small(clients):
    def many(call):
        return lambda: [call() for _ in range(SMALL_CALLS)]

    X = matrix(150, 4)
    ours = {name: many(call) for name, call in through(clients, "fit", X, 2).items()}
    table = Table(f"{SMALL_CALLS} warm fits of a small table", 9)
    table.row("150 x 4, k=2", ours, {"scikit-learn": many(partial(PCA(2).fit, X))})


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


def project(clients, precision=np.float64):
    for title, shapes in ("", SHAPES), (", other shapes", OTHER_SHAPES):
        table = Table(f"project, {precision.__name__}{title}", 3, BLAS_SPIN)
        for rows, columns, k in shapes:
            X = matrix(rows, columns).astype(precision)
            ours = through(clients, "project", clients["embedded"].fit(X, k), X)
            peers = {"scikit-learn": partial(PCA(k).fit(X).transform, X)}
            table.row(f"{rows:,} x {columns:,}, k={k}", ours, peers)
        table.close()


def project_float32(clients):
    project(clients, np.float32)


BENCHMARKS = [fit, fit_float32, fit_small, fit_others, project, project_float32]
