"""Clouds as a ROS 2 bag in one MCAP file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Cloud, FileError, needs_extra
from eigenframe.contract.cloud import NANOSECONDS
from eigenframe.formats import colours
from eigenframe.formats.bags.messages import ros2_types
from eigenframe.formats.bags.sensors import is_static
from eigenframe.formats.bags.topics import Bag, Topic
from eigenframe.formats.clouds import with_viewpoint_fields
from eigenframe.formats.files import blaming
from eigenframe.formats.ros import POINTCLOUD2, TF_MESSAGE
from eigenframe.formats.ros.pointcloud2 import packed

with needs_extra("formats", "Writing a bag"):
    from mcap.writer import Writer

_LAST_SECOND = 2**31 - 1
_MOST_BYTES = 2**32 - 1
_LATCHED = """\
- history: 1
  depth: 1
  reliability: 1
  durability: 1
  deadline: {sec: 0, nsec: 0}
  lifespan: {sec: 0, nsec: 0}
  liveliness: 1
  liveliness_lease_duration: {sec: 0, nsec: 0}
  avoid_ros_namespace_conventions: false"""
"""Reliable and transient-local, as rosbag2 writes it. TF's listeners take no other /tf_static."""


class BagWriter:
    """Writes clouds on one `topic`. The file is a bag only after `finish`."""

    def __init__(self, file: BinaryIO, topic: str) -> None:
        self.clouds = 0
        self._topic = topic
        self._writer = Writer(file)
        self._writer.start(profile="ros2", library="eigenframe")
        self._schemas: dict[str, int] = {}
        self._channels: dict[str, int] = {}

    def copy_transforms(self, source: Path) -> None:
        """Another bag's TF, without which the clouds' frames could not be placed."""
        for topic, time, data in _transforms_in(source):
            channel = self._channel_of(topic.name, TF_MESSAGE, _LATCHED if is_static(topic) else "")
            self._writer.add_message(channel, time, data, time)

    def write(self, cloud: Cloud, name: str, time: int | None) -> None:
        """`name` is for errors. `time` is when it was recorded, or by default its stamp."""
        with blaming(name):
            data = _serialised(cloud)
        time = cloud.stamp if time is None else time
        channel = self._channel_of(self._topic, POINTCLOUD2)
        self._writer.add_message(channel, time, data, time, cloud.sequence % 2**32)
        self.clouds += 1

    def finish(self) -> None:
        if not self.clouds:
            raise FileError("there is no frame to write")
        self._writer.finish()

    def _channel_of(self, topic: str, kind: str, qos: str = "") -> int:
        if kind not in self._schemas:
            definition, _ = ros2_types().generate_msgdef(kind, ros_version=2)
            self._schemas[kind] = self._writer.register_schema(kind, "ros2msg", definition.encode())
        if topic not in self._channels:
            self._channels[topic] = self._writer.register_channel(
                topic, "cdr", self._schemas[kind], {"offered_qos_profiles": qos}
            )
        return self._channels[topic]


def _transforms_in(path: Path) -> Iterator[tuple[Topic, int, bytes]]:
    with blaming(path):
        bag = Bag(path)
        for topic in bag.topics(TF_MESSAGE):
            for message in bag.messages(topic):
                yield topic, message.time, message.as_cdr()


def _serialised(cloud: Cloud) -> bytes:
    seconds, nanoseconds = divmod(cloud.stamp, NANOSECONDS)
    if seconds > _LAST_SECOND:
        raise FileError(f"a ROS 2 stamp ends at {_LAST_SECOND} s, but this one is {seconds} s")
    if cloud.z_scale != 1:
        raise FileError("z has another unit than x and y, which a PointCloud2 cannot say")
    if cloud.viewpoint is not None and cloud.viewpoint.any():  # Only fields can hold it.
        cloud = replace(cloud, viewpoint=cloud.viewpoints_of(), scan_sizes=None)
    cloud = with_viewpoint_fields(cloud)
    points = packed(replace(cloud, fields=colours.packed(colours.in_8_bits(cloud.fields))))
    if points.records.size > _MOST_BYTES:
        raise FileError("a PointCloud2 holds at most 4 GiB; write this cloud in another format")
    store = ros2_types()
    stamp = store.types["builtin_interfaces/msg/Time"](seconds, nanoseconds)
    message = store.types[POINTCLOUD2](
        header=store.types["std_msgs/msg/Header"](stamp, cloud.frame_id),
        **points.keywords(store.types["sensor_msgs/msg/PointField"], np.asarray),
    )
    return bytes(store.serialize_cdr(message, POINTCLOUD2))
