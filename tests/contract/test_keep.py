"""Conditions on fields choose the points that count, and every row stays."""

import json

import laspy
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import Cloud, InvalidInput, Status
from support import oracle
from support.oracle import degrees_between
from support.surveys import write_las

FIELDS = {
    "return_number": np.array([1, 2, 3, 4], np.uint8),
    "gain": np.array([0.1, 0.2, np.nan, -1], np.float32),
    "stamp": 2**60 + np.arange(4),
    "code": np.array(["007", "7", "kerb", ""], object),
    "flag": np.array([True, False, True, False]),
    "pair": np.ones((4, 2)),
}
POINTS = np.arange(1.0, 13).reshape(4, 3)


def rows_kept(keep):
    return np.flatnonzero(np.isfinite(Cloud(POINTS, FIELDS, keep=keep).for_analysis().points[:, 0]))


@pytest.mark.parametrize(
    ("keep", "rows"),
    [
        ("return_number=2,4", [1, 3]),
        (" ReturnNumber == 2.0, 258, -255 ", [1]),
        ("return_number!=2,4", [0, 2]),
        ("return_number<999", [0, 1, 2, 3]),
        (["z>3", "z<=9"], [1, 2]),
        ("gain=0.1", [0]),
        ("gain<=0.2", [0, 1, 3]),
        (f"stamp={2**60 + 1}", [1]),
        ("code=007,kerb", [0, 2]),
        ({"flag": True, "return_number": range(2, 9)}, [2]),
        ({"gain": np.array([0.2, -1], np.float32)}, [1, 3]),
    ],
    ids=str,
)
def test_conditions(keep, rows):
    assert rows_kept(keep).tolist() == rows


@pytest.mark.parametrize(
    ("keep", "cause"),
    [
        ("class=2", "has .*return_number"),
        ("return_number", "FIELD=A,B"),
        ("return_number=1,,2", "FIELD=A,B"),
        ("z<1,5", "one number"),
        ("return_number=1-3", "'1-3' is not one"),
        ("gain=nan", "is not one"),
        ("code>3", "text"),
        ("pair=1", "one value a point"),
        ({"flag": []}, "list of values"),
        (["z>3", "return_number=1"], "no point has z>3 and return_number=1"),
    ],
    ids=str,
)
def test_refusals(keep, cause):
    with pytest.raises(InvalidInput, match=cause):
        rows_kept(keep)


def test_every_way_in_follows_the_cloud(ef, rng):
    classes = rng.integers(1, 7, 900)
    cloud = Cloud(rng.random((900, 3)), {"classification": classes})
    kept = np.isin(classes, [2, 6]) & (cloud.points[:, 0] < 0.9)
    chosen = cloud.keeping("x<0.9").keeping(classification=[2, 6])
    expected = ef.features(cloud.points[kept], k=[9]).planarity
    (frame,) = ef.stream([chosen], features={"k": [9]})
    for result in (frame.features, ef.features(chosen, k=[9])):
        assert_array_equal(result.status[:, 0] == Status.MISSING, ~kept)
        assert_array_equal(result.planarity[kept], expected)
    assert ef.axes(chosen[::2]).count == kept[::2].sum()


def test_one_of_several_no_returns_does_not_become_a_point(embedded, rng):
    points = np.vstack([np.zeros((3, 3)), rng.random((9, 3))])
    assert embedded.axes(Cloud(points, {"ring": np.arange(12) % 3}, keep="ring=0")).count == 3


def test_the_commands_keep_every_row(run, tmp_path, rng):
    classes = rng.choice([2, 5, 6], 3000)
    withheld = rng.random(3000) < 0.1
    points = rng.random((3000, 3)) * (30, 30, 1)
    before = laspy.read(
        write_las(tmp_path / "a.las", points, classification=classes, withheld=withheld)
    )
    kept = (classes != 5) & ~withheld
    truth = oracle.fits(before.xyz[kept], 12)
    keep = ["--keep", "classification=2,6"]
    run("normals", "a.las", "-o", "b.las", "-k", 12, *keep)
    run("tiles", "a.las", "-o", "out", "-k", 12, "--tile-points", 1000, *keep)
    for after in map(laspy.read, (tmp_path / "b.las", tmp_path / "out/a.las")):
        assert_array_equal(after.xyz, before.xyz)
        assert_array_equal(after.classification, classes)
        assert_array_equal(after.NormalStatus == Status.MISSING, ~kept)
        normals = np.c_[after.NormalX, after.NormalY, after.NormalZ][kept]
        assert degrees_between(normals, truth.normals)[truth.well_defined].max() < 0.05
    for merge in ([], ["--merge"]):
        assert json.loads(run("axes", "a.las", "--json", *keep, *merge).out)["count"] == kept.sum()
    assert f"of {kept.sum():,} points" in run("voxels", "a.las", "-o", "c.las", *keep).err
    run(
        "tiles", "a.las", "-o", "out", "-k", 12, "--tile-points", 1000, "--keep", "classification=5"
    )
    assert (laspy.read(tmp_path / "out/a.las").NormalStatus[kept] == Status.MISSING).all()
