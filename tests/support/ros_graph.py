"""A real ROS graph on this machine, whose nodes run on ROS's own Python."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack

from support import ROOT
from support.ros_messages import Messages
from support.servers import free_address, until

ROS1_PYTHON = "/usr/bin/python3"
ROS2_PYTHON = os.environ.get("EIGENFRAME_TEST_ROS2_PYTHON")
SHARED_MEMORY_ONLY = """<profiles xmlns="http://www.eprosima.com">
<transport_descriptors><transport_descriptor><transport_id>shm</transport_id><type>SHM</type>
<segment_size>67108864</segment_size></transport_descriptor></transport_descriptors>
<participant profile_name="local" is_default_profile="true"><rtps><userTransports>
<transport_id>shm</transport_id></userTransports><useBuiltinTransports>false</useBuiltinTransports>
</rtps></participant></profiles>"""


class Graph(ExitStack):
    def __init__(self, version, folder):
        super().__init__()
        self.version, self.folder, self.messages = version, folder, Messages(version)
        self.python = ROS1_PYTHON if version == 1 else ROS2_PYTHON
        roots = os.pathsep.join(str(ROOT / root) for root in ("clients", "protos", "service"))
        self.env = os.environ | {"PYTHONPATH": roots, "ROS_HOME": str(folder)}
        self.env["ROS_VERSION"] = str(version)

    def __enter__(self):
        (self._start_master if self.version == 1 else self._confine_dds)()
        return self

    def start(self, *command):
        process = self.enter_context(subprocess.Popen(command, env=self.env, cwd=self.folder))
        self.callback(process.kill)
        return process

    def start_node(self, *flags, remap=(), parameters=()):
        """`remap` and `parameters` are dictionaries, passed as this version of ROS takes them."""
        remaps = [f"{old}:={new}" for old, new in dict(remap).items()]
        separator = "/" if self.version == 1 else "."
        values = [
            f"{name.replace('.', separator)}:={json.dumps(value)}"
            for name, value in dict(parameters).items()
        ]
        if self.version == 1:
            rest = remaps + [f"_{value}" for value in values]
        else:
            rest = ["--ros-args"]
            for option, words in (("-r", remaps), ("-p", values)):
                rest += [each for word in words for each in (option, word)]
        return self.start(self.python, "-m", "eigenframe.cli", "ros", *flags, *rest)

    def start_peer(self, send, hear):
        """`send` is (topic, message), and `hear` has each topic's type."""
        store = self.messages.store
        sent = [
            (topic, m.__msgtype__, self.messages.serialised(m).hex(), definition)
            for topic, m in send
            for definition, _ in [store.generate_msgdef(m.__msgtype__)]
        ]
        (self.folder / "plan.json").write_text(json.dumps({"send": sent, "hear": hear}))
        peer = ROOT / "tests/support/ros_peer.py"
        return self.start(self.python, peer, "plan.json", "heard.json")

    def exchange(self, send, hear):
        """A message from each topic in `hear`."""
        assert self.start_peer(send, hear).wait(90) == 0
        heard = json.loads((self.folder / "heard.json").read_text())
        return [self.messages.decoded(bytes.fromhex(heard[t]), kind) for t, kind in hear.items()]

    def _start_master(self):
        host, port = free_address().split(":")
        self.env |= {"ROS_IP": host, "ROS_HOSTNAME": host}
        self.env["ROS_MASTER_URI"] = f"http://{host}:{port}"
        self.start("rosmaster", "--core", "-p", port)

        def listening():
            with socket.socket() as probe:
                return probe.connect_ex((host, int(port))) == 0

        until(listening)

    def _confine_dds(self):
        (profile := self.folder / "dds.xml").write_text(SHARED_MEMORY_ONLY)
        names = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
        self.env |= dict.fromkeys(names, str(profile))
        self.env["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
        self.env["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SYSTEM_DEFAULT"  # Others add UDP again.
