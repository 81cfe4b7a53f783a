"""PointCloud2 messages in ROS 1 bags, ROS 2 bags and MCAP, through rosbags and mcap."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from eigenframe.contract import Cloud, FileError, needs_extra
from eigenframe.formats.files import library_errors

with needs_extra("formats", "Reading a bag"):
    from mcap.reader import make_reader
    from rosbags import rosbag1, rosbag2
    from rosbags.typesys import Stores, get_typestore

_TYPE = "sensor_msgs/msg/PointCloud2"
_TYPE_NAMES = (_TYPE, "sensor_msgs/PointCloud2")


class Message(NamedTuple):
    encoding: str
    """ros1 or cdr."""
    data: bytes


def count_messages(path: Path, topic: str | None) -> tuple[str, int]:
    """The topic to read, and its number of messages."""
    with library_errors(_kind(path)):
        counts = _mcap_topics(path) if _is_mcap(path) else _bag_topics(path)
    listed = ", ".join(f"{name!r} ({count} frames)" for name, count in sorted(counts.items()))
    if not counts:
        raise FileError("no topic holds sensor_msgs/PointCloud2 messages")
    if topic is None:
        used = [name for name, count in counts.items() if count] or list(counts)
        if len(used) > 1:
            raise FileError(f"choose a cloud topic with the topic option (--topic): {listed}")
        return used[0], counts[used[0]]
    for name in (topic, f"/{topic}", topic.removeprefix("/")):
        if name in counts:
            return name, counts[name]
    raise FileError(f"there is no cloud topic {topic!r}; there is {listed}")


def read_messages(path: Path, topic: str) -> Iterator[Message]:
    with library_errors(_kind(path)):
        if _is_mcap(path):
            with path.open("rb") as file:
                for _, channel, message in make_reader(file, validate_crcs=True).iter_messages(
                    [topic]
                ):
                    yield Message(channel.message_encoding, message.data)
            return
        with _bag_reader(path) as bag:
            encoding = "ros1" if isinstance(bag, rosbag1.Reader) else "cdr"
            wanted = [c for c in bag.connections if c.topic == topic and c.msgtype == _TYPE]
            for _, _, data in bag.messages(wanted):
                yield Message(encoding, data)


def decode(message: Message, index: int) -> Cloud:
    """ROS 2 has no sequence numbers, so its frames are given their `index`."""
    with library_errors("PointCloud2 message"):
        if message.encoding == "ros1":
            return Cloud.from_pointcloud2(
                _types(Stores.ROS1_NOETIC).deserialize_ros1(message.data, _TYPE)
            )
        cloud = Cloud.from_pointcloud2(
            _types(Stores.ROS2_HUMBLE).deserialize_cdr(message.data, _TYPE)
        )
        return replace(cloud, sequence=index)


def read_cdr(file: BinaryIO) -> Cloud:
    """One ROS 2 message, as it is sent."""
    return decode(Message("cdr", file.read()), 0)


@cache
def _types(store: Any) -> Any:
    return get_typestore(store)


def _is_mcap(path: Path) -> bool:
    return path.suffix.lower() == ".mcap" and not path.is_dir()


def _kind(path: Path) -> str:
    return "finished MCAP file; `mcap recover` may mend it" if _is_mcap(path) else "ROS bag"


def _bag_reader(path: Path) -> Any:
    is_ros1 = path.suffix.lower() == ".bag" and not path.is_dir()
    return (rosbag1.Reader if is_ros1 else rosbag2.Reader)(path)


def _bag_topics(path: Path) -> Mapping[str, int]:
    counts: dict[str, int] = {}
    with _bag_reader(path) as bag:
        for connection in bag.connections:
            if connection.msgtype == _TYPE:
                counts[connection.topic] = counts.get(connection.topic, 0) + connection.msgcount
    return counts


def _mcap_topics(path: Path) -> Mapping[str, int]:
    counts: dict[str, int] = {}
    with path.open("rb") as file:
        reader = make_reader(file)
        summary = reader.get_summary()
        found: Iterator[tuple[Any, Any, int]]
        if summary and summary.statistics and summary.channels:
            totals = summary.statistics.channel_message_counts
            found = (
                (summary.schemas.get(c.schema_id), c, totals.get(c.id, 0))
                for c in summary.channels.values()
            )
        else:
            found = ((s, c, 1) for s, c, _ in reader.iter_messages(log_time_order=False))
        for schema, channel, count in found:
            if schema and schema.name in _TYPE_NAMES:
                counts[channel.topic] = counts.get(channel.topic, 0) + count
    return counts
