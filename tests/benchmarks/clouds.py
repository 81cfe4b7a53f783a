"""Normals and axes against the C++ libraries."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.inputs import hills, scans
from benchmarks.peers import normals_peers, open3d_cloud
from benchmarks.timing import Table, peak_bytes, through
from oracle import UTM


def _normals_of_scans(clients, title, rounds, k=None, by_radius=False):
    table = Table(title, rounds)
    for name, (raw, clean) in scans().items():
        radius = None
        if by_radius:
            radius = float(np.median(cKDTree(clean).query(clean[::50], 20)[0][:, -1]))
        ours = through(clients, "normals", raw, k=k, radius=radius)
        table.row(f"{name} ({len(clean):,})", ours, normals_peers(clean, k, radius))
    table.close()


def headline(clients):
    _normals_of_scans(clients, "Normals, k=20", 9, k=20)


def neighbourhoods(clients):
    _normals_of_scans(clients, "Normals, k=10", 3, k=10)
    _normals_of_scans(clients, "Normals, k=50", 3, k=50)
    _normals_of_scans(clients, "Normals, radius", 3, by_radius=True)
    _normals_of_scans(clients, "Normals, hybrid: the 30 nearest in the radius", 3, 30, True)


def shapes(clients):
    rng, (_, scan) = np.random.default_rng(0), next(iter(scans().values()))
    table = Table("Normals, k=20, other inputs", 9)
    for label, points in {
        "1,000 points": hills(1000),
        "A scan, shuffled": rng.permutation(scan),
        "A scan, float64 at UTM": scan + UTM,
        "A scan, every point twice": np.repeat(scan, 2, axis=0),
        "100,000 in a volume": rng.random((100_000, 3), np.float32),
    }.items():
        table.row(label, through(clients, "normals", points, k=20), normals_peers(points, 20))


def huge(clients):
    points = hills(10_000_000)
    ours = through(clients, "normals", points, k=20)
    Table("Normals, k=20, ten million points", 3).row("Hills", ours, normals_peers(points, 20))
    for typed in (points, points.astype(float)):
        peak = peak_bytes(partial(clients["embedded"].normals, typed, k=20)) + typed.nbytes
        print(f"\nPeak memory, {typed.dtype} input included: {peak / len(typed):.0f} bytes a point")


def axes(clients):
    def open3d_box(points):
        return open3d_cloud(points).get_oriented_bounding_box()

    table = Table("Axes and box", 9)
    for count in (300, 100_000, 1_000_000):
        points = hills(count)
        peers = {"Open3D": partial(open3d_box, points)}
        table.row(f"{count:,} points", through(clients, "axes", points), peers)


BENCHMARKS = [headline, neighbourhoods, shapes, huge, axes]
