"""Headerless float32 `.bin` files: KITTI has 4 values a point, nuScenes 5 and ScanNet 6."""

from typing import BinaryIO

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats.files import bytes_left

_KITTI_COLUMNS = 4
_WIDTHS = range(3, 9)
_SAMPLE_VALUES = 8400
_WINDOW = 840
"""A multiple of every width, so that each sampled window starts on a point."""


def read_bin(file: BinaryIO, columns: int | None = None) -> Cloud:
    if columns is not None and columns < 3:
        raise FileError(f"columns must be at least 3, got {columns}")
    size = bytes_left(file)
    values = np.fromfile(file, "<f4")
    width = columns or _likeliest_width(values)
    if size % (4 * width):
        raise FileError(
            f"{size} bytes are no whole number of points of {width} float32 values: the file is "
            "truncated, or has another width, which the columns option (--columns) sets"
        )
    table = values.reshape(-1, width)
    names = ["intensity"] if width == _KITTI_COLUMNS else [f"column_{i}" for i in range(3, width)]
    return Cloud(table[:, :3], dict(zip(names, table[:, 3:].T, strict=True)))


def _likeliest_width(values: Array) -> int:
    """The width at which columns are most unlike each other; KITTI's if none stands out.

    The file's size cannot tell: it often divides by several widths.
    """
    if len(values) > _SAMPLE_VALUES:
        windows = values[: len(values) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
        picked = np.linspace(0, len(windows) - 1, _SAMPLE_VALUES // _WINDOW).astype(int)
        values = windows[picked].ravel()
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if np.count_nonzero((sizes < 1e-12) | (sizes > 1e12)) > 0.15 * len(values):
        raise FileError(
            "the values do not look like float32 coordinates; if they are, say how many there "
            "are for each point with the columns option (--columns)"
        )
    if len(values) < 2 * max(_WIDTHS):
        return _KITTI_COLUMNS
    # Ranks, so that neither units nor outliers matter. Each column that a width adds must pay
    # for itself, or a multiple of the true width would always win.
    ranks = [np.searchsorted(np.sort(v), v).astype(float) for v in (values, np.abs(values))]
    price = max(0.005, 2.5 * np.log(len(values)) / len(values))

    def cost(width: int) -> float:
        rows = len(values) // width
        spreads = [r[: rows * width].reshape(rows, width).var(axis=0).mean() for r in ranks]
        return float(np.log(np.add(spreads, 1.0)).sum() + price * width)

    best = min(_WIDTHS, key=cost)
    return best if cost(best) < cost(1) else _KITTI_COLUMNS
