"""Generated scenes whose normals have a known side."""

import numpy as np

from support import lidar
from support.shapes import box_surface, lattice, sphere


def share_facing(result, directions, clear=0.1):
    """Of the normals that are not edge-on to their `directions`, how many face along them."""
    lengths = np.linalg.norm(directions, axis=-1)
    cosines = (result.normals * directions).sum(axis=1) / np.maximum(lengths, 1e-300)
    return (cosines[np.abs(cosines) > clear] > 0).mean()


def cast(solids, rays, rng, noise):
    """What a sensor at the origin sees along the rays, with `noise` as a share of the range."""
    rays = rays / np.linalg.norm(rays, axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        ranges = np.min([solid(rays)[0] for solid in solids], axis=0)
    return rays * (ranges * rng.normal(1, noise, len(rays)))[:, None]


def depth_frame(rng):
    """120 rows of 160 pixels, of a carton and a ball before a wall, in the optical frame."""
    rows, columns, _ = (lattice(120, 160) - (59.5, 79.5, 0)).T / 140
    solids = [
        lidar.block((30, 30, 1), (0, 0, 3.5)),
        lidar.block((0.8, 0.6, 0.5), (-0.4, 0.2, 2.2), yaw=0.4),
        lidar.rounded(0.3, (0.5, -0.3, 1.8), (1, 1, 1)),
    ]
    return cast(solids, np.c_[columns, rows, np.ones(len(rows))], rng, noise=0.002)


def box(rng, density, size):
    """Points, `density` to a unit of area, and their outward normals."""
    size = np.asarray(size, float)
    points = box_surface(rng, int(2 * density * size @ np.roll(size, 1)), size)
    return points, np.sign(points) * (np.abs(points) == size / 2)


def furnished_room(rng, *, ceiling):
    """Points and the way that they face. The cupboards hang clear of the walls and the floor."""
    walls, outward = box(rng, 150, (6, 5, 2.6))
    kept = ceiling | (outward[:, 2] <= 0)
    points = [walls[kept]]
    normals = [-outward[kept]]
    for centre in [(-1.8, -1.2, -0.3), (0, 1.2, -0.3), (1.8, -1.2, -0.3)]:
        cupboard, outward = box(rng, 150, (1.2, 1.2, 1))
        points.append(cupboard + centre)
        normals.append(outward)
    return np.vstack(points), np.vstack(normals)


def hills(plan):
    x, y = plan.T
    return np.c_[x, y, 4 * np.sin(x / 15) * np.cos(y / 20)]


def wood(rng, ground=6000):
    """The first rows are the ground, and more than as many are crowns and scrub."""
    trunks = hills(rng.uniform(5, 55, (20, 2))) + np.outer(rng.uniform(8, 16, 20), (0, 0, 1))
    crowns = sphere(rng, 8000) * (3, 3, 5) * rng.uniform(0.5, 1, (8000, 1))
    scrub = hills(rng.uniform(0, 60, (2000, 2))) + np.outer(rng.exponential(3, 2000), (0, 0, 1))
    floor = hills(rng.uniform(0, 60, (ground, 2))) + rng.normal(0, 0.03, (ground, 3))
    return np.vstack([floor, crowns + np.repeat(trunks, 400, axis=0), scrub])


def stations_in_a_hall(rng, count=3, points=4000):
    """Scans from both sides of a thin screen, in the map's frame, and each point's station."""
    stations = np.c_[np.linspace(-3, 3, count) + 0.6, rng.uniform(-1, 1, count), np.zeros(count)]
    walls = [((1, 30, 9), (x, 0, 0)) for x in (-6, 6)] + [((30, 1, 9), (0, y, 0)) for y in (-4, 4)]
    walls += [((30, 30, 1), (0, 0, z)) for z in (-2, 2)] + [((0.3, 3, 9), (-1, 0, 0))]
    scans = []
    for station in stations:
        solids = [lidar.block(size, centre - station) for size, centre in walls]
        scans.append(cast(solids, sphere(rng, points), rng, 0.0005) + station)
    offset = (120, -40, 7)
    return np.vstack(scans) + offset, np.repeat(stations + offset, points, axis=0)
