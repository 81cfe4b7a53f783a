"""Clouds as delimited text: XYZ, PTS, CSV and their kin, as people and programs save them."""

import codecs
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.formats import colours, crs, fields
from eigenframe.formats.delimited.columns import Dialect, parse_columns
from eigenframe.formats.delimited.layout import Layout, find_layout
from eigenframe.formats.delimited.names import find_columns, unique_names
from eigenframe.formats.delimited.numbers import COMMENT
from eigenframe.formats.records import check_row_count

_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 24
_COMMENT_MARK = re.compile(rf"^({COMMENT.pattern}#*|\s*%)[ \t]*")
_UNIT = re.compile(r"\s*[(\[].*[)\]]$")
_HEIGHTS = "z|h|height|elev|elevation|alt|altitude|level|rl"
_LENGTH_NAMES = (
    ("x", "y", "z"),
    ("x|e|east|easting", "y|n|north|northing", _HEIGHTS),
    tuple(rf"(pos|position|point|points|coord|p)[ _.:]?[{a}]|{a[0]}[ _.]?(m|mm|ft|pos|coord\w*)"
          for a in ("x0", "y1", "z2")),
)  # fmt: skip
_DEGREE_NAMES = ("lon|long|lng|longitude", "lat|latitude", _HEIGHTS)
_PTS_FIELDS = {
    4: ("intensity",),
    6: ("red", "green", "blue"),
    7: ("intensity", "red", "green", "blue"),
}
_NORMAL_NAMES = {
    spelling: name
    for axis, name in zip("xyz", NORMAL_FIELDS, strict=True)
    for spelling in (f"n{axis}", f"N{axis}", f"Normal{axis.upper()}")
}


def read_text(file: BinaryIO, columns: str | None = None) -> Cloud:
    """`columns` names or numbers x, y and z, as "2,3,4"."""
    text = file.read().removeprefix(codecs.BOM_UTF8)
    lines = _head(text)
    layout = _layout(lines)
    names = [re.sub(r"[\s\x00-\x1f]+", "_", n) for n in unique_names(layout.names, layout.width)]
    axes, in_degrees = _coordinate_columns(layout, columns)
    is_pts = file.name.lower().endswith(".pts")
    body, claimed = text[sum(map(len, lines[: layout.first_line])) :], None
    if is_pts:
        body, claimed = _without_counts(body, lines[: layout.first_line])
    types = [float if i in layout.numeric or i in axes else object for i in range(layout.width)]
    dialect = Dialect(layout.separator, layout.decimal, max(axes) + 1, layout.first_line)
    found = parse_columns(body, types, dialect)
    if claimed is not None:
        check_row_count(len(found[0]), claimed)
    if not (columns or layout.names):
        _refuse_point_numbers(found, axes, len(layout.numeric))
        if is_pts:
            names[3:] = _PTS_FIELDS.get(layout.width, names[3:])
    others = {
        name: _typed(name, values)
        for index, (name, values) in enumerate(zip(names, found, strict=True))
        if index not in axes and (values.dtype != object or any(values))
    }
    points = np.stack([found[axis] for axis in axes], axis=1)
    in_degrees = in_degrees or crs.looks_like_degrees(points)
    return Cloud(points, fields.renamed(others, _NORMAL_NAMES), in_degrees=in_degrees)


def write_csv(file: BinaryIO, parts: Iterable[Cloud], _: int) -> None:
    from eigenframe.formats.delimited.writing import write_columns

    (cloud,) = parts
    texts = {name: values for name, values in cloud.fields.items() if values.dtype == object}
    numbers = fields.storable({n: v for n, v in cloud.fields.items() if n not in texts})
    if cloud.points.dtype == np.float32:  # Text is read back as float64, which must not move them.
        cloud = replace(cloud, points=cloud.points.astype(float))
    columns = fields.flattened(fields.with_coordinates(cloud, colours.unpacked(numbers)))
    if cloud.in_degrees:
        columns = fields.renamed(columns, {"x": "longitude", "y": "latitude"})
    write_columns(file, [*columns.items(), *texts.items()], ",", blank_nan=False)


def _head(text: bytes) -> list[bytes]:
    """The first lines, through any preamble and well into the data."""
    lines, rows = text[:_HEAD_BYTES].splitlines(keepends=True), 0
    for count, line in enumerate(lines, start=1):
        rows += bool(re.match(rb"[\s\"]*[-+.\d]", line))
        if rows >= _HEAD_ROWS and 3 * rows > 2 * count:
            return lines[:count]
    return lines[:-1] if len(text) > _HEAD_BYTES else lines


def _layout(lines: Sequence[bytes]) -> Layout:
    decoded = [line.decode(errors="backslashreplace").rstrip("\r\n") for line in lines]
    # A comment may hold the names, as CloudCompare's "//X Y Z" does, but never a point.
    shown = [
        "" if re.match(r"\s*(//|#|%)\W*\d", line) else _COMMENT_MARK.sub("", line)
        for line in decoded
    ]
    return find_layout([f"{line}\n" for line in shown], None, False, grouped=False)


def _coordinate_columns(layout: Layout, columns: str | None) -> tuple[list[int], bool]:
    """Where x, y and z are, and whether their names say degrees."""
    if columns is not None:
        chosen = find_columns(columns.split(","), unique_names(layout.names, layout.width))
        if len(chosen) != 3:
            raise FileError(f"the columns option must name x, y and z, as 2,3,4; got {columns!r}")
        return chosen, False
    names = [_UNIT.sub("", name.strip()).casefold() for name in layout.names or ()]
    for patterns in (*_LENGTH_NAMES, _DEGREE_NAMES):
        matches = [[i for i, name in enumerate(names) if re.fullmatch(p, name)] for p in patterns]
        if all(matches):
            return [found[0] for found in matches], patterns is _DEGREE_NAMES
    if len(layout.numeric) < 3:
        raise FileError(f"a point needs x, y and z, but {len(layout.numeric)} columns hold numbers")
    if names and len(layout.numeric) > 3:
        raise FileError(
            f"no columns are named x, y and z among {(layout.names or [])[:20]}; "
            "say which they are with the columns option (--columns 2,3,4)"
        )
    return layout.numeric[:3], False


def _without_counts(body: bytes, preamble: Sequence[bytes]) -> tuple[bytes, int | None]:
    """PTS puts a count before each scan. Returns the rows, and the counts' sum."""
    counts = [int(line) for line in preamble if re.fullmatch(rb"\s*\d{1,18}\s*", line)][-1:]
    if counts and body.count(b"\n") > counts[0]:
        lone = re.compile(rb"^[ \t]*(\d{1,18})[ \t\r]*$", re.MULTILINE)
        counts += map(int, lone.findall(body))
        body = lone.sub(b"", body)
    return body, sum(counts) if counts else None


def _refuse_point_numbers(found: list[Array], axes: list[int], numeric: int) -> None:
    """Surveyors' files often start with one, and then give the northing or the easting first."""
    first, steps = found[axes[0]], np.diff(found[axes[0]][:1000])
    counts_up = len(steps) > 3 and (steps >= 1).all() and np.median(steps) == 1
    if numeric > 3 and counts_up and float(first[0]).is_integer():
        raise FileError(
            "the first column counts up like a point number, and there is no header; say which "
            "columns are x, y and z with the columns option (--columns 2,3,4)"
        )


def _typed(name: str, values: Array) -> Array:
    """Colours become bytes, which other formats need."""
    if name in ("red", "green", "blue") and values.dtype != object:
        as_bytes: Array = np.clip(np.nan_to_num(values), 0, 255).astype(np.uint8)
        return as_bytes if np.array_equal(as_bytes, values) else values
    return values
