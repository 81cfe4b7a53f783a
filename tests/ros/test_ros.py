"""The node in real ROS graphs, on ROS's own Python with only the thin client's needs.

ROS 2 is opt-in, as docs/ros.md tells.
"""

import json
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from eigenframe.samples.street import street_scan
from support import oracle
from support.ros_graph import ROS2_PYTHON, Graph
from support.ros_messages import columns, records_of, stamp_of
from support.servers import free_address, running_server, until
from support.shapes import box_surface

CLOUD, MARKERS = "sensor_msgs/PointCloud2", "visualization_msgs/MarkerArray"
NORMALS = {"/eigenframe/normals": CLOUD}
NORMAL = ("normal_x", "normal_y", "normal_z")
STAMP = 1_700_000_000_123_456_789
ARROW, CUBE, DELETE_ALL = 0, 1, 3


@pytest.fixture(params=[1, 2] if ROS2_PYTHON else [1], ids="ros{}".format)
def graph(request, needs, tmp_path):
    if request.param == 1:
        needs("rosmaster")
    with Graph(request.param, tmp_path) as graph:
        yield graph


def numbers(message, names="xyz"):
    return [getattr(message, name) for name in names]


def pose_numbers(pose):
    return [*numbers(pose.position), *numbers(pose.orientation, "xyzw")]


def said(capfd, words):
    """What has been written to standard error, once it has these words."""
    parts = []
    until(lambda: parts.append(capfd.readouterr().err) or words in "".join(parts))
    return "".join(parts)


def test_the_defaults_across_a_restart_of_the_server(graph, embedded, capfd):
    points, address = street_scan().astype("f4"), free_address()
    intensity = np.arange(len(points), dtype="f4")
    flags = ["--topic", "/scan", "-k", "20", "--orient", "consistent", "--server", address]
    node = graph.start_node(*flags)
    usable = np.flatnonzero(oracle.usable(points))
    truth, axes = oracle.fits(points[usable], 20, rows=slice(0, None, 50)), embedded.axes(points)
    fitted = embedded.normals(points, k=20, outputs=["uncertainty"])
    hear = NORMALS | {
        "/eigenframe/pose": "geometry_msgs/PoseStamped",
        "/eigenframe/markers": MARKERS,
    }
    for attempt in range(2):
        sent = graph.messages.cloud("lidar", STAMP + attempt, points, intensity=intensity)
        with running_server(listen=address):
            cloud, pose, markers = graph.exchange([("/scan", sent)], hear)
        for message in (cloud, pose, *markers.markers):
            assert (message.header.frame_id, stamp_of(message)) == ("lidar", STAMP + attempt)
        records = records_of(cloud)
        assert_array_equal(columns(records, *"xyz", "intensity"), np.c_[points, intensity])
        sample = records[usable][::50][truth.well_defined]
        true_normals = truth.normals[truth.well_defined]
        assert oracle.degrees_between(columns(sample, *NORMAL), true_normals).max() < 0.05
        shares = truth.eigenvalues[:, 2] / truth.eigenvalues.sum(axis=1)
        assert_allclose(sample["curvature"], shares[truth.well_defined], atol=1e-4)
        assert_array_equal(records["normal_status"], fitted.status)
        assert_array_equal(records["uncertainty"], fitted.uncertainty)
        assert_allclose(pose_numbers(pose.pose), [*axes.center, *axes.quaternion], atol=1e-9)
        assert_allclose(numbers(markers.markers[-1].scale), axes.extents)
        assert [marker.type for marker in markers.markers] == [ARROW] * 3 + [CUBE]
    node.send_signal(signal.SIGINT)
    assert node.wait(30) == 0
    assert capfd.readouterr().err.count("signs of the normals are a guess") == 1


def test_parameters_choose_the_analyses_and_tf_finds_the_sensor(graph, address, embedded, rng):
    """A corridor along x, in the map's frame, whose origin is outside it."""
    middle = np.array([40, 25, 1.0])
    corridor = box_surface(rng, 9000, (30, 3, 2.5))
    points = np.float32(corridor[np.abs(corridor[:, 0]) < 14] + middle)
    labels = np.select([points[:, 0] < 30, points[:, 0] > 50], [7, 12], -1).astype("i4")
    parameters = {
        "server": address,
        "analyses": ["normals", "voxels", "segments", "localizability"],
        "sensor_frame": "lidar",
        "k": 12,
        "voxels.size": 0.5,
        "labels": "object",
        "segments.box": "tight",
        "localizability.outputs": ["contributions"],
    }
    graph.start_node(remap={"points": "/registered", "__ns": "/robot"}, parameters=parameters)
    # Halfway between its two poses, the robot is at the middle and has turned by 90 degrees.
    make, turned = graph.messages, Rotation.from_euler("z", [[60], [120]], degrees=True).as_quat()
    send = [
        ("/registered", make.cloud("map", STAMP, points, object=labels)),
        ("/tf_static", make.tf("base", "lidar", 0, (0.5, 0, 0.25))),
        ("/tf", make.tf("map", "base", STAMP - 10**8, middle - (1, 0, 0), turned[0])),
        ("/tf", make.tf("map", "base", STAMP + 10**8, middle + np.array([1, 0, 0]), turned[1])),
    ]
    sensor = middle + np.array([0, 0.5, 0.25])
    types = {
        "normals": CLOUD,
        "voxels": CLOUD,
        "segments/poses": "geometry_msgs/PoseArray",
        "segments/markers": MARKERS,
        "localizability": "diagnostic_msgs/DiagnosticArray",
        "localizability/information": CLOUD,
        "localizability/markers": MARKERS,
        "localizability/points": CLOUD,
    }
    heard = graph.exchange(send, {f"/robot/eigenframe/{t}": kind for t, kind in types.items()})
    normals, voxels, poses, boxes, diagnosis, information, arrows, shares = heard
    for message in heard:
        for stamped in getattr(message, "markers", [message]):
            assert (stamped.header.frame_id, stamp_of(stamped)) == ("map", STAMP)

    normals = columns(records_of(normals), *NORMAL)
    assert ((normals * (sensor - points)).sum(axis=1) >= 0).all()
    assert_allclose(normals, embedded.normals(points, k=12, viewpoint=sensor).normals, atol=1e-6)

    voxels, expected = records_of(voxels), embedded.voxels(points, 0.5, viewpoint=sensor)
    assert voxels["x"].dtype == np.float32
    assert_allclose(columns(voxels, *"xyz"), expected.means, atol=1e-5)
    assert_allclose(columns(voxels, *NORMAL), expected.normals, atol=1e-6)
    assert_allclose(voxels["covariances"], expected.covariances.reshape(-1, 9))
    assert_array_equal(voxels["count"], expected.count)

    eraser, *boxes = boxes.markers
    expected = embedded.segments(points, labels, box="tight")
    assert (eraser.action, [box.id for box in boxes]) == (DELETE_ALL, [7, 12])
    assert_allclose([numbers(box.scale) for box in boxes], expected.extents)
    for placed in (poses.poses, [box.pose for box in boxes]):
        true_poses = np.c_[expected.center, expected.quaternion]
        assert_allclose([pose_numbers(pose) for pose in placed], true_poses, atol=1e-9)

    (information,), (status,) = records_of(information), diagnosis.status
    expected = embedded.localizability(points, viewpoint=sensor, outputs=["contributions"])
    assert_allclose(columns(information, *"xyz"), sensor)
    assert_allclose(information["information"].reshape(6, 6), expected.information, atol=1e-6)
    assert_allclose(records_of(shares)["contributions"], expected.contributions, atol=1e-9)
    values = {pair.key: json.loads(pair.value) for pair in status.values}
    assert status.level == status.WARN
    assert_allclose(np.abs(values["weak_translations"]), [[1, 0, 0]], atol=0.02)
    _, arrow = arrows.markers
    assert_allclose(numbers(arrow.pose.position), sensor)
    assert_allclose(np.abs(numbers(arrow.points[1])), [2, 0, 0], atol=0.04)


def test_a_laser_scan(graph, address):
    bearings = np.arange(720) * np.pi / 360
    ways = np.c_[np.cos(bearings), np.sin(bearings), np.zeros(720)]
    ranges = 1 / np.max(np.abs(ways[:, :2]) / (3, 2), axis=1)
    ranges[100] = np.inf
    graph.start_node("--server", address, "--analyses", "normals,localizability")
    hear = NORMALS | {"/eigenframe/localizability": "diagnostic_msgs/DiagnosticArray"}
    cloud, diagnosis = graph.exchange([("/points", graph.messages.scan("a", STAMP, ranges))], hear)
    records, hit = records_of(cloud), np.isfinite(ranges)
    assert_allclose(columns(records, *"xyz")[hit], ways[hit] * ranges[hit, None], atol=1e-5)
    assert_array_equal(records["intensity"], np.float32(ranges), strict=True)
    assert_allclose(columns(records[[0, 180]], *NORMAL), [[-1, 0, 0], [0, -1, 0]], atol=1e-3)
    assert (records["normal_status"][100], cloud.is_dense) == (1, False)
    (status,) = diagnosis.status
    values = {pair.key: json.loads(pair.value) for pair in status.values}
    assert (status.level, values["rotation_scores"][1:]) == (status.OK, [None, None])


def test_a_depth_image(graph, address):
    """The plane z = 2 + x / 2."""
    across = (np.arange(64) - 31.5) / 50
    depths = np.tile(2 / (1 - across / 2), (48, 1)).astype("f4")
    camera = [[50, 0, 31.5], [0, 50, 23.5], [0, 0, 1]]
    graph.start_node("--server", address, "--window", "5", remap={"points": "/depth/image"})
    send = [
        ("/depth/image", graph.messages.image("optical", STAMP, depths, "32FC1")),
        ("/depth/camera_info", graph.messages.camera_info("optical", STAMP, (48, 64), camera)),
    ]
    (cloud,) = graph.exchange(send, NORMALS)
    assert (cloud.height, cloud.width, cloud.header.frame_id) == (48, 64, "optical")
    records = records_of(cloud)
    assert_allclose(records["z"], 2 + records["x"] / 2, atol=1e-5)
    assert_allclose(columns(records, *NORMAL), [np.array([1, 0, -2]) / 5**0.5] * 3072, atol=1e-3)


def test_livox(graph, address, embedded, rng):
    points = box_surface(rng, 500, (4, 3, 2)).astype("f4")
    graph.start_node("--server", address, "--topic", "/livox/lidar", "-k", "9")
    (cloud,) = graph.exchange([("/livox/lidar", graph.messages.livox("a", STAMP, points))], NORMALS)
    records = records_of(cloud)
    assert_array_equal(columns(records, *"xyz", "line"), np.c_[points, np.arange(500) % 6])
    assert_array_equal(columns(records, *NORMAL), embedded.normals(points, k=9).normals)
    assert (cloud.header.frame_id, stamp_of(cloud)) == ("a", STAMP)


def test_frames_fail_until_tf_has_the_sensor(graph, address, rng, capfd):
    cloud = ("/points", graph.messages.cloud("base", STAMP, rng.random((50, 3))))
    graph.start_node("--server", address, "--sensor-frame", "lidar", "--wait", "0.05")
    peer = graph.start_peer([cloud], NORMALS)
    said(capfd, "TF does not connect the sensor's frame 'lidar' to the cloud's, 'base'")
    assert peer.poll() is None
    peer.kill()
    graph.exchange(
        [cloud, ("/tf_static", graph.messages.tf("base", "lidar", 0, (0, 0, 9)))], NORMALS
    )
    assert "failing" not in said(capfd, "Answering again")


def test_a_bad_parameter_stops_the_node(graph, capfd):
    assert graph.start_node(parameters={"normals.k": 2}).wait(30) == 1
    assert "eigenframe: k must be an integer of at least 3" in capfd.readouterr().err
