"""Which columns of a table are variables, and which are labels."""

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.contract.matrices import as_rows
from eigenframe.formats.clouds import BAG_SUFFIXES, PART_READERS
from eigenframe.formats.delimited.names import find_columns, unique_names
from eigenframe.formats.delimited.writing import write_columns
from eigenframe.formats.files import blaming, written_whole
from eigenframe.formats.npy import map_array
from eigenframe.formats.tables.text import TextTable

DROP_ADVICE = "fill it in, or leave such rows out with --drop-missing"

_MAX_CLASSES = 12
_DATE_NAMES = re.compile(r"date|datetime|timestamp", re.IGNORECASE)
_ROW_NUMBER_NAMES = re.compile(
    r"(row|sample)?[ _]?(id|idx|index|no\.?|nr\.?|number|#|row)?", re.IGNORECASE
)


@dataclass(eq=False)
class Table:
    values: Array
    """(n, d) the variables; NaN where a cell is empty."""
    columns: tuple[str, ...]
    """Their names. Without a header, "column 3" is the file's third."""
    labels: dict[str, Array]
    """The label columns, as text."""
    weights: Array | None
    lines: Array
    """Each row's line in the file, from 1."""
    notes: list[str]
    unused: tuple[str, ...] = ()
    """Columns that look like variables, but were not asked for."""

    def require_complete(self, advice: str) -> None:
        if not (present := np.isfinite(self.values)).all():
            row, column = np.unravel_index(present.argmin(), present.shape)
            raise FileError(
                f"line {self.lines[row]} has no finite value in column "
                f"{self.columns[column]!r}; {advice}"
            )

    def classes(self) -> tuple[str, Array] | None:
        """The label that sorts the rows into the fewest groups, if there is one."""
        groups = {name: len(set(texts)) for name, texts in self.labels.items()}
        useful = [name for name, count in groups.items() if 1 < count < len(self.values)]
        name = min(useful, key=lambda name: groups[name], default=None)
        return None if name is None else (name, self.labels[name])


class _ArrayTable:
    header = None

    def __init__(self, path: Path) -> None:
        self.values = as_rows(map_array(path), "rows", "the array")
        self.width, self.lines = self.values.shape[1], np.arange(len(self.values)) + 1
        self.notes: list[str] = []

    def holds_numbers(self, column: int) -> bool:
        return True

    def is_empty(self, column: int) -> bool:
        return False

    def numbers(self, column: int, name: str) -> Array:
        return self.values[:, column]

    def texts(self, column: int) -> Any:
        return np.array([f"{value:.15g}" for value in self.values[:, column].tolist()], object)


def read_table(
    path: str | PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    like: Sequence[str] = (),
    labels: Sequence[str] | None = None,
    weights: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
) -> Table:
    """A column is chosen by its name, its number from 1, or in `columns` a range such as "2-5".

    `like` is a model's variables. They are found by name if both tables have a header.
    """
    path = Path(path)
    with blaming(path):
        if path.suffix.lower() in (*PART_READERS, *BAG_SUFFIXES, ".e57"):
            raise FileError("this is a point cloud, not a table; `eigenframe axes` gives its PCA")
        is_array = path.suffix.lower() == ".npy"
        source = _ArrayTable(path) if is_array else TextTable(path, decimal, header)
        names = unique_names(source.header, source.width)
        if source.header and not all(re.fullmatch(r"column \d+", name) for name in like):
            columns = columns or like
        named_labels, weighing = (
            find_columns(labels or [], names),
            find_columns([weights] if weights else [], names),
        )
        taken = {*named_labels, *weighing}
        others = [i for i in range(source.width) if i not in taken and not source.is_empty(i)]
        numeric = [i for i in others if source.holds_numbers(i)]
        variables = numeric if columns is None else find_columns(columns, names)
        guessed = (
            []
            if labels is not None or len(numeric) == len(like)
            else _integer_labels(source, numeric, names)
        )
        if columns is None:
            variables = [i for i in variables if i not in guessed]
        if not variables:
            raise FileError("no column is left to analyse")
        unasked = sorted((set(others) - set(numeric) | set(guessed)) - set(variables))
        if isinstance(source, _ArrayTable):
            values = (
                source.values
                if len(variables) == source.width and columns is None
                else source.values[:, variables]
            )
        else:
            values = np.stack([source.numbers(i, names[i]) for i in variables], axis=1)
        return Table(
            values,
            tuple(names[i] for i in variables),
            {names[i]: source.texts(i) for i in named_labels + unasked},
            source.numbers(weighing[0], names[weighing[0]]) if weighing else None,
            source.lines,
            source.notes,
            tuple(names[i] for i in numeric if i not in guessed and i not in variables),
        )


def write_table(path: str | PathLike[str], columns: Sequence[tuple[str, Array]]) -> None:
    """CSV, or TSV by the name's ending."""
    with written_whole(Path(path)) as file:
        separator = "\t" if Path(path).suffix.lower() == ".tsv" else ","
        write_columns(file, columns, separator, blank_nan=True)


def as_text(columns: Sequence[tuple[str, Array]], separator: str) -> str:
    write_columns(text := io.BytesIO(), columns, separator, blank_nan=True)
    return text.getvalue().decode()


def _integer_labels(
    source: _ArrayTable | TextTable, numeric: list[int], names: list[str]
) -> list[int]:
    """Dates, row numbers at the start, and a first or last column of a few repeated integers."""

    def is_class(column: int) -> bool:
        values = source.numbers(column, names[column])
        kinds = np.unique(values[np.isfinite(values)])
        return 1 < len(kinds) <= min(_MAX_CLASSES, len(values) / 3) and bool((kinds % 1 == 0).all())

    found = [i for i in numeric if _DATE_NAMES.fullmatch(names[i])]
    numeric = [i for i in numeric if i not in found]
    if len(numeric) > 2 and numeric[0] == 0 and source.header is not None:
        values = source.numbers(0, names[0])
        counts_up = (np.diff(values) >= 1).all() and (values % 1 == 0).all()
        if counts_up and _ROW_NUMBER_NAMES.fullmatch(source.header[0]):
            found, numeric = [0, *found], numeric[1:]
    if len(numeric) < 3:
        return found
    ends = [column for column in (numeric[0], numeric[-1]) if is_class(column)]
    inner = numeric[1 : -1 : len(numeric) // 25 + 1]
    # Where most columns look like that, as in a questionnaire, they are all answers.
    return found if not ends or 2 * sum(map(is_class, inner)) > len(inner) else found + ends
