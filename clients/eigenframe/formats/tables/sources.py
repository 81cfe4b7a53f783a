"""Each kind of table file, opened as columns of numbers and text."""

from pathlib import Path

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.contract.matrices import as_rows
from eigenframe.formats.clouds import BAG_SUFFIXES, PART_READERS
from eigenframe.formats.delimited.encoding import as_utf8
from eigenframe.formats.npy import map_array
from eigenframe.formats.tables.columns import ColumnTable
from eigenframe.formats.tables.parquet import PARQUET_SUFFIXES, ParquetTable
from eigenframe.formats.tables.text import Text, TextTable
from eigenframe.formats.tables.turning import HasRole, turned_parquet, turned_text
from eigenframe.formats.tables.workbooks import WORKBOOK_SUFFIXES, sheet_as_text


class ArrayTable:
    header = None

    def __init__(self, values: Array) -> None:
        self.values = values
        self.width = values.shape[1]
        self.lines = np.arange(len(values)) + 1
        self.notes: list[str] = []
        self.stated_labels: list[int] = []

    def holds_numbers(self, column: int) -> bool:
        return True

    def is_empty(self, column: int) -> bool:
        return False

    def numbers(self, column: int) -> Array:
        return self.values[:, column]

    def texts(self, column: int) -> Array:
        return np.array([f"{value:.15g}" for value in self.values[:, column].tolist()], object)


Source = ArrayTable | ColumnTable


def open_table(
    path: Path,
    *,
    encoding: str | None,
    decimal: str | None,
    header: bool | None,
    sheet: str | None,
    is_turned: bool,
    has_role: HasRole,
) -> Source:
    suffix = path.suffix.lower()
    if suffix in (*PART_READERS, *BAG_SUFFIXES, ".e57"):
        raise FileError("this is a point cloud, not a table; `eigenframe axes` gives its PCA")
    if sheet is not None and suffix not in WORKBOOK_SUFFIXES:
        raise FileError(f"--sheet is for a workbook, which ends in {', '.join(WORKBOOK_SUFFIXES)}")
    if suffix == ".npy":
        return ArrayTable(as_rows(map_array(path), "columns" if is_turned else "rows", "the array"))
    if suffix in PARQUET_SUFFIXES:
        table = ParquetTable(path, decimal)
        return turned_parquet(table, header) if is_turned else table

    def text() -> Text:
        if suffix in WORKBOOK_SUFFIXES:
            return sheet_as_text(path, sheet, decimal)
        return Text(as_utf8(path.read_bytes(), encoding), decimal=decimal)

    return turned_text(text(), header, has_role) if is_turned else TextTable(text(), header)
