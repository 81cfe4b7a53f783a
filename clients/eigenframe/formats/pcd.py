"""The Point Cloud Library's PCD format."""

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, FileError, needs_extra
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.formats import colours, comments, fields, records
from eigenframe.formats.files import bytes_left, require_bytes
from eigenframe.formats.records import Column, whole_number

_TYPES = {"F4", "F8", "I1", "I2", "I4", "I8", "U1", "U2", "U4", "U8"}
_IDENTITY_VIEWPOINT = [0, 0, 0, 1, 0, 0, 0]
_LZF_MAX_RATIO = 88
"""The longest LZF back-reference takes 3 bytes and yields 264."""


class _Grid(NamedTuple):
    """Lets the parts of an organised cloud be written as one again."""

    points: int
    height: int


def read_pcd(file: BinaryIO, most: int | None = None) -> Iterator[Cloud]:
    header: dict[str, list[str]] = {}
    remarks = []
    for words in records.header_lines(file):
        header[words[0].upper()] = words[1:]
        if words[0] == "#":
            remarks.append(" ".join(words[1:]))
        if words[0].upper() == "DATA":
            break
    details = comments.details_in(remarks)
    columns = _columns(header)
    grid = _Grid(*_shape(header))
    if "VIEWPOINT" in header:
        pose = records.real_numbers(header["VIEWPOINT"], 7, "VIEWPOINT")
        if pose.tolist() != _IDENTITY_VIEWPOINT:  # Writers emit that when they know nothing.
            details |= {"viewpoint": pose[:3], "sensor_orientation": np.roll(pose[3:], -1)}
    encoding = " ".join(header["DATA"]).lower()
    parts: Iterable[dict[str, Array]]
    if encoding == "ascii":
        parts = _read_ascii(file, columns, grid.points, most)
    elif encoding == "binary" or (encoding == "binary_compressed" and grid.points == 0):
        size = bytes_left(file)
        columns = _stored(columns, lambda stored: _bytes_of(stored, grid.points) == size)
        parts = records.read_binary(file, columns, grid.points, most)
    elif encoding == "binary_compressed":
        parts = [_read_compressed(file, columns, grid.points)]
    else:
        raise FileError(f"DATA must be ascii, binary or binary_compressed, got {encoding[:40]!r}")
    for part in parts:
        whole = all(len(values) == grid.points for values in part.values())
        yield Cloud.from_columns(
            part, height=grid.height if whole else 1, file_header=grid, **details
        )


def write_pcd(file: BinaryIO, parts: Iterable[Cloud], count: int) -> None:
    records.write(file, parts, _written_columns, partial(_written_header, count), _write_records)


def _needs_text(columns: Mapping[str, Array]) -> bool:
    """Open3D's read_point_cloud takes every binary float64 for 0, but reads it right as text."""
    return bool(columns["x"].dtype == np.float64)


def _write_records(file: BinaryIO, columns: Mapping[str, Array]) -> None:
    (records.write_lines if _needs_text(columns) else records.write_packed)(file, columns)


def _written_columns(cloud: Cloud) -> dict[str, Array]:
    columns = fields.with_coordinates(cloud, colours.packed(fields.storable(cloud.fields)))
    for name in columns.keys() & NORMAL_FIELDS:  # Open3D misreads normals narrower than the points.
        columns[name] = columns[name].astype(
            np.result_type(columns[name], columns["x"]), copy=False
        )
    for name in columns.keys() & {"rgb", "rgba"}:
        if _needs_text(columns) and columns[name].dtype == np.float32:
            # As PCL writes it: as a float, an opaque colour may be a NaN, whose bits text loses.
            columns[name] = columns[name].view(np.uint32)
    return columns


def _written_header(count: int, first: Cloud, columns: Mapping[str, Array]) -> list[str]:
    grid = first.file_header
    is_part = isinstance(grid, _Grid) and len(first) < count == grid.points
    height = grid.height if is_part else first.height
    position = first.viewpoint
    if position is None or first.has_many_viewpoints:
        position = np.zeros(3)
    turn = np.eye(4)[3] if first.sensor_orientation is None else first.sensor_orientation
    rows = {
        "VERSION": ["0.7"],
        "FIELDS": list(columns),
        "SIZE": [str(values.itemsize) for values in columns.values()],
        "TYPE": [values.dtype.kind.upper() for values in columns.values()],
        "COUNT": [str(values.shape[1] if values.ndim > 1 else 1) for values in columns.values()],
        "WIDTH": [str(count // height)],
        "HEIGHT": [str(height)],
        "VIEWPOINT": [f"{number:.17g}" for number in (*position, *np.roll(turn, 1))],
        "POINTS": [str(count)],
        "DATA": ["ascii" if _needs_text(columns) else "binary"],
    }
    return [
        "# .PCD v0.7 - Point Cloud Data file format",
        *(f"# {comment}" for comment in comments.of_system(first) + comments.of_frame(first)),
        *(" ".join([key, *words]) for key, words in rows.items()),
    ]


def _columns(header: dict[str, list[str]]) -> list[Column]:
    names = header.get("FIELDS")
    if not names:
        raise FileError("the PCD header has no FIELDS line")
    header.setdefault("COUNT", ["1"] * len(names))
    for key in ("SIZE", "TYPE", "COUNT"):
        if (entries := len(header.get(key, []))) != len(names):
            raise FileError(f"the header has {len(names)} FIELDS but {entries} entries for {key}")
    columns = []
    for name, size, kind, count in zip(
        names, header["SIZE"], header["TYPE"], header["COUNT"], strict=True
    ):
        if kind.upper() + size not in _TYPES:
            raise FileError(f"field {name!r} has TYPE {kind!r} and SIZE {size!r}, which PCD lacks")
        values = whole_number(count, f"COUNT of {name!r}")
        columns.append(Column(name, np.dtype(f"<{kind.lower()}{size}"), values))
    return columns


def _stored(columns: Sequence[Column], fits: Callable[[list[Column]], bool]) -> list[Column]:
    """The columns that the data holds: those declared, unless only another reading `fits`.

    PCL leaves padding out of text and of compressed data. A count of 0 means no value, but some
    writers put it for one.
    """
    declared = [
        c._replace(values=1) if c.name.lower() in ("x", "y", "z") and not c.values else c
        for c in columns
    ]
    counted = [column for column in declared if column.values]
    singles = [column._replace(values=column.values or 1) for column in declared]
    unpadded = [[c for c in reading if c.name != "_"] for reading in (counted, singles)]
    return next(filter(fits, [counted, *unpadded, singles]), counted)


def _bytes_of(columns: Sequence[Column], count: int) -> int:
    return count * sum(column.dtype.itemsize * column.values for column in columns)


def _shape(header: dict[str, list[str]]) -> tuple[int, int]:
    """The point count and the height. POINTS wins: some writers leave WIDTH and HEIGHT at 0."""
    given = {
        key: whole_number(" ".join(header[key]), key)
        for key in ("WIDTH", "HEIGHT", "POINTS")
        if key in header
    }
    if not given.keys() & {"WIDTH", "POINTS"}:
        raise FileError("the PCD header has neither POINTS nor WIDTH")
    grid = given.get("WIDTH", 0) * given.get("HEIGHT", 1)
    count = given.get("POINTS", grid)
    return count, given.get("HEIGHT", 1) if count == grid > 0 else 1


def _read_ascii(
    file: BinaryIO, columns: Sequence[Column], count: int, most: int | None
) -> Iterable[dict[str, Array]]:
    start, text = file.tell(), file.read(1 << 16)
    file.seek(start)
    width = records.values_in_first_row(text)
    columns = _stored(columns, lambda stored: sum(column.values for column in stored) == width)
    if most and count > most:
        return records.read_text_parts(file, columns, count, most, ends_file=True)
    text, lines_before = records.text_after_header(file)
    return [records.parse_text(text, columns, count, lines_before)]


def _read_compressed(file: BinaryIO, columns: Sequence[Column], count: int) -> dict[str, Array]:
    """One LZF block that holds each field's values in turn."""
    require_bytes(file, 8, "the sizes of the compressed block")
    stored, size = struct.unpack("<II", file.read(8))
    require_bytes(file, stored, "the compressed points")
    columns = _stored(columns, lambda stored: _bytes_of(stored, count) == size)
    record = records.record_type(columns)
    if size != count * record.itemsize or size > stored * _LZF_MAX_RATIO:
        raise FileError(
            f"the header's {count} points need {count * record.itemsize} bytes, but the "
            f"compressed block claims {size} in {stored}"
        )
    with needs_extra("formats", "Reading compressed PCD"):
        import lzf
    try:
        data = bytearray(lzf.decompress(file.read(stored), size) or b"")
    except ValueError:
        data = bytearray()
    if len(data) != size:
        raise FileError("the compressed block is damaged")
    layout = (record.fields or {}).values()
    return records.by_name(
        columns, [np.frombuffer(data, field[0], count, field[1] * count) for field in layout]
    )
