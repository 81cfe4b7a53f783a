"""The files that hold a recording's messages. Each kind lists its topics and reads one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags import rosbag1, rosbag2
from ruamel.yaml import YAML

from eigenframe.formats import unpacking
from eigenframe.formats.bags.mcap_file import McapFile
from eigenframe.formats.bags.messages import Message, Topic

METADATA = "metadata.yaml"
_SIGNATURES = {b"BZh": "bz2", b"\x04\x22\x4d\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}


class _RosbagsFile:
    def __init__(self, reader: Any, encoding: str) -> None:
        self._reader = reader
        self._encoding = encoding

    def topics(self) -> list[Topic]:
        return [Topic(c.topic, c.msgtype, c.msgcount) for c in self._reader.connections]

    def messages(self, topic: Topic) -> Iterator[Message]:
        wanted = [c for c in self._reader.connections if (c.topic, c.msgtype) == topic[:2]]
        for _, time, data in self._reader.messages(wanted) if wanted else ():
            yield Message(topic.type, self._encoding, data, time)


def storage_files(path: Path) -> list[Path]:
    """A ROS 2 bag is a folder, whose metadata lists its files in order."""
    if not path.is_dir():
        return [path]
    metadata = YAML(typ="safe").load(path / METADATA)["rosbag2_bagfile_information"]
    return [path / Path(name).name for name in metadata["relative_file_paths"]]


@contextmanager
def opened(path: Path) -> Iterator[_RosbagsFile | McapFile]:
    suffix = path.suffix.lower()
    if suffix == ".zstd":  # ROS 2 can compress whole files, in which no reader can seek.
        with TemporaryDirectory() as folder:
            plain = Path(folder, path.stem)
            with path.open("rb") as source, plain.open("wb") as target:
                unpacking.unpack_into(target, unpacking.opened(source, "zstd"), path.stat().st_size)
            with opened(plain) as storage:
                yield storage
    elif suffix == ".mcap":
        with path.open("rb") as file:
            yield McapFile(file)
    elif suffix == ".bag":
        with rosbag1.Reader(path) as reader:
            for place, chunk in reader.chunks.items():  # rosbags would unpack one of any size.
                reader.chunks[place] = chunk._replace(decompressor=unpacked)
            yield _RosbagsFile(reader, "ros1")
    else:
        with rosbag2.Reader(path) as reader:
            yield _RosbagsFile(reader, "cdr")


def unpacked(data: bytes) -> bytes:
    """A ROS 1 chunk or a ROS 2 message. Uncompressed, neither starts with such a signature."""
    for signature, compression in _SIGNATURES.items():
        if data[: len(signature)] == signature:
            return unpacking.unpacked(data, compression)
    return data
