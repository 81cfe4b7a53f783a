"""The default normals of organised clouds, whose neighbours come from blocks of pixels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, Status
from eigenframe.core.normals import problem
from support import lidar, oracle, truths
from support.depth import camera, rays_of, rendered, sensed, unprojected
from support.oracle import UTM, degrees_between
from support.shapes import TILT

WINDOW = np.array([(v, u) for v in range(-2, 3) for u in range(-2, 3) if abs(v * u) < 4])


def plane_at(shape, normal, distance):
    """Its depth image."""
    return distance / -(rays_of(shape, camera(*shape)) @ normal)


def test_a_depth_image_needs_no_tree(embedded, monkeypatch):
    monkeypatch.delattr(problem, "build_tree")
    depth, intrinsics, _ = rendered(96, 128)
    for cloud in (Cloud.from_depth(depth, intrinsics), unprojected(depth, intrinsics)):
        assert embedded.normals(cloud).count == depth.size


@pytest.mark.parametrize(("noise", "most"), [(0, 0.5), (0.002, 2)])
def test_a_room_is_as_right_as_with_a_tree(ef, rng, noise, most):
    depth, intrinsics, truth = rendered(240, 320)
    cloud = Cloud.from_depth(depth * rng.normal(1, noise, depth.shape), intrinsics)
    result = ef.normals(cloud)
    error = degrees_between(result.normals, truth).mean()
    assert error < min(
        most, 1.3 * degrees_between(ef.normals(cloud.points).normals, truth).mean() + 0.05
    )
    assert ((result.normals * cloud.points).sum(axis=1) <= 0).all()


@pytest.mark.parametrize(("noisy", "most"), [(False, 1.4), (True, 3.4)])
def test_rendered_objects(embedded, data, noisy, most):
    assert truths.measures(embedded, truths.rendered_depth(data, noisy=noisy))["mean"] < most


def test_neighbourhoods_are_the_21_nearest_pixels_on_the_same_side_of_a_step(ef, rng):
    shape = 50, 70
    is_near = np.indices(shape).sum(axis=0) < 60
    depth = plane_at(shape, (0.2, 0.1, -1), np.where(is_near, 2, 3)) * rng.normal(1, 1e-3, shape)
    points = unprojected(depth, camera(*shape))
    result = ef.normals(points, outputs=["eigenvalues", "neighbour_count"])
    for row in range(0, depth.size, 11):
        pixel = divmod(row, shape[1])
        around = pixel + WINDOW
        around = tuple(around[((around >= 0) & (around < shape)).all(axis=1)].T)
        own_side = points[around][is_near[around] == is_near[pixel]]
        values = np.linalg.eigvalsh(np.cov(own_side.T))[::-1]
        assert result.neighbour_count[row] == len(own_side)
        assert_allclose(result.eigenvalues[row], values, rtol=1e-3, atol=1e-5 * values[0])


@pytest.mark.parametrize("column", range(40, 48))
def test_a_thin_pole_is_not_lost_between_the_pixels_that_vote_first(embedded, column):
    shape = 64, 96
    depth = plane_at(shape, (0, 0, -1), 4)
    facing = np.array([0.6, 0, -0.8])
    depth[:, column : column + 2] = plane_at(shape, facing, 1.5)[:, column : column + 2]
    normals = embedded.normals(Cloud.from_depth(depth, camera(*shape))).normals.reshape(*shape, 3)
    assert np.median(degrees_between(normals[:, column : column + 2], facing)) < 5
    assert degrees_between(normals[:, : column - 1], (0, 0, 1)).mean() < 0.1


@pytest.mark.parametrize("seed", range(6))
def test_any_shape_of_image_with_holes(ef, seed):
    rng = np.random.default_rng(seed)
    depth, intrinsics = sensed(rng, *rng.integers(32, 100, 2))
    result = ef.normals(Cloud.from_depth(depth, intrinsics), outputs=["uncertainty"])
    is_missing = depth.ravel() == 0
    assert_array_equal(result.status == Status.MISSING, is_missing)
    assert result.missing == is_missing.sum()
    has_normal = np.isfinite(result.normals).all(axis=1)
    assert has_normal[np.isin(result.status, [Status.OK, Status.SCATTERED])].all()
    assert not has_normal[is_missing].any()
    assert_array_equal(np.isfinite(result.uncertainty), has_normal)
    assert_allclose(np.linalg.norm(result.normals[has_normal], axis=1), 1, atol=1e-5)


def test_unit_offset_and_axes_do_not_matter(ef, rng):
    depth, intrinsics, _ = rendered(120, 160)
    points = unprojected(depth * rng.normal(1, 0.002, depth.shape), intrinsics)
    plain = ef.normals(points, orient="none").normals
    for moved, turn in (
        (points * 1e-6, np.eye(3)),
        (points * 1e6, np.eye(3)),
        (points @ TILT + UTM, TILT),
    ):
        normals = ef.normals(moved, orient="none").normals
        assert (degrees_between(normals, plain @ turn) < 0.1).mean() > 0.99


def test_a_cloud_that_only_claims_a_height_does_not_suffer(ef, rng):
    depth, intrinsics, _ = rendered(96, 128)
    shuffled = rng.permutation(unprojected(depth, intrinsics).reshape(-1, 3))
    sparse_beams = lidar.scan(lidar.room, 32, columns=1024)[0]
    for points, height in (
        (shuffled, 96),
        (sparse_beams, 32),
        (sparse_beams, 128),
        (sparse_beams, 1024),
    ):
        claimed = ef.normals(Cloud(points, height=height), orient="none")
        assert_array_equal(claimed.normals, ef.normals(points, orient="none").normals)


def test_k_keeps_its_meaning(ef, rng):
    depth, intrinsics, _ = rendered(48, 64)
    cloud = Cloud.from_depth(depth * rng.normal(1, 0.002, depth.shape), intrinsics)
    truth = oracle.fits(cloud.points, k=12)
    assert (
        degrees_between(ef.normals(cloud, k=12).normals, truth.normals)[truth.well_defined].max()
        < 0.05
    )


def test_consistent_signs_still_reach_a_grid(ef):
    depth, intrinsics, _ = rendered(96, 128)
    cloud = Cloud.from_depth(depth, intrinsics)
    result = ef.normals(cloud, orient="consistent")
    assert result.orient == "consistent"
    assert degrees_between(result.normals, ef.normals(cloud).normals).max() < 1e-3
