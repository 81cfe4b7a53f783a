"""One cloud in one file. The name's ending picks the format, whose library loads only then."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, BinaryIO

from eigenframe.contract import Cloud, FileError, as_cloud
from eigenframe.contract.viewpoints import VIEWPOINT_FIELDS, viewpoint_fields, viewpoints_among
from eigenframe.formats import colours, sidecars
from eigenframe.formats.files import blaming
from eigenframe.formats.outputs import check_output, written_whole
from eigenframe.formats.reading import Reading

TEXT_SUFFIXES = (".xyz", ".pts", ".csv", ".txt", ".tsv", ".asc", ".xyzn", ".xyzrgb")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff")
MESH_READERS = {
    ".obj": "meshes:read_obj",
    ".stl": "meshes:read_stl",
    ".off": "meshes:read_off",
    ".gltf": "meshes:read_gltf",
    ".glb": "meshes:read_gltf",
}
BAG_SUFFIXES = (".bag", ".mcap", ".db3")
PART_READERS = {
    ".pcd": "pcd:read_pcd",
    ".ply": "ply:read_ply",
    ".las": "las.reader:read_las",
    ".laz": "las.reader:read_las",
}
"""The formats that can be read and written a part at a time."""
READERS = {
    **PART_READERS,
    ".e57": "e57:read_e57",
    ".ptx": "ptx:read_ptx",
    **MESH_READERS,
    ".bin": "headerless:read_bin",
    ".npy": "npy:read_npy",
    ".cdr": "bags.messages:read_cdr",
    **dict.fromkeys(TEXT_SUFFIXES, "text:read_text"),
    **dict.fromkeys(DEPTH_SUFFIXES, "depth:read_depth"),
}
WRITERS = {
    ".pcd": "pcd:write_pcd",
    ".ply": "ply:write_ply",
    ".las": "las.writer:write_las",
    ".laz": "las.writer:write_las",
    ".csv": "text:write_csv",
    ".npy": "npy:write_npy",
}
_WITH_SIDECARS = (".csv", ".npy")


def read_file(path: Path, reading: Reading) -> Cloud:
    (cloud,) = read_parts(path, None, reading)
    return cloud


def read_parts(path: Path, most: int | None, reading: Reading) -> Iterator[Cloud]:
    """The cloud in parts of at most `most` points where its encoding allows, or else as one."""
    suffix = path.suffix.lower()
    with blaming(path):
        if suffix not in READERS:
            path.stat()
            known = ", ".join([*READERS, *BAG_SUFFIXES])
            raise FileError(f"cannot read this kind of file; use one of {known}")
        if reading.columns is not None and suffix not in (".bin", *TEXT_SUFFIXES):
            raise FileError("the columns option is for headerless .bin files and text only")
        is_described_as_depth = reading.intrinsics is not None or reading.depth_scale is not None
        if is_described_as_depth and suffix not in DEPTH_SUFFIXES:
            raise FileError("the intrinsics and depth_scale options are for depth images only")
        if reading.sensor_frame or reading.camera_info:
            raise FileError("the sensor_frame and camera_info options are for bags only")
        with path.open("rb") as file:
            if not file.peek(1):
                raise FileError("the file is empty")
            reader = _function(READERS[suffix])
            if suffix in PART_READERS:
                parts = reader(file, most)
            elif suffix == ".e57":
                parts = reader(file, reading, most)
            else:
                parts = [reader(file, reading)]
            if suffix in _WITH_SIDECARS:
                parts = [sidecars.completed(path, cloud) for cloud in parts]
            for part in map(reading.applied_to, parts):
                yield part if part.has_many_viewpoints else part.seen_as_fields_say()


def write_cloud(path: str | PathLike[str], cloud: Any) -> None:
    """Write a cloud with every field, in the precision that it has, whole or not at all.

    Args:
        path: Its ending picks the format: .pcd, .ply, .las, .laz, .csv or .npy.
        cloud: N points: a `Cloud`, an (N, 3) array, or anything else that an analysis takes.
    """
    path = Path(path)
    cloud = with_viewpoint_fields(as_cloud(cloud))
    check_output(path, WRITERS)
    if path.suffix.lower() in colours.EIGHT_BIT_SUFFIXES:
        cloud = replace(cloud, fields=colours.in_8_bits(cloud.fields))
    with written_whole(path) as file:
        write_parts(file, [cloud], len(cloud))
    if path.suffix.lower() in _WITH_SIDECARS:
        sidecars.write_beside(path, cloud)


def write_parts(file: BinaryIO, parts: Iterable[Cloud], count: int) -> None:
    """`count` points in all, in the format that the file's name gives."""
    _function(WRITERS[Path(file.name).suffix.lower()])(file, parts, count)


def with_viewpoint_fields(cloud: Cloud) -> Cloud:
    """Fields hold a viewpoint for each point. Those of an earlier one would overrule this one."""
    if cloud.has_many_viewpoints:
        return replace(cloud, fields={**cloud.fields, **viewpoint_fields(cloud.viewpoints_of())})
    if cloud.viewpoint is None or viewpoints_among(cloud.fields) is None:
        return cloud
    others = {name: v for name, v in cloud.fields.items() if name not in VIEWPOINT_FIELDS}
    return replace(cloud, fields=others)


def _function(name: str) -> Any:
    return resolve_name(f"{__package__}.{name}")
