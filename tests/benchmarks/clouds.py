"""Normals and axes against the C++ libraries."""

import tempfile
import time
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.inputs import hills, scans
from benchmarks.peers import normals_peers
from benchmarks.timing import Table, measured_command, milliseconds, peak_bytes, race, through
from eigenframe.contract import Cloud
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.neighbours.packet import neighbourhood
from eigenframe.core.neighbours.tree import build_tree
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.fits import fit_all
from eigenframe.core.points import usable_points
from eigenframe.wire.calls import CALLS
from eigenframe.wire.parcels import Parcel
from support.servers import EIGENFRAME, running_server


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


def huge(clients):
    points = hills(10_000_000)
    ours = through(clients, "normals", points, k=20)
    Table("Normals, k=20, ten million points", 3).row("Hills", ours, normals_peers(points, 20))
    for typed in (points, points.astype(float)):
        peak = peak_bytes(partial(clients["embedded"].normals, typed, k=20)) + typed.nbytes
        print(f"\nPeak memory, {typed.dtype} input included: {peak / len(typed):.0f} bytes a point")


def stages(clients):
    """Where one call's time goes. The search's own steps cannot be timed apart."""
    raw, _ = scans().get("kitti_000000.bin") or next(iter(scans().values()))
    cloud, call, laps = Cloud(raw), CALLS["normals"], []
    options = NormalsOptions(k=20, outputs=["curvature"])
    for _ in range(25):
        time.sleep(0.03)
        marks = [time.perf_counter()]

        def lap(value, marks=marks):
            marks.append(time.perf_counter())
            return value

        points = lap(usable_points(cloud))
        tree = lap(build_tree(points, with_moments=False))
        facing = lap(choose_orientation(cloud, options, lambda tree=tree: tree).facing)
        lap(fit_all(tree, points, len(raw), neighbourhood(points, 20, None), facing, ["curvature"]))
        result = lap(clients["gRPC"].normals(raw, k=20))
        lap(call.decode_request(Parcel(call.encode_request(cloud, options).joined())))
        lap(call.decode_response(Parcel(call.encode_response(result).joined())))
        *local, whole, request, reply = np.diff(marks)
        laps.append([*local, request, reply, whole - result.compute_seconds - request - reply])
    print("\n### Stages at k=20, in ms\n")
    print("| Gather | Tree | Sign rule | Search and fit | Request coding | Reply coding | gRPC |")
    print("|--:" * 7 + f"|\n| {' | '.join(map(milliseconds, np.median(laps, axis=0)))} |")


def small_things(clients):
    remote, points = clients["gRPC"], hills(300)
    times = race({"axes": partial(remote.axes, points), "empty": remote.is_serving}, 2000, 0)
    axes, empty = 1e3 * times["axes"], 1e3 * times["empty"]
    print(f"\n300-point axes {axes:.2f} ms, an empty RPC {empty:.2f} ms: {axes / empty:.1f}x")
    local = race({"": partial(clients["local server"].axes, points)}, 2000, 0)[""]
    print(f"\nThe same axes by a local server: {1e3 * local:.2f} ms")
    helps = [measured_command([*EIGENFRAME, "--help"])[0] for _ in range(5)]
    print(f"\n--help: {np.median(helps):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/a.npy", scans()[next(iter(scans()))][0])
        for command in (["axes", "a.npy"], ["normals", "a.npy", "-o", "b.npy"]):
            cold = ["env", f"EIGENFRAME_CACHE_DIR={command[0]}", *EIGENFRAME, *command]
            print(f"\nFirst {command[0]}: {measured_command(cold, folder)[0]:.0f} s")
        started = time.perf_counter()
        with running_server("--cache-dir", folder):
            print(f"\nFirst serve: {time.perf_counter() - started:.0f} s")


BENCHMARKS = [headline, stages, neighbourhoods, huge, small_things]
