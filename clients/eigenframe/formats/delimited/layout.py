"""Where the table is in a text file: its separator, header and first row of data."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from eigenframe.contract import FileError
from eigenframe.formats.delimited.numbers import (
    holds_quantities,
    is_missing,
    is_number,
    is_quantity,
)

_SAMPLE_CELLS = 20_000
_SEPARATORS = ("\t", ";", "|", ",", " ")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°‰µμ²³].*|-+|.* units?|[kcmnudhMG]?(m|g|s|L|l|Pa|Hz|W|V|N|J|mol)[23]?"
    r"|pp[mbt]|ft|in|lbs?|oz|min|h|hrs?|sec|days?|yrs?|years|deg ?[CF]?|rad|dB|bar|psi|NTU"
    r"|EUR|USD|[$€£]"
)
_CODE = re.compile(r"[<>#].*|n\.?d\.?|bdl|lo[dq]|err(or)?|tr(ace)?|missing", re.IGNORECASE)
"""What people and spreadsheets write in place of a value."""


class Row(NamedTuple):
    line: int
    """Lines before it."""
    cells: list[str]


class Layout(NamedTuple):
    separator: str
    width: int
    names: list[str] | None
    rows: list[Row]
    """The first rows of data."""
    titles: list[int]
    """Lines, from 1, that are neither header nor data."""
    numeric: list[int]
    """The columns that hold numbers."""
    units: list[str]
    """The row below the names, if it is not data. Or else empty."""

    @property
    def first_line(self) -> int:
        """Lines before the data."""
        return self.rows[0].line

    def numeric_cells(self) -> list[list[str]]:
        return [[row.cells[i] for row in self.rows if i < len(row.cells)] for i in self.numeric]

    def counts_its_columns(self) -> bool:
        """Whether the first row is 0, 1, 2 and so on, as pandas heads unnamed columns."""
        cells = self.rows[0].cells
        named = [cells[i] for i in self.numeric if i < len(cells) and (cells[i] or i)]
        return len(self.rows) > 1 and len(named) > 1 and named == list(map(str, range(len(named))))

    def with_header(self) -> "Layout":
        """With the first row of data as the names."""
        if len(self.rows) < 2:
            raise FileError("there are no rows below the header")
        names = ([""] * self.width + self.rows[0].cells)[-self.width :]
        return self._replace(names=names, rows=self.rows[1:])


def split_rows(lines: list[str], known: str | None = None) -> tuple[str, list[Row]]:
    """The separator of a file's first lines, unless it is `known`, and the rows that it gives."""
    text = "".join(lines)
    if "\0" in text:
        raise FileError("this is a binary file, or UTF-16 with no mark, which needs --encoding")
    present = [s for s in _SEPARATORS if s in text or s == _SEPARATORS[0]]
    splits = [(s, _split(lines, s)) for s in ([known] if known else present)]
    separator, rows = max(splits, key=lambda c: _fitness(c[1]))
    if not rows:
        raise FileError("the file is empty")
    return separator, rows


def find_layout(lines: list[str], separator: str | None = None) -> Layout:
    """From the file's first lines. A first row of numbers is taken as data."""
    separator, rows = split_rows(lines, separator)
    width = usual_width(rows)
    body = [row for row in rows[len(rows) // 2 :] if len(row.cells) == width]
    columns = [[row.cells[i] for row in body] for i in range(width)]
    forms = {
        i: set(map(_form, cells)) for i, cells in enumerate(columns) if holds_quantities(cells)
    }
    numeric = list(forms)
    start = next((i for i, row in enumerate(rows) if _is_data(row, forms, width)), None)
    if start is None:
        raise FileError("no column holds numbers")
    above = [_completed(row.cells, columns) for row in rows[:start]]
    names_at = _header_among(above, numeric, width, may_have_units=separator != " ")
    names = None
    units = []
    if names_at is not None:
        below = range(names_at + 1, start)
        start = next((i for i in below if _is_sample(rows[i], numeric, width)), start)
        names, *others = above[names_at:start]
        units = next((row for row in others if len(row) == width), [])
    titles = [row.line + 1 for i, row in enumerate(rows[:start]) if i != names_at]
    return Layout(separator, width, names, rows[start:], titles, numeric, units)


def _split(lines: list[str], separator: str) -> list[Row]:
    stripped = [line.strip() + "\n" if separator == " " else line for line in lines]
    reader = csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    line = cells_seen = 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and (
                cells_seen < _SAMPLE_CELLS or len(rows) < 12
            ):
                rows.append(Row(line, [cell.strip() for cell in cells]))
                cells_seen += len(cells)
            line = reader.line_num
    except csv.Error:
        return []
    return rows


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows if any(map(is_quantity, row.cells)))
    return max(widths, key=lambda width: widths[width] * width, default=len(rows[-1].cells))


def _fitness(rows: list[Row]) -> tuple[bool, float]:
    """The right separator gives rows of one width, with the most characters inside numbers."""
    if not rows:
        return False, 0.0
    later = rows[len(rows) // 2 :][:20]
    width = usual_width(later)
    even = [row.cells for row in later if len(row.cells) == width]
    numbers = sum(len(cell) + 1 for cells in even for cell in cells if is_quantity(cell))
    return numbers > 0 and width > 1, numbers / sum(
        len(cell) + 1 for row in later for cell in row.cells
    )


def _form(cell: str) -> str:
    """What is left without its number, such as a unit."""
    return cell.strip("0123456789.,+- ")


def _is_data(row: Row, forms: dict[int, set[str]], width: int) -> bool:
    """Most of its cells are numbers, or like those below them. Others are later named as typos."""
    cells = {i: row.cells[i] for i in forms if i < len(row.cells) and not is_missing(row.cells[i])}
    fitting = sum(
        bool(is_number(cell) or _is_code(cell) or (_form(cell) in forms[i] and _is_typical(cell)))
        for i, cell in cells.items()
    )
    return 2 * len(row.cells) > width and 2 * fitting > len(cells)


def _is_code(cell: str) -> bool:
    return bool(_CODE.fullmatch(cell)) and (cell[0] != "#" or cell[-1] in "!?")


def _is_typical(cell: str) -> bool:
    """A number with its unit, or a code such as ND. A unit alone belongs to a row of units."""
    return is_quantity(cell) or cell[0].isdecimal() or not _UNIT.fullmatch(cell)


def _is_sample(row: Row, numeric: list[int], width: int) -> bool:
    """Below the header, one number makes a sample, and so do gaps. Dashes alone are a rule."""
    cells = [row.cells[i] for i in numeric if i < len(row.cells)]
    if 2 * len(row.cells) <= width:
        return False
    is_rule = not any(cell.strip("-") for cell in row.cells)
    return any(map(is_number, cells)) or (all(map(is_missing, cells)) and not is_rule)


def _completed(names: list[str], columns: list[list[str]]) -> list[str]:
    """A header may be one short: of a separator at the end, or in R of a name for the rows."""
    if len(names) != len(columns) - 1:
        return names
    if not any(columns[-1]):
        return [*names, ""]
    are_row_labels = all(cell.isdecimal() or not is_number(cell) for cell in columns[0])
    return ["", *names] if are_row_labels and len(set(columns[0])) == len(columns[0]) else names


def _header_among(
    rows: list[list[str]], numeric: list[int], width: int, *, may_have_units: bool
) -> int | None:
    """The last row that names every variable, unless an earlier one is more like a header.

    One with numbers is less so, as is one of units, one that repeats a name, and one that leaves
    labels unnamed. Of two in a row that are as good, the lower holds units that are not known.
    """
    ranks = {}
    for position, every_name in enumerate(rows):
        if len(every_name) != width:
            continue
        # pandas may leave out the name of its index.
        names = [every_name[i] for i in numeric if any(every_name[: i + 1])]
        if names and all(names) and not is_number(names[0]):
            are_units = 2 * sum(bool(_UNIT.fullmatch(name)) for name in names) > len(names)
            are_units |= every_name[0].casefold().rstrip(":") in ("unit", "units")
            are_words = not any(map(is_number, names))
            are_distinct = len(set(names)) == len(names)
            ranks[position] = (are_words, not are_units, are_distinct, bool(every_name[0]))
    if not ranks:
        return None
    best = max(reversed(ranks), key=ranks.__getitem__)
    is_second = may_have_units and width > 2 and ranks.get(best - 1) == ranks[best]
    return best - 1 if is_second else best
