"""Bags, MCAP, E57 and folders of scans, as frames and through the commands."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from eigenframe.client import FileError
from eigenframe.formats import read_cloud, read_frames, write_cloud
from servers import EIGENFRAME
from shapes import turning_box

KIND = "sensor_msgs/msg/PointCloud2"


def write_bag(path, topics, storage="SQLITE3"):
    """ROS 1 if the name ends in .bag. A frame is an array, or None for a damaged message."""
    old = path.suffix == ".bag"
    store = get_typestore(Stores.ROS1_NOETIC if old else Stores.ROS2_HUMBLE)
    types = store.types
    fields = [types["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate("xyz")]
    plugin = rosbag2.StoragePlugin[storage]
    with (
        rosbag1.Writer(path)
        if old
        else rosbag2.Writer(path, version=9, storage_plugin=plugin) as bag
    ):
        for topic, frames in topics.items():
            connection = bag.add_connection(topic, KIND, typestore=store)
            for index, points in enumerate(frames):
                stamp = types["builtin_interfaces/msg/Time"](100 + index, 5)
                header = types["std_msgs/msg/Header"](*[index] * old, stamp, "lidar")
                data = np.asarray([] if points is None else points, "<f4").ravel().view(np.uint8)
                count = 9 if points is None else len(points)
                message = types[KIND](header, 1, count, fields, False, 12, 12 * count, data, True)
                serialize = store.serialize_ros1 if old else store.serialize_cdr
                bag.write(connection, 10**9 * (100 + index), serialize(message, KIND))
    return path


@pytest.fixture
def frames(rng):
    return [points.astype("f4") for points in turning_box(rng, 12, 25)]


@pytest.mark.parametrize(
    ("name", "storage", "inner"),
    [("a.bag", "SQLITE3", ""), ("a", "SQLITE3", ""), ("a", "SQLITE3", "a.db3"),
     ("a", "MCAP", ""), ("a", "MCAP", "a.mcap")],
)  # fmt: skip
def test_each_kind_of_bag(tmp_path, frames, name, storage, inner):
    path = write_bag(tmp_path / name, {"/top": frames, "/rear": frames[:1]}, storage) / inner
    with pytest.raises(FileError, match=r"--topic.*'/rear' \(1 frames\), '/top' \(12 frames\)"):
        read_frames(path)
    for index, (cloud, points) in enumerate(
        zip(read_frames(path, topic="top"), frames, strict=True)
    ):
        assert_array_equal(cloud.points, points, strict=True)
        assert (cloud.frame_id, cloud.sequence) == ("lidar", index)
        assert cloud.stamp == (100 + index) * 10**9 + 5
    assert len(read_cloud(path, topic="/rear")) == len(frames[0])
    with pytest.raises(FileError, match="12 frames"):
        read_cloud(path, topic="/top")


def test_a_truncated_bag_is_named(tmp_path, frames):
    path = write_bag(tmp_path / "a.bag", {"/top": frames})
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(FileError, match=r"a\.bag.*truncated"):
        list(read_frames(path))


def test_a_folder_is_in_natural_order_without_its_notes(tmp_path, frames):
    for index, points in enumerate(frames):
        write_cloud(tmp_path / f"scan{index}.pcd", points)
    (tmp_path / "times.txt").write_text("0.1\n0.2\n")
    assert_array_equal([cloud.points for cloud in read_frames(tmp_path)], frames)


def test_e57_scans_are_placed_by_their_poses(tmp_path, rng):
    pye57 = pytest.importorskip("pye57")
    points = rng.integers(99, size=(50, 3)) / 4
    columns = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), points.T.copy(), strict=True))
    with pye57.E57(str(tmp_path / "a.e57"), "w") as file:
        file.write_scan_raw(columns)
        file.write_scan_raw(columns, rotation=np.array([0.0, 0, 0, 1]), translation=np.ones(3))
    first, second = read_frames(tmp_path / "a.e57")
    assert_allclose(first.points, points)
    assert_allclose(second.points, points * (-1, -1, 1) + 1, atol=1e-12)
    assert_allclose(second.viewpoint, 1)
    assert len(read_cloud(tmp_path / "a.e57")) == 100


def test_axes_of_a_bag_turn_smoothly_past_a_damaged_frame(cli, tmp_path, frames):
    write_bag(tmp_path / "a.bag", {"/top": [*frames[:5], None, *frames[5:]]})
    done = cli("axes", "a.bag", "--json", status=1)
    assert "a.bag, frame 5" in done.stderr
    found = [json.loads(line) for line in done.stdout.splitlines()]
    assert [result["frame"] for result in found] == [*range(5), *range(6, 13)]
    rotations = np.array([result["rotation"] for result in found])
    assert (rotations[1:] * rotations[:-1]).sum(axis=1).min() > 0.85


def test_normals_of_a_bag_and_of_a_folder(cli, tmp_path, frames, embedded):
    write_bag(tmp_path / "a.bag", {"/top": frames})
    assert "give -o a folder" in cli("normals", "a.bag", "-o", "a.pcd", status=1).stderr
    cli("normals", "a.bag", "-o", "first", "-k", 10)
    assert "input" in cli("normals", "first", "-o", "first", status=1).stderr
    cli("normals", "first", "-o", "second", "-k", 20, "--format", "ply")
    for cloud, points in zip(read_frames(tmp_path / "second"), frames, strict=True):
        assert_array_equal(cloud.fields["normal_x"], embedded.normals(points, k=20).normals[:, 0])


def test_a_terminal_shows_progress(tmp_path, frames):
    path, (screen, terminal) = write_bag(tmp_path / "a.bag", {"/top": frames}), pty.openpty()
    command = ["sh", "-c", 'stty cols 90 rows 20 <&2; exec "$@"', "-", *EIGENFRAME, "axes", path]
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    assert b"12/12" in os.read(screen, 1 << 16)
    os.close(screen), os.close(terminal)
