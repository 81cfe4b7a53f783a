import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Status
from eigenframe.core.normals.adaptive import weights
from support import lidar, oracle, truths
from support.depth import TERRACED_NORMAL, terraced_wall
from support.oracle import UTM, degrees_between
from support.shapes import TILT, box_surface, lattice, rings_on_ground, sphere

SCENES = [
    (lidar.field, 16, (0, 0, 0)),
    (lidar.corridor, 64, (0, 5, 30)),
    (lidar.room, 32, (10, 0, 0)),
    (lidar.town, 16, (0, -4, 0)),
    (lidar.town, 32, (6, 0, 0)),
]


def wrong(normals, truth):
    return (degrees_between(normals, truth) > 10).mean()


@pytest.mark.parametrize(("scene", "beams", "tilt"), SCENES)
def test_scans_have_a_third_of_the_errors_of_a_fixed_k(ef, scene, beams, tilt):
    points, truth = lidar.scan(scene, beams, 1, tilt)
    fixed = wrong(oracle.fits(points, k=30, rows=slice(None, None, 7)).normals, truth[::7])
    assert wrong(ef.normals(points).normals, truth) < min(fixed / 3, 0.08)


def test_a_scan_in_a_map_frame_needs_no_viewpoint(ef):
    points = lidar.scan(lidar.town, 16)[0].astype(float)
    moved = ef.normals(np.add(points, (4000, -3000, 200))).normals
    assert (degrees_between(moved, ef.normals(points).normals) < 0.5).mean() > 0.99


@pytest.mark.parametrize(
    ("cases", "measure", "most"),
    [
        (truths.plain_scenes, "over 10", 2),
        (truths.plain_scenes, "not OK", 1),
        (truths.kerb, "median", 12),
        (truths.kerb, "sure and over 20", 3),
        (truths.poles, "median", 11),
        (truths.parked, "over 10", 3),
    ],
)
def test_hard_scenes(remote, cases, measure, most):
    assert truths.measures(remote, cases())[measure] < most


def test_the_steps_of_a_depth_camera_are_not_taken_for_faces(ef):
    points = terraced_wall()
    assert wrong(ef.normals(points, k=20).normals, TERRACED_NORMAL) > 0.5
    for cloud in (points, points.reshape(-1, 3)):
        result = ef.normals(cloud)
        assert wrong(result.normals, TERRACED_NORMAL) < 0.02
        assert (result.status == Status.OK).mean() > 0.99


@pytest.mark.parametrize("organised", [True, False])
def test_real_walls(embedded, data, organised):
    scores = truths.measures(embedded, truths.real_walls(data, organised=organised))
    assert scores["over 10"] < (4.5 if organised else 3.5)
    assert scores["sure and over 20"] < 1
    assert scores["not OK"] < 2


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("wire", [Status.LINE_LIKE]),
        ("fog", [Status.SCATTERED]),
        ("strays", [Status.SCATTERED, Status.LINE_LIKE]),
    ],
)
def test_points_on_no_surface_are_flagged_and_keep_a_normal(ef, name, flags):
    points, count = truths.no_surface()[name]
    result = ef.normals(points)
    assert np.isin(result.status[:count], flags).mean() >= 0.95
    assert_allclose(np.linalg.norm(result.normals[:count], axis=1), 1, atol=1e-5)


def test_any_number_of_threads_gives_the_same_bits():
    script = (
        "import hashlib, eigenframe as ef; from support import depth, lidar\n"
        "for cloud in lidar.scan(lidar.town, 32)[0], depth.terraced_wall():\n"
        "    result = ef.normals(cloud, outputs=['uncertainty'])\n"
        "    arrays = result.normals, result.status, result.uncertainty\n"
        "    print(hashlib.sha256(b''.join(map(bytes, arrays))).hexdigest())"
    )
    tests = Path(__file__).parents[1]
    one, three = (
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=tests, env=os.environ | {"EIGENFRAME_THREADS": n}
        )
        for n in "13"
    )
    assert len(one.split()) == 2
    assert one == three


@pytest.mark.parametrize("damage", [{"version": weights.VERSION + 1}, {"verdict": np.zeros(3)}])
def test_weights_of_another_version_or_shape_are_refused(tmp_path, monkeypatch, damage):
    with np.load(weights.file_for("tree")) as stored:
        np.savez(tmp_path / "weights.npz", **dict(stored) | damage)
    monkeypatch.setattr(weights, "file_for", lambda _: tmp_path / "weights.npz")
    with pytest.raises(RuntimeError, match="version 1"):
        weights.load_weights("damaged")


def test_sixteen_beams_on_flat_ground_point_up(ef, rng):
    result = ef.normals(rings_on_ground(rng))
    assert (result.normals[:, 2] > np.cos(np.radians(5))).mean() > 0.99
    assert (result.status == Status.OK).mean() > 0.99


@pytest.mark.parametrize("name", ["bunny100k", "fandisk100k"])
def test_real_objects_are_no_worse_than_a_fixed_k_at_any_noise(remote, data, rng, name):
    clean, truth = (np.loadtxt(data / "normals_gt" / f"{name}.{end}") for end in ("xyz", "normals"))
    for noise in (0, 0.001, 0.0025, 0.006):
        points = clean + rng.normal(0, noise * np.linalg.norm(np.ptp(clean, axis=0)), clean.shape)
        fixed = wrong(oracle.fits(points, k=30, rows=slice(None, None, 3)).normals, truth[::3])
        assert wrong(remote.normals(points).normals[::3], truth[::3]) < fixed + 0.01


def test_the_edges_of_a_box_stay_sharper_than_at_a_fixed_k(ef, rng):
    points = box_surface(rng, 20_000, (2, 2, 2))
    truth = np.abs(points) == 1
    assert wrong(ef.normals(points).normals, truth) < 0.6 * wrong(
        ef.normals(points, k=20).normals, truth
    )


@pytest.mark.parametrize(("scene", "beams", "tilt"), SCENES[1:])
def test_uncertainty_is_calibrated_and_finds_the_wrong_normals(embedded, scene, beams, tilt):
    points, truth = lidar.scan(scene, beams, 2, tilt)
    result = embedded.normals(points, outputs=["uncertainty"])
    errors, expected = degrees_between(result.normals, truth), np.degrees(result.uncertainty)
    assert 0.55 < (errors < expected)[expected > 1].mean() < 0.9
    assert (errors[expected < 2] > 10).mean() < (errors[expected > 5] > 10).mean() / 8


@pytest.mark.parametrize("k", [12, 50])
def test_uncertainty_at_a_fixed_k_is_calibrated_on_a_noisy_plane(ef, rng, k):
    result = ef.normals(rng.normal(size=(20_000, 3)) * (1, 1, 0.001), k=k, outputs=["uncertainty"])
    assert (
        0.6
        < (degrees_between(result.normals, (0, 0, 1)) < np.degrees(result.uncertainty)).mean()
        < 0.75
    )


def test_unit_offset_and_missing_points_do_not_matter(ef, rng):
    points = sphere(rng, 6000) + rng.normal(0, 0.02, (6000, 3))
    plain = ef.normals(points).normals
    for moved in (points * 1e-6, points * 1e6, points + UTM):
        assert (np.abs(ef.normals(moved).normals - plain).max(axis=1) < 1e-3).mean() > 0.99
    spoiled = ef.normals(np.insert(points, 50, np.nan, axis=0), outputs=["uncertainty"])
    assert_array_equal(np.delete(spoiled.normals, 50, axis=0), plain)
    assert np.isnan(spoiled.uncertainty[50])


@pytest.mark.parametrize("count", [3, 17, 63, 64, 65, 300, 5000])
def test_an_exact_plane_of_any_size(ef, rng, count):
    points = rng.random((count, 2)) @ TILT[:2]
    assert degrees_between(ef.normals(points).normals, TILT[2]).max() < 0.01


def test_no_normal_is_invented_for_a_wire_a_pile_or_a_stray(ef):
    floor = lattice(70, 70, spacing=0.1)
    wire = np.linspace((0, 3, 2), (7, 3, 2), 300)
    result = ef.normals(np.vstack([floor, wire, np.full((50, 3), 50.0), [1e30, 0, 0]]))
    assert wrong(result.normals[:4900], (0, 0, 1)) < 0.003
    assert np.isnan(result.normals[4900:]).all()
    assert_array_equal(result.status[4900:-1], [Status.LINE_LIKE] * 300 + [Status.COINCIDENT] * 50)


def test_a_clean_curve_is_not_taken_for_uncertain(embedded, rng):
    assert (
        np.degrees(
            np.median(embedded.normals(sphere(rng, 20_000), outputs=["uncertainty"]).uncertainty)
        )
        < 1.5
    )


@pytest.mark.parametrize("radius", [0.02, 0.08])
def test_a_long_pipe_is_not_taken_for_a_scan_line(embedded, rng, radius):
    around, along = rng.random((2, 20_000))
    outward = np.c_[np.cos(2 * np.pi * around), np.sin(2 * np.pi * around), 0 * around]
    result = embedded.normals(radius * outward + np.outer(along, (0, 0, 10)))
    assert degrees_between(result.normals, outward).mean() < 8
