"""Text clouds as people and programs save them."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import Cloud, FileError
from eigenframe.formats import read_cloud, write_cloud
from support.text_files import POINTS, SAVED, rows

RESAVED = {
    "as is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no last newline": lambda text: text.removesuffix("\n"),
    "a byte order mark": lambda text: "\ufeff" + text,
}


@pytest.mark.parametrize("resaved", RESAVED)
@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_same_points(read, saved, resaved):
    cloud = read("a.TXT", RESAVED[resaved](SAVED[saved]).encode())
    assert_array_equal(cloud.points, POINTS, strict=True)


def test_pts_with_several_scans(read):
    scans = [f"{len(p)}\n" + rows("{} {} {} -5 1 2 3", p) for p in np.split(POINTS, [30])]
    cloud = read("a.pts", "".join(scans).encode())
    assert_array_equal(cloud.points, POINTS)
    assert list(cloud.fields) == ["intensity", "red", "green", "blue"]
    with pytest.raises(FileError, match="claims 41 rows"):
        read("a.pts", ("41\n" + rows()).encode())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (rows("{n} {} {} {}"), "--columns"),
        (rows("{n}7,{1},{0},{2},GND"), "--columns 3,2,4 if northing"),
        (rows("P{n},{1},{0},{2}"), "--columns 3,2,4 if northing"),
        (rows("{n}0.000 {} {} {}"), "--columns"),
        (rows("{n}0 {} {}"), "--columns"),
        ("id,easting,northing\n" + rows("{n},{},{}"), "no column is named z"),
        ("Pohjoinen,Itä,Korkeus\n" + rows("{1},{0},{2}"), "--columns"),
        ("a,b,c,d\n" + rows("0,{},{},{}"), "--columns"),
        (rows("{} {}"), "x, y and z"),
        (rows() + "1 2\n", "line 41"),
        ("x y z\n#DIV/0! 2 3\n" + rows(), "line 2"),
        (rows() + "#VALUE! 2 3\n", "line 41"),
        (rows() + "1 two 3\n" + rows(), "line 41"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_named(read, text, cause):
    with pytest.raises(FileError, match=cause):
        read("a.xyz", text.encode())


def test_the_columns_option(read):
    assert_array_equal(read("a.xyz", rows("{n} {} {} {}").encode(), columns="2,3,4").points, POINTS)


@pytest.mark.parametrize(
    "header", ["lat,lon,alt", "Longitude,Latitude,Depth", "gps_lon,gps_lat,value", "x (°),y (°),z"]
)
@pytest.mark.parametrize("columns", [None, "1,2,3"])
def test_longitude_and_latitude_are_degrees(read, header, columns):
    text = f"{header}\n48.1,11.5,520\n48.2,11.6,521\n"
    assert read("a.csv", text.encode(), columns=columns).in_degrees


def test_a_wire_that_could_be_in_degrees_asks(run, tmp_path, rng):
    np.savetxt(tmp_path / "a.xyz", rng.random((500, 3)) * (0.008, 0.008, 15) + (5, 52, 0))
    for merge in ([], ["--merge"]):
        assert "--lengths" in run("axes", "a.xyz", *merge, status=1).err
        assert "500 used" in run("axes", "a.xyz", "--lengths", *merge).out


def test_a_grid_of_whole_numbers_has_no_point_numbers(read):
    grid = [(x, y, x / 4) for x in range(6) for y in range(6)]
    assert_array_equal(
        read("a.xyz", rows("{:.0f} {:.0f} {} 7", np.array(grid)).encode()).points, grid
    )


@pytest.mark.parametrize(
    "header", ["E (m),N (m),Z (ft)", "x [meters],y [meters],z [ftUS]", "x,y,z\nm,m,US ft"]
)
def test_units_in_the_header_are_stated(read, header):
    assert read("a.csv", f"{header}\n{rows('{},{},{}')}".encode()).z_scale == 0.3048


def test_stamps_in_nanoseconds_keep_their_digits(read):
    cloud = read("a.csv", ("x,y,z,t\n" + rows("{},{},{},17000000001234567{n:02}")).encode())
    assert_array_equal(cloud.fields["t"], 1700000000123456701 + np.arange(40), strict=True)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_text_in_a_spreadsheets_encoding(read, encoding):
    assert_array_equal(read("a.csv", SAVED["German"].encode(encoding)).points, POINTS)


def test_text_in_a_written_csv_stays_text(tmp_path):
    names = np.array(["=1+1", 'a,"b"', "two\nlines"], object)
    write_cloud(tmp_path / "a.csv", Cloud(POINTS[:3], {"@note": names}))
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row[3] for row in csv.reader(file)] == ["'@note", "'=1+1", 'a,"b"', "two\nlines"]
    assert_array_equal(read_cloud(tmp_path / "a.csv").points, POINTS[:3])


@pytest.mark.parametrize("separator", [",", " ", ";"])
@pytest.mark.parametrize(
    ("usual", "last"),
    [("{:03}", "A7"), ("1{}", "007"), ("{}", "9007199254740993"), ("1234567890{}", "5"),
     ("{:018}", "1"), ("1{:018}", "007"), ("9{:024}", "1")],
)  # fmt: skip
def test_identifiers_are_written_as_they_were_read(run, tmp_path, rng, separator, usual, last):
    names = [*map(usual.format, range(99)), last]
    lines = [
        f"{name},{x},{y},{z}" for name, (x, y, z) in zip(names, rng.random((100, 3)), strict=True)
    ]
    (tmp_path / "a.txt").write_text("\n".join(["point,x,y,z", *lines]).replace(",", separator))
    run("normals", "a.txt", "-o", "b.csv", "-k", 9)
    with (tmp_path / "b.csv").open(newline="") as file:
        assert [row["point"] for row in csv.DictReader(file)] == names


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".las", ".npy"])
def test_formats_without_text_keep_an_identifiers_number(read, tmp_path, suffix):
    cloud = read("a.csv", ("x,y,z,point\n" + rows("{},{},{},{n:03}")).encode())
    write_cloud(path := tmp_path / f"b{suffix}", cloud)
    assert_array_equal(read_cloud(path).fields["point"], np.arange(1, 41))


def test_padded_labels_make_segments(read, ef):
    cloud = read("a.csv", ("x,y,z,part\n" + rows("{},{},{},007")).encode())
    assert ef.segments(cloud, "part").labels.tolist() == [7]


def test_padded_measurements_stay_numbers(read):
    fields = read("a.pts", rows("{} {} {} 0012 007 255 010").encode()).fields
    assert [values[0] for values in fields.values()] == [12, 7, 255, 10]


def test_padded_point_numbers_are_not_taken_for_x(read):
    with pytest.raises(FileError, match="--columns 2,3,4"):
        read("a.xyz", b"007 10 20 3\n012 15 21 4\n030 11 28 3\n")
