"""Headerless .bin files give the right points or ask, and never give garbage."""

import re
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from eigenframe.client import FileError
from eigenframe.formats import read_cloud
from eigenframe.samples.street import street_scan
from support.shapes import sphere


@pytest.fixture(scope="module")
def scan():
    points = street_scan()
    return points[np.isfinite(points[:, 0])]


def room(rng, count):
    points = rng.random((count, 3))
    points[np.arange(count), rng.integers(3, size=count)] = rng.integers(2, size=count)
    return points * rng.uniform(2, 9, 3)


def points_of(kind, rng, count, scan):
    match kind:
        case "scan":
            return scan[np.sort(rng.choice(len(scan), count, replace=False))]
        case "room":
            return room(rng, count)
        case "object":
            return sphere(rng, count) * rng.choice([np.ones(3), rng.uniform(0.2, 2, 3)])
        case "volume":
            return rng.random((count, 3)) * rng.choice([np.ones(3), rng.uniform(1, 40, 3)])


def further_columns(rng, count):
    groups = [
        rng.random((count, 1)),
        rng.integers(256, size=(count, 1)),
        np.arange(count)[:, None] % 32,
        np.linspace(0, 0.1, count)[:, None],
        np.zeros((count, 1)),
        rng.integers(256, size=(count, 3)),
        rng.random((count, 3)),
        sphere(rng, count),
    ]
    return np.hstack([groups[i] for i in rng.permutation(len(groups))])


def test_property_any_layout_gives_the_right_points_or_asks(read, rng, scan):
    opened = Counter()
    for _ in range(800):
        kind = rng.choice(["scan", "room", "object", "volume"])
        count, width = int(10 ** rng.uniform(0.3, 4.2)), rng.integers(3, 13)
        table = np.c_[points_of(kind, rng, count, scan), further_columns(rng, count)][:, :width]
        table = table.astype(rng.choice(["<f4", "<f8"])).astype(dtype := rng.choice(["<f4", "<f8"]))
        answers = {}
        while True:
            try:
                cloud = read("a.bin", table.tobytes(), **answers)
                break
            except FileError as error:
                question = str(error)
            if "--dtype" in question and "dtype" not in answers:
                answers["dtype"] = np.dtype(dtype).name
            else:
                assert "columns" not in answers
                assert re.search(rf"--columns {width}\b", question)
                answers["columns"] = width
        assert_array_equal(cloud.points, table[:, :3], strict=True)
        opened[kind, not answers] += count > 1000
    assert opened["scan", True] > 10 * opened["scan", False]


@pytest.mark.parametrize("width", [3, 4, 5, 6, 7])
def test_a_truncated_scan_is_not_read_at_another_width(read, rng, scan, width):
    content = np.c_[scan, further_columns(rng, len(scan))][:, :width].astype("<f4").tobytes()
    for lost in range(2, 4 * width, 2):
        with pytest.raises(FileError, match=r"truncated.*--columns"):
            read("a.bin", content[:-lost])


def test_the_size_alone_can_prove_the_layout(read, rng):
    points = sphere(rng, 1009).astype("<f4")
    assert_array_equal(read("a.bin", points.tobytes()).points, points)
    with pytest.raises(FileError, match="--columns 3, or --columns 4"):
        read("a.bin", points[:1000].tobytes())


@pytest.mark.parametrize("columns", [None, 3])
def test_zeros_do_not_show_their_precision(read, columns):
    with pytest.raises(FileError, match="--dtype float64"):
        read("a.bin", bytes(24), columns=columns)
    assert_array_equal(read("a.bin", bytes(24), dtype="float64").points, np.zeros((1, 3)))
    assert_array_equal(read("a.bin", bytes(12), columns=columns).points, np.zeros((1, 3)))


def test_property_a_few_values_among_zeros_give_the_right_points_or_ask(read, rng):
    for _ in range(400):
        shape = (rng.integers(1, 7), rng.integers(3, 7))
        table = np.round(10 * rng.normal(size=shape), rng.choice([0, 15]))
        table = np.where(rng.random(shape) < rng.random(), table, 0).astype(
            rng.choice(["f4", "f8"])
        )
        try:
            cloud = read("a.bin", table.tobytes(), columns=shape[1])
        except FileError as error:
            question = str(error)
        else:
            assert_array_equal(cloud.points, table[:, :3], strict=True)
            continue
        assert "--dtype" in question


def test_other_bytes_are_no_cloud(read, rng):
    with pytest.raises(FileError, match="--dtype"):
        read("a.bin", rng.bytes(48_000))


@pytest.mark.parametrize(
    ("name", "width"),
    [("lidar/kitti_000000.bin", 4), ("lidar/kitti_000008_front.bin", 4),
     ("lidar/nuscenes_lidar_top.pcd.bin", 5), ("indoor/scannet_scene0000_00.bin", 6)],
)  # fmt: skip
def test_real_files_open_cropped_thinned_and_moved(data, tmp_path, rng, name, width):
    whole = np.fromfile(data / name, "<f4").reshape(-1, width)
    moved = whole + np.array([300, -80, 5, 0, 0, 0], "<f4")[:width]
    ahead = whole[whole[:, 0] > np.median(whole[:, 0])]
    for table in (
        moved,
        ahead,
        whole[::10],
        whole[:2400],
        whole[:30_000],
        whole[:26_000],
        rng.permutation(whole)[:1200],
    ):
        table.tofile(tmp_path / "a.bin")
        assert_array_equal(read_cloud(tmp_path / "a.bin").points, table[:, :3])


def test_open3d_takes_what_was_read_and_its_normals_without_a_copy(o3d, ef, scan, tmp_path):
    np.column_stack([scan, np.full(len(scan), 0.5)]).astype("<f4").tofile(tmp_path / "scan.bin")
    cloud = read_cloud(tmp_path / "scan.bin", columns=4)
    for values in (cloud.points, ef.normals(cloud, k=10).normals):
        assert_array_equal(o3d.core.Tensor.from_numpy(values).numpy(), values)
