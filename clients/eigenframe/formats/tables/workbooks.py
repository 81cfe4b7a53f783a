"""A sheet of an Excel or OpenDocument workbook, as the delimited text of its stored values."""

import logging
import zipfile
from pathlib import Path
from typing import Any

from eigenframe.contract import FileError, needs_extra
from eigenframe.formats.delimited.numbers import assumed_mark, is_number, shown_mark
from eigenframe.formats.files import library_errors
from eigenframe.formats.tables.text import Text
from eigenframe.formats.unpacking import check_unpacked

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_log = logging.getLogger(__name__)
_SEPARATOR = "\t"
_CELL_BYTES = 8


def sheet_as_text(path: Path, name: str | None, decimal: str | None) -> Text:
    """A line for each row of the sheet, so that messages count as the spreadsheet does."""
    with needs_extra("tables", "Reading a workbook, from Python 3.11 on,"):
        from python_calamine import CalamineWorkbook

    with path.open("rb") as file, library_errors("workbook that can be opened"):
        if zipfile.is_zipfile(file):
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            check_unpacked(unpacked, path.stat().st_size)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        has_merges = path.suffix.lower() != ".ods"  # The library does not read those of ODS.
        sheet = book.get_sheet_by_name(_chosen(book, name), load_merged_cells=has_merges)
        if sheet.start is None:
            raise FileError(f"the sheet {sheet.name!r} is empty")
        check_unpacked(_CELL_BYTES * sheet.height * sheet.width, path.stat().st_size)
        rows = sheet.to_python(preserve_errors=True)
        if has_merges:
            _repeat_merged_down(rows, sheet)

    # Only numbers that were typed as text have a decimal mark. The true ones are given the same.
    typed = [
        [cell.strip() for cell in column if isinstance(cell, str)]
        for column in zip(*rows, strict=True)
    ]
    mark = decimal or shown_mark(typed) or assumed_mark(typed, _SEPARATOR)
    above: list[list[str]] = [[]] * sheet.start[0]
    return Text.of(above + [[_spelled(c, mark) for c in row] for row in rows], _SEPARATOR, mark)


def _chosen(book: Any, name: str | None) -> str:
    """The sheet of this name or number. With neither, the only one on view that holds numbers."""
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if name is not None:
        known = {str(number): title for number, title in enumerate(shown, start=1)}
        known |= {sheet.name.strip().casefold(): sheet.name for sheet in sheets}
        if (title := known.get(name.strip().casefold())) is None:
            raise FileError(f"there is no sheet {name!r}; the sheets are {_listed(shown)}")
        return str(title)
    candidates = shown if len(shown) == 1 else [s for s in shown if _holds_numbers(book, s)]
    if not candidates:
        raise FileError("no sheet holds numbers")
    if len(candidates) > 1:
        raise FileError(f"the sheets {_listed(candidates)} hold numbers; choose one with --sheet")
    if len(shown) > 1:
        _log.info("The sheet %r is read, as no other holds numbers", candidates[0])
    return str(candidates[0])


def _holds_numbers(book: Any, name: str) -> bool:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.iter_rows() if sheet.start is not None else ()
    return any(is_number(str(cell)) for row in rows for cell in row)


def _repeat_merged_down(rows: list[list[Any]], sheet: Any) -> None:
    """A cell that is merged over several rows, as a group's name is, belongs to each of them."""
    first_row, first_column = sheet.start
    for (top, left), (bottom, right) in sheet.merged_cell_ranges:
        column = left - first_column
        if left == right and top >= first_row and 0 <= column < sheet.width:
            for row in rows[top - first_row : bottom - first_row + 1]:
                row[column] = rows[top - first_row][column]


def _spelled(cell: Any, mark: str) -> str:
    """A number keeps every digit, however the sheet displays it."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", mark)
    if isinstance(cell, bool):
        return str(cell).upper()
    text = getattr(cell, "value", cell)  # An error, such as #DIV/0!, has its text there.
    return " ".join(str(text).split())


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))
