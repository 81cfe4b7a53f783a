"""Streams, and reading files."""

import os
import time
from functools import partial
from pathlib import Path

import laspy
import numpy as np
import open3d as o3d

from benchmarks.inputs import scans
from benchmarks.peers import small_gicp_normals
from benchmarks.timing import Table, race
from eigenframe.client import Cloud
from eigenframe.formats import read_cloud


def _latencies(client, points, rate, count):
    """Milliseconds from each frame's capture to its answer, and the share that was dropped."""

    def sensor():
        start = time.perf_counter()
        for index in range(count):
            time.sleep(max(start + index / rate - time.perf_counter(), 0))
            yield Cloud(points, stamp=time.perf_counter_ns())

    frames = client.stream(sensor(), live=True, normals={"k": 20})
    found = [(time.perf_counter_ns() - frame.stamp) / 1e6 for frame in frames if frame.ok]
    return np.array(found), 1 - len(found) / count


def stream(clients):
    raw, clean = scans().get("kitti_000000.bin") or next(iter(scans().values()))
    peer = race({"": partial(small_gicp_normals, clean, 20, None)}, 9, 0.03)[""]
    print(
        f"\n### A stream of {len(raw):,}-point frames, k=20 (small_gicp: {1 / peer:.1f} a second)\n"
    )
    print("| | Frames a second | At 10 Hz: median ms | p99 ms | At 3x capacity: p99 ms, first half "
          "| second half | Dropped |\n|---|" + "--:|" * 6)  # fmt: skip
    for name, client in clients.items():
        started = time.perf_counter()
        assert all(frame.ok for frame in client.stream([raw] * 300, normals={"k": 20}))
        rate = 300 / (time.perf_counter() - started)
        calm, _ = _latencies(client, raw, 10, 300)
        flooded, dropped = _latencies(client, raw, 3 * rate, int(30 * rate))
        halves = [np.percentile(half, 99) for half in np.array_split(flooded, 2)]
        cells = [f"{x:.1f}" for x in (rate, *np.percentile(calm, (50, 99)), *halves)]
        print(f"| {name} | {' | '.join(cells)} | {dropped:.0%} |", flush=True)


def reading(clients):
    if not (data := os.environ.get("EIGENFRAME_TEST_DATA")):
        return
    table = Table("Reading", 9)
    for name in ("lidar/velodyne_vls128.pcd", "indoor/room_scan1.pcd", "objects/lamppost.pcd",
                 "lidar/small_gicp_target.ply", "objects/stanford_bunny.ply",
                 "normals_gt/bunny100k.xyz", "geo/autzen_trim.laz", "geo/plane.laz"):  # fmt: skip
        path = f"{data}/{name}"
        peers = {"laspy": lambda path=path: laspy.read(path).xyz}
        if not name.endswith(".laz"):
            readers = {
                "Open3D": o3d.io.read_point_cloud,
                "Open3D tensor": o3d.t.io.read_point_cloud,
            }
            peers = {peer: partial(reader, path) for peer, reader in readers.items()}
        table.row(Path(name).name, {"read_cloud": partial(read_cloud, path)}, peers)


BENCHMARKS = [stream, reading]
