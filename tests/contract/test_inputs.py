"""Every way to pass a cloud, and every refusal."""

from types import SimpleNamespace as Message

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, InvalidInput
from support.messages import pointcloud2
from support.shapes import skewed


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_pointcloud2_layouts(ef, rng, order, precision):
    points = skewed(rng, 200).astype(precision)
    message = pointcloud2(points, order=order)
    assert_array_equal(Cloud.from_pointcloud2(message).points, points, strict=True)
    result = ef.normals(message, k=10)
    assert_array_equal(result.normals, ef.normals(points, k=10).normals)
    assert (result.frame_id, result.stamp, result.sequence) == (
        "lidar",
        1_700_000_000_000_000_005,
        9,
    )
    assert result.compute_seconds > 0


def test_a_single_row_ignores_a_wrong_row_step_and_takes_a_ros1_stamp(ef, rng):
    header = Message(frame_id="", stamp=Message(secs=3, nsecs=4))
    axes = ef.axes(pointcloud2(skewed(rng, 20), height=1, row_step=0, header=header))
    assert (axes.count, axes.stamp) == (20, 3_000_000_004)


@pytest.mark.parametrize("row_step", [0, 12, 19_200])
def test_data_with_no_padding_fixes_the_layout(ef, rng, row_step):
    points = rng.random((1600, 3), "f4")
    fields = [Message(name=n, offset=4 * i, datatype=7, count=1) for i, n in enumerate("xyz")]
    changes = {"fields": fields, "point_step": 12, "row_step": row_step, "data": points.tobytes()}
    message = pointcloud2(points, height=16, **changes)
    (frame,) = ef.stream([message], axes=True)
    for axes in (ef.axes(message), frame.axes):
        assert_allclose(axes.centroid, points.mean(axis=0, dtype=float))


def test_a_full_resolution_scan_needs_no_settings(ef, rng):
    message = pointcloud2(skewed(rng, 128 * 2048), height=128)
    assert ef.normals(message, k=5).normals.shape == (128 * 2048, 3)


def test_array_layouts_and_types(ef, rng):
    points = rng.integers(1, 1000, (300, 3)).astype(float)
    frozen = points.copy()
    frozen.flags.writeable = False
    records = np.rec.fromarrays(points.T, names="X,Y,Z")
    wide = np.repeat(points, 2, axis=1)
    for same in (
        points.tolist(), points.astype(int), points.astype(">f8"), np.asfortranarray(points),
        frozen, wide[:, ::2], np.c_[points, points][:, :3], points[::-1].copy()[::-1], records,
    ):  # fmt: skip
        assert_array_equal(ef.axes(same).covariance, ef.axes(points).covariance)
    assert_array_equal(points, frozen)
    assert ef.axes(np.ma.masked_greater(points, 900)).missing == (points > 900).any(axis=1).sum()


def test_open3d_clouds_and_meshes(ef, rng, o3d):
    points = np.vstack([skewed(rng, 50), np.zeros((2, 3))])
    cloud = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
    for same in (cloud, o3d.t.geometry.PointCloud(points)):
        assert_array_equal(ef.axes(same).centroid, ef.axes(points).centroid)
    mesh = o3d.geometry.TriangleMesh(cloud.points, o3d.utility.Vector3iVector([[0, 1, 2]]))
    assert ef.axes(mesh).missing == 0


@pytest.mark.parametrize(
    ("cloud", "cause"),
    [
        (np.empty((0, 3)), "empty"),
        ([], "empty"),
        (np.ones((5, 1)), r"shape \(N, 3 or more\).*got \(5, 1\)"),
        (np.ones((3, 4)), "transposed"),
        (np.ones((4, 5000)), "transposed"),
        (np.ones((3, 24, 32)), "transposed"),
        (np.ones((640, 480)), "like an image"),
        (np.empty((0, 4)), "empty"),
        (np.ones(3), "shape"),
        ([[1, 2, 3], [4, 5]], "rectangular"),
        (np.ones((5, 3), complex), "real numbers"),
        ("scan.pcd", "got str"),
        (None, "got NoneType"),
        (np.full((5, 3), np.nan), "all 5 points .* missing"),
        (np.zeros((5, 3)), "keep_zeros"),
        (pointcloud2(np.ones((8, 3)), data=b"\0" * 100), "too short: it holds 100 bytes"),
        (pointcloud2(np.ones((8, 3)), row_step=50), "row_step is 50"),
        (pointcloud2(np.ones((8, 3)), point_step=36), "outside point_step"),
        (pointcloud2(np.ones((8, 3)), fields=[]), "x, y and z"),
    ],
)
def test_a_bad_cloud_is_refused_by_its_cause(ef, cloud, cause):
    for method in (ef.axes, ef.normals):
        with pytest.raises(InvalidInput, match=cause):
            method(cloud)
    assert ef.axes(np.eye(3)).rank == 2


@pytest.mark.parametrize(
    ("method", "options", "cause"),
    [
        ("normals", {"k": 2}, "k must .* at least 3.* got 2"),
        ("normals", {"k": 0}, "got 0"),
        ("normals", {"k": 10.5}, "integer"),
        ("normals", {"k": 4097}, "limit is 4096"),
        ("normals", {"radius": -1}, "radius must be a positive.* got -1"),
        ("normals", {"radius": np.nan}, "radius"),
        ("normals", {"orient": "down"}, "orient must be one of"),
        ("normals", {"viewpoint": (0, 1)}, "viewpoint must have shape"),
        ("normals", {"viewpoint": (0, 1, np.inf)}, "finite"),
        ("normals", {"viewpoint": (0, 0, 0), "orient": "up"}, "no effect"),
        ("normals", {"up": (0, 0, 0)}, "direction"),
        ("normals", {"outputs": ["colour"]}, "outputs.*'colour'"),
        ("normals", {"timeout": 0}, "timeout"),
        ("axes", {"box": "round"}, "box must be one of"),
        ("axes", {"ddof": 2}, "ddof"),
        ("axes", {"reference": -np.eye(3)}, "rotation"),
    ],
)
def test_a_bad_option_is_refused_by_its_name(ef, rng, method, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        getattr(ef, method)(skewed(rng, 5000), **options)


def test_overflowing_axes_are_refused(ef):
    with pytest.raises(InvalidInput, match="overflow"):
        ef.axes([[0, 0, 1], [0, 1, 0], [1e300, 0, 0]])
