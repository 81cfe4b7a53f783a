"""Text clouds as people and programs save them."""

import csv

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import Cloud, FileError
from eigenframe.formats import read_cloud, write_cloud
from oracle import UTM

POINTS = np.random.default_rng(0).integers(0, 80_000, (40, 3)) / 8 + UTM


def rows(form="{} {} {}", points=POINTS):
    return "".join(form.format(*point, n=n) + "\n" for n, point in enumerate(points.tolist(), 1))


SAVED = {
    "spaces": rows(),
    "aligned": rows("  {:>14} {:>14} {:>14} "),
    "tabs": rows("{}\t{}\t{}"),
    "commas": rows("{},{},{}"),
    "commas and spaces": rows("{}, {}, {}"),
    "a separator at the end": rows("{},{},{},"),
    "semicolons": rows("{};{};{}"),
    "decimal commas": rows("{};{};{}").replace(".", ","),
    "quoted": '"x","y","z"\n' + rows('"{}","{}","{}"'),
    "exponents": rows("{:.15E} {:+.15e} {}"),
    "CloudCompare": "//X Y Z Intensity\n40\n" + rows("{} {} {} 7"),
    "CloudCompare, commas": "//X,Y,Z,R,G,B\n" + rows("{},{},{},1,2,3"),
    "capitals": "X,Y,Z\n" + rows("{},{},{}"),
    "another order": "id,z,x,y\n" + rows("{n},{2},{0},{1}"),
    "a survey": "Point,Northing (m),Easting (m),Elevation (m),Code\n"
    + rows("P{n},{1},{0},{2},kerb"),
    "a title": "Survey of the north field, 3 May\n\nx,y,z\n" + rows("{},{},{}"),
    "a title alone": "North field\n" + rows(),
    "comments": "# made by a scanner\n# x y z\n" + rows(),
    "empty rows": "x,y,z\n,,\n" + rows("{},{},{}\n,,"),
    "more columns in some rows": rows(points=POINTS[:30]) + rows("{} {} {} 9 9", POINTS[30:]),
}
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


def test_longitude_and_latitude_are_degrees(read):
    assert read("a.csv", b"lat,lon,alt\n48.1,11.5,520\n48.2,11.6,521\n").in_degrees


def test_text_in_a_written_csv_stays_text(tmp_path):
    names = np.array(["=1+1", 'a,"b"', "two\nlines"], object)
    write_cloud(tmp_path / "a.csv", Cloud(POINTS[:3], {"@note": names}))
    with (tmp_path / "a.csv").open(newline="") as file:
        assert [row[3] for row in csv.reader(file)] == ["'@note", "'=1+1", 'a,"b"', "two\nlines"]
    assert_array_equal(read_cloud(tmp_path / "a.csv").points, POINTS[:3])
