"""A table in delimited text. Workbooks and turned tables become such text, to share its rules."""

import csv
import io
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.formats.delimited.layout import find_layout
from eigenframe.formats.delimited.numbers import assumed_mark, shown_mark
from eigenframe.formats.tables import cells
from eigenframe.formats.tables.columns import ColumnTable
from eigenframe.formats.tables.headers import is_header
from eigenframe.formats.tables.roles import may_name_a_label

_HEAD_LINES = 200


class Text(NamedTuple):
    """Delimited UTF-8, with its separator and decimal mark if they are known."""

    text: bytes
    separator: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]], separator: str, decimal: str | None) -> "Text":
        text = io.StringIO()
        csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
        return cls(text.getvalue().encode(), separator, decimal)


class TextTable(ColumnTable):
    """Only the lines that hold something are its rows. A label keeps its spelling."""

    def __init__(self, source: Text, header: bool | None) -> None:
        head = head_of(source.text)
        layout = find_layout(decoded(head), source.separator)
        notes = [f"line {line} is skipped as a title" for line in layout.titles]
        if layout.names is None and (header or (header is None and is_header(layout))):
            if not header:
                notes.append(
                    f"line {layout.first_line + 1} is taken as the header; if it is a sample, "
                    "give --no-header"
                )
            layout = layout.with_header()
        self._layout = layout
        self._body = source.text[sum(map(len, head[: layout.first_line])) :]
        decimal = source.decimal
        del source  # The whole text is as large as the body.
        super().__init__(layout.names, *self._parsed(decimal), layout.first_line)
        self.notes += notes
        self._rows = self._rows_of_data()

    def _spelled(self, column: int) -> Any:
        return cells.parse(self._body, self._layout, (), self._decimal)[column]

    def _parsed(self, stated: str | None) -> tuple[list[Any], str]:
        """The columns and the decimal mark. Where the first lines do not tell it, all are asked."""
        layout = self._layout
        names = layout.names or [""] * layout.width
        plain = [i for i in layout.numeric if not (layout.names and may_name_a_label(names[i]))]
        sample = layout.numeric_cells()
        mark = stated or shown_mark(sample)
        points_are_decimal = layout.separator == "," or b"." not in self._body
        typed = (
            plain if mark or points_are_decimal or _is_undoubted(sample, layout.separator) else []
        )
        columns = cells.parse(self._body, layout, set(typed), mark or ".")
        if mark is None:
            texts = (columns[i] for i in plain if cells.is_text(columns[i]))
            spelled = [cells.texts_in(column.unique()) for column in texts]
            mark = shown_mark(spelled) or assumed_mark(spelled, layout.separator)
        return columns, mark

    def _rows_of_data(self) -> Array:
        """Without empty rows, and without closing remarks that have nothing beside them."""
        columns = sorted(self._columns, key=cells.is_text)  # Numbers settle it soonest.
        rows = np.flatnonzero(~reduce(_still_blank, columns, np.ones(len(columns[0]), bool)))
        while len(rows) > 2 and self.width > 2 and self._is_remark(rows[-1]):
            self.notes.append(
                f"line {rows[-1] + self._layout.first_line + 1} is skipped as a remark"
            )
            rows = rows[:-1]
        return rows

    def _is_remark(self, row: int) -> bool:
        others = (self._cell(row, column) for column in range(1, self.width))
        return " " in self._cell(row, 0) and not any(others)


def head_of(text: bytes) -> list[bytes]:
    size = 1 << 16
    while len(lines := text[:size].splitlines(keepends=True)) <= _HEAD_LINES and size < len(text):
        size *= 8
    return lines[:_HEAD_LINES]


def decoded(lines: list[bytes]) -> list[str]:
    return [line.decode().rstrip("\r\n") + "\n" for line in lines]


def _is_undoubted(sample: list[list[str]], separator: str) -> bool:
    """Whether the sample has points, and nothing that makes them seem to mark thousands."""
    try:
        assumed_mark(sample, separator)
    except FileError:
        return False
    return any("." in cell for column in sample for cell in column)


def _still_blank(blank: Array, column: Any) -> Array:
    if not blank.any():
        return blank
    rows = np.flatnonzero(blank)
    blank[rows] = cells.blanks_in(column if len(rows) == len(blank) else column.take(rows))
    return blank
