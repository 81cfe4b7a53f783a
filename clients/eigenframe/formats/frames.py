"""Sequences of clouds: a bag, a folder of scans, the scans of an E57 file, or a single file."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from eigenframe.contract import Cloud, FileError
from eigenframe.formats.clouds import (
    BAG_SUFFIXES,
    DEPTH_SUFFIXES,
    MESH_READERS,
    READERS,
    TEXT_SUFFIXES,
    read_file,
)
from eigenframe.formats.files import blaming, natural_order
from eigenframe.formats.reading import Reading

_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A frame that is not decoded yet, so a bad one stops no other."""

    path: Path
    position: int | None
    """Its place in a file of several frames."""
    load: Callable[[], Cloud]
    time: int | None = None
    """When a bag recorded it, in nanoseconds."""

    @property
    def name(self) -> str:
        return str(self.path) if self.position is None else f"{self.path}, frame {self.position}"


class Recording(NamedTuple):
    length: int
    entries: Callable[[], Iterator[Entry]]
    files: list[Path]

    def every_file(self) -> list[Path]:
        """With those inside a ROS 2 bag, which is a folder."""
        return [
            inner for file in self.files for inner in (file.iterdir() if file.is_dir() else [file])
        ]


def read_cloud(path: str | PathLike[str], **options: Any) -> Cloud:
    """Every record of a file that holds one cloud.

    Args:
        path: The name's ending picks the format.
        options: What the file does not say itself.
            columns: The number of values a point in a `.bin`, or where x, y and z are in a text
                file, as "2,3,4".
            dtype: "float32" or "float64", for a `.bin`.
            encoding: Of a text file.
            topic: One of a bag's topics of clouds, laser scans or depth images.
            camera_info: The topic that has the calibration of a bag's depth images.
            sensor_frame: The sensor's frame in a bag's TF, which gives each cloud's viewpoint.
            intrinsics: Of the camera that took a depth image: fx, fy, cx and cy, or the matrix.
            depth_scale: The length that its value of 1 stands for. By default 0.001.
            lengths: x and y are lengths, though they seem to be degrees.
            keep_zeros: Repeated (0, 0, 0) are real points.
            keep_withheld: Points marked as withheld are used.
            keep: Only points that meet these conditions are used, as "classification=2,6".

    Returns:
        A `Cloud` with (N, 3) points in the file's own unit, order and precision.
    """
    path = Path(path)
    reading = Reading(**options)
    if not is_sequence(path):
        return read_file(path, reading)
    recording = open_recording(path, reading)
    if recording.length != 1:
        raise FileError(
            f"{path}: this holds {recording.length} frames, not one; read them with read_frames"
        )
    return next(recording.entries()).load()


def read_frames(path: str | PathLike[str], **options: Any) -> Iterator[Cloud]:
    """The clouds of a bag, a folder or an E57 file, one at a time. Any other file gives one.

    A damaged frame raises, and the next one can still be asked for.

    Args:
        path: A ROS bag, an MCAP file, a folder of scans, or any file that `read_cloud` takes.
        options: Those of `read_cloud`.

    Returns:
        A `Cloud` for each frame, in order.
    """
    recording = open_recording(Path(path), Reading(**options))
    return map(lambda entry: entry.load(), recording.entries())  # noqa: C417


def is_sequence(path: Path) -> bool:
    with blaming(path):
        return path.is_dir() or path.suffix.lower() in BAG_SUFFIXES


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file()
    return path.suffix.lower() in BAG_SUFFIXES


def open_recording(path: Path, reading: Reading, *, scans: bool = True) -> Recording:
    """Without `scans`, an E57 file is one cloud."""
    with blaming(path):
        path.stat()
        if is_bag(path):
            return _bag(path, reading)
        if scans and path.suffix.lower() == ".e57" and not path.is_dir():
            return _scans(path, reading)
        files = scan_files(path, reading) if path.is_dir() else [path]
    if files[0].suffix.lower() in BAG_SUFFIXES:
        bags = [open_recording(file, reading) for file in files]
        entries = partial(_chained, bags)
        return Recording(sum(bag.length for bag in bags), entries, files)

    def load(file: Path, index: int) -> Cloud:
        cloud = read_file(file, reading)
        return replace(cloud, sequence=index) if index else cloud

    listed = [Entry(file, None, partial(load, file, index)) for index, file in enumerate(files)]
    return Recording(len(files), partial(iter, listed), files)


def _chained(recordings: list[Recording]) -> Iterator[Entry]:
    return chain.from_iterable(recording.entries() for recording in recordings)


def scan_files(folder: Path, reading: Reading | None = None) -> list[Path]:
    """Text files beside scans of another kind are their poses, times or calibration.

    Images beside them are pictures, unless there are intrinsics to read them by. Meshes
    beside them are models, and a `.bin` that a glTF file names is its buffer.
    """
    shown = [p for p in folder.iterdir() if not p.name.startswith(".") and not p.is_dir()]
    scenes = b"".join(path.read_bytes() for path in shown if path.suffix.lower() == ".gltf")
    shown = [path for path in shown if not _is_buffer(path, scenes)]
    notes = (".txt", ".csv", ".tsv")
    meshes = tuple(MESH_READERS)
    clouds = [suffix for suffix in READERS if suffix not in (*notes, *meshes, *DEPTH_SUFFIXES)]
    kinds = clouds, BAG_SUFFIXES, meshes, TEXT_SUFFIXES, DEPTH_SUFFIXES
    has_intrinsics = reading is not None and reading.intrinsics is not None
    for suffixes in (DEPTH_SUFFIXES, *kinds) if has_intrinsics else kinds:
        if files := [path for path in shown if path.suffix.lower() in suffixes]:
            if suffixes is clouds and any(path.suffix.lower() in BAG_SUFFIXES for path in shown):
                _log.warning("%s: reading its scans; name a bag in it to read that", folder)
            return sorted(files, key=natural_order)
    raise FileError("the folder holds no cloud files")


def _is_buffer(path: Path, scenes: bytes) -> bool:
    return path.suffix.lower() == ".bin" and os.fsencode(f'"{path.name}"') in scenes


def _bag(path: Path, reading: Reading) -> Recording:
    from eigenframe.formats.bags.sensors import Sensor
    from eigenframe.formats.bags.topics import Bag, Message

    bag = Bag(path)
    sensor = Sensor(bag, reading)

    def load(message: Message, index: int) -> Cloud:
        with blaming(f"{path}, frame {index}"):
            return sensor.cloud(message, index)

    def entries() -> Iterator[Entry]:
        with blaming(path):
            for index, message in enumerate(bag.messages(sensor.topic)):
                yield Entry(path, index, partial(load, message, index), message.time)

    return Recording(sensor.topic.messages, entries, [path])


def _scans(path: Path, reading: Reading) -> Recording:
    from eigenframe.formats import e57

    def load(index: int) -> Cloud:
        with blaming(path):
            return reading.applied_to(replace(e57.read_scan(path, index, reading), sequence=index))

    listed = [Entry(path, index, partial(load, index)) for index in range(e57.scan_count(path))]
    return Recording(len(listed), partial(iter, listed), [path])
