"""Clouds as delimited text: XYZ, PTS, CSV and their kin, as people and programs save them."""

import logging
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.cloud import NORMAL_FIELDS
from eigenframe.contract.columns import unique_names
from eigenframe.formats import colours, crs, fields
from eigenframe.formats.delimited import coordinates, identifiers
from eigenframe.formats.delimited.columns import Dialect, parse_columns
from eigenframe.formats.delimited.encoding import as_utf8
from eigenframe.formats.delimited.layout import Layout, find_layout
from eigenframe.formats.delimited.numbers import COMMENT, is_missing, is_number, shown_mark
from eigenframe.formats.reading import Reading
from eigenframe.formats.records import check_row_count

_log = logging.getLogger(__name__)
_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 24
_COMMENT_MARK = re.compile(rf"^({COMMENT.pattern}#*|\s*%)[ \t]*")
_UNNAMED_FIELDS = {
    (".pts", 4): ("intensity",),
    (".pts", 6): colours.CHANNELS,
    (".pts", 7): ("intensity", *colours.CHANNELS),
    (".xyzrgb", 6): colours.CHANNELS,
    (".xyzn", 6): NORMAL_FIELDS,
}
"""What follows x, y and z, by the name's ending and the number of columns."""
_MEASURED = re.compile(
    r"[rgb]|red|green|blue|alpha|intensity|n[xyz]|normal_?[xyz]|withheld", re.IGNORECASE
)
"""Leading zeros only align these, and other formats and the analyses need them as numbers."""
_NORMAL_NAMES = {
    spelling: name
    for axis, name in zip("xyz", NORMAL_FIELDS, strict=True)
    for spelling in (f"n{axis}", f"N{axis}", f"Normal{axis.upper()}")
}


def read_text(file: BinaryIO, reading: Reading) -> Cloud:
    text = as_utf8(file.read(), reading.encoding)
    suffix = Path(file.name).suffix.lower()
    lines = _head(text)
    layout = _layout(lines)
    names = [re.sub(r"[\s\x00-\x1f]+", "_", n) for n in unique_names(layout.names, layout.width)]
    axes = coordinates.find(layout, None if reading.columns is None else str(reading.columns))
    body = text[sum(map(len, lines[: layout.first_line])) :]
    claimed = None
    if suffix == ".pts":
        body, claimed = _without_counts(body, lines[: layout.first_line])
    if reading.columns is None and not layout.names:
        names[3:] = _UNNAMED_FIELDS.get((suffix, layout.width), names[3:])
    types = [float if i in axes else _field_type(layout, i, names[i]) for i in range(layout.width)]
    dialect = Dialect(layout.separator, _decimal_mark(layout), max(axes) + 1, layout.first_line)
    columns = parse_columns(body, types, dialect)
    if claimed is not None:
        check_row_count(len(columns[0]), claimed)
    if reading.columns is None and not layout.names:
        coordinates.refuse_point_numbers(layout, columns)
    labels = [i for i, name in enumerate(names) if i not in axes and not _MEASURED.fullmatch(name)]
    columns = _with_identifiers(columns, labels, body, dialect)
    others = {
        name: _typed(name, values)
        for index, (name, values) in enumerate(zip(names, columns, strict=True))
        if index not in axes and (values.dtype != object or any(values))
    }
    points = np.stack([columns[axis] for axis in axes], axis=1)
    return Cloud(
        points,
        fields.renamed(others, _NORMAL_NAMES),
        in_degrees=coordinates.are_degrees(layout, axes) or crs.looks_like_degrees(points),
        z_scale=coordinates.z_scale(layout, axes),
    )


def write_csv(file: BinaryIO, parts: Iterable[Cloud], _: int) -> None:
    from eigenframe.formats.delimited.writing import write_columns

    (cloud,) = parts
    texts = {name: values for name, values in cloud.fields.items() if values.dtype == object}
    numbers = fields.storable({n: v for n, v in cloud.fields.items() if n not in texts})
    if cloud.points.dtype == np.float32:  # Text is read back as float64, which must not move them.
        cloud = replace(cloud, points=cloud.points.astype(float))
    numbers = {name: _whole_as_integers(values) for name, values in numbers.items()}
    columns = fields.flattened(fields.with_coordinates(cloud, colours.unpacked(numbers)))
    if cloud.in_degrees:
        columns = fields.renamed(columns, {"x": "longitude", "y": "latitude"})
    write_columns(file, [*columns.items(), *texts.items()], ",", blank_nan=False)


def _whole_as_integers(values: Array) -> Array:
    """Arrow would write the point number 12345678901 as 1.2345678901e+10."""
    if values.dtype != np.float64:
        return values
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    return integers if np.array_equal(integers, values) else values


def _head(text: bytes) -> list[bytes]:
    """The first lines, through any preamble and well into the data."""
    lines = text[:_HEAD_BYTES].splitlines(keepends=True)
    rows = 0
    for count, line in enumerate(lines, start=1):
        rows += bool(re.match(rb"[\s\"]*[-+.\d]", line))
        if rows >= _HEAD_ROWS and 3 * rows > 2 * count:
            return lines[:count]
    return lines[:-1] if len(text) > _HEAD_BYTES else lines


def _layout(lines: Sequence[bytes]) -> Layout:
    decoded = [line.decode().rstrip("\r\n") for line in lines]
    # A comment may hold the names, as CloudCompare's "//X Y Z" does, but never a point.
    shown = [
        "" if re.match(r"\s*(//|#|%)\W*\d", line) else _COMMENT_MARK.sub("", line)
        for line in decoded
    ]
    layout = find_layout([f"{line}\n" for line in shown])
    if layout.names is None and layout.separator != " " and layout.counts_its_columns():
        # Among whole numbers, (0, 1, 2) is as likely to be a point.
        has_fractions = any(re.search("[.,]", cell) for c in layout.numeric_cells() for cell in c)
        if has_fractions or not layout.rows[0].cells[0]:
            _log.info("Line %d is taken as a header, as pandas writes it", layout.first_line + 1)
            return layout.with_header()
    return layout


def _decimal_mark(layout: Layout) -> str:
    """Coordinates are never written with their thousands grouped."""
    cells = layout.numeric_cells()
    has_commas = any("," in cell for column in cells for cell in column)
    return (shown_mark(cells) or ",") if has_commas else "."


def _field_type(layout: Layout, column: int, name: str) -> type:
    """A field of codes or qualified values stays text, since no result depends on it."""
    cells = [row.cells[column] for row in layout.rows if column < len(row.cells)]
    if column not in layout.numeric or not all(is_number(c) or is_missing(c) for c in cells):
        return object
    if not _MEASURED.fullmatch(name) and any(map(identifiers.is_zero_padded, cells)):
        return object
    return np.int64 if all(map(identifiers.is_long, cells)) else float  # As nanosecond stamps are.


def _with_identifiers(
    columns: list[Array], candidates: Iterable[int], body: bytes, dialect: Dialect
) -> list[Array]:
    """An identifier that a number would change may first come far below the first rows."""
    numbers = {i: columns[i] for i in candidates if columns[i].dtype != object}
    suspects = identifiers.suspects(body, dialect.separator, numbers)
    if not suspects:
        return columns
    types = [object if i in suspects else values.dtype for i, values in enumerate(columns)]
    spelled = parse_columns(body, types, dialect)
    return [
        cells if i in suspects and identifiers.would_change(cells, values.dtype) else values
        for i, (values, cells) in enumerate(zip(columns, spelled, strict=True))
    ]


def _without_counts(body: bytes, preamble: Sequence[bytes]) -> tuple[bytes, int | None]:
    """PTS puts a count before each scan. Returns the rows, and the counts' sum."""
    counts = [int(line) for line in preamble if re.fullmatch(rb"\s*\d{1,18}\s*", line)][-1:]
    if counts and body.count(b"\n") > counts[0]:
        lone = re.compile(rb"^[ \t]*(\d{1,18})[ \t\r]*$", re.MULTILINE)
        counts += map(int, lone.findall(body))
        body = lone.sub(b"", body)
    return body, sum(counts) if counts else None


def _typed(name: str, values: Array) -> Array:
    """Colours become bytes, which other formats need."""
    if name in ("red", "green", "blue") and values.dtype != object:
        as_bytes: Array = np.clip(np.nan_to_num(values), 0, 255).astype(np.uint8)
        return as_bytes if np.array_equal(as_bytes, values) else values
    return values
