"""A table whose cells are Arrow columns, each of floats or of text."""

from typing import Any

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.formats.delimited.numbers import holds_quantities
from eigenframe.formats.tables import cells

_SAMPLED_CELLS = 1000


class ColumnTable:
    """Of the `columns`' rows, those in `_rows` are the table's. `lines_before` is for messages."""

    def __init__(
        self, header: list[str] | None, columns: list[Any], decimal: str, lines_before: int = 0
    ) -> None:
        self.header = header
        self.width = len(columns)
        self.notes: list[str] = []
        self.stated_labels: list[int] = []
        """The columns that the file itself marks as labels."""
        self.stored_as_float32: set[int] = set()
        self._columns = columns
        self._decimal = decimal
        self._lines_before = lines_before
        self._rows = np.arange(len(columns[0]))
        self._wrong_cells: dict[int, Array] = {}

    @property
    def lines(self) -> Array:
        return self._rows + self._lines_before + 1

    def holds_numbers(self, column: int) -> bool:
        if not cells.is_text(self._columns[column]):
            return not self.is_empty(column)
        return holds_quantities(self._sampled(column))

    def is_empty(self, column: int) -> bool:
        values = self._columns[column]
        if cells.is_text(values):
            return not (any(self._sampled(column)) or any(self.texts(column)))
        return bool(values.null_count == len(values))

    def numbers(self, column: int) -> Array:
        """A cell that is not a number gives NaN here, and an error in `check_cells`."""
        values, self._wrong_cells[column] = cells.numbers_in(self._columns[column], self._decimal)
        return values if len(values) == len(self._rows) else values[self._rows]

    def check_cells(self, column: int, name: str, kept: slice) -> None:
        wrong = self._wrong_cells[column]
        for row in np.intersect1d(wrong, self._rows[kept])[:1] if len(wrong) else ():
            raise FileError(
                f"line {row + self._lines_before + 1}, column {name!r}: "
                f"{self._cell(row, column)[:40]!r} is not a number with {self._decimal!r} as its "
                "decimal mark; mend it, or leave the column out with --label or --columns"
            )

    def texts(self, column: int) -> Array:
        values = self._columns[column]
        values = values if cells.is_text(values) else self._spelled(column)
        return np.array(cells.texts_in(values), object)[self._rows]

    def words_in(self, row: int) -> list[str]:
        """The row's cells of text."""
        texts = (i for i in range(self.width) if cells.is_text(self._columns[i]))
        return [self._cell(self._rows[row], column) for column in texts]

    def _spelled(self, column: int) -> Any:
        """A column of numbers as Arrow text, with the digits that the file has."""
        raise NotImplementedError

    def _cell(self, row: int, column: int) -> str:
        value = self._columns[column][int(row)].as_py()
        return "" if value is None else str(value).strip()

    def _sampled(self, column: int) -> list[str]:
        rows = self._rows[:: len(self._rows) // _SAMPLED_CELLS + 1]
        return [self._cell(row, column) for row in rows]
