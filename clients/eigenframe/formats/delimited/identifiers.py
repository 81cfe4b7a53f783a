"""Columns of digits that a number would change: 007, or more digits than a float64 holds."""

import re
from typing import Any

import numpy as np

from eigenframe.contract import Array
from eigenframe.formats.delimited.numbers import is_missing

_ZERO_PADDED = re.compile(r"0[0-9]+")
_FLOAT_DIGITS = 15


def is_zero_padded(cell: str) -> bool:
    return bool(_ZERO_PADDED.fullmatch(cell))


def is_long(cell: str) -> bool:
    return cell.isdecimal() and len(cell) > _FLOAT_DIGITS


def would_change(cells: Array, kind: np.dtype[Any]) -> bool:
    return any(map(is_zero_padded, cells)) or (kind.kind == "f" and any(map(is_long, cells)))


def suspects(text: bytes, separator: str, columns: dict[int, Array]) -> list[int]:
    """Those columns of numbers, parsed from `text`, whose spelling is worth a look."""
    whole = {i: values for i, values in columns.items() if not (np.floor(values) < values).any()}
    if whole and _has_leading_zero(text, separator):
        return list(whole)
    return [
        index
        for index, values in whole.items()
        if values.dtype.kind == "f" and (values >= 10**_FLOAT_DIGITS).any()
    ]


def _has_leading_zero(text: bytes, separator: str) -> bool:
    """Whether any cell starts with 0 and a digit. A regular expression is far slower."""
    codes = np.frombuffer(b"\n" + text, np.uint8)
    before, first, second = codes[:-2], codes[1:-1], codes[2:]
    starts_cell = (before <= ord(" ")) | (before == ord('"')) | (before == ord(separator))
    following = second[starts_cell & (first == ord("0"))]
    return bool(((following >= ord("0")) & (following <= ord("9"))).any())


def as_numbers(cells: Array) -> Array | None:
    """For a format that holds no text. None unless each cell is a gap or digits that fit."""
    is_gap = np.array([isinstance(cell, str) and is_missing(cell) for cell in cells], bool)
    present = cells[~is_gap]
    if not len(present) or not all(isinstance(cell, str) and cell.isdecimal() for cell in present):
        return None
    largest = max(map(float, present))
    if largest < 10**_FLOAT_DIGITS:
        return np.where(is_gap, "nan", cells).astype(float)
    return None if is_gap.any() or largest >= 2**63 else cells.astype(np.int64)
