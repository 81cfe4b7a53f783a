"""Long or thin things, whose coarser patches are lines or span two faces: pipes, beams, plates."""

import numpy as np
from scipy.spatial.transform import Rotation

from training import sensors
from training.objects import on_triangles
from training.sensors import Seen
from training.solids import box, log_uniform, sheet
from training.worlds import World

_TUNNEL_LENGTH = 300


def _section(rng):
    """A closed outline, (n, 2) and about 1 across: round, square-cornered, or an arch."""
    angles = np.linspace(0, 2 * np.pi, 49)
    circle = np.c_[np.cos(angles), np.sin(angles)] / 2
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) / 2
    arch = np.maximum(circle, (-1, -rng.uniform(0, 0.4)))
    outline = [circle, circle, corners, arch][rng.integers(4)]
    return outline * (1, rng.choice([1, log_uniform(rng, 0.4, 1)]))


def _drawn_out(rng, outline, length):
    """Along x, and straight or gently bent."""
    along = np.linspace(-0.5, 0.5, 60)[:, None]
    bend = rng.choice([0, 0, 1]) * rng.uniform(0, 0.3) * length * along**2
    x, y, z = np.broadcast_arrays(length * along, outline[:, 0] + bend, outline[:, 1])
    return sheet(np.stack([x, y, z], axis=-1))


def _sampled(rng, solid, count):
    """With no noise, or with some against a spacing of 1."""
    points, normals, _ = on_triangles(rng, solid, count)
    points = rng.normal(points, rng.choice([0, 0, log_uniform(rng, 0.01, 0.3)]))
    turn = Rotation.random(random_state=rng)
    return Seen(turn.apply(points), turn.apply(normals), np.zeros(count, np.uint8))


def member(rng):
    """A pipe or a beam that is seen all round, or from one side."""
    outline = _section(rng) * log_uniform(rng, 2.5, 30)
    if rng.random() < 0.2:
        outline = outline[: len(outline) // 2 + 1]
    count = int(log_uniform(rng, 2500, 60_000))
    girth = np.linalg.norm(np.diff(outline, axis=0), axis=1).sum()
    return _sampled(rng, _drawn_out(rng, outline, count / girth), count)


def plate(rng):
    size = np.array([*log_uniform(rng, 20, 200, 2), log_uniform(rng, 1.5, 20)])
    return _sampled(rng, box(size), int(2 * size @ np.roll(size, 1)))


def tunnel(rng):
    """As a spinning LiDAR sees it from within."""
    world = World()
    width = log_uniform(rng, 1.2, 8)
    world.add(_drawn_out(rng, _section(rng) * width, _TUNNEL_LENGTH))
    return sensors.spinning_in(rng, world, np.array([0, 1, 1]) * rng.uniform(-0.1, 0.1, 3) * width)
