"""One cloud in one file. The name's ending picks the format, whose library loads only then."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from eigenframe.contract import Cloud, FileError, as_cloud
from eigenframe.formats.files import blaming, check_output, written_whole

TEXT_SUFFIXES = (".xyz", ".pts", ".csv", ".txt", ".tsv", ".asc", ".xyzn", ".xyzrgb")
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
PART_READERS = {
    ".pcd": "pcd:read_pcd",
    ".ply": "ply:read_ply",
    ".las": "las:read_las",
    ".laz": "las:read_las",
}
"""The formats that can be read and written a part at a time."""
READERS = {
    **PART_READERS,
    ".e57": "e57:read_e57",
    ".bin": "headerless:read_bin",
    ".npy": "npy:read_npy",
    ".cdr": "bags:read_cdr",
    **dict.fromkeys(TEXT_SUFFIXES, "text:read_text"),
}
WRITERS = {
    ".pcd": "pcd:write_pcd",
    ".ply": "ply:write_ply",
    ".las": "las_writer:write_las",
    ".laz": "las_writer:write_las",
    ".csv": "text:write_csv",
    ".npy": "npy:write_npy",
}


def read_file(path: Path, columns: int | str | None = None) -> Cloud:
    (cloud,) = read_parts(path, None, columns)
    return cloud


def read_parts(path: Path, most: int | None, columns: int | str | None = None) -> Iterator[Cloud]:
    """The cloud in parts of at most `most` points where its encoding allows, or else as one."""
    suffix = path.suffix.lower()
    with blaming(path):
        if suffix not in READERS:
            path.stat()
            known = ", ".join([*READERS, *BAG_SUFFIXES])
            raise FileError(f"cannot read this kind of file; use one of {known}")
        options = _options(suffix, columns)
        with path.open("rb") as file:
            if not file.peek(1):
                raise FileError("the file is empty")
            reader = _function(READERS[suffix])
            yield from reader(file, most) if suffix in PART_READERS else [reader(file, *options)]


def write_cloud(path: str | PathLike[str], cloud: Any) -> None:
    """Write PLY, PCD, LAS, LAZ, CSV or `.npy`, with every field, whole or not at all."""
    cloud = as_cloud(cloud)
    write_parts(Path(path), [cloud], len(cloud))


def write_parts(
    path: Path, parts: Iterable[Cloud], count: int, staging: Path | None = None
) -> None:
    check_cloud_output(path)
    with written_whole(path, staging) as file:
        _function(WRITERS[path.suffix.lower()])(file, parts, count)


def check_cloud_output(path: Path, *inputs: Path | None) -> None:
    check_output(path, *inputs, suffixes=WRITERS)


def _options(suffix: str, columns: int | str | None) -> tuple[Any, ...]:
    if columns is None:
        return ()
    if suffix in TEXT_SUFFIXES:
        return (str(columns),)
    if suffix != ".bin":
        raise FileError("the columns option is for headerless .bin files and text only")
    if not str(columns).isdecimal():
        raise FileError(f"columns must be the number of values a point, got {columns!r}")
    return (int(columns),)


def _function(name: str) -> Any:
    return resolve_name(f"{__package__}.{name}")
