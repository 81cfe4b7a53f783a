"""From a depth image to its normals, beside the methods that are made for depth cameras."""

import os
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import open3d as o3d

from benchmarks.timing import milliseconds, race
from eigenframe.client import Cloud
from support.depth import rendered
from support.oracle import degrees_between

WINDOW = 7
NOISE = 0.001
"""As a share of the depth."""
ROOM_MILLIMETRES = 2000
STREAMED_FRAMES = 150


class Scene(NamedTuple):
    depth: np.ndarray
    """uint16 millimetres, or float32 in any unit."""
    intrinsics: np.ndarray
    regions: list
    """Each is the rows that are scored, and their true normals."""


def _clean_and_noisy(depth, intrinsics, normals, rng):
    rows = np.flatnonzero(depth)
    regions = [(rows, normals.reshape(-1, 3)[rows])]
    noisy = depth * rng.normal(1, NOISE, depth.shape)
    return [Scene(image.astype("f4"), intrinsics, regions) for image in (depth, noisy)]


def _walls(frame):
    planes = frame["plane"].ravel()
    regions = [(np.flatnonzero(planes == n), truth) for n, truth in enumerate(frame["normals"], 1)]
    return Scene(frame["depth"], frame["intrinsics"], regions)


def _scenes(height, width):
    """By group. The third-party frames are all 640 x 480."""
    rng = np.random.default_rng(0)
    data = os.environ.get("EIGENFRAME_TEST_DATA")
    if not data or (height, width) != (480, 640):
        clean, noisy = _clean_and_noisy(*rendered(height, width), rng)
        return {"Generated, clean": [clean], "Generated, noisy": [noisy]}

    def stored(folder):
        return map(np.load, sorted(Path(data, "truth", folder).glob("*.npz")))

    pairs = [
        _clean_and_noisy(frame["depth"], frame["intrinsics"], frame["normals"], rng)
        for frame in stored("depth")
    ]
    clean, noisy = zip(*pairs, strict=True)
    return {"Clean": clean, "Noisy": noisy, "Real walls": list(map(_walls, stored("walls")))}


def _timed_scene(height, width):
    """Millimetres in every pixel, since missing ones would cost us less and the peers the same."""
    _, noisy = _clean_and_noisy(*rendered(height, width), np.random.default_rng(0))
    return noisy._replace(depth=np.round(1000 * noisy.depth).astype(np.uint16))


def _opencv(method, scene):
    """Its tables are made once for a camera, and are not timed."""
    intrinsics = scene.intrinsics.astype("f4")
    kind = getattr(cv2, f"RgbdNormals_RGBD_NORMALS_METHOD_{method}")
    estimator = cv2.RgbdNormals_create(*scene.depth.shape, cv2.CV_32F, intrinsics, WINDOW, 50, kind)
    if method != "LINEMOD":
        return lambda: estimator.apply(cv2.depthTo3d(scene.depth, intrinsics))[..., :3]
    # It reads the depths themselves, and its threshold for a step suits a room in millimetres.
    depth = scene.depth
    if depth.dtype != np.uint16:
        depth = depth * (ROOM_MILLIMETRES / np.median(depth[depth > 0]))
    return lambda: estimator.apply(depth)[..., :3]


def _open3d(scene):
    intrinsics = o3d.core.Tensor(scene.intrinsics)
    scale = 1000.0 if scene.depth.dtype == np.uint16 else 1.0

    def run():
        image = o3d.t.geometry.Image(o3d.core.Tensor.from_numpy(scene.depth))
        vertices = image.clip_transform(scale, 0.0, np.inf, np.nan)
        vertices = vertices.create_vertex_map(intrinsics, np.nan)
        return vertices.create_normal_map(np.nan).as_tensor().numpy()

    return run


def _contestants(clients, scene):
    def ours(client, **options):
        return client.normals(Cloud.from_depth(scene.depth, scene.intrinsics), **options).normals

    return {
        **{f"`window={WINDOW}`, {n}": partial(ours, c, window=WINDOW) for n, c in clients.items()},
        **{f"Default, {name}": partial(ours, client) for name, client in clients.items()},
        **{f"OpenCV {method}": _opencv(method, scene) for method in ("FALS", "SRI", "LINEMOD")},
        "Open3D `create_normal_map`": _open3d(scene),
    }


def _mean_errors(clients, scenes):
    """Degrees for each contestant, with each region counting alike. No normal is 90 degrees off."""
    errors = {}
    for scene in scenes:
        for name, run in _contestants(clients, scene).items():
            normals = run().reshape(-1, 3)
            normals = np.where(normals.any(axis=1, keepdims=True), normals, np.nan)
            means = [degrees_between(normals[rows], truth).mean() for rows, truth in scene.regions]
            errors.setdefault(name, []).extend(means)
    return {name: np.mean(means) for name, means in errors.items()}


def _frames_a_second(client, scene):
    frames = (Cloud.from_depth(scene.depth, scene.intrinsics) for _ in range(STREAMED_FRAMES))
    started = time.perf_counter()
    assert all(frame.ok for frame in client.stream(frames, normals=True))
    return STREAMED_FRAMES / (time.perf_counter() - started)


def depth(clients):
    for height, width in ((480, 640), (720, 1280)):
        contestants = _contestants(clients, _timed_scene(height, width))
        race(contestants, 2, 0)
        seconds = race(contestants, 21, 0.03)
        errors = {g: _mean_errors(clients, scenes) for g, scenes in _scenes(height, width).items()}
        print(f"\n### From a {width} x {height} depth image to its normals\n")
        print(f"| | ms | FALS's time over this |{''.join(f' {g}: mean degrees |' for g in errors)}")
        print("|---|" + "--:|" * (2 + len(errors)))
        for name, taken in seconds.items():
            cells = [name, milliseconds(taken), f"{seconds['OpenCV FALS'] / taken:.2f}x"]
            cells += [f"{group[name]:.2f}" for group in errors.values()]
            print(f"| {' | '.join(cells)} |", flush=True)
    rate = _frames_a_second(clients["gRPC"], _timed_scene(480, 640))
    print(f"\nA 640 x 480 stream through a server, with the default: {rate:.1f} frames a second.")


BENCHMARKS = [depth]
