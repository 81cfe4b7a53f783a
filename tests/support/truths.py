"""Clouds whose true normals are known, in groups, and the measures of normals against them.

The scenes here owe nothing to the simulator that the default was trained on.
"""

from typing import NamedTuple

import numpy as np

from eigenframe.client import Cloud, Status
from support import lidar
from support.depth import unprojected
from support.oracle import degrees_between

SURE_RADIANS = 0.05
_MESH_POINTS = 100_000
_MESH_NOISES = (0, 0.00125, 0.006, 0.012)
"""As shares of the diagonal. With two uneven densities, they are the PCPNet benchmark's six."""
_DEPTH_NOISE = 0.001


class Case(NamedTuple):
    cloud: object
    rows: np.ndarray
    """Those that are scored."""
    truth: np.ndarray


def whole(points, truth):
    return Case(points, np.arange(len(points)), truth)


def measures(client, cases, **options):
    """Means over the cases, in degrees and percentages. A missing normal is 90 degrees off."""
    table = []
    for cloud, rows, truth in cases:
        result = client.normals(cloud, orient="none", outputs=["uncertainty"], **options)
        errors = degrees_between(result.normals[rows], truth)
        expected = result.uncertainty[rows]
        table.append(
            {
                "RMS": np.sqrt(np.mean(errors**2)),
                "mean": errors.mean(),
                "median": np.median(errors),
                "over 10": 100 * np.mean(errors > 10),
                "within uncertainty": 100 * np.mean(errors <= np.degrees(expected)),
                "sure and over 20": 100 * np.mean((expected < SURE_RADIANS) & (errors > 20)),
                "not OK": 100 * np.mean(result.status[rows] != Status.OK),
            }
        )
    return {name: np.mean([row[name] for row in table]) for name in table[0]}


def plain_scenes():
    scenes = (lidar.field, lidar.corridor, lidar.town)
    return [whole(*lidar.scan(scene, beams, 7)) for scene in scenes for beams in (16, 64)]


def _upright_parts(make_solids):
    points, truth = lidar.scan(lambda rng: [*lidar.field(rng), *make_solids(rng)], 64, 7)
    rows = np.flatnonzero(np.abs(truth[:, 2]) < 0.5)
    return [Case(points, rows, truth[rows])]


def kerb():
    """The face of a 15 cm step, 5 m from a 64-beam LiDAR."""
    return _upright_parts(lambda _: [lidar.block((40, 3, 0.3), (0, 6.5, lidar.FLOOR), 0.1)])


def poles():
    return _upright_parts(
        lambda rng: [
            lidar.rounded(0.15, (x, y, 0), (1, 1, 0), 4) for x, y in lidar.around(rng, 8, 6, 18)
        ]
    )


def parked():
    """Thirty sweeps along the very same rays."""
    sweeps = [lidar.scan(lidar.field, 16, seed, columns=900) for seed in range(30)]
    return [whole(*map(np.concatenate, zip(*sweeps, strict=True)))]


def no_surface():
    """By name: a cloud, and how many of its first points lie on no surface."""
    rng = np.random.default_rng(3)
    along = np.linspace(-8, 8, 1500)
    wire = rng.normal(np.c_[along, 0.3 * along, 6 + 0.005 * along**2], 0.003)
    strays = rng.uniform((-25, -25, 10), (25, 25, 35), (40, 3))
    return {
        "wire": (wire, len(wire)),
        "fog": (rng.random((15_000, 3)), 15_000),
        "strays": (np.vstack([strays, lidar.scan(lidar.field, 64)[0]]), len(strays)),
    }


def _stored(data, folder):
    return map(np.load, sorted((data / "truth" / folder).glob("*.npz")))


def objects(data):
    from training.objects import on_triangles

    rng = np.random.default_rng(0)
    for mesh in _stored(data, "meshes"):
        triangles = mesh["vertices"].astype(float)[mesh["faces"]]
        points, normals, _ = on_triangles(rng, triangles, 6 * _MESH_POINTS)
        size = np.ptp(points, axis=0)
        place = (points - points.min(axis=0))[:, size.argmax()] / size.max()
        stripes = np.where(np.floor(16 * place) % 2, 0.1, 1)
        recipes = [*((1, noise) for noise in _MESH_NOISES), (stripes, 0), (1 - 0.95 * place, 0)]
        for chance, noise in recipes:
            kept = rng.permutation(np.flatnonzero(rng.random(len(points)) < chance))[:_MESH_POINTS]
            yield whole(rng.normal(points[kept], noise * np.linalg.norm(size)), normals[kept])


def modelled_scenes(data):
    from training.worlds import World

    rng = np.random.default_rng(0)
    for scene in _stored(data, "scenes"):
        world = World()
        world.add(scene["vertices"][scene["faces"]])
        for beams in (16, 32, 64):
            rays = lidar.rays_of(beams)
            ranges, normals, _ = world.cast(np.zeros(3), rays)
            seen = ranges < lidar.REACH
            yield whole(rays[seen] * rng.normal(ranges[seen], lidar.NOISE)[:, None], normals[seen])


def real_walls(data, *, organised):
    for frame in _stored(data, "walls"):
        cloud = Cloud.from_depth(frame["depth"], frame["intrinsics"])
        for number, truth in enumerate(frame["normals"], 1):
            yield Case(
                cloud if organised else cloud.points,
                np.flatnonzero(frame["plane"] == number),
                truth,
            )


def rendered_depth(data, *, noisy):
    rng = np.random.default_rng(0)
    for frame in _stored(data, "depth"):
        depth = frame["depth"] * rng.normal(1, _DEPTH_NOISE if noisy else 0, frame["depth"].shape)
        rows = np.flatnonzero(depth)
        yield Case(
            unprojected(depth, frame["intrinsics"]), rows, frame["normals"].reshape(-1, 3)[rows]
        )
