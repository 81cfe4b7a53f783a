"""Generated clouds whose answers are known."""

import numpy as np
from scipy.spatial.transform import Rotation

TILT = Rotation.from_rotvec([0.3, -0.5, 0.7]).as_matrix()


def rotation(rng):
    return Rotation.from_quat(rng.normal(size=4)).as_matrix()


def sphere(rng, count):
    directions = rng.normal(size=(count, 3))
    return directions / np.linalg.norm(directions, axis=1, keepdims=True)


def lattice(*counts, spacing=1.0):
    return spacing * np.indices((*counts, 1, 1)[:3], float).reshape(3, -1).T


def box_surface(rng, count, size):
    size = np.asarray(size, float)
    points = rng.uniform(-0.5, 0.5, (count, 3))
    faces = rng.choice(3, count, p=(1 / size) / (1 / size).sum())
    points[np.arange(count), faces] = rng.choice([-0.5, 0.5], count)
    return points * size


def two_sides(rng, count, size, noise):
    """The sides x = 0 and y = 0 of a box, which is what a sensor sees from beside that edge."""
    points = rng.random((count, 3)) * size
    is_on_end = rng.random(count) < size[1] / (size[0] + size[1])
    points[np.arange(count), np.where(is_on_end, 0, 1)] = 0
    return points + rng.normal(0, noise, (count, 3))


def skewed(rng, count):
    return rng.exponential(size=(count, 3)) * (5, 2, 0.5)


def rings_on_ground(rng, noise=0.02):
    """What the lower half of a 16-beam LiDAR sees of flat ground 1.7 m below it."""
    down, around = np.radians(np.arange(3, 16, 2))[:, None], np.radians(np.arange(0, 360, 0.2))
    flat = np.cos(down)
    rays = np.stack(
        np.broadcast_arrays(flat * np.cos(around), flat * np.sin(around), -np.sin(down)), -1
    )
    ranges = 1.7 / np.sin(down) + rng.normal(0, noise, rays.shape[:2])
    return (rays * ranges[..., None]).reshape(-1, 3)


def turning_box(rng, steps, degrees, count=2000):
    """Fresh samples of a 4 x 2 x 1 box, turned about z by `degrees` more in each frame."""
    turns = Rotation.from_rotvec(np.radians(degrees) * np.arange(steps)[:, None] * (0, 0, 1))
    return [box_surface(rng, count, (4, 2, 1)) @ turn.T for turn in turns.as_matrix()]


def with_spectrum(rng, rows, columns, singular):
    """A centred matrix with exactly these singular values."""
    left = np.linalg.qr(np.c_[np.ones(rows), rng.normal(size=(rows, len(singular)))])[0][:, 1:]
    return left * singular @ np.linalg.qr(rng.normal(size=(columns, len(singular))))[0].T
