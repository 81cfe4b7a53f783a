"""A table with a sample in each column. It is turned, and then read like any other."""

import csv
import io
from collections.abc import Callable, Sequence

from eigenframe.contract import FileError
from eigenframe.formats.delimited.layout import Row, find_layout, split_rows, usual_width
from eigenframe.formats.delimited.numbers import COMMENT, is_number
from eigenframe.formats.tables.headers import is_header
from eigenframe.formats.tables.parquet import ParquetTable
from eigenframe.formats.tables.summaries import SUMMARY_NAMES
from eigenframe.formats.tables.text import Text, TextTable, decoded, head_of

_MEASURED_ROWS = 200

HasRole = Callable[[str, int], bool]
"""Whether the user has said what the row with this name and number is."""


def turned_text(source: Text, header: bool | None, has_role: HasRole) -> TextTable:
    separator, _ = split_rows(decoded(head_of(source.text)), source.separator)
    rows, skipped = _rows_of(source.text.decode(), separator)
    if SUMMARY_NAMES.fullmatch(name := rows[-1][0]) and not has_role(name, len(rows)):
        raise FileError(
            f"the file's last row, {name!r}, may sum up the variables rather than be one; say "
            f"which with --label {name!r} or --label none"
        )
    has_sample_names = _names_the_samples(rows, separator, has_role(rows[0][0], 1))
    table = TextTable(Text.of(zip(*rows, strict=True), separator, source.decimal), header)
    table.notes += [f"the file's line {line} is skipped as a title or remark" for line in skipped]
    if has_sample_names:
        _mark_sample_names(table)
    return table


def turned_parquet(source: ParquetTable, header: bool | None) -> TextTable:
    """Its labels go first, where they name the variables."""
    assert source.header is not None
    numeric = [
        i for i in range(source.width) if source.holds_numbers(i) and i not in source.stated_labels
    ]
    labels = sorted(set(range(source.width)) - set(numeric))
    rows = [[source.header[i], *source.texts(i)] for i in labels + numeric]
    header = bool(labels) or None if header is None else header
    table = TextTable(Text.of(rows, "\t", "."), header)
    _mark_sample_names(table)
    return table


def _mark_sample_names(table: TextTable) -> None:
    """The corner of a turned table says what its variables are, as "gene" does."""
    table.stated_labels = [0]
    if table.header:
        table.header = ["sample", *table.header[1:]]


def _rows_of(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows, all of one width, and the lines at either end that hold only words."""
    lines = io.StringIO(text, newline=None)
    tidied = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(
        tidied if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    try:
        numbered = [Row(reader.line_num - 1, [" ".join(c.split()) for c in row]) for row in reader]
    except csv.Error as error:
        raise FileError(f"the file's line {reader.line_num} cannot be parsed ({error})") from None
    filled = [row for row in numbered if any(row.cells)]
    width = usual_width(filled[:_MEASURED_ROWS])
    table = [i for i, (_, row) in enumerate(filled) if not _is_prose(row, width)]
    if not table:
        raise FileError("no row holds numbers")
    body = filled[table[0] : table[-1] + 1]
    skipped = [line + 1 for line, _ in filled[: table[0]] + filled[table[-1] + 1 :]]

    first = body[0].cells
    if len(first) == width - 1 and any(row[-1] for _, row in body[1:]):
        first.insert(0, "")  # R leaves out the corner.
    for line, row in body:
        if any(row[width:]):
            raise FileError(f"the file's line {line + 1} has {len(row)} cells, the others {width}")
    return [(row + [""] * width)[:width] for _, row in body], skipped


def _is_prose(row: Sequence[str], width: int) -> bool:
    is_alone = width > 2 and sum(map(bool, row)) == 1
    return is_alone or 2 * len(row) <= width or bool(COMMENT.match(row[0]) and len(row) != width)


def _names_the_samples(rows: list[list[str]], separator: str, has_role: bool) -> bool:
    """Whether the first row does. Names that are numbers, as years are, could be a variable."""
    if not any(map(is_number, rows[0][1:])):
        return True
    head = head_of(Text.of(rows, separator, None).text)
    layout = find_layout(decoded(head), separator)
    try:
        return layout.names is not None or is_header(layout)
    except FileError:
        if has_role:
            return False
        raise FileError(
            "the file's first row is unlike those below it, and may name the samples; say which "
            "with --label 1 or --label none"
        ) from None
