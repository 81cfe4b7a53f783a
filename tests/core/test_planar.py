"""Scans of a 2D laser are answered in their plane, and flat sheets are not."""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from eigenframe.client import Cloud, InvalidInput, Status
from support.oracle import degrees_between, pca
from support.shapes import lattice

UP = (0, 0, 1)


def room(rng, rays=1440, half=(3, 2), noise=0.01):
    """(N, 2) points of a scan from its middle, and their (N, 3) inward normals."""
    bearings = np.linspace(-np.pi, np.pi, rays, endpoint=False) + 0.001
    ways = np.c_[np.cos(bearings), np.sin(bearings)]
    reach = half / np.abs(ways)
    inward = -np.sign(ways) * np.eye(2)[reach.argmin(axis=1)]
    return ways * (reach.min(axis=1) + rng.normal(0, noise, rays))[:, None], lifted(inward)


def lifted(points, z=0.0):
    return np.c_[points, np.full(len(points), z)]


def laser_scan(points, **changes):
    header = SimpleNamespace(frame_id="laser", stamp=SimpleNamespace(sec=2, nanosec=5))
    ranges = np.linalg.norm(points, axis=1).astype("f4")
    parts = {"angle_min": 0.001 - np.pi, "angle_increment": 2 * np.pi / len(points)}
    parts |= {"ranges": ranges, "range_min": 0.1, "range_max": 30.0, "intensities": []}
    return SimpleNamespace(header=header, **parts | changes)


FORMS = {
    "pairs": (lambda points: points, "measured"),
    "message": (laser_scan, "stated"),
    "z = 0": (lambda points: lifted(points).astype("f4"), "measured"),
    "the sensor's z": (
        lambda points: Cloud(lifted(points + 40, 0.3).astype("f4"), viewpoint=(40, 40, 0.3)),
        "stated",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_normals_lie_in_the_plane_and_face_the_laser(ef, rng, form):
    points, inward = room(rng)
    make, evidence = FORMS[form]
    result = ef.normals(make(points), outputs=["uncertainty"])
    errors = degrees_between(result.normals, inward)
    assert not result.normals[:, 2].any()
    assert (result.status == Status.OK).mean() > 0.99
    assert np.median(errors) < 0.5
    assert errors.mean() < 1.5
    assert 0.5 < (errors < np.degrees(result.uncertainty)).mean() < 0.85
    assert ((result.normals * inward).sum(axis=1) > 0).all()
    assert result.orient_evidence == evidence


@pytest.mark.parametrize(
    ("rays", "half", "noise"),
    [(90, (3, 2), 0.01), (360, (3, 2), 0), (40_000, (3, 2), 0.03), (720, (40, 1), 0.01)],
)
def test_sparse_dense_and_long_scans_are_recognised(embedded, rng, rays, half, noise):
    points = lifted(room(rng, rays, half, noise)[0])
    points[::7] = np.nan
    points[3::50] = 0
    assert np.nanmax(np.abs(embedded.normals(points, k=9).normals[:, 2])) == 0


@pytest.mark.parametrize("queried", [False, True])
def test_k_keeps_its_meaning(ef, rng, queried):
    points, _ = room(rng, 360)
    places = points[::5] + 0.01 if queried else points
    result = ef.normals(points, k=9, queries=places if queried else None)
    values, axes = zip(*map(pca, points[cKDTree(points).query(places, 9)[1]]), strict=True)
    assert degrees_between(result.normals, lifted(np.array(axes)[:, 1])).max() < 0.01
    assert_allclose(result.curvature, np.array(values)[:, 1] / np.sum(values, axis=1), atol=1e-5)


def test_statuses(ef, rng):
    points = np.r_[lattice(9, 1)[:, :2] + 1, [[50, 50]] * 3, [[90, 0], [np.nan, 0]]]
    result = ef.normals(points, radius=2.5)
    assert_array_equal(result.status, [0] * 9 + [3] * 3 + [2, 1])
    assert_array_equal(result.normals[:9], [[0, -1, 0]] * 9)
    assert np.isnan(result.normals[9:]).all()
    assert (ef.normals(lattice(30, 30)[:, :2] + 1).status == Status.SCATTERED).mean() > 0.8
    assert ef.normals([[1, 1], [2, 1], [3, 1]]).normals.tolist() == [[0, -1, 0]] * 3


SHEETS = {
    "random": lambda rng: rng.random((3000, 2)),
    "a few": lambda rng: rng.random((40, 2)),
    "grid": lambda rng: lattice(160, 160)[:, :2],
    "lines": lambda rng: lattice(12, 200)[:, :2] * (15, 1),
    "rings": lambda rng: np.vstack([r * ring(300) for r in np.arange(2, 10, 0.5)]),
    "strip": lambda rng: rng.random((2000, 2)) * (40, 1),
    "one noisy line": lambda rng: np.c_[np.arange(500), rng.normal(9, 0.3, 500)],
}


def ring(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return np.c_[np.cos(angles), np.sin(angles)]


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_keeps_its_vertical_normal(embedded, rng, name):
    normals = embedded.normals(lifted(SHEETS[name](rng)), k=30).normals
    assert np.nanmax(degrees_between(normals, UP)[np.isfinite(normals[:, 0])]) < 1e-3


def test_curves_away_from_the_sensors_plane_are_not_a_scan(embedded, rng):
    points, _ = room(rng)
    one_off = lifted(points)
    one_off[700, 2] = 0.5
    for cloud in (lifted(points, 2), Cloud(lifted(points), viewpoint=(0, 0, 2)), one_off):
        assert np.median(degrees_between(embedded.normals(cloud, k=9).normals, UP)) < 1e-3
    line = lifted(np.outer(np.arange(1, 99), (0.3, 0.7)))
    assert (embedded.normals(line, k=9).status == Status.LINE_LIKE).all()
    with pytest.raises(InvalidInput, match="differ in z"):
        embedded.normals(Cloud(one_off, planar=True))


def test_a_message_keeps_its_rows_and_header(ef, rng):
    points, _ = room(rng, 360)
    message = laser_scan(points, intensities=list(range(360)))
    message.ranges[:6] = 0, np.nan, np.inf, 0.05, 31, 30
    cloud = Cloud.from_laser_scan(message)
    assert_allclose(cloud.points[6:], lifted(points)[6:], atol=1e-5)
    assert cloud.fields["intensity"][9] == 9
    (frame,) = ef.stream([message], normals=True)
    assert (frame.frame_id, frame.normals.stamp) == ("laser", 2_000_000_005)
    assert np.flatnonzero(frame.normals.status == Status.MISSING).tolist() == [0, 1, 2, 3, 4]
    with pytest.raises(InvalidInput, match="angle_increment"):
        ef.normals(laser_scan(points, angle_increment=0))


@pytest.mark.parametrize("form", ["pairs", "z = 0"])
def test_localizability_is_of_motions_in_the_plane(ef, rng, form):
    make = FORMS[form][0]
    closed = ef.localizability(make(room(rng)[0]))
    assert len(closed.weak_translations) == len(closed.weak_rotations) == 0
    assert closed.translation_scores[:2].sum() == pytest.approx(1)
    assert_array_equal(np.isnan(closed.rotation_scores), [False, True, True])
    walls = room(rng, half=(500, 1))[0]
    corridor = ef.localizability(make(walls[np.abs(walls[:, 0]) < 10] @ [[0.6, 0.8], [-0.8, 0.6]]))
    assert_allclose(corridor.weak_translations, [[0.6, 0.8, 0]], atol=0.01)
    assert len(corridor.weak_rotations) == 0
    round_room = ef.localizability(make(3 * ring(720) + rng.normal(0, 0.005, (720, 2))))
    assert (round_room.weak_rotations.tolist(), len(round_room.weak_translations)) == ([[*UP]], 0)


@pytest.mark.parametrize("box", ["pca", "upright", "lshape", "faces", "tight"])
def test_poses_are_turns_about_z(ef, rng, box):
    angles = rng.uniform(0, 2 * np.pi, 12)
    ways = np.c_[np.cos(angles), np.sin(angles)]
    walls = [np.outer(rng.exponential(1, 30), way) + 9 for way in ways]
    blobs = list(rng.exponential((3, 1), (12, 30, 2)) * rng.choice([-1, 1], (12, 1, 2)))
    points = np.vstack([*walls, *blobs, [[4, 4]] * 30])
    labels = np.arange(len(points)) // 30
    first = ef.segments(points, labels, box=box)
    for result in (first, ef.segments(points, labels, box=box, reference=first)):
        assert_allclose(result.rotation[:, :, 2], [UP] * 25, atol=1e-12)
        assert_allclose(result.rotation, first.rotation, atol=1e-9)
        assert not result.ambiguous[:12].any()
    assert degrees_between(first.rotation[:12, :, 0], lifted(ways)).max() < 1e-3
    for mirror in ((1, 1), (1, -1)):
        scan = lifted(room(rng)[0][:1000] * mirror)
        assert_allclose(ef.axes(scan, box=box).rotation[:, 2], UP, atol=1e-12)


@pytest.mark.parametrize("form", ["sample", "ndt", "vgicp"])
def test_voxels_have_normals_in_the_plane(ef, rng, form):
    result = ef.voxels(room(rng)[0], 0.7, form=form)
    usable = result.status == Status.OK
    assert usable.mean() > 0.8
    assert np.abs(result.normals[usable, 2]).max() < 1e-6
    assert (result.normals * result.means).sum(axis=1)[usable].max() < -1
