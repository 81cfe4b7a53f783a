"""LAS and LAZ against laspy and the specification's own fields."""

import struct
from contextlib import nullcontext
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe import batch
from eigenframe.client import Cloud, FileError, Status
from eigenframe.formats import read_cloud, write_cloud
from support.oracle import UTM
from support.shapes import sphere
from support.surveys import OREGON, geo_keys, write_las, write_survey


@pytest.mark.parametrize("suffix", [".las", ".laz"])
@pytest.mark.parametrize(("layout", "version"), [(0, "1.2"), (3, "1.2"), (6, "1.4"), (8, "1.4")])
def test_normals_are_added_and_all_else_is_kept(cli, tmp_path, rng, suffix, layout, version):
    before = write_survey(tmp_path / f"a{suffix}", 9 * sphere(rng, 3000) + UTM, layout, version)
    options = ["-k", 12, "--outputs", "planarity", "--orient", "consistent"]
    cli("normals", f"a{suffix}", "-o", f"b{suffix}", *options)
    after = laspy.read(tmp_path / f"b{suffix}")
    for name in before.point_format.dimension_names:
        assert_array_equal(after[name], before[name], name)
    assert (after.point_format.id, str(after.header.version)) == (layout, "1.4")
    legacy_count = struct.unpack_from("<I", (tmp_path / f"b{suffix}").read_bytes(), 107)[0]
    assert legacy_count == (3000 if layout < 6 else 0)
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


def records_in(path):
    """Each variable-length record's bytes, by the specification's offsets."""
    content, records = path.read_bytes(), []
    start, _, count = struct.unpack_from("<HII", content, 94)
    for _ in range(count):
        end = start + 54 + struct.unpack_from("<H", content, start + 20)[0]
        records.append(content[start + 2 : end])
        start = end
    return records


def flat(rng, count=2000):
    return rng.random((count, 3)) * (20, 18, 0)


def test_withheld_points_keep_their_rows_and_count_as_missing(ef, run, tmp_path, rng):
    points, withheld = flat(rng), rng.random(2000) < 0.1
    points[withheld, 2] = 890
    path = write_las(tmp_path / "a.las", points, withheld=withheld)
    cloud = read_cloud(path)
    (frame,) = ef.stream([cloud], axes=True)
    for axes in (ef.axes(cloud), frame.axes, batch.axes(path)):
        assert (axes.missing, axes.extents.max() < 30) == (withheld.sum(), True)
    for axes in (
        ef.axes(cloud, keep_withheld=True),
        ef.axes(read_cloud(path, keep_withheld=True)),
        batch.axes(path, keep_withheld=True),
    ):
        assert (axes.missing, axes.extents.max() > 880) == (0, True)
    for command, output in (("normals", "b.las"), ("tiles", "out")):
        for keep in ([], ["--keep-withheld"]):
            run(command, "a.las", "-o", output, "-k", 9, *keep)
            written = laspy.read(tmp_path / (output if command == "normals" else "out/a.las"))
            assert_array_equal(written.xyz, laspy.read(path).xyz)
            assert_array_equal(written.NormalStatus == Status.MISSING, withheld & (not keep))


FEET_OVER_METRES = {
    "WKT": [laspy.vlrs.known.WktCoordinateSystemVlr(pyproj.CRS("EPSG:26910+6360").to_wkt())],
    "a vertical code": geo_keys({3072: 26910, 4096: 6360}),
    "a code in metres and a unit": geo_keys({3072: 26910, 4096: 5703, 4099: 9003}),
    "a unit alone": geo_keys({3072: 26910, 4099: 9003}),
    "units and no system": geo_keys({3076: 9001, 4099: 9003}),
}


@pytest.mark.parametrize("stated", FEET_OVER_METRES)
def test_heights_in_feet_are_analysed_in_metres_and_written_in_feet(run, tmp_path, rng, stated):
    points = flat(rng)
    points[:, 2] = points[:, 0] * np.tan(np.radians(10)) / 0.3048006
    before = laspy.read(write_las(tmp_path / "a.las", points, FEET_OVER_METRES[stated])).xyz
    run("normals", "a.las", "-o", "b.ply", "-k", 20)
    run("normals", "b.ply", "-o", "b.csv", "-k", 20)
    run("normals", "b.csv", "-o", "c.las", "-k", 20)
    run("tiles", "c.las", "-o", "out", "-k", 20)
    run("voxels", "a.las", "-o", "v.las", "--size", 3)
    for name in ("b.ply", "c.las", "out/c.las", "v.las"):
        cloud = read_cloud(tmp_path / name)
        slope = np.degrees(np.arccos(np.nanmedian(np.abs(cloud.fields["normal_z"]))))
        assert_allclose(slope, 10, atol=0.05)
        x, _, z = (cloud.points - UTM).T
        assert_allclose(z, x * np.tan(np.radians(10)) / 0.3048006, atol=0.005)
        if name != "v.las":
            assert_allclose(cloud.points, before, rtol=0, atol=1e-7)


def test_positions_given_with_a_cloud_share_its_units(ef, rng):
    cloud = Cloud(flat(rng) + np.array([0, 0, 100]), z_scale=0.3)
    below = ef.normals(cloud, k=9, viewpoint=(9, 9, 90))
    assert_allclose(below.normals[:, 2], -1)
    at_a_query = {"radius": 2, "queries": [[9, 9, 100]], "viewpoint": (9, 9, 90)}
    first, second, other = ef.stream([cloud, cloud, cloud.points], normals=at_a_query)
    for result in (ef.normals(cloud, **at_a_query), first.normals, second.normals):
        assert_allclose(result.normals, [[0, 0, -1]], atol=1e-6)
    assert "unit of z" in str(other.error)


FRANCE = OREGON | {2048: 4171, 3076: 9001, 3078: 44.25, 3079: 45.75, 3084: 3.0, 3085: 45.0}


@pytest.mark.parametrize(
    ("first", "second", "are_same"),
    [
        (OREGON, FRANCE, False),
        (OREGON, {3072: 2992}, True),
        (OREGON, {3072: 2991, 3076: 9002}, True),
        (OREGON, {3072: 2991}, False),
        ({2048: 4326, 3074: 16032}, {3072: 32632}, True),
        (OREGON | {3075: 27}, FRANCE | {3075: 27}, False),
        (OREGON | {3075: 27}, OREGON | {3075: 27}, True),
        ({3072: 26910, 4096: 5703}, {3072: 26910}, True),
        ({3072: 26910, 4096: 5703}, {3072: 26910, 4096: 5773}, False),
        ({3072: 26910, 4096: 6360}, {}, False),
    ],
)
def test_only_one_coordinate_system_is_merged(tmp_path, rng, first, second, are_same):
    files = [
        write_las(tmp_path / name, flat(rng, 50), geo_keys(keys))
        for name, keys in (("a.las", first), ("b.las", second))
    ]
    with nullcontext() if are_same else pytest.raises(FileError, match="coordinate system"):
        assert batch.axes(files).count == 100


def test_queries_share_the_clouds_system_and_its_options(run, tmp_path, rng):
    for name, keys in (("a.las", OREGON), ("q.las", FRANCE)):
        write_las(tmp_path / name, flat(rng, 50), geo_keys(keys))
    said = run("normals", "a.las", "--queries", "q.las", "-o", "b.las", status=1).err
    assert "coordinate system" in said
    for name, count in (("a.bin", 600), ("q.bin", 12)):
        rng.random((count, 4), "f4").tofile(tmp_path / name)
    run("normals", "a.bin", "--queries", "q.bin", "--columns", 4, "-o", "b.pcd")
    assert len(read_cloud(tmp_path / "b.pcd")) == 12


def test_a_vertical_system_survives_another_format(tmp_path, rng):
    write_las(tmp_path / "a.las", flat(rng), geo_keys({3072: 26910, 4096: 5703}))
    write_cloud(tmp_path / "b.ply", read_cloud(tmp_path / "a.las"))
    write_cloud(tmp_path / "c.las", read_cloud(tmp_path / "b.ply"))
    parts = laspy.read(tmp_path / "c.las").header.parse_crs().sub_crs_list
    assert [part.to_epsg() for part in parts] == [26910, 5703]


def test_records_are_kept_byte_for_byte(run, tmp_path, rng):
    records = [*geo_keys(OREGON, padding=1), laspy.VLR("fifteen letters", 7, "d" * 31, b"\1\2")]
    path = write_las(tmp_path / "a.las", flat(rng), records)
    content = path.read_bytes().replace(b"letters\0", b"letters!").replace(b"d\0\1", b"dd\1")
    path.write_bytes(content)
    run("normals", "a.las", "-o", "b.laz", "-k", 9)
    run("tiles", "b.laz", "-o", "out", "-k", 9)
    assert records_in(tmp_path / "out/b.laz")[:3] == records_in(path)


def test_extra_dimensions_keep_their_description_and_claim_no_false_range(run, tmp_path, rng):
    extras = [
        laspy.ExtraBytesParams("depth", "i2", "below the water", [0], [0.01], no_data=[-9999]),
        laspy.ExtraBytesParams("vector", "3i1", scales=np.full(3, 1 / 127), offsets=np.zeros(3)),
    ]
    values = {"depth": rng.integers(900, size=2000) / 100, "vector": rng.uniform(-1, 1, (2000, 3))}
    before = laspy.read(write_las(tmp_path / "a.laz", flat(rng), extras=extras, **values))
    run("normals", "a.laz", "-o", "b.laz", "-k", 9)
    after = laspy.read(tmp_path / "b.laz")
    for name in values:
        assert_array_equal(after.points.array[name], before.points.array[name], strict=True)
    depth, *others = after.header.vlrs.get("ExtraBytesVlr")[0].extra_bytes_structs
    assert (depth.no_data.tolist(), depth.description) == ([-9999], b"below the water")
    assert [(d.min, d.max) for d in (depth, *others)] == [(None, None)] * 7


@pytest.mark.parametrize("flag", [2, 4], ids=["inside", "outside"])
def test_the_waveform_flags_are_true(run, tmp_path, rng, flag):
    path = write_las(tmp_path / "a.las", flat(rng), version="1.3", layout=4)
    content = bytearray(path.read_bytes())
    waves = struct.pack("<2x16sHQ32s", b"LASF_Spec", 65535, 5, b"") + b"waves"
    struct.pack_into("<H", content, 6, flag)
    struct.pack_into("<Q", content, 227, len(content) if flag == 2 else 0)
    path.write_bytes(content + waves if flag == 2 else content)
    run("normals", "a.las", "-o", "b.las", "-k", 9)
    written = (tmp_path / "b.las").read_bytes()
    (start,) = struct.unpack_from("<Q", written, 227)
    assert (written[6], written[start:] if start else None) == (
        (2, waves) if flag == 2 else (0, None)
    )


@pytest.mark.parametrize(("first", "is_adjusted"), [(3.1e8, 1), (-2e7, 1), (4e5, 0)])
def test_a_new_file_says_which_gps_time_it_holds(tmp_path, first, is_adjusted):
    write_cloud(tmp_path / "a.las", Cloud(np.eye(3), {"gps_time": first + np.arange(3)}))
    assert (tmp_path / "a.las").read_bytes()[6] & 1 == is_adjusted


@pytest.mark.parametrize("command", ["normals", "tiles"])
def test_copc_stays_copc(run, data, tmp_path, command):
    source, options = data / "geo/simple_with_page.copc.laz", ["--tile-points", 1000]
    (tmp_path / "out").mkdir()
    run(command, source, "-o", "out", "-k", 9, *(options if command == "tiles" else []))
    with laspy.CopcReader.open(source) as old, laspy.CopcReader.open(f"out/{source.name}") as new:
        for level in range(4):
            assert_array_equal(new.query(level=level).gps_time, old.query(level=level).gps_time)
        assert np.isfinite(new.query().NormalZ).all()
    moved = read_cloud(source)
    write_cloud(tmp_path / "b.copc.laz", replace(moved, points=moved.points[::-1]))
    assert not laspy.read(tmp_path / "b.copc.laz").header.vlrs.get_by_id("copc")
