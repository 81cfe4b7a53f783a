"""fit and project against scikit-learn and OpenCV."""

from functools import partial

import cv2
import numpy as np
from scipy import sparse
from scipy.linalg import subspace_angles
from sklearn.decomposition import PCA

from benchmarks.timing import Table, milliseconds, peak_bytes, race, through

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


def sparse_matrix(rows, columns, density, skew):
    """Random places and values. With `skew`, a column's share of them falls as a word's does."""
    rng, stored = np.random.default_rng(0), round(rows * columns * density)
    shares = np.arange(1.0, columns + 1) ** -skew
    places = rng.integers(rows, size=stored), rng.choice(columns, stored, p=shares / shares.sum())
    return sparse.csr_array((rng.random(stored), places), shape=(rows, columns))


def fit_sparse(clients):
    table = Table("fit of a sparse matrix, k=50", 3, BLAS_SPIN)
    peaks = []
    for shape, skew in ((100_000, 20_000), 0), ((100_000, 20_000), 1), ((15_000, 130_000), 1):
        X = sparse_matrix(*shape, 0.001, skew)
        label = "{:,} x {:,} at 0.1%, {}".format(*shape, "like words" if skew else "uniform")
        table.row(label, through(clients, "fit", X, 50), {"scikit-learn": partial(PCA(50).fit, X)})
        peaks.append(peak_bytes(partial(clients["embedded"].fit, X, 50)) >> 20)
    table.close()
    print(f"\nExtra memory: {peaks} MiB")


def fit_gaps(clients):
    print("\n### fit with 30% missing, under noise of a tenth of the signal\n")
    print("| Input | Degrees from the complete table's subspace | ms |\n|---|--:|--:|")
    rng = np.random.default_rng(0)
    for rows, columns, k in (200, 12, 2), (2_000, 50, 5), (100, 3_000, 8), (20_000, 200, 10):
        X = rng.normal(size=(rows, k)) @ rng.normal(size=(k, columns))
        X += rng.normal(5, 0.1 * X.std(), X.shape)
        gappy = np.where(rng.random(X.shape) < 0.3, np.nan, X)
        impute = partial(clients["embedded"].fit, gappy, k, missing="impute")
        complete = PCA(k, svd_solver="full").fit(X).components_
        degrees = np.degrees(subspace_angles(impute().components.T, complete.T).max())
        taken = milliseconds(race({"ours": impute}, 1, 0)["ours"])
        print(f"| {rows:,} x {columns:,}, k={k} | {degrees:.2f} | {taken} |")


BENCHMARKS = [fit, fit_float32, fit_small, fit_others, project, project_float32]
BENCHMARKS += [fit_sparse, fit_gaps]
