import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import InvalidInput, Status
from support import lidar, oracle
from support.oracle import UTM, degrees_between
from support.shapes import box_surface, sphere


def groups(points, size):
    cells = {}
    for row, cell in enumerate(map(tuple, np.floor(points.astype(float) / size))):
        cells.setdefault(cell, []).append(row)
    return list(cells.values())


@pytest.mark.parametrize("seed", range(12))
def test_property_equals_a_dictionary_of_cells(ef, seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([0.1, 0.4, 3])
    points = rng.normal(size=(rng.choice([1, 50, 3000]), 3)) * size * 2 + (0, -UTM)[seed % 2]
    points = points.astype("f4" if seed % 4 == 0 else "f8")
    found, rows = (
        ef.voxels(np.vstack([points, np.full_like(points[:1], np.nan)]), size),
        groups(points, size),
    )
    assert (found.count.tolist(), found.missing) == ([len(some) for some in rows], 1)
    for index, some in enumerate(rows):
        members = points[some].astype(float)
        assert_allclose(found.means[index], members.mean(axis=0), rtol=1e-14, atol=1e-14)
        covariance = (
            np.cov((members - members[0]).T, ddof=min(len(some) - 1, 1)) if len(some) > 1 else 0
        )
        assert_allclose(found.covariances[index], covariance, atol=1e-12)
        if len(some) < 3:
            assert found.status[index] == Status.TOO_FEW_NEIGHBOURS
            assert np.isnan(found.normals[index]).all()
        else:
            assert degrees_between(found.normals[index], oracle.pca(members)[1][2]) < 0.01


def test_ndt_keeps_the_flat_voxels_of_a_noise_free_box(ef, rng):
    points = box_surface(rng, 6000, (4, 2, 1)) + 0.07
    plain, ndt = ef.voxels(points, 0.4), ef.voxels(points, 0.4, form="ndt")
    enough = plain.count >= 6
    assert_array_equal(np.isfinite(ndt.covariances).all(axis=(1, 2)), enough)
    values, vectors = np.linalg.eigh(plain.covariances[enough])
    floored = vectors * np.maximum(values, 0.01 * values[:, 2:])[:, None] @ vectors.swapaxes(1, 2)
    assert_allclose(ndt.covariances[enough], floored, atol=1e-14)
    assert (values[:, 0] < 1e-15).sum() > 50


def test_an_ndt_normal_needs_six_points(ef, rng):
    points = np.vstack([rng.random((count, 3)) + count for count in range(2, 8)])
    for form, least in (("sample", 3), ("ndt", 6)):
        result = ef.voxels(points, 1, form=form)
        assert_array_equal(result.status == Status.TOO_FEW_NEIGHBOURS, result.count < least)
        assert_array_equal(np.isnan(result.normals).any(axis=1), result.count < least)


def test_vgicp_averages_its_points_covariances(ef, rng):
    points = sphere(rng, 2000)
    normals = oracle.fits(points, k=20).normals
    each = np.eye(3) - 0.999 * normals[:, :, None] * normals[:, None]
    found = ef.voxels(points, 0.3, form="vgicp")
    assert_allclose(
        found.covariances, [each[rows].mean(axis=0) for rows in groups(points, 0.3)], atol=1e-4
    )
    assert found.orient == "consistent"
    assert (found.normals * found.means).sum(axis=1).min() > 0.9


def test_vgicp_leaves_out_the_points_that_have_no_normal(ef, rng):
    floor, pile = rng.random((500, 3)) * (1, 1, 0), np.full((30, 3), 9.0)
    result = ef.voxels(np.vstack([floor, pile, pile + 10]), 10, form="vgicp")
    assert_allclose(result.covariances[0], np.diag([1, 1, 0.001]), atol=1e-6)
    assert result.status.tolist() == [Status.OK, Status.TOO_FEW_NEIGHBOURS]


def test_a_scans_voxels_face_its_sensor(ef):
    found = ef.voxels(lidar.scan(lidar.room, 64)[0], 0.5)
    assert found.orient == "viewpoint"
    assert np.nanmax((found.normals * found.means).sum(axis=1)) < 1e-4


def test_means_alone_and_absurd_coordinates(ef):
    found = ef.voxels([[1e300, 0, 0], [2e300, 0, 0], [-0.0, 0, 0.5], [0, 0, 0.25]], 1, outputs=[])
    assert (found.count.tolist(), found.covariances, found.normals) == ([1, 1, 2], None, None)
    with pytest.raises(InvalidInput, match="size must be"):
        ef.voxels(np.eye(3), 0)


@pytest.mark.parametrize("far", [2**20 - 1, 2**20, 2**21, -(2**20), 2**42, 2**53])
def test_voxels_that_are_far_apart_are_never_taken_for_one(embedded, far):
    steps = np.array([0, 1, -1, far], float)
    cells = np.stack(np.meshgrid(steps, steps, steps), axis=-1).reshape(-1, 3)
    points = np.vstack([cells, cells, np.ones((200, 3))])
    result = embedded.voxels(points, 1, outputs=[], keep_zeros=True)
    np.testing.assert_array_equal(result.means, cells)
