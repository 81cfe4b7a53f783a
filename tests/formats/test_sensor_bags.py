"""Laser scans, depth images and TF in bags, and the bags that the commands write."""

import json

import cv2
import mcap.reader
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.highlevel import AnyReader
from ruamel.yaml import YAML
from scipy.spatial.transform import Rotation, Slerp

from eigenframe.client import Cloud, FileError, InvalidInput
from eigenframe.formats import read_cloud, read_frames, write_cloud
from eigenframe.formats.ros.transforms import Transforms
from support.bags import write_bag
from support.ros_messages import Messages, columns, records_of, stamp_of
from support.shapes import box_surface

SECOND = 10**9
SHAPE = (48, 64)
K = np.array([[50, 0, 30.5], [0, 52, 22.5], [0, 0, 1]])
P = np.array([[45, 0, 32], [0, 46, 24], [0, 0, 1]])
PIXELS = np.indices(SHAPE)[::-1].reshape(2, -1).T


@pytest.fixture(scope="module", params=[1, 2], ids="ros{}".format)
def make(request):
    return Messages(request.param)


@pytest.fixture
def depths(rng):
    return rng.integers(500, 4000, SHAPE).astype("u2")


def projected(cloud, matrix, distortion=()):
    """Where OpenCV's camera sees each point."""
    zero, lens = np.zeros(3), np.array(distortion, float)
    return cv2.projectPoints(np.float64(cloud.points), zero, zero, 1.0 * matrix, lens)[0][:, 0]


def test_a_scan_is_read_unless_a_cloud_is_beside_it(make, tmp_path, rng):
    scan = ("/scan", make.scan("laser", SECOND, [1, 2, np.inf, 4]))
    picture = ("/colour", make.image("a", SECOND, np.zeros((2, 2), "u1"), "mono8"))
    cloud = read_cloud(make.write_bag(tmp_path / "a", [scan, picture]))
    assert_allclose(cloud.points[[0, 1, 3]], [[1, 0, 0], [0, 2, 0], [0, -4, 0]], atol=1e-6)
    assert (cloud.planar, cloud.frame_id, cloud.stamp) == (True, "laser", SECOND)
    points = ("/points", make.cloud("a", SECOND, rng.random((9, 3))))
    both = make.write_bag(tmp_path / "b", [scan, points])
    assert (len(read_cloud(both)), len(read_cloud(both, topic="scan"))) == (9, 4)
    with pytest.raises(FileError, match="for depth images"):
        read_cloud(both, depth_scale=1)


@pytest.mark.parametrize(
    ("encoding", "kind", "padding", "scale"),
    [("16UC1", "<u2", 0, 1e-3), ("mono16", ">u2", 3, 1e-3), ("32FC1", "<f4", 8, 1)],
)
def test_depth_encodings(make, tmp_path, depths, encoding, kind, padding, scale):
    image = make.image("optical", SECOND, depths.astype(kind), encoding, padding)
    info = make.camera_info("optical", SECOND + 5, SHAPE, K)
    path = make.write_bag(tmp_path / "a", [("/d/image", image), ("/d/camera_info", info)])
    cloud = read_cloud(path, topic="/d/image")
    assert_allclose(cloud.points[:, 2], depths.ravel() * scale, rtol=1e-6)
    assert_allclose(projected(cloud, K), PIXELS, atol=1e-3)
    assert (cloud.height, cloud.frame_id, cloud.stamp) == (48, "optical", SECOND)


@pytest.mark.parametrize(
    "distortion", [(-0.2, 0.05, 0.002, -0.001, 0.01), (5.2, 3.3, 1e-4, 1e-4, 0.17, 5.5, 5.0, 0.9)]
)
def test_a_raw_image_is_undistorted_and_a_rectified_one_is_not(make, tmp_path, depths, distortion):
    image = make.image("a", SECOND, depths)
    info = make.camera_info("a", SECOND, SHAPE, K, P, distortion)
    messages = [("/image_raw", image), ("/image_rect_raw", image), ("/camera_info", info)]
    path = make.write_bag(tmp_path / "a", messages)
    assert_allclose(
        projected(read_cloud(path, topic="image_raw"), K, distortion), PIXELS, atol=0.01
    )
    assert_allclose(projected(read_cloud(path, topic="image_rect_raw"), P), PIXELS, atol=1e-3)


def test_each_image_gets_the_calibration_of_its_time(make, tmp_path, depths):
    cropped = {"binning": 2, "roi": (10, 6, 96, 128)}
    infos = [
        make.camera_info("a", SECOND, SHAPE, K),
        make.camera_info("a", 2 * SECOND, (200, 300), K, **cropped),
        make.camera_info("a", 3 * SECOND, (200, 300), K),
        make.camera_info("a", 4 * SECOND, SHAPE, 0 * K),
        make.camera_info("a", 5 * SECOND, SHAPE, K, model="equidistant"),
    ]
    images = [("/d/image_raw", make.image("a", stamp_of(info), depths)) for info in infos]
    frames = read_frames(make.write_bag(tmp_path / "a", images + [("/info", i) for i in infos]))
    assert_allclose(projected(next(frames), K), PIXELS, atol=1e-3)
    assert_allclose(projected(next(frames), K), 2 * PIXELS + (10, 6), atol=1e-3)
    for complaint in ("64 by 48, but its CameraInfo", "not calibrated", "'equidistant'"):
        with pytest.raises(FileError, match=complaint):
            next(frames)


def test_images_ask_for_a_calibration_that_is_not_plainly_theirs(make, tmp_path, depths):
    info = make.camera_info("colour", SECOND, SHAPE, K)
    image = make.image("depth", SECOND, depths)
    path = make.write_bag(tmp_path / "a", [("/d/image", image), ("/c/camera_info", info)])
    with pytest.raises(FileError, match=r"'/c/camera_info'.*--camera-info.*--intrinsics"):
        read_cloud(path)
    assert_allclose(projected(read_cloud(path, camera_info="c/camera_info"), K), PIXELS, atol=1e-3)
    cloud = read_cloud(path, intrinsics=P, depth_scale=2)
    assert_allclose(projected(cloud, P), PIXELS, atol=1e-3)
    assert_array_equal(cloud.points[:, 2], 2 * depths.ravel())


def test_tf_agrees_with_scipy_on_random_trees(make, rng):
    for _ in range(10):
        transforms, in_root, stamp = Transforms(), [np.eye(4)], int(rng.integers(SECOND))
        for child in range(1, 8):
            parent, is_static = rng.integers(child), rng.random() < 0.3
            shifts, turns = rng.normal(size=(2, 3)), Rotation.from_quat(rng.normal(size=(2, 4)))
            for end in [0] if is_static else rng.permutation(2):
                pose = shifts[end], turns[end].as_quat()
                message = make.tf(f"/{parent}", f"{child}", int(end) * SECOND, *pose)
                transforms.add(message, is_static=is_static)
            share, link = 0 if is_static else stamp / SECOND, np.eye(4)
            link[:3, :3] = Slerp([0, 1], turns)(share).as_matrix()
            link[:3, 3] = (1 - share) * shifts[0] + share * shifts[1]
            in_root.append(in_root[parent] @ link)
        for sensor, frame in rng.integers(8, size=(10, 2)):
            cloud = Cloud(np.ones((1, 3)), frame_id=f"{frame}", stamp=stamp)
            expected = np.linalg.solve(in_root[frame], in_root[sensor])[:3, 3]
            assert_allclose(transforms.seen_from(f"{sensor}", cloud).viewpoint, expected, atol=1e-9)


def test_live_tf_forgets_old_poses_and_follows_a_clock_that_starts_again(make):
    transforms = Transforms(memory=10 * SECOND)

    def x_at(second):
        cloud = Cloud(np.ones((1, 3)), frame_id="map", stamp=second * SECOND)
        return transforms.seen_from("base", cloud).viewpoint[0]

    for seconds, kept, lost in (((100, 120, 122), 121, 110), ((2, 4), 3, 50)):
        for second in seconds:
            transforms.add(make.tf("map", "base", second * SECOND, (second, 0, 0)), is_static=False)
        assert x_at(kept) == kept
        with pytest.raises(InvalidInput, match=f"the cloud's stamp is {lost}"):
            x_at(lost)


@pytest.fixture
def drive(make, tmp_path, rng):
    """A room in the map's frame, seen three times from a robot that crosses it."""
    room = np.float32(box_surface(rng, 900, (8, 6, 3)) + np.array([20, 0, 0]))
    ring = np.arange(900, dtype="u2")
    messages = [("/tf_static", make.tf("base", "lidar", 1, (0, 0, 0.5)))]
    for second in (1, 2, 3):
        messages.append(("/points", make.cloud("map", second * SECOND + 3, room, ring=ring)))
    for second in (0, 4):
        messages.append(("/tf", make.tf("map", "base", second * SECOND + 3, (18 + second, 0, 0))))
    return make.write_bag(tmp_path / "drive", messages), room


def test_commands_find_the_sensor_in_a_bags_tf(run, drive):
    path, _ = drive
    printed = run("localizability", path, "--json", "--sensor-frame", "lidar").out
    pivots = [json.loads(line)["pivot"] for line in printed.splitlines()]
    assert_allclose(pivots, [[x, 0, 0.5] for x in (19, 20, 21)])
    complaint = run("axes", path, "--sensor-frame", "laser", status=1).err
    assert "it has 'base', 'lidar', 'map'" in complaint


def read_by_rosbags(path):
    """By topic, as (time, message). The types come from the file's own definitions."""
    topics = {}
    with AnyReader([path]) as bag:
        for connection, time, data in bag.messages():
            message = bag.deserialize(data, connection.msgtype)
            topics.setdefault(connection.topic, []).append((time, message))
    return topics


def test_a_written_bag_keeps_stamps_frames_fields_and_tf(run, drive, tmp_path, embedded):
    path, room = drive
    run("normals", path, "-o", "out.mcap", "-k", 9, "--sensor-frame", "lidar")
    topics = read_by_rosbags(tmp_path / "out.mcap")
    for second, (time, cloud) in zip((1, 2, 3), topics["/eigenframe/normals"], strict=True):
        assert (cloud.header.frame_id, stamp_of(cloud)) == ("map", second * SECOND + 3)
        assert time == stamp_of(cloud) + 7
        records = records_of(cloud)
        assert_array_equal(columns(records, *"xyz", "ring"), np.c_[room, np.arange(900)])
        assert all(f.offset % records[f.name].itemsize == 0 for f in cloud.fields)
        expected = embedded.normals(room, k=9, viewpoint=(18 + second, 0, 0.5)).normals
        assert_array_equal(columns(records, "normal_x", "normal_y", "normal_z"), expected)
    assert [m.transforms[0].transform.translation.x for _, m in topics["/tf"]] == [18, 22]
    with (tmp_path / "out.mcap").open("rb") as file:
        reader = mcap.reader.make_reader(file, validate_crcs=True)
        qos = {c.topic: c.metadata["offered_qos_profiles"] for _, c, _ in reader.iter_messages()}
    assert YAML(typ="safe").load(qos["/tf_static"])[0]["durability"] == 1  # Transient-local.

    run("voxels", "out.mcap", "-o", "voxels.mcap", "--frame", 2)
    voxels = read_cloud(tmp_path / "voxels.mcap", topic="/eigenframe/voxels")
    assert (voxels.stamp, voxels.points.dtype) == (3 * SECOND + 3, np.float32)
    assert_allclose(voxels.viewpoints_of(), [[21, 0, 0.5]] * len(voxels))


def test_a_survey_file_keeps_its_digits_and_colours_in_a_bag(run, tmp_path, rng):
    points = rng.random((50, 3)) + np.array([5e5, 4e6, 0])
    colours = {name: np.full(50, 200, "u1") for name in ("red", "green", "blue")}
    write_cloud(tmp_path / "a.npy", Cloud(points, {**colours, "id": np.arange(50)}))
    run("normals", "a.npy", "-o", "a.mcap", "-k", 9)
    ((_, cloud),) = read_by_rosbags(tmp_path / "a.mcap")["/eigenframe/normals"]
    records = records_of(cloud)
    assert_array_equal(columns(records, *"xyz", "id"), np.c_[points, np.arange(50)])
    assert_array_equal(records["rgb"].view("u4"), 0xC8C8C8)
    write_cloud(tmp_path / "feet.npy", Cloud(points, z_scale=0.3048))
    assert "another unit" in run("normals", "feet.npy", "-o", "b.mcap", "-k", 9, status=1).err


def test_a_bag_is_written_whole_or_not_at_all(run, tmp_path, rng):
    points = rng.random((50, 3))
    write_bag(tmp_path / "some.bag", {"/top": [points, None, points]})
    write_bag(tmp_path / "none.bag", {"/top": [None]})
    assert "frame 1" in run("voxels", "some.bag", "-o", "a.mcap", status=1).err
    assert [cloud.stamp // SECOND for cloud in read_frames(tmp_path / "a.mcap")] == [100, 102]
    before = (tmp_path / "a.mcap").read_bytes()
    assert "no frame to write" in run("voxels", "none.bag", "-o", "a.mcap", status=1).err
    assert "is an input" in run("voxels", "a.mcap", "-o", "./a.mcap", status=1).err
    assert (tmp_path / "a.mcap").read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 3
