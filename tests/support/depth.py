"""Generated depth images, and the independent answers for them."""

import numpy as np
from scipy.ndimage import gaussian_filter

from support import lidar
from support.oracle import Fits

TERRACED_NORMAL = np.array([0.4, 0.1, -0.9])


def camera(height, width):
    focal = 0.82 * width
    return np.array([[focal, 0, width / 2 - 0.5], [0, 1.02 * focal, height / 2 + 1.5], [0, 0, 1]])


def rays_of(shape, intrinsics):
    rows, columns = np.indices(shape)
    return np.stack([columns, rows, np.ones(shape)], axis=-1) @ np.linalg.inv(intrinsics).T


def unprojected(depth, intrinsics):
    """(H, W, 3) float64."""
    is_seen = (np.isfinite(depth) & (depth > 0))[..., None]
    return rays_of(depth.shape, intrinsics) * np.where(is_seen, depth[..., None], np.nan)


def rendered(height, width):
    """Depths in metres, the intrinsics, and true normals: a carton and a ball in a corner."""
    intrinsics = camera(height, width)
    rays = rays_of((height, width), intrinsics).reshape(-1, 3)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    solids = [
        lidar.block((30, 30, 1), (0, 0, 3.5)),
        lidar.block((30, 1, 30), (0, 1.4, 0)),
        lidar.block((0.8, 0.6, 0.5), (-0.6, 0.4, 2.2), yaw=0.4),
        lidar.rounded(0.3, (0.5, -0.2, 1.8), (1, 1, 1)),
    ]
    with np.errstate(all="ignore"):
        ranges, normals = map(np.array, zip(*(solid(rays) for solid in solids), strict=True))
    nearest = ranges.argmin(axis=0), np.arange(len(rays))
    return (ranges[nearest] * rays[:, 2]).reshape(height, width), intrinsics, normals[nearest]


def sensed(rng, height=48, width=64):
    """Millimetres with noise and holes, and the intrinsics."""
    depth, intrinsics, _ = rendered(height, width)
    depth = np.where(depth < 60, depth, 0)
    depth = np.round(1000 * depth * rng.normal(1, 0.002, depth.shape)).astype(np.uint16)
    depth[rng.random(depth.shape) < 0.1] = 0
    depth[height // 4 : height // 2, : width // 3] = 0
    return depth, intrinsics


def terraced_wall():
    """(H, W, 3): a slanted wall 3 m from a camera whose disparity comes in steps, as a Kinect's."""
    rays = rays_of((200, 300), [[570, 0, 150], [0, 570, 100], [0, 0, 1]])
    steps = rays @ TERRACED_NORMAL / -2.7 / 2.85e-3
    ripples = gaussian_filter(np.random.default_rng(0).normal(size=steps.shape), 2)
    return rays / (np.round(steps + 0.3 * ripples / ripples.std()) * 2.85e-3)[..., None]


def window_fits(points, window, rows):
    """An SVD of the finite points in the square around each of these rows of (H, W, 3)."""
    half = window // 2
    normals, values = np.full((2, len(rows), 3), np.nan)
    counts = np.zeros(len(rows), int)
    for at, (v, u) in enumerate(zip(*np.divmod(rows, points.shape[1]), strict=True)):
        if not np.isfinite(points[v, u]).all():
            continue
        square = points[max(v - half, 0) : v + half + 1, max(u - half, 0) : u + half + 1]
        offsets = square[np.isfinite(square).all(axis=2)].astype(float) - points[v, u]
        counts[at] = len(offsets)
        if len(offsets) >= 3:
            _, singular, axes = np.linalg.svd(offsets - offsets.mean(axis=0), full_matrices=False)
            normals[at] = axes[2]
            values[at] = singular**2 / (len(offsets) - 1)
    return Fits(normals, values, counts, values[:, 1] - values[:, 2] > 1e-5 * values[:, 0])
