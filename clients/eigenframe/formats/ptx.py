"""Reading Leica's PTX: scans as text, each a grid of rays under a header that holds its pose."""

from collections.abc import Iterator
from io import BytesIO
from itertools import chain, islice
from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats import colours
from eigenframe.formats.delimited.columns import Dialect, parse_columns
from eigenframe.formats.delimited.encoding import as_utf8
from eigenframe.formats.reading import Reading
from eigenframe.formats.records import check_row_count, real_numbers, whole_number
from eigenframe.formats.scans import as_one_cloud

_HEADER_WIDTHS = (1, 1, 3, 3, 3, 3, 4, 4, 4, 4)
"""Its lines: columns, rows, the scanner's position and three axes, and the matrix."""
_FIELDS = {3: (), 4: ("intensity",), 6: colours.CHANNELS, 7: ("intensity", *colours.CHANNELS)}
"""What follows x, y and z, by the number of values in a row."""
_BATCH_ROWS = 1 << 18
_MATRIX_TOLERANCE = 1e-6
_BLANK = b" \t\r\n\x1a"

_Lines = Iterator[tuple[int, bytes]]
"""Those that are not blank, with their numbers."""


def read_ptx(file: BinaryIO, reading: Reading) -> Cloud:
    """All scans as one cloud. A single scan is organised, with a row for each of its columns."""
    text = as_utf8(file.read(), reading.encoding)
    text = text if b"\n" in text else text.replace(b"\r", b"\n")
    lines = (line for line in enumerate(BytesIO(text), start=1) if line[1].strip(_BLANK))
    return as_one_cloud([_scan(chain([first], lines), reading) for first in lines])


def _scan(lines: _Lines, reading: Reading) -> Cloud:
    columns, rows, matrix = _header(lines)
    x, y, z, *others = _values(lines, columns * rows)
    points = np.stack([x, y, z], axis=1)
    if not reading.keep_zeros:  # The format has a row for every ray, and this for no return.
        points[~points.any(axis=1)] = np.nan
    fields = dict(zip(_FIELDS[3 + len(others)], others, strict=True))
    shift = matrix[3, :3]
    with np.errstate(all="ignore"):
        points = points @ matrix[:3, :3] + shift
    return Cloud(
        points,
        colours.in_8_bits(fields),
        viewpoint=shift if shift.any() else None,
        height=max(columns, 1),
    )


def _header(lines: _Lines) -> tuple[int, int, Array]:
    """The grid's columns and rows, and the 4x4 matrix, which multiplies rows from the right.

    The scanner's position and axes before it may be in another frame, and are not used.
    """
    header = []
    for width, (number, line) in zip(_HEADER_WIDTHS, lines, strict=False):
        words = line.decode().replace(",", ".").split()
        real_numbers(words, width, f"line {number}, in a PTX header,")
        header.append(words)
    if len(header) < len(_HEADER_WIDTHS):
        raise FileError("the file is truncated inside a scan's header")
    matrix = np.array(header[-4:], float)
    last_column_error = np.abs(matrix[:, 3] - (0, 0, 0, 1)).max()
    if not (np.isfinite(matrix).all() and last_column_error < _MATRIX_TOLERANCE):
        raise FileError(
            f"the matrix that ends at line {number} is damaged or transposed: it must be finite, "
            "with the translation in its last row and 0, 0, 0, 1 in its last column"
        )
    columns = whole_number(header[0][0], "a scan's number of columns")
    return columns, whole_number(header[1][0], "a scan's number of rows"), matrix


def _values(lines: _Lines, count: int) -> list[Array]:
    """The columns of the next `count` rows."""
    batches = []
    done = width = 0
    while done < count and (batch := list(islice(lines, min(count - done, _BATCH_ROWS)))):
        numbers, rows = zip(*batch, strict=True)
        if not width:
            # Some writers leave the colour out where a ray has no return.
            width = max(len(row.split()) for row in rows)
            if width not in _FIELDS:
                raise FileError(
                    f"from line {numbers[0]} on, a point has {width} values. It must have x, y and "
                    "z, and may have intensity and red, green and blue, with spaces between"
                )
        text = b"".join(rows)
        dialect = Dialect(
            decimal="," if b"," in text else ".",
            required=min(width, 4),
            lines_before=numbers[0] - 1,
        )
        batches.append(parse_columns(text, [float] * width, dialect))
        done += len(batches[-1][0])
    check_row_count(done, count)
    columns = [np.concatenate(pieces) for pieces in zip(*batches, strict=True)] or [np.empty(0)] * 3
    return [*columns[:4], *map(np.nan_to_num, columns[4:])]
