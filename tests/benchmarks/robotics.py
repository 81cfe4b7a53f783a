"""Default normals, features, covariances, boxes, orientation and voxels against their peers."""

import os
import time
from functools import partial
from pathlib import Path

import jakteristics
import numpy as np
import pgeof
import small_gicp
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from benchmarks.inputs import scans
from benchmarks.peers import (
    open3d_cloud,
    pgeof_features,
    small_gicp_covariances,
    small_gicp_normals,
)
from benchmarks.timing import Table, milliseconds, race, through
from eigenframe.client import Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.neighbours.tree import build_tree
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.points import usable_points
from eigenframe.core.pool import thread_count
from eigenframe.formats import read_cloud
from support.shapes import box_surface, rotation, two_sides

DATA = os.environ.get("EIGENFRAME_TEST_DATA")
SHARED_FEATURES = [
    "linearity",
    "planarity",
    "sphericity",
    "anisotropy",
    "omnivariance",
    "surface_variation",
    "verticality",
]


def adaptive(clients):
    table = Table("Default normals, against small_gicp at k=20", 5)
    for name, (raw, clean) in scans().items():
        peers = {"small_gicp": partial(small_gicp_normals, clean, 20, None)}
        table.row(name, through(clients, "normals", raw), peers)
    table.close()


def _jakteristics(points, radius):
    names = [*SHARED_FEATURES, "eigenentropy"]
    return jakteristics.compute_features(
        points.astype(float), radius, num_threads=thread_count(), feature_names=names
    )


def _open3d_consistent(points):
    cloud = open3d_cloud(points)
    cloud.estimate_normals()
    cloud.orient_normals_consistent_tangent_plane(12)


def _pgeof_in_radius(points, radius):
    wanted = [value for name, value in pgeof.EFeatureID.__members__.items() if name != "K_optimal"]
    return pgeof.compute_features_selected(points, radius, len(points), wanted)


def per_point(clients):
    _, scan = scans().get("kitti_000000.bin") or next(iter(scans().values()))
    radius, threads = (
        float(np.median(cKDTree(scan).query(scan[::50], 20)[0][:, -1])),
        thread_count(),
    )
    normals, voxels = (
        partial(through, clients, "normals", scan),
        partial(through, clients, "voxels", scan),
    )
    table = Table(f"One scan of {len(scan):,} points", 5)
    table.row(
        "Eigen-features, k=20",
        normals(k=20, outputs=["features"]),
        {"pgeof": partial(pgeof_features, scan, 20)},
    )
    peers = {
        "pgeof": partial(_pgeof_in_radius, scan, radius),
        "jakteristics": partial(_jakteristics, scan, radius),
    }
    table.row("Eigen-features, radius", normals(radius=radius, outputs=["features"]), peers)
    table.row(
        "GICP covariances",
        normals(k=20, outputs=["gicp_covariances"]),
        {"small_gicp": partial(small_gicp_covariances, scan)},
    )
    for size in (0.25, 1.0):
        peers = {
            "small_gicp": lambda size=size: small_gicp.voxelgrid_sampling(
                scan.astype(float), size, threads
            ).points()
        }
        table.row(f"Voxel means, {size} m", voxels(size, outputs=[]), peers)
        table.row(f"The same with covariances and normals, {size} m", voxels(size), peers)
    table.rounds = 1
    table.row(
        "Consistent normals",
        normals(orient="consistent"),
        {"Open3D": partial(_open3d_consistent, scan)},
    )

    ours = clients["embedded"].normals(scan, radius=radius, outputs=["features"])
    good, theirs = ours.status == 0, _jakteristics(scan, radius)
    close = [
        np.isclose(getattr(ours, n), theirs[:, i], atol=1e-4)[good]
        for i, n in enumerate(SHARED_FEATURES)
    ]
    print(
        f"\nFeatures within 1e-4 of jakteristics: {np.all(close, axis=0).mean():.3%} of good points"
    )
    ours = clients["embedded"].normals(scan, k=20, outputs=["gicp_covariances"]).gicp_covariances
    close = (
        np.abs(ours - np.array(small_gicp_covariances(scan).covs())[:, :3, :3]).max(axis=(1, 2))
        < 1e-3
    )
    print(f"\nGICP covariances within 1e-3 of small_gicp: {close.mean():.3%} of all points")


def _open3d_minimal(points):
    return open3d_cloud(points).get_minimal_oriented_bounding_box().volume()


def boxes(clients):
    rng = np.random.default_rng(0)
    parts = [
        rng.normal(size=(200, 3)) * (2, 1, 0.5) @ rotation(rng) + rng.uniform(-50, 50, 3)
        for _ in range(500)
    ]
    table = Table("Boxes", 3)
    peers = {"Open3D": lambda: [open3d_cloud(part).get_oriented_bounding_box() for part in parts]}
    table.row(
        "500 segments of 200, pca",
        through(clients, "segments", np.vstack(parts), np.arange(100_000) // 200),
        peers,
    )
    cars = [
        two_sides(rng, 200, (4.5, 1.8, 1.5), 0.02) @ turn.T + rng.uniform(-50, 50, 3)
        for turn in Rotation.from_euler("z", rng.uniform(0, 7, (600, 1))).as_matrix()
    ]
    peers = {"Open3D": lambda: [open3d_cloud(car).get_oriented_bounding_box() for car in cars]}
    for box in ("lshape", "faces"):
        ours = through(clients, "segments", np.vstack(cars), np.arange(120_000) // 200, box=box)
        table.row(f"600 vehicles of 200, {box}", ours, peers)
    clouds = {
        "200 points": parts[0],
        "a noisy box": box_surface(rng, 5000, (4, 2, 1)) @ rotation(rng)
        + rng.normal(0, 0.005, (5000, 3)),
    }
    for name in (
        (
            "objects/lamppost.pcd",
            "objects/milk.pcd",
            "objects/stanford_bunny.ply",
            "lidar/kitti_000000.bin",
        )
        if DATA
        else ()
    ):
        clouds[Path(name).name] = read_cloud(Path(DATA, name)).points
    for name, points in clouds.items():
        share = clients["embedded"].axes(points, box="tight").extents.prod() / _open3d_minimal(
            points
        )
        ours = through(clients, "axes", points, box="tight")
        table.row(
            f"tight, {name}: {share:.1%} of its volume",
            ours,
            {"Open3D": partial(_open3d_minimal, points)},
        )


def signs(clients):
    """What it costs to choose the rule for a scan that states nothing, and the slowest rule."""
    print("\n### Choosing signs\n")
    print("| Scan | Evidence | Deciding ms | k=20 call ms | Share |\n|---|---|--:|--:|--:|")
    shares = []
    for name, (raw, _) in scans().items():
        cloud = Cloud(raw)
        laps = [_seconds_to_decide(cloud) for _ in range(15)]
        call = partial(clients["embedded"].normals, raw, k=20)
        deciding, whole = np.median(laps), race({"call": call}, 15, 0.03)["call"]
        shares.append(deciding / whole)
        cells = [name, call().orient_evidence, milliseconds(deciding), milliseconds(whole)]
        print(f"| {' | '.join(cells)} | {shares[-1]:.1%} |")
    print(f"\nMedian {np.median(shares):.1%}, and at most {max(shares):.1%}")

    _, scan = scans().get("kitti_000000.bin") or next(iter(scans().values()))
    Table("Consistent signs", rounds=3).row(
        "Consistent normals",
        through(clients, "normals", scan, orient="consistent"),
        {"Open3D": partial(_open3d_consistent, scan)},
    )


def _seconds_to_decide(cloud):
    """As in a call, the tree has just been built."""
    time.sleep(0.03)
    options = NormalsOptions(k=20)
    tree = build_tree(usable_points(cloud), with_moments=False)
    started = time.perf_counter()
    choose_orientation(cloud, options, lambda: tree)
    return time.perf_counter() - started


BENCHMARKS = [adaptive, per_point, signs, boxes]
