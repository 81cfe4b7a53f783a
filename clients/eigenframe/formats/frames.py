"""Sequences of clouds: a bag, a folder of scans, the scans of an E57 file, or a single file."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from eigenframe.contract import Cloud, FileError
from eigenframe.formats.clouds import BAG_SUFFIXES, READERS, TEXT_SUFFIXES, read_file
from eigenframe.formats.files import blaming, natural_order

_log = logging.getLogger(__name__)


class Entry(NamedTuple):
    """A frame that is not decoded yet, so a bad one stops no other."""

    path: Path
    position: int | None
    """Its place in a file of several frames."""
    load: Callable[[], Cloud]

    @property
    def name(self) -> str:
        return str(self.path) if self.position is None else f"{self.path}, frame {self.position}"


class Recording(NamedTuple):
    length: int
    entries: Callable[[], Iterator[Entry]]
    files: list[Path]


def read_cloud(
    path: str | PathLike[str], *, columns: int | str | None = None, topic: str | None = None
) -> Cloud:
    """Every record of a file that holds one cloud.

    `columns` is the number of float32 values a point in a `.bin`, or where x, y and z are in a
    text file, as "2,3,4". By default the file tells.
    """
    path = Path(path)
    if not is_sequence(path):
        return read_file(path, columns)
    recording = open_recording(path, topic=topic, columns=columns)
    if recording.length != 1:
        raise FileError(
            f"{path}: this holds {recording.length} frames, not one; read them with read_frames"
        )
    return next(recording.entries()).load()


def read_frames(
    path: str | PathLike[str], *, topic: str | None = None, columns: int | str | None = None
) -> Iterator[Cloud]:
    """The clouds of a bag, a folder or an E57 file, one at a time. Any other file gives one.

    `topic` chooses among a bag's cloud topics. A damaged frame raises, and the next one can
    still be asked for.
    """
    recording = open_recording(Path(path), topic=topic, columns=columns)
    return map(lambda entry: entry.load(), recording.entries())  # noqa: C417


def is_sequence(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in BAG_SUFFIXES


def open_recording(
    path: Path, *, topic: str | None = None, columns: int | str | None = None, scans: bool = True
) -> Recording:
    """Without `scans`, an E57 file is one cloud."""
    with blaming(path):
        path.stat()
        is_bag = (path / "metadata.yaml").is_file() if path.is_dir() else is_sequence(path)
        if is_bag:
            return _bag(path, topic)
        if scans and path.suffix.lower() == ".e57" and not path.is_dir():
            return _scans(path)
        files = scan_files(path) if path.is_dir() else [path]
    if files[0].suffix.lower() in BAG_SUFFIXES:
        bags = [open_recording(file, topic=topic) for file in files]
        entries = partial(_chained, bags)
        return Recording(sum(bag.length for bag in bags), entries, files)

    def load(file: Path, index: int) -> Cloud:
        cloud = read_file(file, columns)
        return replace(cloud, sequence=index) if index else cloud

    listed = [Entry(file, None, partial(load, file, index)) for index, file in enumerate(files)]
    return Recording(len(files), partial(iter, listed), files)


def _chained(recordings: list[Recording]) -> Iterator[Entry]:
    return chain.from_iterable(recording.entries() for recording in recordings)


def scan_files(folder: Path) -> list[Path]:
    """Text files beside scans of another kind are their poses, times or calibration."""
    shown = [p for p in folder.iterdir() if not p.name.startswith(".") and not p.is_dir()]
    notes = (".txt", ".csv", ".tsv")
    clouds = [suffix for suffix in READERS if suffix not in notes]
    for suffixes in (clouds, BAG_SUFFIXES, TEXT_SUFFIXES):
        if files := [path for path in shown if path.suffix.lower() in suffixes]:
            if suffixes is clouds and any(path.suffix.lower() in BAG_SUFFIXES for path in shown):
                _log.warning("%s: reading its scans; name a bag in it to read that", folder)
            return sorted(files, key=natural_order)
    raise FileError("the folder holds no cloud files")


def _bag(path: Path, topic: str | None) -> Recording:
    from eigenframe.formats import bags

    chosen, length = bags.count_messages(path, topic)

    def load(message: bags.Message, index: int) -> Cloud:
        with blaming(f"{path}, frame {index}"):
            return bags.decode(message, index)

    def entries() -> Iterator[Entry]:
        with blaming(path):
            for index, message in enumerate(bags.read_messages(path, chosen)):
                yield Entry(path, index, partial(load, message, index))

    return Recording(length, entries, [path])


def _scans(path: Path) -> Recording:
    from eigenframe.formats import e57

    def load(index: int) -> Cloud:
        with blaming(path):
            return replace(e57.read_scan(path, index), sequence=index)

    listed = [Entry(path, index, partial(load, index)) for index in range(e57.scan_count(path))]
    return Recording(len(listed), partial(iter, listed), [path])
