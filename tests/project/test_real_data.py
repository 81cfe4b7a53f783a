"""Third-party scans and published numbers, from the folder that EIGENFRAME_TEST_DATA names."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, InvalidInput
from eigenframe.formats import read_cloud, read_frames, write_cloud
from support import ROOT, oracle
from support.oracle import UTM, degrees_between

_EXPECTED = Path(os.environ.get("EIGENFRAME_TEST_DATA", "unset")) / "expected.json"
if _EXPECTED.exists():
    FILES = json.loads(_EXPECTED.read_text())["files"]
else:  # Only so that each case that cannot run is counted.
    _LINES = map(str.split, (ROOT / "tests/support/real_files.txt").read_text().splitlines())
    FILES = {name: {"records": 0} if is_small else {} for name, *is_small in _LINES}
SIZEABLE = [
    name
    for name in FILES
    if name.endswith((".pcd", ".ply", ".bin")) and FILES[name].get("records", 999) > 200
]


@pytest.fixture(scope="module")
def published(data):
    return json.loads((data / "reference_values.json").read_text())


@pytest.mark.parametrize("name", FILES)
def test_file_reads_to_its_numbers(remote, data, name):
    frames = FILES[name].get("messages", [FILES[name]])
    for cloud, expected in zip(read_frames(data / name), frames, strict=True):
        assert len(cloud) == expected["records"]
        assert cloud.points.dtype == expected.get("coordinate_type", cloud.points.dtype)
        if len(cloud):
            assert cloud.in_degrees == ("4326" in name)
            axes = remote.axes(cloud.points, keep_zeros=True)
            assert axes.count == expected["finite_points"]
            assert_allclose(axes.centroid, expected["centroid"], rtol=1e-9, atol=1e-12)
            assert_allclose(axes.eigenvalues, expected["eigenvalues"], rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".laz", ".csv", ".npy"])
@pytest.mark.parametrize("name", [n for n in FILES if n.startswith(("geo", "formats"))])
def test_what_we_write_keeps_points_fields_and_coordinate_system(data, tmp_path, name, suffix):
    source = read_cloud(data / name)
    if not np.isfinite(source.points).all() and suffix == ".laz":
        source = Cloud(np.nan_to_num(source.points), source.fields)
    write_cloud(tmp_path / f"a{suffix}", source)
    if not len(source) and suffix == ".csv":
        assert (tmp_path / "a.csv").read_text().count("\n") == 1
        return
    cloud = read_cloud(tmp_path / f"a{suffix}")
    rescaled = (suffix == ".laz" and not name.startswith("geo")) or name.endswith("utm.pcd")
    slack = 1e-8 * np.abs(source.points).max(initial=0) if rescaled else 0
    assert_allclose(cloud.points, source.points, rtol=0, atol=slack)
    for field in cloud.fields.keys() & source.fields.keys():
        if source.fields[field].ndim == 1:  # LAS renames what does not fit a standard dimension.
            found = cloud.fields.get(f"{field}_original", cloud.fields[field])
            assert_array_equal(found.astype(source.fields[field].dtype), source.fields[field])
    assert len(cloud.fields) >= len(source.fields) - 3  # PCD packs colours into one field.
    assert cloud.in_degrees == source.in_degrees or suffix == ".npy"
    if suffix not in (".csv", ".npy"):
        assert cloud.crs.split() == source.crs.split()


def test_a_file_in_degrees_is_not_analysed(ef, cli, data):
    with pytest.raises(InvalidInput, match="degrees"):
        ef.normals(read_cloud(data / "geo/epsg_4326.las"))
    assert "reproject" in cli("axes", data / "geo/epsg_4326.las", status=1).stderr


@pytest.mark.parametrize("name", SIZEABLE)
def test_normals_are_exact_at_the_origin_and_at_utm(remote, data, name):
    points = read_cloud(data / name).points
    points = points[oracle.usable(points)]
    rows = np.random.default_rng(0).permutation(len(points))[:4000]
    radius = float(np.median(oracle.cKDTree(points).query(points[rows], 12)[0][:, -1])) * 1.003
    for search, some in (
        ({"k": 20}, rows),
        ({"k": 30, "radius": radius}, rows),
        ({"radius": radius}, rows[:300]),
    ):
        for placed in (points, points + UTM):
            truth = oracle.fits(placed, rows=some, **search)
            errors = degrees_between(remote.normals(placed, **search).normals[some], truth.normals)
            assert truth.well_defined.any()
            assert (errors[truth.well_defined] < 0.05).mean() >= 0.999, search


@pytest.mark.parametrize("name", [n for n in FILES if n.startswith(("lidar", "rgbd"))])
def test_a_scan_as_a_bare_array_faces_its_sensor(embedded, data, name):
    result = embedded.normals(read_cloud(data / name).points, k=10)
    assert (result.orient, result.viewpoint.tolist()) == ("viewpoint", [0, 0, 0])


@pytest.mark.parametrize("name", ["isprs_samp11_utm.pcd", "autzen_trim.laz"])
def test_a_survey_faces_up(ef, data, name):
    result = ef.normals(read_cloud(data / "geo" / name).points)
    assert result.orient == "up"
    assert np.nanmin(result.normals[:, 2]) > -1e-5


@pytest.mark.parametrize(
    "name",
    [
        "lidar/kitti_000000.bin",
        "lidar/opencalib_ring_timestamp.pcd",
        "lidar/organised_16ring.pcd",
        "indoor/room_scan1.pcd",
        "rgbd/capture0001.pcd",
    ],
)
def test_a_street_or_a_furnished_room_has_no_weak_motion(embedded, data, name):
    scan = read_cloud(data / name)
    for cloud in (scan, *(embedded.voxels(scan, size).cloud for size in (0.05, 0.2))):
        result = embedded.localizability(cloud)
        assert len(result.weak_translations) == len(result.weak_rotations) == 0


def test_pcl_plane_and_centroid(ef, data, published):
    points, plane = read_cloud(data / "objects/bun0.pcd").points, published["pcl_bun0_plane"]
    axes = ef.axes(points)
    assert_allclose(axes.centroid, published["pcl_bun0_centroid"]["centroid"], atol=1e-4)
    assert_allclose(axes.plane * np.sign(axes.plane[2]), [*plane["normal"], plane["d"]], atol=1e-4)
    for shift in (0, np.float32(100)):
        result = ef.normals(points + shift, k=len(points), viewpoint=[shift] * 3)
        assert_allclose(result.normals[0], plane["normal_towards_origin"], atol=1e-4)
        assert_allclose(result.curvature, plane["curvature"], atol=1e-4)


def test_pcl_far_from_the_origin(ef, data, published):
    case = published["pcl_bun0_far_from_origin"]
    points, shift = read_cloud(data / case["input"]).points, case["translation_and_viewpoint"]
    near = ef.normals(points, k=case["k"], viewpoint=(0, 0, 0)).normals
    far = ef.normals(points + np.array(shift, float), k=case["k"], viewpoint=shift).normals
    assert_allclose(far, near, atol=case["component_tolerance"])
    assert_allclose((far * near).sum(axis=1), 1, atol=case["abs_dot_tolerance"])


def test_pcl_boxes(ef, data, published):
    case = published["pcl_obb"]
    points, subset = np.array(case["points"]), case["subset"]
    for cloud, expected in (
        (np.vstack([points, [np.nan] * 3]), case),
        (points[subset["indices"]], subset),
    ):
        axes = ef.axes(cloud)
        assert_allclose(axes.center, expected["centre"], atol=1e-12)
        assert_allclose(axes.extents, expected["dimensions"], atol=1e-12)
    lamppost = ef.axes(read_cloud(data / published["pcl_lamppost_inertia"]["input"]))
    assert (np.diff(lamppost.eigenvalues) < 0).all()
    assert_allclose(lamppost.rotation.T @ lamppost.rotation, np.eye(3), atol=1e-5)


def test_open3d_normals(ef, published):
    cube = published["open3d_normals_cube"]
    for search in ({"k": 4}, {"radius": 1.1}, {"k": 4, "radius": 1.1}):
        assert (
            degrees_between(ef.normals(cube["points"], **search).normals, cube["normals"]).max()
            < 0.005
        )
    square = published["open3d_orient_normals"]
    for case in square["cases"]:
        normals = ef.normals(square["points"], k=4, viewpoint=case["viewpoint"]).normals
        assert_allclose(normals, [case["normal"]] * 4, atol=1e-6)


def test_open3d_box_and_covariance(ef, published):
    box, moments = published["open3d_obb"], published["open3d_mean_covariance"]
    axes = ef.axes(box["points"])
    for found, key in (
        (axes.center, "centre"),
        (axes.extents, "extent"),
        (axes.rotation, "rotation"),
    ):
        assert_allclose(found, box[key], atol=1e-12)
    assert np.linalg.det(ef.axes(box["right_handed_case"]["points"]).rotation) > 0.999
    assert [ef.axes(p, keep_zeros=True).rank for p in box["rejected_unless_robust"]] == [0, 1, 2]
    axes = ef.axes(moments["points"], ddof=0)
    assert_allclose(axes.centroid, moments["mean"])
    assert_allclose(axes.covariance, moments["covariance"], atol=1e-15)
    case = published["open3d_mahalanobis"]
    axes = ef.axes(case["points"], ddof=0)
    scores = (case["points"] - axes.centroid) @ axes.rotation / np.sqrt(axes.eigenvalues)
    assert_allclose(np.linalg.norm(scores, axis=1), case["distance"], atol=1e-4)
