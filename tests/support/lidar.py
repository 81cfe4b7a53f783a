"""Simulated scans with true normals: a spinning LiDAR at the origin, among simple solids."""

import numpy as np
from scipy.spatial.transform import Rotation

ELEVATIONS = {16: (-15, 15), 32: (-30.7, 10.7), 64: (-24.8, 2), 128: (-22.5, 22.5)}
FLOOR = -1.7
REACH = 70
NOISE = 0.02


def block(size, centre, yaw=0.0):
    turn = Rotation.from_euler("z", yaw).as_matrix()

    def hit(rays):
        local, start, half = rays @ turn, -np.asarray(centre) @ turn, np.asarray(size) / 2
        ends = np.stack([(-half - start) / local, (half - start) / local])
        near, far = ends.min(axis=0), ends.max(axis=0).min(axis=1)
        ranges = near.max(axis=1)
        return np.where((ranges > 0) & (ranges < far), ranges, np.inf), turn.T[near.argmax(axis=1)]

    return hit


def rounded(radius, centre, axes, top=np.inf):
    """A ball if `axes` is (1, 1, 1), and a post if it is (1, 1, 0)."""
    centre = np.multiply(centre, axes)

    def hit(rays):
        flat = rays * axes
        a, b = (flat**2).sum(axis=1), flat @ centre
        ranges = (b - np.sqrt(b * b - a * (centre @ centre - radius**2))) / a
        seen = (ranges > 0) & (ranges * rays[:, 2] < top)
        return np.where(seen, ranges, np.inf), (ranges[:, None] * flat - centre) / radius

    return hit


def field(rng):
    return [block((400, 400, 1), (0, 0, FLOOR - 0.5))]


def corridor(rng):
    walls = [block((400, 1, 9), (0, y, 0)) for y in (-rng.uniform(1.7, 2.5), rng.uniform(1.7, 2.5))]
    return [*field(rng), *walls, block((400, 400, 1), (0, 0, 1.7))]


def tube(radius, centre):
    """The inside of a pipe along x."""

    def hit(rays):
        flat = rays * (0, 1, 1)
        a, b = (flat**2).sum(axis=1), flat @ centre
        ranges = (b + np.sqrt(b * b - a * (np.dot(centre, centre) - radius**2))) / a
        return ranges, (ranges[:, None] * flat - centre) / radius

    return hit


def passage(kind, width):
    """An endless "corridor", "tunnel" or "pipe" along x, seen from off its middle."""

    def scene(rng):
        y, z = rng.uniform(-0.15, 0.15, 2) * width
        if kind == "corridor":
            walls = [block((400, 1, 9), (0, y + side * (width + 1) / 2, 0)) for side in (-1, 1)]
            return [*walls, *(block((400, 9, 1), (0, 0, z + level)) for level in (-1.5, 2.1))]
        floor = [block((400, 9, 1), (0, 0, z - 0.3 * width - 0.5))] if kind == "tunnel" else []
        return [tube(width / 2, (0, y, z)), *floor]

    return scene


def around(rng, count, nearest, furthest):
    angles, ranges = rng.uniform(0, 2 * np.pi, count), rng.uniform(nearest, furthest, count)
    return zip(ranges * np.cos(angles), ranges * np.sin(angles), strict=True)


def room(rng):
    walls = [block((1, 30, 9), (x, 0, 0)) for x in (-6, 7)] + [
        block((30, 1, 9), (0, y, 0)) for y in (-5, 5.5)
    ]
    furniture = [
        block(rng.uniform(0.6, 1.8, 3), (x, y, -1.2), rng.uniform(0, 3))
        for x, y in around(rng, 8, 2.5, 4.5)
    ]
    return [*field(rng), *walls, *furniture, block((30, 30, 1), (0, 0, 1.8))]


def town(rng):
    houses = [
        block(rng.uniform(8, 16, 3), (x, y, 1), rng.uniform(0, 3))
        for x, y in around(rng, 12, 20, 45)
    ]
    cars = [
        block((4.4, 1.8, 1.5), (x, y, -0.95), rng.uniform(0, 3)) for x, y in around(rng, 10, 5, 25)
    ]
    posts = [rounded(0.2, (x, y, 0), (1, 1, 0), 4) for x, y in around(rng, 10, 6, 30)]
    balls = [rounded(1.3, (x, y, -0.7), (1, 1, 1)) for x, y in around(rng, 4, 6, 20)]
    return [*field(rng), *houses, *cars, *posts, *balls]


def rays_of(beams, columns=1800):
    up, along = np.radians(
        np.meshgrid(
            np.linspace(*ELEVATIONS[beams], beams), (np.arange(columns) + 0.5) * 360 / columns
        )
    ).reshape(2, -1)
    return np.c_[np.cos(up) * np.cos(along), np.cos(up) * np.sin(along), np.sin(up)]


def scan(scene, beams, seed=0, tilt=(0, 0, 0), columns=1800):
    """Points out to 70 m with 2 cm of range noise, and their true normals."""
    rng = np.random.default_rng(seed)
    rays = rays_of(beams, columns)
    turn = Rotation.from_euler("xyz", tilt, degrees=True).as_matrix()
    ranges, normals = np.full(len(rays), np.inf), np.zeros_like(rays)
    with np.errstate(all="ignore"):
        for solid in scene(rng):
            found, facing = solid(rays @ turn.T)
            nearer = found < ranges
            ranges[nearer], normals[nearer] = found[nearer], facing[nearer] @ turn
    seen = ranges < REACH
    noisy = ranges[seen] + rng.normal(0, NOISE, seen.sum())
    return (rays[seen] * noisy[:, None]).astype(np.float32), normals[seen]
