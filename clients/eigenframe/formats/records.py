"""What PCD and PLY share: a text header, then fixed records in binary or one to a line."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats.delimited.columns import Dialect, parse_columns
from eigenframe.formats.fields import interleaved
from eigenframe.formats.files import part_sizes, read_exactly, require_bytes

MAX_HEADER_BYTES = 1 << 20
MAX_RECORD_BYTES = 1 << 20
_NEAR_ORIGIN = 1024
"""Up to here, float32 moves a value by less than 1e-4."""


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


def read_binary(
    file: BinaryIO, columns: Sequence[Column], count: int, most: int | None
) -> Iterator[dict[str, Array]]:
    """The records in parts of at most `most`, or as one."""
    record = record_type(columns)
    require_bytes(file, count * record.itemsize, f"the header's {count} points")
    for size in part_sizes(count, most):
        records = np.frombuffer(read_exactly(file, size * record.itemsize), record)
        yield by_name(columns, [records[name] for name in record.names or ()])


def check_row_count(present: int, claimed: int) -> None:
    if present != claimed:
        state = "is truncated" if present < claimed else "disagrees with its header"
        raise FileError(f"the file {state}: the header claims {claimed} rows, but {present} follow")


def values_in_first_row(text: bytes) -> int:
    row = re.search(rb"[^\s#][^\r\n]*", re.sub(rb"#.*", b"", text[: 1 << 16]))
    return len(row[0].split()) if row else 0


def parse_text(
    text: bytes, columns: Sequence[Column], count: int, lines_before: int
) -> dict[str, Array]:
    """Exactly `count` rows."""
    record = record_type(columns)
    width = sum(column.values for column in columns)
    if count * width > len(text):
        check_row_count(len(text.splitlines()), count)
        raise FileError(
            f"the file is truncated: it is too short for {count} rows of {width} values"
        )
    if count == 0:
        check_row_count(values_in_first_row(text) and len(text.splitlines()), 0)
        return by_name(columns, [np.empty(0, record)[name] for name in record.names or ()])
    # Everything but 64-bit integers is read as float64, which accepts "255.0" for a byte.
    types = [c.dtype if c.dtype.itemsize == 8 else float for c in columns for _ in range(c.values)]
    single_columns = parse_columns(text, types, Dialect(lines_before=lines_before))
    check_row_count(len(single_columns[0]), count)
    remaining = iter(single_columns)
    parsed = [
        next(remaining) if c.values == 1 else np.stack(list(islice(remaining, c.values)), axis=1)
        for c in columns
    ]
    return by_name(columns, [_as_declared(*pair) for pair in zip(columns, parsed, strict=True)])


def read_text_parts(
    file: BinaryIO,
    columns: Sequence[Column],
    count: int,
    most: int,
    skipped: int = 0,
    *,
    ends_file: bool,
) -> Iterator[dict[str, Array]]:
    """`count` rows after the `skipped`. A first pass finds the types that suit every part."""
    start = file.tell()

    def parts(declared: Sequence[Column]) -> Iterator[dict[str, Array]]:
        file.seek(0)
        before = file.read(start).count(b"\n") + skipped
        rows = islice((row for row in file if row.lstrip()[:1] not in b"#"), skipped, None)
        for done, size in enumerate(part_sizes(count, most)):
            text = list(islice(rows, size))
            if len(text) < size:
                check_row_count(done * most + len(text), count)
            yield parse_text(b"".join(text), declared, size, before + done * most)
        check_row_count(count + (sum(1 for _ in rows) if ends_file else 0), count)

    kinds = {(name, values.dtype) for part in parts(columns) for name, values in part.items()}
    widened = {name for name, dtype in kinds if dtype == np.float64}
    return parts([c._replace(dtype=np.dtype(float)) if c.name in widened else c for c in columns])


def text_after_header(file: BinaryIO) -> tuple[bytes, int]:
    """The rest of the file, and the number of lines before it."""
    header_bytes = file.tell()
    file.seek(0)
    lines_before = file.read(header_bytes).count(b"\n")
    return file.read(), lines_before


def _as_declared(column: Column, parsed: Array) -> Array:
    """The values in their declared type, unless that would visibly change them."""
    with np.errstate(invalid="ignore", over="ignore"):
        declared = parsed.astype(column.dtype)
    if column.dtype.kind != "f":
        return declared if np.array_equal(declared, parsed) else parsed
    if column.name.lower() in ("x", "y", "z"):
        # Survey coordinates are often typed under a float32 header, which has steps of 0.5 m there.
        far = np.isfinite(parsed) & (np.abs(parsed) > _NEAR_ORIGIN)
        lost = np.abs(declared[far] - parsed[far]).max(initial=0)
        if lost > 1e-4 and lost > 1e-5 * np.ptp(parsed[far]):
            return parsed
    return declared


def write_packed(file: BinaryIO, columns: Mapping[str, Array]) -> None:
    file.write(interleaved(columns).view(np.uint8).data)


def write_lines(file: BinaryIO, columns: Mapping[str, Array]) -> None:
    """A record to a line. Each number has the fewest digits that give it back."""
    singles = [single for values in columns.values() for single in np.atleast_2d(values.T)]
    try:
        import pyarrow
        import pyarrow.csv
    except ImportError:  # The thin client has no Arrow.
        file.writelines(
            f"{' '.join(map(str, row))}\n".encode() for row in zip(*singles, strict=True)
        )
        return
    table = pyarrow.table(singles, [str(number) for number in range(len(singles))])
    pyarrow.csv.write_csv(
        table, file, pyarrow.csv.WriteOptions(include_header=False, delimiter=" ")
    )


def write(
    file: BinaryIO,
    parts: Iterable[Cloud],
    columns_of: Callable[[Cloud], Mapping[str, Array]],
    header_of: Callable[[Cloud, Mapping[str, Array]], Sequence[str]],
    write_records: Callable[[BinaryIO, Mapping[str, Array]], None],
) -> None:
    for number, part in enumerate(parts):
        columns = columns_of(part)
        if number == 0:
            file.write("".join(f"{line}\n" for line in header_of(part, columns)).encode())
        write_records(file, columns)
