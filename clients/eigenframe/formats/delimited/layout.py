"""Where the table is in a text file: its separator, header and first row of data."""

import csv
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from eigenframe.contract import FileError
from eigenframe.formats.delimited.numbers import decimal_mark, is_missing, is_number, number_in

SAMPLE_LINES = 200
_SAMPLE_CELLS = 20_000
_SEPARATORS = ("\t", ";", "|", ",", " ")


class Layout(NamedTuple):
    separator: str
    decimal: str
    width: int
    names: list[str] | None
    first_line: int
    """Lines before the data."""
    titles: list[int]
    """Lines, from 1, that are neither header nor data."""
    numeric: list[int]
    """The columns that hold numbers."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def find_layout(
    lines: list[str], decimal: str | None, header: bool | None, *, grouped: bool = True
) -> Layout:
    """From the file's first lines. `grouped` says whether "1,234" could be a whole number."""
    if any("\0" in line for line in lines):
        raise FileError("this is UTF-16 or a binary file, such as a workbook; save it as CSV UTF-8")
    text = "".join(lines)
    present = [s for s in _SEPARATORS if s in text or s == _SEPARATORS[0]]
    splits = [(s, _split(lines, s)) for s in present]
    separator, rows = max(splits, key=lambda c: _fitness(c[1]))
    if not rows:
        raise FileError("the file is empty")
    width = _usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    numeric = [i for i in range(width) if _mostly_numbers([row.cells[i] for row in body])]
    start = next((i for i, row in enumerate(rows) if _is_data(row, numeric, width)), None)
    if start is None:
        raise FileError("no column holds numbers")
    names_at = _header_among(rows[:start], numeric, width)
    if names_at is None and (header or (header is None and _counts_up(rows[start:], numeric))):
        names_at, start = start, start + 1
    while names_at is not None and start - 1 > names_at and _is_gaps(rows[start - 1], numeric):
        start -= 1
    if start == len(rows):
        raise FileError("there are no rows below the header")
    names = None if names_at is None else ["", *rows[names_at].cells][-width:]
    cells = (row.cells[i] for row in rows[start:] for i in numeric if i < len(row.cells))
    return Layout(
        separator,
        decimal or decimal_mark(cells, separator, grouped),
        width,
        names,
        rows[start].line,
        [row.line + 1 for i, row in enumerate(rows[:start]) if i != names_at],
        numeric,
    )


def _split(lines: list[str], separator: str) -> list[_Row]:
    stripped = [line.strip() + "\n" if separator == " " else line for line in lines]
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    rows: list[_Row] = []
    line = cells_seen = 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and (
                cells_seen < _SAMPLE_CELLS or len(rows) < 12
            ):
                rows.append(_Row(line, [cell.strip() for cell in cells]))
                cells_seen += len(cells)
            line = reader.line_num
    except csv.Error:
        return []
    return rows


def _usual_width(rows: list[_Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if any(map(is_number, row.cells)))
    return max(widths, key=lambda width: widths[width] * width, default=len(rows[-1].cells))


def _fitness(rows: list[_Row]) -> tuple[bool, float]:
    """The right separator gives rows of one width, with the most characters inside numbers."""
    if not rows:
        return False, 0.0
    later = rows[len(rows) // 2 :][:20]
    width = _usual_width(later)
    even = [row.cells for row in later if len(row.cells) == width]
    numbers = sum(len(cell) + 1 for cells in even for cell in cells if is_number(cell))
    return numbers > 0 and width > 1, numbers / sum(
        len(cell) + 1 for row in later for cell in row.cells
    )


def _mostly_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(map(is_number, present)) > len(present)


def _is_data(row: _Row, numeric: list[int], width: int) -> bool:
    """Gaps are allowed, and so is a minority of other text, which is later named as a typo."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells)]
    return 2 * len(row.cells) > width and _mostly_numbers(cells)


def _is_gaps(row: _Row, numeric: list[int]) -> bool:
    return all(is_missing(row.cells[i]) for i in numeric if i < len(row.cells))


def _header_among(rows: list[_Row], numeric: list[int], width: int) -> int | None:
    """The last row that names every variable, each once if possible (a row of units repeats).

    R leaves out the name of its row labels, and pandas that of its index.
    """
    found = []
    for position, row in enumerate(rows):
        if len(row.cells) in (width, width - 1):
            names = [["", *row.cells][-width:][i] for i in numeric]
            names = names[1:] if numeric[0] == 0 and not names[0] else names
            if names and all(names) and not is_number(names[0]):
                found.append((len(set(names)) == len(names), position))
    return max(found)[1] if found else None


def _counts_up(rows: list[_Row], numeric: list[int]) -> bool:
    """Whether the first row is a scale, as years, indices and wavelengths are, and not a sample."""

    def values_of(row: _Row) -> list[float]:
        cells = [row.cells[i] for i in numeric if i < len(row.cells) and (row.cells[i] or i)]
        values = [number_in(cell, "," if "," in cell else ".") for cell in cells]
        return [value for value in values if value is not None] if None not in values else []

    def steps_of(values: list[float]) -> list[float]:
        """Their sizes, if they all go one way."""
        steps = [b - a for a, b in pairwise(values)]
        return [abs(step) for step in steps] if steps and min(steps) * max(steps) > 0 else []

    def is_scale(values: list[float]) -> bool:
        steps = steps_of(values)
        years = all(1800 <= value <= 2200 and value % 1 == 0 for value in values)
        even = len(steps) > 4 and max(steps) < 1.15 * min(steps)
        return bool(steps) and (years or even or values == list(range(len(values))))

    first, *others = map(values_of, rows[:20])
    if len(others) > 1 and is_scale(first) and not is_scale(others[0]):
        return True
    columns = list(
        zip(*(row[-len(first) :] for row in others if len(row) >= len(first)), strict=False)
    )
    if len(others) < 5 or len(steps_of(first)) < 2 or len(columns) != len(first):
        return False
    return all(
        abs(value - c[0]) > 10 * (max(c) - min(c)) > 0
        for value, c in zip(first, columns, strict=True)
    )
