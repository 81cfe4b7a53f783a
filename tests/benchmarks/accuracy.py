"""How right the default normals are, how honest their uncertainty is, and what they do for ICP."""

import os
from itertools import pairwise
from pathlib import Path

import numpy as np
import open3d as o3d
from scipy.spatial.transform import Rotation

from benchmarks.peers import open3d_cloud
from eigenframe.client import Cloud, Status
from support import lidar, truths
from support.oracle import degrees_between
from training import clouds, sensors, worlds

_FRESH_SEED = 1
"""Training uses 0."""
_CLOUDS_A_SENSOR = 100
_SCORED_A_CLOUD = 3000
_BANDS = (1, 3, 10, 91)
_ICP_SCENES = 30
_LEAST_HOLD = 0.01
_VOXEL = 0.25


def _groups():
    if folder := os.environ.get("EIGENFRAME_TEST_DATA"):
        data = Path(folder)
        yield "Objects", truths.objects(data)
        yield "Modelled warehouse", truths.modelled_scenes(data)
        yield "Real walls, organised", truths.real_walls(data, organised=True)
        yield "Real walls, bare", truths.real_walls(data, organised=False)
        yield "Clean depth", truths.rendered_depth(data, noisy=False)
        yield "Noisy depth", truths.rendered_depth(data, noisy=True)
    yield "Plain scenes", truths.plain_scenes()
    yield "Kerb", truths.kerb()
    yield "Poles", truths.poles()
    yield "Parked sensor", truths.parked()


def accuracy(clients):
    client = clients["embedded"]
    print("\n### Default normals, with k=20 in brackets\n")
    for number, (group, cases) in enumerate(_groups()):
        cases = list(cases)
        ours, fixed = truths.measures(client, cases), truths.measures(client, cases, k=20)
        if not number:
            print(f"| | {' | '.join(ours)} |\n|---|" + "--:|" * len(ours))
        print(f"| {group} | {' | '.join(f'{ours[n]:.1f} ({fixed[n]:.1f})' for n in ours)} |")
    for name, (points, count) in truths.no_surface().items():
        share = np.mean(client.normals(points).status[:count] == Status.OK)
        print(f"\nStatus OK on {name}: {share:.1%}")


def _fresh_clouds(source, organised):
    for number in range(_CLOUDS_A_SENSOR):
        seen = (clouds.simulate_image if organised else clouds.simulate)(
            source, (_FRESH_SEED, number)
        )
        yield Cloud(seen.points, height=sensors.IMAGE_SHAPE[0] if organised else 1), seen


def calibration(clients):
    print("\n### Errors within the uncertainty, by its size, on fresh simulated clouds\n")
    print("| Sensor | Mean error | 1 to 3 degrees | 3 to 10 | Over 10 |\n|---|--:|--:|--:|--:|")
    rng = np.random.default_rng(0)
    kinds = [(source, False) for source in clouds.SOURCES if source is not clouds.no_surface]
    for source, organised in kinds + [(source, True) for source in clouds.GRID_SOURCES]:
        pairs = []
        for cloud, seen in _fresh_clouds(source, organised):
            result = clients["embedded"].normals(cloud, orient="none", outputs=["uncertainty"])
            scored = (seen.kinds == worlds.Kind.SURFACE) & np.isfinite(result.uncertainty)
            rows = rng.choice(np.flatnonzero(scored), _SCORED_A_CLOUD)
            errors = degrees_between(result.normals[rows], seen.normals[rows])
            pairs.append([errors, np.degrees(result.uncertainty[rows])])
        errors, expected = np.hstack(pairs)
        bands = ((low < expected) & (expected <= high) for low, high in pairwise(_BANDS))
        cells = " | ".join(f"{np.mean((errors <= expected)[band]):.0%}" for band in bands)
        name = source.__name__.replace("_", " ") + (", as a grid" if organised else "")
        print(f"| {name} | {errors.mean():.1f} | {cells} |", flush=True)


def _scan(world, pose, beams, rng):
    """In the frame of a sensor with this 4x4 pose."""
    rays = lidar.rays_of(beams, columns=900)
    ranges, _, _ = world.cast(pose[:3, 3], rays @ pose[:3, :3].T)
    seen = ranges < lidar.REACH
    return rays[seen] * rng.normal(ranges[seen], lidar.NOISE)[:, None]


def _holds_every_shift(world, pose):
    """In an empty field or an endless corridor, no normals could tell the motion."""
    ranges, normals, _ = world.cast(pose[:3, 3], lidar.rays_of(32, columns=900))
    normals = normals[ranges < lidar.REACH]
    return np.linalg.eigvalsh(normals.T @ normals / len(normals))[0] > _LEAST_HOLD


def _pose(shift, turn):
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec(turn).as_matrix(), shift
    return pose


def _registration_errors(source, target, normals, motion):
    """Millimetres and thousandths of a degree, for point-to-plane ICP from no motion at all."""
    registration = o3d.pipelines.registration
    has_normal = np.isfinite(normals[:, 0])
    fixed = open3d_cloud(target[has_normal])
    fixed.normals = o3d.utility.Vector3dVector(normals[has_normal].astype(float))
    estimate = np.eye(4)
    for reach in (1.0, 0.3):
        method = registration.TransformationEstimationPointToPlane()
        estimate = registration.registration_icp(
            open3d_cloud(source), fixed, reach, estimate, method
        ).transformation
    error = np.linalg.inv(motion) @ estimate
    return 1e3 * np.linalg.norm(error[:3, 3]), 1e3 * np.degrees(
        Rotation.from_matrix(error[:3, :3]).magnitude()
    )


def registration(clients):
    client = clients["embedded"]
    errors = {}
    for number in range(_ICP_SCENES):
        rng = np.random.default_rng((_FRESH_SEED, number))
        world = worlds.indoors(rng, 12) if number % 2 else worlds.outdoors(rng, 40)
        start = _pose((0, 0, 1.5), (0, 0, 0))
        if not _holds_every_shift(world, start):
            continue
        motion = _pose(rng.normal(0, (0.15, 0.15, 0.02)), rng.normal(0, (0.005, 0.005, 0.02)))
        raw = [
            _scan(world, pose, (16, 32, 64)[number % 3], rng) for pose in (start @ motion, start)
        ]
        thinned = [client.voxels(scan, _VOXEL, outputs=[]).means for scan in raw]
        for form, (source, target) in {"Raw": raw, "Voxelised": thinned}.items():
            for name, k in {"default": None, "k=20": 20}.items():
                normals = client.normals(target, k=k, orient="none").normals
                row = _registration_errors(source, target, normals, motion)
                errors.setdefault(f"{form}, {name}", []).append(row)
    print(f"\n### Point-to-plane ICP: errors over {len(errors['Raw, k=20'])} pairs of scans\n")
    print(
        "| | Median mm | Median millidegrees | Mean mm | Mean millidegrees |\n|---|--:|--:|--:|--:|"
    )
    for name, rows in errors.items():
        figures = *np.median(rows, axis=0), *np.mean(rows, axis=0)
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


BENCHMARKS = [accuracy, calibration, registration]
