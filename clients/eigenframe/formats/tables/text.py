"""A delimited text file as a DataFrame of float and text columns, indexed by line number."""

import io
import re
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigenframe.contract import FileError
from eigenframe.formats.delimited.columns import Dialect, regular_columns
from eigenframe.formats.delimited.layout import SAMPLE_LINES, find_layout
from eigenframe.formats.delimited.numbers import is_missing, is_number, number_in

_TOTALS = re.compile(r"(grand )?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


class TextTable:
    """Cells stay text until `numbers` is asked for them, so a label keeps its spelling."""

    def __init__(self, path: Path, decimal: str | None, header: bool | None) -> None:
        with path.open(encoding="utf-8-sig", errors="backslashreplace") as file:
            head = list(islice(file, SAMPLE_LINES))
            self._layout = find_layout(head, decimal, header)
            self._body = "".join(head[self._layout.first_line :]).encode() + file.read().encode()
        self.header = self._layout.names
        self.notes = [f"line {line} is skipped as a title" for line in self._layout.titles]
        try:
            cells = self._parse_regular()
        except ValueError:
            cells = self._parse(decimal=self._layout.decimal)
        self._cells = self._without_footer(cells.dropna(how="all"))
        self.width = self._layout.width
        self.lines = self._cells.index.to_numpy() + self._layout.first_line + 1

    def holds_numbers(self, column: int) -> bool:
        cells = self._cells[column].dropna()
        if cells.dtype.kind in "fiu":
            return len(cells) > 0
        present = [
            cell for cell in map(str, cells[:: len(cells) // 1000 + 1]) if not is_missing(cell)
        ]
        return 2 * sum(map(is_number, present)) > len(present)

    def is_empty(self, column: int) -> bool:
        return bool(self._cells[column].isna().all())

    def numbers(self, column: int, name: str) -> Any:
        cells = self._cells[column]
        if cells.dtype.kind in "fiu":
            return cells.to_numpy(float)
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells.fillna("").astype(str)):
            if (value := number_in(cell, self._layout.decimal)) is not None:
                values[row] = value
            elif not is_missing(cell):
                raise FileError(
                    f"line {self.lines[row]}, column {name!r}: {cell[:40]!r} is not a number "
                    f"with {self._layout.decimal!r} as its decimal mark; mend it, or leave the "
                    "column out with --label or --columns"
                )
        return values

    def texts(self, column: int) -> Any:
        cells = self._cells[column]
        if cells.dtype.kind in "fiub" or pd.api.types.infer_dtype(cells) == "boolean":
            cells = self._parse(dtype=str, usecols=[column])[column].loc[cells.index]
        return cells.fillna("").astype(str).str.strip().to_numpy(object)

    def _parse_regular(self) -> Any:
        """Several times faster than pandas, where every line is a whole row with no gap."""
        layout, numeric = self._layout, set(self._layout.numeric)
        types = [float if column in numeric else object for column in range(layout.width)]
        columns = regular_columns(self._body, types, Dialect(layout.separator, layout.decimal))
        has_gaps = any((c == "" if c.dtype == object else np.isnan(c)).any() for c in columns)
        if has_gaps or len(columns[0]) != self._body.count(b"\n", 0, -1) + 1 or b' "' in self._body:
            raise ValueError
        return pd.DataFrame(dict(enumerate(columns)), copy=False)

    def _parse(self, **options: Any) -> Any:
        layout = self._layout
        # pandas takes its width from the first row, so lead with an empty one that is right.
        separator = layout.separator
        body = separator.join(['""'] * layout.width).encode() + b"\n" + self._body
        try:
            cells = pd.read_csv(
                io.BytesIO(body),
                sep=r"\s+" if separator == " " else separator,
                header=None,
                skipinitialspace=True,
                skip_blank_lines=False,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            )
        except pd.errors.ParserError as error:
            if ragged := re.search(r"in line (\d+), saw (\d+)", str(error)):
                line = int(ragged[1]) + layout.first_line - 1
                raise FileError(
                    f"line {line} has {ragged[2]} cells, the others {layout.width}"
                ) from None
            raise FileError(f"the table cannot be parsed: {error}") from None
        return cells.iloc[1:].reset_index(drop=True)

    def _without_footer(self, cells: Any) -> Any:
        """Drops closing rows of totals, and closing remarks with nothing beside them."""
        while len(cells) > 2:
            first, *rest = last = cells.iloc[-1]
            is_total = _TOTALS.fullmatch(str(first).strip()) and (cells[0] == first).sum() == 1
            is_remark = len(rest) > 1 and last.iloc[1:].isna().all() and " " in str(first).strip()
            if not (is_total or is_remark):
                break
            line = cells.index[-1] + self._layout.first_line + 1
            self.notes.append(f"line {line} is skipped as {'totals' if is_total else 'a remark'}")
            cells = cells.iloc[:-1]
        return cells
