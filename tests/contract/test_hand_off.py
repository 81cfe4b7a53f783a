"""Clouds as other libraries hold them, and normals as Open3D's registration takes them."""

import dask.array
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from eigenframe.contract import Cloud, InvalidInput, as_cloud
from eigenframe.formats import read_cloud, write_cloud
from support import lidar
from support.shapes import skewed


class Tensor:
    """Like PyTorch's, it gives no array while it carries gradients."""

    def __init__(self, values, requires_grad=True):
        self.values = np.asarray(values)
        self.requires_grad = requires_grad

    def detach(self):
        return Tensor(self.values, requires_grad=False)

    def cpu(self):
        return self

    def numpy(self):
        if self.requires_grad:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad")
        return self.values

    def __array__(self, dtype=None, copy=None):
        return self.numpy()


@pytest.mark.parametrize("width", [4, 6, 64])
def test_further_columns_are_fields(ef, rng, width):
    wide = rng.random((200, width), "f4")
    wide[::2, 3] = np.nan
    expected = ef.axes(wide[:, :3].copy()).covariance
    (frame,) = ef.stream([wide], axes=True)
    for axes in (frame.axes, ef.axes(wide), ef.axes(wide.reshape(1, 200, width))):
        assert_array_equal(axes.covariance, expected)
    cloud = Cloud(wide, {"ring": np.arange(200)})
    assert np.shares_memory(cloud.points, wide)
    assert list(cloud.fields) == [*(f"column_{i}" for i in range(3, width)), "ring"]
    assert_array_equal(cloud[5:9].fields[f"column_{width - 1}"], wide[5:9, -1])


def test_a_wide_organised_cloud_keeps_its_rows(rng):
    assert Cloud(rng.random((16, 90, 4))).height == 16


def test_a_short_block_of_a_wide_dask_array_is_not_transposed(embedded, rng):
    wide = rng.random((102, 4))
    axes = embedded.axes(dask.array.from_array(wide, chunks=(50, 4)))
    assert_allclose(axes.centroid, wide[:, :3].mean(axis=0))


def test_a_wide_table_with_other_names_is_not_taken_by_position(rng):
    values = rng.random((20, 4))
    with pytest.raises(InvalidInput, match="no column 'x'"):
        as_cloud(pd.DataFrame(values, columns=["id", "east", "north", "height"]))
    assert_array_equal(as_cloud(pd.DataFrame(values)).points, values[:, :3])


def test_tensors_may_carry_gradients(ef, rng):
    points = skewed(rng, 200)
    result = ef.normals(Tensor(points), k=8, viewpoint=Tensor([0.0, 0, 90]))
    assert_array_equal(result.normals, ef.normals(points, k=8, viewpoint=(0, 0, 90)).normals)


def test_open3d_attributes_are_fields(ef, rng, o3d, tmp_path):
    points, normals, colours = rng.random((3, 60, 3), "f4")
    tensors = o3d.t.geometry.PointCloud(points)
    tensors.point.normals = normals
    tensors.point.colors = colours
    tensors.point.labels = np.arange(60, dtype="i4")[:, None] % 3
    tensors.point.covariances = rng.random((60, 3, 3), "f4")
    assert_array_equal(ef.segments(tensors, "labels").count, [20, 20, 20])
    assert_array_equal(as_cloud(tensors.point.positions).points, points)
    for source in (tensors, tensors.to_legacy()):
        write_cloud(tmp_path / "a.ply", source)
        fields = read_cloud(tmp_path / "a.ply").fields
        assert_array_equal(fields["normal_y"], normals[:, 1])
        assert_allclose(fields["blue"], 255 * colours[:, 2], atol=0.51)


@pytest.mark.parametrize("method", ["plane", "gicp"])
def test_open3d_registers_scans_that_have_missing_returns(ef, o3d, method):
    motion = np.eye(4)
    motion[:3, :3] = Rotation.from_euler("z", 2, degrees=True).as_matrix()
    motion[:3, 3] = 0.15, -0.1, 0.02
    source = lidar.scan(lidar.room, 32, columns=150)[0]
    target = source[1::2] @ motion[:3, :3].T + motion[:3, 3]
    source[::7] = np.nan
    target[::9] = 0
    clouds = [ef.normals(points).to_open3d(points) for points in (source, target)]
    steps = o3d.pipelines.registration
    if method == "gicp":
        result = steps.registration_generalized_icp(*clouds, 0.5)
    else:
        estimation = steps.TransformationEstimationPointToPlane()
        result = steps.registration_icp(*clouds, 0.5, np.eye(4), estimation)
    assert_allclose(result.transformation, motion, atol=0.02)


def test_to_open3d_has_the_rows_with_a_normal(ef, rng, o3d):
    points = skewed(rng, 300).astype("f4")
    points[::3] = np.nan
    result = ef.normals(points, k=10, outputs=["gicp_covariances"])
    cloud, kept = result.to_open3d(points), np.arange(300) % 3 > 0
    assert_array_equal(cloud.points, points[kept])
    assert_array_equal(cloud.normals, result.normals[kept])
    assert_allclose(cloud.covariances, result.gicp_covariances[kept], atol=1e-6)
    with pytest.raises(InvalidInput, match="200 points, but there are 300 normals"):
        result.to_open3d(points[kept])

    voxels = ef.voxels(rng.random((300, 3)), 0.25)
    has_normal = np.isfinite(voxels.normals[:, 0])
    assert 0 < has_normal.sum() < len(has_normal)
    assert_array_equal(voxels.to_open3d().points, voxels.means[has_normal])
    with pytest.raises(InvalidInput, match="outputs"):
        ef.voxels(points, outputs=[]).to_open3d()
