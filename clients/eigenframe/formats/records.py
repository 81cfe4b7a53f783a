"""What PCD and PLY share: a text header, then fixed records in binary or one to a line."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats.files import bytes_left

MAX_HEADER_BYTES = 1 << 20
MAX_RECORD_BYTES = 1 << 20


class Column(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    values: int = 1


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each non-empty line. The caller stops at its format's last header line."""
    while file.tell() < MAX_HEADER_BYTES and (line := file.readline(MAX_HEADER_BYTES)):
        if words := line.decode("utf-8-sig", "replace").split():
            yield words
    raise FileError("the header never ends: the file is truncated or of another format")


def whole_number(word: str, meaning: str) -> int:
    if not (word.isdecimal() and len(word) < 20):
        raise FileError(f"{meaning} must be a whole number, got {word[:40]!r}")
    return int(word)


def real_numbers(words: Sequence[str], count: int, meaning: str) -> Array:
    try:
        return np.array(words, float).reshape(count)
    except ValueError:
        raise FileError(
            f"{meaning} must be {count} numbers, got {' '.join(words)[:80]!r}"
        ) from None


def record_type(columns: Sequence[Column]) -> np.dtype[Any]:
    """A packed record. Its fields are numbered, because padding columns share a name."""
    size = sum(column.dtype.itemsize * column.values for column in columns)
    if not 0 < size <= MAX_RECORD_BYTES:
        raise FileError(f"a point takes {size} bytes; it must be 1 to {MAX_RECORD_BYTES}")
    return np.dtype([("", c.dtype, (c.values,) if c.values > 1 else ()) for c in columns])


def by_name(columns: Sequence[Column], arrays: Sequence[Array]) -> dict[str, Array]:
    named: dict[str, Array] = {}
    for column, array in zip(columns, arrays, strict=True):
        if column.name in named:
            raise FileError(f"the header names the field {column.name!r} twice")
        if column.name != "_":
            named[column.name] = array
    return named


def require_bytes(file: BinaryIO, needed: int, claim: str) -> None:
    if needed > (left := bytes_left(file)):
        raise FileError(f"the file is truncated: {claim} need {needed} bytes, but {left} remain")


def read_binary(file: BinaryIO, columns: Sequence[Column], count: int) -> dict[str, Array]:
    record = record_type(columns)
    require_bytes(file, count * record.itemsize, f"the header's {count} points")
    records = np.fromfile(file, record, count)
    return by_name(columns, [records[name] for name in record.names or ()])


def text_rows(file: BinaryIO, claimed: int) -> list[bytes]:
    rows = [line for line in file.read().splitlines() if line.strip() and line[:1] != b"#"]
    if len(rows) != claimed:
        state = "is truncated" if len(rows) < claimed else "disagrees with its header"
        raise FileError(
            f"the file {state}: the header claims {claimed} rows, but {len(rows)} follow"
        )
    return rows


def parse_text(rows: Sequence[bytes], columns: Sequence[Column]) -> dict[str, Array]:
    # Everything but 64-bit integers is read as float64, which accepts "255.0" for a byte.
    wide = [c if c.dtype.itemsize == 8 else c._replace(dtype=np.dtype(float)) for c in columns]
    record, width = record_type(wide), sum(column.values for column in columns)
    for number, row in enumerate(rows, start=1):
        if len(row.split()) != width:
            raise FileError(
                f"data row {number} has {len(row.split())} values between spaces, but the header "
                f"lists {width}: the file is truncated or damaged at {row[:80].decode('latin-1')!r}"
            )
    try:
        table = np.loadtxt(rows, record, ndmin=1, comments=None) if rows else np.empty(0, record)
    except ValueError as error:
        raise FileError(f"a data row holds something other than a number: {error}") from None
    parsed = [table[name] for name in record.names or ()]
    return by_name(columns, [_as_declared(*pair) for pair in zip(columns, parsed, strict=True)])


def _as_declared(column: Column, parsed: Array) -> Array:
    """The values in their declared type, unless that would visibly change them."""
    with np.errstate(invalid="ignore", over="ignore"):
        declared = parsed.astype(column.dtype)
    if column.dtype.kind != "f":
        return declared if np.array_equal(declared, parsed) else parsed.copy()
    finite = np.isfinite(parsed)
    if column.name.lower() in ("x", "y", "z") and finite.any():
        # Survey coordinates are often typed under a float32 header, which has steps of 0.5 m there.
        lost = np.abs(declared[finite] - parsed[finite]).max()
        if lost > max(1e-5 * np.ptp(parsed[finite]), 1e-4):
            return parsed.copy()
    return declared


def columns_of(cloud: Cloud, fields: Mapping[str, Array]) -> dict[str, Array]:
    """x, y, z and then `fields`, checked to be numbers under names that a header can hold."""
    columns = dict(zip("xyz", cloud.points.T, strict=True))
    for name, values in fields.items():
        if name in columns or not re.fullmatch(r"[^\s\x00-\x1f]+", name):
            raise FileError(f"a field cannot be named {name!r}: use one word other than x, y or z")
        if values.dtype.kind not in "biuf" or values.itemsize > 8 or values.ndim > 2:
            raise FileError(f"field {name!r} must be a row of numbers a point, got {values.dtype}")
        stored = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:])
        columns[name] = values.astype("<" + stored, copy=False)
    return columns


def write_binary(file: BinaryIO, header: Sequence[str], columns: Mapping[str, Array]) -> None:
    record = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    records = np.empty(len(columns["x"]), record)
    for name, values in columns.items():
        records[name] = values
    file.write("".join(f"{line}\n" for line in header).encode())
    file.write(records.view(np.uint8).data)
