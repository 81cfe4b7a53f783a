"""What localizability gives a solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from eigenframe.contract import Cloud, InvalidInput, Status
from eigenframe.contract.cloud import NORMAL_FIELDS
from support import lidar
from support.oracle import UTM
from support.shapes import sphere


def hessian(points, normals, pivot):
    """From the residuals of point-to-plane ICP, by central differences."""
    levers = points.astype(float) - pivot

    def residuals(twist):
        moved = Rotation.from_rotvec(twist[3:]).apply(levers) + twist[:3]
        return ((moved - levers) * normals).sum(axis=1)

    jacobian = np.array([(residuals(step) - residuals(-step)) / 2e-5 for step in 1e-5 * np.eye(6)])
    return jacobian @ jacobian.T


def assert_same_matrix(actual, expected):
    assert_allclose(actual, expected, atol=1e-6 * np.abs(expected).max())


@pytest.fixture(scope="module")
def room():
    return lidar.scan(lidar.room, 16, columns=200)


@pytest.mark.parametrize("offset", [(0, 0, 0), UTM])
def test_information_is_the_hessian_about_the_sensor(ef, room, offset):
    points, normals = room[0].astype(float) + offset, room[1]
    sensor = np.add(offset, (0.5, -1, 2))
    for result in (
        ef.localizability(points, normals=3 * normals, viewpoint=sensor),
        ef.localizability(Cloud(points, viewpoint=sensor), normals=-normals),
        ef.localizability(Cloud(points, viewpoint=(9, 9, 9)), normals=normals, viewpoint=sensor),
    ):
        assert_array_equal(result.pivot, sensor)
        assert_same_matrix(result.information, hessian(points, normals, sensor))


def test_the_pivot_is_the_mean_viewpoint_or_else_the_origin(ef, room):
    points, normals = room[0][:1000], room[1][:1000]
    merged = Cloud(points, viewpoint=[(4, 0, 0), (0, 8, 0)], scan_sizes=[250, 750])
    for result, pivot in (
        (ef.localizability(points, normals=normals), (0, 0, 0)),
        (ef.localizability(merged, normals=normals), (1, 6, 0)),
        (ef.localizability(points, normals=normals, viewpoint=merged.viewpoints_of()), (1, 6, 0)),
    ):
        assert_allclose(result.pivot, pivot)
        assert_same_matrix(result.information, hessian(points, normals, pivot))


def test_fitted_normals_give_nearly_the_true_information(ef):
    points, normals = lidar.scan(lidar.room, 32, columns=600)
    result = ef.localizability(points)
    truth = hessian(points, normals, 0) / len(points)
    scale = np.sqrt(np.outer(np.diag(truth), np.diag(truth)))
    assert_allclose(result.information / result.count / scale, truth / scale, atol=0.15)


def test_rows_with_no_point_or_no_normal_are_left_out(ef, room):
    points, normals = room[0].copy(), room[1].copy()
    points[:3] = [[np.nan] * 3, [0] * 3, [0] * 3]
    normals[3:6] = [[np.nan] * 3, [0] * 3, [np.inf, 0, 0]]
    result = ef.localizability(points, normals=normals, outputs=["contributions"])
    assert (result.missing, result.count) == (3, len(points) - 6)
    assert_same_matrix(result.information, hessian(points[6:], normals[6:], 0))
    assert not result.contributions[:6].any()


def test_of_a_result_only_the_sound_normals_are_used(ef):
    points = lidar.scan(lidar.room, 16, columns=900)[0]
    fitted = ef.normals(points, k=20)
    sound = fitted.status == Status.OK
    assert 0 < sound.sum() < np.isfinite(fitted.normals[:, 0]).sum()
    result = ef.localizability(points, normals=fitted)
    assert_same_matrix(result.information, hessian(points[sound], fitted.normals[sound], 0))


def test_contributions_sum_to_the_scores(ef, room):
    assert ef.localizability(room[0]).contributions is None
    result = ef.localizability(room[0], outputs=["contributions"])
    scores = np.r_[result.translation_scores, result.rotation_scores]
    assert_allclose(result.contributions.sum(axis=0, dtype=float), scores, rtol=1e-5)


def test_contributions_name_the_few_points_that_hold_a_weak_direction(ef, rng):
    """Half a pipe, with a small cap across it and a small fin along it."""
    angles = rng.uniform(0, np.pi, 4000)
    normals = np.c_[0 * angles, np.cos(angles), np.sin(angles)]
    points = normals + rng.uniform(0, 9, (4000, 1)) * (1, 0, 0)
    normals[:10] = 1, 0, 0
    normals[10:20] = np.cross(normals[10:20], (1, 0, 0))
    result = ef.localizability(points, normals=normals, outputs=["contributions"])
    assert len(result.weak_translations) == len(result.weak_rotations) == 1
    for column, rows in ((0, slice(0, 10)), (3, slice(10, 20))):
        parts = result.contributions[:, column]
        assert parts[rows].sum() > 0.98 * parts.sum()


def test_a_planar_scan_has_information_only_in_its_plane(ef, rng):
    points, normals = rng.random((50, 2)), sphere(rng, 50)
    result = ef.localizability(points, normals=normals, outputs=["contributions"])
    flat = normals * (1, 1, 0) / np.linalg.norm(normals[:, :2], axis=1)[:, None]
    assert_same_matrix(result.information, hessian(Cloud(points).points, flat, 0))
    scores = np.r_[result.translation_scores, result.rotation_scores]
    assert_allclose(result.contributions.sum(axis=0), scores, rtol=1e-4)


def test_stored_normals_travel_with_each_frame(ef, room):
    points, normals = room
    cloud = Cloud(points, dict(zip(NORMAL_FIELDS, normals.T, strict=True)))
    options = {"stored_normals": True, "viewpoint": (1, 2, 3), "outputs": ["contributions"]}
    good, bare = ef.stream([cloud, points], localizability=options)
    for result in (good.localizability, ef.localizability(cloud, **options)):
        assert_same_matrix(result.information, hessian(points, normals, (1, 2, 3)))
        assert result.contributions.shape == (len(points), 6)
    assert "no field 'normal_x'" in str(bare.error)
    with pytest.raises(InvalidInput, match="stored_normals"):
        ef.stream([points], localizability={"normals": normals})


def test_a_cloud_that_is_sent_in_chunks_brings_its_normals(plain, rng, monkeypatch):
    monkeypatch.setattr("eigenframe.wire.chunked._MOST_POINTS_WHOLE", 100)
    points, normals = rng.random((500, 3)), sphere(rng, 500)
    result = plain.localizability(points, normals=normals, outputs=["contributions"])
    assert_same_matrix(result.information, hessian(points, normals, 0))
    assert result.contributions.shape == (500, 6)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"normals": np.ones((9, 3))}, "9 rows, but there are 50 points"),
        ({"normals": np.ones((3, 50))}, r"normals must have shape \(N, 3\)"),
        ({"normals": np.ones((50, 3)), "stored_normals": True}, "not both"),
        ({"outputs": ["normals"]}, "contributions"),
        ({"viewpoint": (1e300, 0, 0)}, "overflow"),
    ],
)
def test_bad_options_are_refused(ef, rng, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        ef.localizability(sphere(rng, 50), **options)
