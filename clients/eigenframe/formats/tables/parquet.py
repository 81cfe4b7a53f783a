"""A Parquet table. Its names, types and index are stated, so little is left to find out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import types

from eigenframe.contract import FileError
from eigenframe.formats.delimited.numbers import assumed_mark, shown_mark
from eigenframe.formats.files import library_errors
from eigenframe.formats.tables import cells
from eigenframe.formats.tables.columns import ColumnTable
from eigenframe.formats.unpacking import check_unpacked

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")


class ParquetTable(ColumnTable):
    """The index of a DataFrame, and its categorical columns, are labels."""

    def __init__(self, path: Path, decimal: str | None) -> None:
        from pyarrow.parquet import ParquetFile

        with path.open("rb") as file, library_errors("Parquet file"):
            parquet = ParquetFile(file)
            cell_count = parquet.metadata.num_rows * parquet.metadata.num_columns
            check_unpacked(cell_count, path.stat().st_size)
            table = parquet.read()
            table.validate(full=True)
            index = (table.schema.pandas_metadata or {}).get("index_columns", [])
            named = list(_scalar_columns(table))
            names = [name for name, _ in named]
            self._stored = [column for _, column in named]
            columns = [_numbers_or_text(column) for column in self._stored]
        if not cell_count:
            raise FileError("the table is empty")
        typed = [cells.texts_in(column.unique()) for column in columns if cells.is_text(column)]
        mark = decimal or shown_mark(typed) or assumed_mark(typed, "\t")
        super().__init__(
            [re.sub(r"^__index_level_\d+__$", "index", n) for n in names], columns, mark
        )
        kinds = [column.type for column in self._stored]
        self.stated_labels = [
            i for i, name in enumerate(names) if name in index or types.is_dictionary(kinds[i])
        ]
        self.stored_as_float32 = {i for i, kind in enumerate(kinds) if types.is_float32(kind)}

    def _spelled(self, column: int) -> Any:
        return self._stored[column].cast("string")


def _scalar_columns(table: Any) -> Iterator[tuple[str, Any]]:
    """A column of vectors, such as embeddings, gives a column for each of their places."""
    from pyarrow import compute

    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        is_list = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
        if not (is_list and types.is_floating(kind.value_type)):
            yield name, column
            continue
        lengths = compute.list_value_length(column).drop_null().unique().to_pylist()
        if len(lengths) > 1:
            raise FileError(f"the vectors in column {name!r} differ in length")
        for place in range(sum(lengths)):
            yield f"{name}[{place}]", compute.list_element(column, place)


def _numbers_or_text(column: Any) -> Any:
    kind = column.type
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        return column.cast("float64", safe=False)
    try:
        return column.cast("string")
    except pyarrow.ArrowException:  # Bytes and records have no text in Arrow.
        texts = [None if cell is None else str(cell) for cell in column.to_pylist()]
        return pyarrow.chunked_array([texts], "string")
