"""Real ROS graphs, with the bridge on ROS's own Python and only the thin client's needs."""

import os
import signal
import socket
import subprocess
from contextlib import ExitStack

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from eigenframe.samples.street import street_scan
from support import ROOT, oracle
from support.servers import free_address, running_server, until

SHARED_MEMORY_ONLY = """<profiles xmlns="http://www.eprosima.com">
<transport_descriptors><transport_descriptor><transport_id>shm</transport_id><type>SHM</type>
<segment_size>67108864</segment_size></transport_descriptor></transport_descriptors>
<participant profile_name="local" is_default_profile="true"><rtps><userTransports>
<transport_id>shm</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
</rtps></participant></profiles>"""


@pytest.fixture
def start(tmp_path):
    with ExitStack() as running:

        def start(*command, **variables):
            roots = os.pathsep.join(str(ROOT / root) for root in ("clients", "protos", "service"))
            env = os.environ | {"PYTHONPATH": roots, "ROS_HOME": str(tmp_path)} | variables
            process = running.enter_context(subprocess.Popen(command, env=env, cwd=tmp_path))
            running.callback(process.kill)
            return process

        yield start


def check_graph(start, python, folder, embedded, **variables):
    points, address = street_scan(), free_address()
    sent = np.c_[points, np.arange(len(points))].astype("<f4")
    np.save(folder / "sent.npy", sent)
    options = ["--topic", "/scan", "-k", "20", "--orient", "consistent", "--server", address]
    bridge = start(python, "-m", "eigenframe.cli", "ros", *options, **variables)
    usable = np.flatnonzero(oracle.usable(sent[:, :3]))
    truth, axes = (
        oracle.fits(sent[usable, :3], 20, rows=slice(0, None, 50)),
        embedded.axes(sent[:, :3]),
    )
    for attempt in range(2):  # The server is killed and started again between the two.
        with running_server(listen=address):
            peer = start(
                python,
                ROOT / "tests/support/ros_peer.py",
                "sent.npy",
                f"{attempt}.npz",
                **variables,
            )
            assert peer.wait(90) == 0
        heard = np.load(folder / f"{attempt}.npz")
        cloud = heard["cloud"]
        assert_array_equal(np.transpose([cloud[n] for n in ("x", "y", "z", "intensity")]), sent)
        normals = np.transpose([cloud[f"normal_{axis}"] for axis in "xyz"])[usable][::50]
        assert oracle.degrees_between(normals, truth.normals)[truth.well_defined].max() < 0.05
        shares = truth.eigenvalues[:, 2] / truth.eigenvalues.sum(axis=1)
        assert_allclose(
            cloud["curvature"][usable][::50][truth.well_defined],
            shares[truth.well_defined],
            atol=1e-4,
        )
        assert_allclose(heard["pose"], [*axes.center, *axes.quaternion], atol=1e-9)
        assert_allclose(heard["extents"], axes.extents)
        assert heard["kinds"].tolist() == [0, 0, 0, 1]  # Three arrows and a cube.
    bridge.send_signal(signal.SIGINT)
    assert bridge.wait(30) == 0


def test_ros1(needs, start, tmp_path, embedded, capfd):
    needs("rosmaster")
    host, port = free_address().split(":")
    variables = {"ROS_IP": host, "ROS_HOSTNAME": host, "ROS_MASTER_URI": f"http://{host}:{port}"}
    start("rosmaster", "--core", "-p", port, **variables)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex((host, int(port))) == 0

    until(listening)
    check_graph(start, "/usr/bin/python3", tmp_path, embedded, ROS_VERSION="1", **variables)
    assert capfd.readouterr().err.count("signs of the normals are a guess") == 1


if ROS2_PYTHON := os.environ.get("EIGENFRAME_TEST_ROS2_PYTHON"):

    def test_ros2(start, tmp_path, embedded):
        """Opt-in: the variable names a Python with rclpy, Fast DDS, numpy, grpcio and protobuf."""
        (profile := tmp_path / "dds.xml").write_text(SHARED_MEMORY_ONLY)
        names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
        variables = dict.fromkeys(names, str(profile)) | {"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}
        variables["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"  # Others add UDP again.
        check_graph(start, ROS2_PYTHON, tmp_path, embedded, ROS_VERSION="2", **variables)
