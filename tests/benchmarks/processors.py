"""What other machines would get: narrower vectors, more cores, and a fresh process."""

import os
import subprocess
import sys
import time
from functools import partial
from unittest.mock import patch

import numpy as np
import small_gicp

from benchmarks.inputs import scans
from benchmarks.peers import open3d_cloud, small_gicp_normals
from benchmarks.timing import Table, milliseconds, through
from eigenframe.client import Client
from eigenframe.core.neighbours import tree
from eigenframe.core.normals import fits
from eigenframe.core.pool import thread_count
from support.processors import NARROWER_X86

_SEGMENT_POINTS = 200


def _in_a_new_process(function, environment=()):
    command = [sys.executable, "-m", __name__, function.__name__]
    subprocess.run(command, env=os.environ | dict(environment), check=True)


def _normals_of_scans():
    for title, k in {"k=20": 20, "The default": None}.items():
        table = Table(title, 3)
        for name, (raw, clean) in scans().items():
            ours = {"embedded": partial(Client().normals, raw, k=k)}
            table.row(name, ours, {"small_gicp": partial(small_gicp_normals, clean, 20, None)})
        table.close()


def narrow(_):
    """The peer keeps the vectors that it was built for."""
    print("\n## With 128-bit vectors", flush=True)
    _in_a_new_process(_normals_of_scans, NARROWER_X86[128])


def avx2(_):
    print("\n## With 256-bit vectors", flush=True)
    _in_a_new_process(_normals_of_scans, NARROWER_X86[256])


def _small_gicp_means(points, size):
    return small_gicp.voxelgrid_sampling(points.astype(float), size, thread_count()).points()


def voxel_means(clients):
    table = Table("Voxel means, at a fortieth of each scan's median range", 9)
    for name, (raw, clean) in scans().items():
        size = float(np.median(np.linalg.norm(clean, axis=1))) / 40
        ours = through(clients, "voxels", raw, size, outputs=[])
        table.row(name, ours, {"small_gicp": partial(_small_gicp_means, clean, size)})
    table.close()


def _first_calls():
    """The input is made in small pieces: freeing a large array changes how the allocator works."""
    rng = np.random.default_rng(0)
    points = np.empty((600, _SEGMENT_POINTS, 3), np.float32)
    for part in points:
        part[:] = rng.normal(rng.uniform(-50, 50, 3), (2, 1, 0.5), part.shape)
    labels = np.repeat(np.arange(len(points)), _SEGMENT_POINTS)
    cloud, clients = points.reshape(-1, 3), {"embedded": Client()}
    table = Table("In a fresh process", 15)
    peers = {"Open3D": lambda: [open3d_cloud(part).get_oriented_bounding_box() for part in points]}
    table.row("600 boxes", through(clients, "segments", cloud, labels), peers)
    peers = {"small_gicp": partial(_small_gicp_means, cloud, 1)}
    table.row("Voxel means", through(clients, "voxels", cloud, 1, outputs=[]), peers)


def fresh_process(_):
    _in_a_new_process(_first_calls)


def _serial_shares():
    """All but the kernels that threads share counts as serial, as does the tree's first split."""
    shared = []

    def timed(kernel, is_shared):
        def run(*arguments):
            started = time.perf_counter()
            kernel(*arguments)
            shared.append((time.perf_counter() - started) * is_shared(*arguments))

        return run

    def is_not_first(points, boxes, run, *_):
        return run != (0, points.padded)

    print("\n### The serial share of a call at k=20, on one thread\n")
    print("| Scan | ms | Serial |\n|---|--:|--:|")
    with (
        patch.object(fits, "_fit_claimed", timed(fits._fit_claimed, lambda *_: True)),
        patch.object(tree, "_divide", timed(tree._divide, is_not_first)),
        patch.object(tree, "thread_count", lambda: 2),  # The tree is cut as it is for sharing.
    ):
        for name, (raw, _) in scans().items():
            laps = []
            for _ in range(15):
                shared.clear()
                started = time.perf_counter()
                Client().normals(raw, k=20)
                whole = time.perf_counter() - started
                laps.append((whole, 1 - sum(shared) / whole))
            whole, share = np.median(laps, axis=0)
            print(f"| {name} | {milliseconds(whole)} | {share:.1%} |")


def serial_share(_):
    _in_a_new_process(_serial_shares, {"EIGENFRAME_THREADS": "1"})


BENCHMARKS = [voxel_means, narrow, avx2, fresh_process, serial_share]

if __name__ == "__main__":
    globals()[sys.argv[1]]()
