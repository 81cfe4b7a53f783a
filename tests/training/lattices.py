"""Surfaces sampled in rows and columns one unit apart, as in rasters, CAD exports and formulas.

Each function gives points and their normals.
"""

import numpy as np

from training.solids import log_uniform, waves

_GOLDEN_ANGLE = np.pi * (3 - np.sqrt(5))
_NUDGE = 1e-4
"""The step over which a slope is measured."""


def _places(rng, length, width):
    """(n, 2) about the origin. Now and then they are at random instead."""
    size = np.array([length, width])
    places = np.indices(size).reshape(2, -1).T + 0.5
    return (places if rng.random() < 0.75 else rng.uniform(0, size, places.shape)) - size / 2


def terrain(rng, size):
    places = _places(rng, *size[:2])
    steepness = rng.choice([0, log_uniform(rng, 0.02, 0.3)])
    nudged = places + _NUDGE * np.array([[0, 0], [1, 0], [0, 1]])[:, None]
    heights = waves(rng, nudged, 0.02, 0.3, steepness, count=6)
    normals = np.c_[(heights[0] - heights[1:]).T / _NUDGE, np.ones(len(places))]
    return np.c_[places, heights[0]], normals / np.linalg.norm(normals, axis=1, keepdims=True)


def block(rng, size):
    """With some faces left out, it is a corner, a tray or two parallel sheets."""
    sides = [(axis, sign) for axis in range(3) for sign in (-1, 1)]
    points, normals = [], []
    for axis, sign in rng.permutation(sides)[: rng.choice([2, 3, 5, 6, 6])]:
        face = np.insert(_places(rng, *np.delete(size, axis)), axis, sign * size[axis] / 2, axis=1)
        points.append(face)
        normals.append(np.tile(np.eye(3)[axis], (len(face), 1)))
    return np.vstack(points), np.vstack(normals)


def pipe(rng, size):
    around = size[0] + size[1]
    along, height = _places(rng, around, size[2]).T
    radius = around / (2 * np.pi)
    normals = np.c_[np.cos(along / radius), np.sin(along / radius), np.zeros(len(along))]
    return normals * radius + np.outer(height, (0, 0, 1)), normals


def globe(rng, size):
    """Fibonacci's spiral, which is as near to a lattice as a sphere allows."""
    count = 2 * size[0] * size[1]
    heights = np.linspace(-1, 1, count + 2)[1:-1]
    level = np.sqrt(1 - heights**2) * np.exp(1j * _GOLDEN_ANGLE * np.arange(count))
    normals = np.c_[level.real, level.imag, heights]
    return normals * np.sqrt(count / (4 * np.pi)), normals
