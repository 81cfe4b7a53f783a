"""Every feature, through every interface, at three sizes, on five kinds of input."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import psutil
import small_gicp
from scipy.spatial import cKDTree
from sklearn.decomposition import PCA

from benchmarks import matrices, peers
from benchmarks.inputs import scans
from benchmarks.timing import measured_command, milliseconds, peak_bytes, race, through
from eigenframe.client import Client, Cloud
from eigenframe.core.pool import thread_count
from eigenframe.formats import write_cloud
from support.oracle import UTM
from support.servers import EIGENFRAME

CLOUD_SIZES = (1_200, 120_000, 1_200_000)
MATRIX_SHAPES = ((200, 8, 2), (20_000, 100, 10), (200_000, 100, 10))


class Job(NamedTuple):
    ours: dict
    peers: dict
    command: list | None = None
    script: list | None = None
    """Both run in the folder that holds the input, as a.pcd or a.csv."""


def clouds(count):
    rng, (_, scan) = (
        np.random.default_rng(1),
        scans().get("velodyne_vls128.pcd") or next(iter(scans().values())),
    )
    copies = [scan + np.float32([400 * i, 0, 0]) for i in range(count // len(scan) + 1)]
    points = (
        np.vstack(copies)[:count]
        if count > 5000
        else scan[np.abs(scan - scan[999]).sum(1).argsort()[:count]]
    )
    return {
        "scan": points,
        "float64": points + UTM,
        "shuffled": rng.permutation(points),
        "duplicates": np.repeat(points[::2], 2, axis=0),
        "volume": (rng.random((count, 3)) * (count / 30) ** (1 / 3)).astype("f4"),
    }


def cloud_jobs(clients, points):
    radius = float(np.median(cKDTree(points).query(points[::50], 20)[0][:, -1]))
    normals, parts = (
        partial(through, clients, "normals", points),
        np.split(points, len(points) // 200),
    )
    written, by_k = ["normals", "a.pcd", "-o", "b.pcd"], peers.normals_peers(points, 20)

    def box(method, *clouds):
        return {"Open3D": lambda: [getattr(peers.open3d_cloud(c), method)(True) for c in clouds]}

    def downsampled():  # Its grid does not reach UTM coordinates.
        near = points - UTM if points.itemsize == 8 else points.astype(float)
        return small_gicp.voxelgrid_sampling(near, 0.5, thread_count()).points()

    return {
        "axes": Job(
            through(clients, "axes", points),
            box("get_oriented_bounding_box", points),
            ["axes", "a.pcd"],
            ["axes"],
        ),
        "tight box": Job(
            through(clients, "axes", points, box="tight"),
            box("get_minimal_oriented_bounding_box", points),
            ["axes", "a.pcd", "--box=tight"],
            ["tight"],
        ),
        "segments of 200": Job(
            through(clients, "segments", points, np.arange(len(points)) // 200),
            box("get_oriented_bounding_box", *parts),
            ["segments", "a.pcd", "--labels=label"],
            ["segments"],
        ),
        "normals, k=20": Job(normals(k=20), by_k, [*written, "-k20"], ["normals"]),
        "normals, radius": Job(
            normals(radius=radius),
            peers.normals_peers(points, None, radius),
            [*written, "--radius", radius],
            ["radius", radius],
        ),
        "normals, adaptive*": Job(
            normals(), {"small_gicp": by_k["small_gicp"]}, written, ["normals"]
        ),
        "eigen-features": Job(
            normals(k=20, outputs=["features"]),
            {"pgeof": partial(peers.pgeof_features, points, 20)},
            [*written, "-k20", "--outputs=features"],
            ["covariances"],
        ),
        "GICP covariances": Job(
            normals(k=20, outputs=["gicp_covariances"]),
            {"small_gicp": partial(peers.small_gicp_covariances, points)},
            [*written, "-k20", "--outputs=gicp_covariances"],
            ["covariances"],
        ),
        "voxel means": Job(
            through(clients, "voxels", points, 0.5, outputs=[]),
            {"small_gicp": downsampled},
            ["voxels", "a.pcd", "-o", "b.pcd", "--size=0.5", "--means-only"],
            ["voxels", 0.5],
        ),
        "localizability*": Job(
            through(clients, "localizability", points),
            {"small_gicp": by_k["small_gicp"]},
            ["localizability", "a.pcd"],
            ["normals"],
        ),
    }


def tables(shape):
    X = matrices.matrix(*shape[:2])
    kinds = {"float64": X, "float32": X.astype("f4"), "by columns": np.asfortranarray(X)}
    return kinds | {
        "duplicates": np.repeat(X[::2], 2, axis=0),
        "noise": matrices.matrix(*shape[:2], 0),
    }


def matrix_jobs(clients, X, k):
    model, theirs = Client().fit(X, k), PCA(k).fit(X)
    scores, (mean, vectors) = theirs.transform(X), cv2.PCACompute(X, None, maxComponents=k)
    return {
        "fit": Job(
            through(clients, "fit", X, k),
            matrices.fit_peers(X, k),
            ["fit", "a.csv", "-k", k],
            ["fit", k],
        ),
        "project": Job(
            through(clients, "project", model, X),
            {
                "scikit-learn": partial(theirs.transform, X),
                "OpenCV": partial(cv2.PCAProject, X, mean, vectors),
            },
            ["fit", "a.csv", "-k", k, "-o", "b.csv"],
            ["project", k],
        ),
        "reconstruct": Job(
            through(clients, "reconstruct", model, scores),
            {
                "scikit-learn": partial(theirs.inverse_transform, scores),
                "OpenCV": partial(cv2.PCABackProject, scores, mean, vectors),
            },
        ),
    }


def _timed(job):
    """Median seconds of each of our interfaces and of the fastest peer, and that peer's name."""
    first = race(job.peers | job.ours, 1, 0.02)
    least = min(first[name] for name in job.peers)
    close = {name: run for name, run in job.peers.items() if first[name] < 1.3 * least + 0.02}
    pause = 0 if least < 0.005 else matrices.BLAS_SPIN if "scikit-learn" in job.peers else 0.02
    times = race(close | job.ours, 25 if least < 0.005 else 5 if least < 0.3 else 1, pause)
    return times, min(close, key=times.get)


def _rows(size, kinds, source, server):
    """`kinds` has the jobs for each kind of input. The first kind gives the times."""
    for feature, usual in next(iter(kinds.values())).items():
        found = {kind: _timed(jobs[feature]) for kind, jobs in kinds.items()}
        times, peer = next(iter(found.values()))
        cells = [feature, size, f"{peer} {milliseconds(times[peer])}"]
        for (door, run), process in zip(usual.ours.items(), ("self", server, server), strict=True):
            ratios = {kind: taken[name] / taken[door] for kind, (taken, name) in found.items()}
            worst, peak = min(ratios, key=ratios.get), peak_bytes(run, process) / 2**20
            cells += [
                f"{times[peer] / times[door]:.1f}x",
                f"{ratios[worst]:.1f}x {worst}",
                f"{peak:.0f}",
            ]
        if usual.command:
            script = [sys.executable, Path(__file__).with_name("scripts.py")]
            commands = (
                [*EIGENFRAME, *usual.command],
                [*script, usual.script[0], source, *usual.script[1:]],
            )
            ours, theirs = np.median(
                [[measured_command(c, source.parent) for c in commands] for _ in range(3)], 0
            )
            cells += [f"{ours[0]:.2f}", f"{theirs[0] / ours[0]:.1f}x", f"{ours[1] / 2**20:.0f}"]
        print(f"| {' | '.join(cells)} |" + " |" * (15 - len(cells)), flush=True)


def _heading():
    print("\n| Feature | Size | Fastest peer, ms | Embedded | worst | MiB | gRPC | worst | MiB "
          "| Local server | worst | MiB | Command s | ratio | MiB |\n"
          "|---|--:|---|" + "--:|" * 12)  # fmt: skip


def every_cloud_feature(clients):
    _heading()
    with tempfile.TemporaryDirectory() as folder:
        for count in CLOUD_SIZES:
            inputs, source = clouds(count), Path(folder, "a.pcd")
            write_cloud(
                source, Cloud(inputs["scan"], {"label": np.arange(count, dtype="i4") // 200})
            )
            kinds = {kind: cloud_jobs(clients, points) for kind, points in inputs.items()}
            _rows(f"{count:,}", kinds, source, psutil.Process().children()[0].pid)


def every_matrix_feature(clients):
    _heading()
    with tempfile.TemporaryDirectory() as folder:
        for rows, columns, k in MATRIX_SHAPES:
            inputs, source = tables((rows, columns)), Path(folder, "a.csv")
            header = ",".join(f"v{i}" for i in range(columns))
            np.savetxt(source, inputs["float64"], "%.6g", ",", header=header, comments="")
            kinds = {kind: matrix_jobs(clients, X, k) for kind, X in inputs.items()}
            _rows(f"{rows:,} x {columns}", kinds, source, psutil.Process().children()[0].pid)


BENCHMARKS = [every_cloud_feature, every_matrix_feature]
