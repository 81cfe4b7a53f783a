"""Random solids, each a (triangles, corner, xyz) array."""

import numpy as np
from scipy.spatial.transform import Rotation


def log_uniform(rng, low, high, size=None):
    return np.exp(rng.uniform(np.log(low), np.log(high), size))


def placed(solid, centre=(0, 0, 0), yaw=0.0):
    cosine, sine = np.cos(yaw), np.sin(yaw)
    return solid @ np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) + centre


def tumbled(solid, rng):
    return solid @ Rotation.random(random_state=rng).as_matrix()


def sheet(grid):
    """Two triangles for each square of a (rows, columns, xyz) grid."""
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:], grid[1:, :-1]
    return np.stack([np.stack([a, b, c], 2), np.stack([a, c, d], 2)]).reshape(-1, 3, 3)


def prism(outline, height):
    """An (n, 2) outline drawn out along z. All of it must be in sight of (0, 0)."""
    ring = np.vstack([outline, outline[:1]])
    levels = [(0, -0.5), (1, -0.5), (1, 0.5), (0, 0.5)]
    return sheet(np.stack([np.c_[ring * r, np.full(len(ring), z * height)] for r, z in levels]))


_CUBE = prism(np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) / 2, 1)


def box(size, centre=(0, 0, 0)):
    return _CUBE * size + centre


def lathe(radii, heights, sides):
    """A profile turned about z."""
    angles = np.linspace(0, 2 * np.pi, sides + 1)
    around = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return sheet(np.stack([*around, np.outer(heights, np.ones(sides + 1))], -1))


def cylinder(radius, height, sides=40):
    return lathe([0, radius, radius, 0], np.array([-1, -1, 1, 1]) * height / 2, sides)


def ball(sides=40):
    """Of diameter 1."""
    angles = np.linspace(0, np.pi, sides // 2 + 1)
    return lathe(np.sin(angles) / 2, -np.cos(angles) / 2, sides)


def ring(thickness, sides=40):
    """A torus of diameter 1."""
    angles = np.linspace(0, 2 * np.pi, sides // 2 + 1)
    return lathe(0.5 + thickness * np.cos(angles), thickness * np.sin(angles), sides)


def waves(rng, places, lowest, highest, steepness, count=16):
    """A random height at each of the places, with a crease in some of its waves."""
    frequencies = log_uniform(rng, lowest, highest, count)
    directions = rng.normal(size=(places.shape[-1], count)) * frequencies
    heights = np.sin(places @ directions + rng.uniform(0, 2 * np.pi, count))
    creased = rng.random(count) < rng.choice([0, 0.3])
    return np.where(creased, np.abs(heights), heights) @ (steepness / frequencies)


def lump(rng, sides):
    """Something organic, about 1 across."""
    angles = np.linspace(0, np.pi, sides // 2 + 1)[:, None]
    around = np.linspace(0, 2 * np.pi, sides + 1)
    rim = np.sin(angles)
    grid = np.stack([rim * np.cos(around), rim * np.sin(around), np.cos(angles) + 0 * around], -1)
    swell = waves(rng, grid, 1, sides / 6, rng.uniform(0.02, 0.2), 24)
    return sheet(grid * np.exp(swell)[..., None] / 2) * log_uniform(rng, 0.35, 1, 3)


def vessel(rng, sides):
    """A turned shape of height 1, with smooth or sharp shoulders: solid, or a thin-walled cup."""
    heights = np.linspace(-0.5, 0.5, rng.choice([2, 4, 8, 30]))
    radii = rng.uniform(0.1, 0.6) * np.exp(waves(rng, heights[:, None], 2, 9, 0.7, 3))
    if rng.random() < 0.5:
        return lathe([0, *radii, 0], [-0.5, *heights, 0.5], sides)
    wall = min(log_uniform(rng, 0.01, 0.1), radii.min() / 2)
    inside = np.maximum(heights, wall - 0.5)[::-1]
    return lathe(
        [0, *radii, *(radii[::-1] - wall), 0], [-0.5, *heights, *inside, inside[-1]], sides
    )


def tube(rng, sides):
    """A pipe or a limb that winds round in a closed loop, about 1 across."""
    along = np.linspace(0, 2 * np.pi, 4 * sides + 1)[:, None]
    harmonics = np.arange(1, 4)
    sizes = rng.normal(0, 0.17, (2, len(harmonics), 3)) / np.sqrt(harmonics)[:, None]
    cosines, sines = np.cos(along * harmonics), np.sin(along * harmonics)
    path = cosines @ sizes[0] + sines @ sizes[1]
    tangents = cosines * harmonics @ sizes[1] - sines * harmonics @ sizes[0]
    sideways = np.cross(tangents, np.cross(sizes[0, 0], sizes[1, 0]))
    across = np.stack([sideways, np.cross(tangents, sideways)], axis=1)
    across /= np.linalg.norm(across, axis=2, keepdims=True)
    around = np.linspace(0, 2 * np.pi, sides // 2 + 1)
    section = np.c_[np.cos(around), np.sin(around)] * log_uniform(rng, 0.025, 0.12)
    return sheet(path[:, None] + section @ across)


def polygon_bar(rng):
    """A bar of length 1 with a section like a wedge, a nut or a gear."""
    corners = rng.choice([3, 5, 6, 8, 16, 32])
    angles = 2 * np.pi * (np.arange(corners) + rng.uniform(-0.2, 0.2, corners)) / corners
    radii = np.where(np.arange(corners) % 4 < 2, 0.5, rng.uniform(0.3, 0.5))
    return prism(radii[:, None] * np.c_[np.cos(angles), np.sin(angles)], 1)


def rounded_solid(rng, sides):
    """A closed shape with few edges or none, about 1 across."""
    shapes = [
        lambda: ball(sides) * log_uniform(rng, 0.4, 1, 3),
        lambda: ring(rng.uniform(0.03, 0.25), sides) * 0.7,
        lambda: lump(rng, sides),
        lambda: vessel(rng, sides),
        lambda: tube(rng, sides),
    ]
    return shapes[rng.integers(len(shapes))]()


def any_solid(rng, sides=32):
    """A closed shape, at most about 1 across."""
    stretch = log_uniform(rng, 0.15, 1, 3)
    shapes = [
        *[lambda: box(stretch)] * 3,
        lambda: cylinder(stretch[0] / 2, stretch[2], sides),
        lambda: cylinder(stretch[0] / 6, 1, sides),
        lambda: polygon_bar(rng) * stretch,
        *[lambda: rounded_solid(rng, sides)] * 4,
    ]
    return shapes[rng.integers(len(shapes))]()
