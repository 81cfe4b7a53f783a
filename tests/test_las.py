"""LAS and LAZ against laspy, and what other programs make of the files that we write."""

import struct
import subprocess

import laspy
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud, FileError
from eigenframe.formats import read_cloud, write_cloud
from oracle import UTM
from shapes import sphere


def write_survey(path, points, point_format=3, version="1.2"):
    """By laspy, with every field filled and a coordinate system."""
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = [0.001] * 3, UTM
    header.add_crs(pyproj.CRS("EPSG:32632"))
    header.add_extra_dim(laspy.ExtraBytesParams("echo width", "i2", scales=[0.1], offsets=[5]))
    survey = laspy.LasData(header)
    survey.x, survey.y, survey.z = np.transpose(points)
    rng = np.random.default_rng(0)
    for name in list(header.point_format.dimension_names)[3:]:
        survey[name] = rng.integers(2, size=len(points))
    survey.write(path)
    return laspy.read(path)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("layout", "version"), [(0, "1.2"), (3, "1.2"), (6, "1.4"), (8, "1.4")])
def test_normals_are_added_and_all_else_is_kept(cli, tmp_path, rng, suffix, layout, version):
    before = write_survey(tmp_path / f"a{suffix}", 9 * sphere(rng, 3000) + UTM, layout, version)
    cli("normals", f"a{suffix}", "-o", f"b{suffix}", "-k", 12, "--outputs", "planarity")
    after = laspy.read(tmp_path / f"b{suffix}")
    for name in before.point_format.dimension_names:
        assert_array_equal(after[name], before[name], name)
    assert (after.point_format.id, str(after.header.version)) == (layout, version)
    assert after.header.parse_crs().to_epsg() == 32632
    assert_array_equal(after.xyz, before.xyz)
    assert_allclose(
        np.c_[after.NormalX, after.NormalY, after.NormalZ], (after.xyz - UTM) / 9, atol=0.1
    )
    assert 0.3 < np.median(after.Planarity) < 1


def test_a_new_file_resolves_small_and_distant_clouds(tmp_path, rng):
    for points in (1e-3 * rng.random((50, 3)), 1e3 * rng.random((50, 3)) + UTM):
        write_cloud(tmp_path / "a.laz", Cloud(points, crs="EPSG:32632"))
        found = laspy.read(tmp_path / "a.laz")
        assert_allclose(found.xyz, points, rtol=0, atol=1e-9 * np.ptp(points, axis=0).max() * 2)
        assert found.header.parse_crs().to_epsg() == 32632
    with pytest.raises(FileError, match="NaN"):
        write_cloud(tmp_path / "b.las", [[np.nan, 0, 0]])


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize("place", [96, 100, 107], ids=["offset", "records", "points"])
def test_a_header_that_claims_too_much_is_refused(tmp_path, read, rng, suffix, place):
    write_survey(tmp_path / f"a{suffix}", sphere(rng, 100) + UTM)
    content = bytearray((tmp_path / f"a{suffix}").read_bytes())
    with pytest.raises(FileError, match="truncated"):
        read(f"b{suffix}", content[:-40])
    struct.pack_into("<I", content, place, 2**32 - 1)
    with pytest.raises(FileError, match="truncated"):
        read(f"b{suffix}", content)


def test_a_compressed_layer_that_claims_too_much_is_refused(tmp_path, read, rng):
    header = write_survey(tmp_path / "a.laz", sphere(rng, 100) + UTM, 8, "1.4").header
    content = bytearray((tmp_path / "a.laz").read_bytes())
    last_layer = header.offset_to_point_data + 8 + header.point_format.size + 4 * 13
    struct.pack_into("<I", content, last_layer, 2**32 - 1)
    with pytest.raises(FileError, match="claims more"):
        read("b.laz", content)


@pytest.mark.parametrize("ours", ["pcd", "ply"])
def test_pcl_opens_what_we_write(cli, needs, tmp_path, rng, ours):
    theirs = "ply" if ours == "pcd" else "pcd"
    needs(tool := f"pcl_{ours}2{theirs}")
    np.save(tmp_path / "a.npy", points := sphere(rng, 500).astype("f4"))
    cli("normals", "a.npy", "-o", f"a.{ours}", "-k", 10)
    subprocess.run([tool, f"a.{ours}", f"b.{theirs}"], cwd=tmp_path, check=True)
    before, after = read_cloud(tmp_path / f"a.{ours}"), read_cloud(tmp_path / f"b.{theirs}")
    assert_array_equal(after.points, points)
    for name in ("normal_x", "normal_z", "curvature"):
        assert_array_equal(after.fields[name], before.fields[name])
