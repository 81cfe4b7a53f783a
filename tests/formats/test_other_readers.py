"""What we write, opened by the programs that people use: Open3D, PCL, laspy and PDAL."""

import json
import subprocess
import sys

import laspy
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.client import Cloud
from eigenframe.formats import read_cloud, write_cloud
from eigenframe.formats.clouds import write_parts
from support.oracle import UTM
from support.shapes import sphere
from support.surveys import write_las

CHANNELS = ("red", "green", "blue")


def by_pcl(path):
    """The columns that PCL loads as points with normals, which it saves again as text."""
    if path.suffix == ".ply":
        subprocess.run(["pcl_ply2pcd", path, path.with_suffix(".pcl.pcd")], check=True)
        path = path.with_suffix(".pcl.pcd")
    text = path.with_suffix(".text.pcd")
    subprocess.run(["pcl_convert_pcd_ascii_binary", path, text, "0", "9"], check=True)
    header, rows = text.read_text().split("DATA ascii")
    lines = {line.split()[0]: line.split()[1:] for line in header.splitlines()}
    assert lines["SIZE"][:3] == ["4"] * 3, "PCL's point types match only float32"
    names = np.repeat(lines["FIELDS"], list(map(int, lines["COUNT"])))
    return dict(zip(names, np.loadtxt(rows.splitlines()).T, strict=True))


@pytest.mark.parametrize("suffix", [".pcd", ".ply"])
@pytest.mark.parametrize("command", ["normals", "voxels", "tiles"])
def test_open3d_and_pcl_open_what_a_command_makes_of_float64(
    run, needs, o3d, tmp_path, rng, command, suffix
):
    needs("pcl_ply2pcd", "pcl_convert_pcd_ascii_binary")
    write_cloud(tmp_path / f"a{suffix}", 5.5 * sphere(rng, 3000) + 5.5)
    path = tmp_path / (f"out/a{suffix}" if command == "tiles" else f"b{suffix}")
    options = ["--size", 2] if command == "voxels" else ["-k", 12]
    run(command, f"a{suffix}", "-o", "out" if command == "tiles" else path, *options)
    legacy, pcl = o3d.io.read_point_cloud(str(path)), by_pcl(path)
    points, normals = np.asarray(legacy.points), np.asarray(legacy.normals)
    assert_allclose(np.linalg.norm(points - 5.5, axis=1), 5.5, atol=0.2)
    assert np.nanmedian(np.abs((normals * (points - 5.5)).sum(axis=1))) > 5.3
    assert_allclose(np.c_[pcl["x"], pcl["y"], pcl["z"]], points, rtol=1e-7)
    assert_allclose(pcl["normal_z"], normals[:, 2], rtol=1e-7)


@pytest.mark.parametrize("command", ["normals", "tiles"])
@pytest.mark.parametrize(
    ("offset", "asked", "written"),
    [(0, "auto", "f4"), (0, "float64", "f8"), (UTM, "auto", "f8"), (UTM, "float32", "f4")],
)
def test_digits_win_at_survey_offsets(run, caplog, tmp_path, rng, command, offset, asked, written):
    points = np.r_[9 * rng.random((500, 3)) + offset, np.zeros((2, 3)), [[1, 1, 1]]]
    write_cloud(tmp_path / "a.pcd", points)
    (tmp_path / "out").mkdir()
    said = run(command, "a.pcd", "-o", "out", "-k", 9, "--precision", asked).err + caplog.text
    assert_array_equal(
        read_cloud(tmp_path / "out/a.pcd").points, points.astype(written), strict=True
    )
    assert ("PCL reads only float32" in said) == ((asked, written) == ("auto", "f8"))


@pytest.mark.parametrize("command", ["normals", "voxels", "tiles"])
def test_open3d_and_pcl_read_every_digit_at_survey_offsets(run, needs, o3d, tmp_path, rng, command):
    needs("pcl_convert_pcd_ascii_binary")
    points = 5 * sphere(rng, 2500) + UTM
    write_cloud(tmp_path / "a.pcd", points)
    (tmp_path / "out").mkdir()
    options = {"normals": [], "voxels": ["--size", 2], "tiles": ["--tile-points", 1000]}
    run(command, "a.pcd", "-o", "out", *options[command])
    legacy = o3d.io.read_point_cloud("out/a.pcd")
    radial = (np.asarray(legacy.points) - UTM) / 5
    assert np.nanmedian(np.abs((radial * legacy.normals).sum(axis=1))) > 0.95
    if command != "voxels":
        assert_array_equal(legacy.points, points)
    subprocess.run(["pcl_convert_pcd_ascii_binary", "out/a.pcd", "pcl.pcd", "1"], check=True)
    assert_array_equal(read_cloud("pcl.pcd").points, legacy.points)


@pytest.mark.parametrize("has_arrow", [True, False])
def test_a_float64_pcd_keeps_every_value(o3d, monkeypatch, tmp_path, rng, has_arrow):
    opaque = rng.integers(2**24, size=50, dtype="u4") | 0xFF000000
    fields = {
        "rgb": opaque.view("f4"),
        "stamp": rng.integers(2**64, size=50, dtype="u8"),
        "several": np.r_[rng.random((49, 3)), [[np.nan, -np.inf, 1e-40]]].astype("f4"),
    }
    cloud = Cloud(rng.random((50, 3)) + UTM, fields)
    with monkeypatch.context() as patch:
        if not has_arrow:
            patch.setitem(sys.modules, "pyarrow", None)
        write_cloud(path := tmp_path / "a.pcd", cloud)
    for name, values in (fields | {"rgb": opaque}).items():
        assert_array_equal(read_cloud(path).fields[name], values, strict=True)
    legacy = o3d.io.read_point_cloud(str(path))
    assert_array_equal(legacy.points, cloud.points)
    assert_allclose(legacy.colors, opaque.view("u1").reshape(-1, 4)[:, 2::-1] / 255)


@pytest.mark.parametrize("suffix", [".pcd", ".ply"])
@pytest.mark.parametrize("widened_by", [1, 256, 257])
def test_las_colours_look_the_same_in_open3d_and_back(o3d, tmp_path, rng, suffix, widened_by):
    colours = rng.integers(256, size=(3, 200))
    channels = dict(zip(CHANNELS, colours * widened_by, strict=True))
    write_las(tmp_path / "a.las", rng.random((200, 3)), layout=2, **channels)
    write_cloud(path := tmp_path / f"b{suffix}", read_cloud(tmp_path / "a.las"))
    assert_allclose(o3d.io.read_point_cloud(str(path)).colors, colours.T / 255)
    write_cloud(tmp_path / "c.las", read_cloud(path))
    assert_array_equal([laspy.read(tmp_path / "c.las")[name] for name in CHANNELS], colours * 257)


@pytest.mark.parametrize(("names", "white"), [("RGB", 255.0), (CHANNELS, 1.0)])
def test_colours_from_text(o3d, tmp_path, rng, names, white):
    colours = rng.integers(256, size=(3, 200)) / 255
    fields = dict(zip(names, np.round(colours * white, 6), strict=True))
    write_cloud(tmp_path / "a.ply", Cloud(rng.random((200, 3)), fields))
    assert_allclose(o3d.io.read_point_cloud(str(tmp_path / "a.ply")).colors, colours.T)


def test_tiles_scale_colours_by_the_whole_file(run, o3d, tmp_path, rng):
    colours = np.sort(rng.integers(256, size=(3, 3000)) * (rng.random(3000) < 0.5)) * 256 + 99
    names = dict(zip(("Red", "Green", "Blue"), colours.astype("f4"), strict=True))
    with (tmp_path / "a.pcd").open("wb") as file:  # Unscaled, as PDAL writes it.
        write_parts(file, [Cloud(rng.random((3000, 3), "f4"), names)], 3000)
    run("tiles", "a.pcd", "-o", "out", "-k", 9, "--tile-points", 1000)
    assert_allclose(o3d.io.read_point_cloud("out/a.pcd").colors, colours.T // 256 / 255)


@pytest.mark.parametrize("encoding", ["0", "1"], ids=["ascii", "binary"])
def test_pcls_ply_of_a_field_with_several_values(needs, tmp_path, rng, encoding):
    needs("pcl_pcd2ply")
    cloud = Cloud(rng.random((40, 3), "f4"), {"fpfh": rng.random((40, 33), "f4")})
    write_cloud(tmp_path / "a.pcd", cloud)
    subprocess.run(["pcl_pcd2ply", "-format", encoding, "a.pcd", "b.ply"], cwd=tmp_path, check=True)
    again = read_cloud(tmp_path / "b.ply")
    assert_allclose(again.points, cloud.points, rtol=1e-6)
    assert_allclose(again.fields["fpfh"], cloud.fields["fpfh"], rtol=1e-6)


@pytest.mark.pdal
@pytest.mark.parametrize("command", ["normals", "tiles"])
def test_pdal_sees_the_normals_and_the_same_coordinate_system(run, needs, data, tmp_path, command):
    def info(path):
        output = subprocess.check_output(["pdal", "info", "--metadata", "--stats", path])
        report = json.loads(output)
        return report["metadata"]["srs"], {d["name"]: d for d in report["stats"]["statistic"]}

    needs("pdal")
    (tmp_path / "out").mkdir()
    surveys = [path for path in sorted(data.glob("geo/*.la[sz]")) if len(read_cloud(path))]
    assert surveys
    for path in surveys:
        run(command, path, "-o", "out", "-k", 12, "--lengths")
        system, dimensions = info(tmp_path / "out" / path.name)
        normals = laspy.read(tmp_path / "out" / path.name).NormalZ
        assert_allclose(dimensions["NormalZ"]["maximum"], np.nanmax(normals), rtol=1e-6)
        if "old_laszip" not in path.name:  # PDAL cannot read the original.
            assert system == info(path)[0], path.name
