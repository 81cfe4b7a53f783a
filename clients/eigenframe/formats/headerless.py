"""Headerless `.bin` files: KITTI has 4 float32 values a point, nuScenes 5 and ScanNet 6.

Such a file states nothing. A layout is read only if the size or the content rules out the others.
"""

from typing import Any, BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats.files import bytes_left, read_exactly
from eigenframe.formats.periods import Sample
from eigenframe.formats.reading import Reading

_KITTI_COLUMNS = 4
_WIDTHS = range(3, 13)
_CHECKED_ROWS = 512
_TAME = (1e-25, 1e12)
"""No coordinate but 0 is outside these, and half of all bit patterns are."""
_USUAL = (1e-8, 1e8)
"""For a file of so few values that all might be tame by chance."""
_FEW_VALUES = 32
_FEWEST_WITNESSES = 8
"""The lower half of a float64 is usual by chance once in 5 times, and 8 are once in 300,000."""
_MOST_WILD = 0.1
_WIDENED_BITS = (1 << 29) - 1
"""These are 0 in a float64 that was a float32, or is a whole number."""


def read_bin(file: BinaryIO, reading: Reading) -> Cloud:
    stated = _stated_width(reading.columns)
    data = read_exactly(file, bytes_left(file))
    precision = reading.dtype or _precision(data, stated)
    values = _as(data, np.dtype(f"<f{np.dtype(precision).itemsize}"))
    if not reading.dtype and _wild(_some_rows(values)).mean() > 1 / 3:
        raise _unknown_precision()
    width = stated or _width(values, len(data))
    if len(data) % (values.itemsize * width):
        raise FileError(
            f"{len(data)} bytes are no whole number of points of {width} {precision} values: the "
            "file is truncated, or has another width, which the columns option (--columns) sets"
        )
    table = values.reshape(-1, width)
    if not (reading.dtype or _are_coordinates(_some_rows(table)[:, :3].copy())):
        raise _unknown_precision()
    names = ["intensity"] if width == _KITTI_COLUMNS else [f"column_{i}" for i in range(3, width)]
    return Cloud(table[:, :3], dict(zip(names, table[:, 3:].T, strict=True)))


def _stated_width(columns: int | str | None) -> int | None:
    if columns is not None and not (str(columns).isdecimal() and 3 <= int(columns) < 2**20):
        raise FileError(f"columns must be the number of values a point, 3 or more; got {columns!r}")
    return None if columns is None else int(columns)


def _as(data: Array, kind: np.dtype[Any]) -> Array:
    if len(data) < 3 * kind.itemsize:
        raise FileError(f"the file is truncated: {len(data)} bytes hold no point")
    return data[: len(data) // kind.itemsize * kind.itemsize].view(kind)


def _some_rows(table: Array) -> Array:
    if len(table) <= _CHECKED_ROWS:
        return table
    return table[np.random.default_rng(0).integers(len(table), size=_CHECKED_ROWS)]


def _precision(data: Array, stated_width: int | None) -> str:
    """Read as float32, a float64 gives a tame number, after one that is random bits or nearly 0.

    Zeros are the same in both precisions, so they are no evidence.
    """
    pairs = _some_rows(data[: len(data) // 8 * 8].view("<f4").reshape(-1, 2))
    if len(pairs) < 3:
        return "float32"
    lower, upper = _wild(pairs, _USUAL if len(pairs) < _FEW_VALUES else _TAME).mean(axis=0)
    if lower > max(2 * upper, _MOST_WILD / 4):
        return "float64"
    full_lower_halves = np.count_nonzero(pairs[:, 0].view("<u4") & _WIDENED_BITS)
    if full_lower_halves >= _FEWEST_WITNESSES:
        return "float32"
    if not full_lower_halves and np.count_nonzero(pairs[:, 1]) >= _FEWEST_WITNESSES:
        return "float64"
    widths = [stated_width] if stated_width else _WIDTHS
    if any(len(data) % (8 * width) == 0 for width in widths):
        raise _unknown_precision()
    return "float32"


def _are_widened(lower_halves: Array) -> Array:
    return np.asarray(~(lower_halves.view("<u4") & _WIDENED_BITS).any(axis=0))


def _are_coordinates(points: Array) -> bool:
    """Packed colours among float32 values can pass for lower halves, but not in x, y and z too."""
    if points.itemsize == 8 and len(points) >= _FEW_VALUES:
        lower = points.view("<f4")[:, ::2]
        if not (_are_widened(lower) | _wild(lower).any(axis=0)).all():
            return False
    return bool((_wild(points).mean(axis=0) <= _MOST_WILD).all())


def _wild(values: Array, tame: tuple[float, float] = _TAME) -> Array:
    with np.errstate(invalid="ignore"):
        sizes = np.abs(values)
        return np.asarray(
            ((sizes > 0) & (sizes < tame[0])) | ((sizes > tame[1]) & (sizes < np.inf))
        )


def _unknown_precision() -> FileError:
    return FileError(
        "the values do not show whether they are float32 or float64 coordinates; if they are "
        "either, say which with the dtype option (--dtype float32 or --dtype float64)"
    )


def _width(values: Array, size: int) -> int:
    """Where the values repeat no pattern, only the size can tell."""
    sample = Sample(values)
    period = sample.period()
    fitting = [width for width in _WIDTHS if size % (values.itemsize * width) == 0]
    if period < _WIDTHS[0]:
        rivals = [width for width in fitting if width % period == 0]
    else:
        # Beams that fire in turn make a period of several rows.
        parts = [width for width in _WIDTHS if width < period and period % width == 0]
        row = next((width for width in parts if sample.is_row_of(period, width)), period)
        shorter = [w for w in parts if w < row and row % w == 0 and sample.may_split(row, w)]
        longer = [w for w in fitting if w > row and w % row == 0 and not sample.splits(w, row)]
        if not (shorter or longer):
            return row
        rivals = [w for w in (*shorter, row, *longer) if size % (values.itemsize * w) == 0]
    if len(rivals) == 1:
        return rivals[0]
    if not rivals:
        raise FileError(
            f"its size fits no usual number of {values.dtype.name} values a point: the file is "
            "truncated, or has a width that the columns option (--columns) must give"
        )
    choices = ", or ".join(f"--columns {width}" for width in rivals)
    raise FileError(
        f"it holds {values.dtype.name} values, but does not show how many make a point; say which "
        f"with the columns option ({choices})"
    )
