"""Which columns of a table are variables, and which are labels."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array, FileError
from eigenframe.contract.columns import positions_of, unique_names
from eigenframe.contract.kinds import check_choice
from eigenframe.contract.matrices import SAMPLES
from eigenframe.formats.delimited.names import find_columns
from eigenframe.formats.delimited.writing import write_columns
from eigenframe.formats.files import blaming
from eigenframe.formats.outputs import written_whole
from eigenframe.formats.tables.columns import ColumnTable
from eigenframe.formats.tables.roles import names_a_label, possible_labels
from eigenframe.formats.tables.sources import ArrayTable, Source, open_table
from eigenframe.formats.tables.summaries import samples_among

DROP_ADVICE = "fill it in, leave such rows out with --drop-missing, or estimate it with --impute"
_TURNED = "turned so that each column is a line"


class Column(NamedTuple):
    name: str
    texts: Array
    numbers: Array | None = None
    """If it holds numbers."""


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
    extra: dict[str, Column] = field(default_factory=dict)
    """Further columns, by the word that asked for each."""
    is_turned: bool = False
    """The file has a sample in each column."""

    def require_complete(self, advice: str) -> None:
        if not (present := np.isfinite(self.values)).all():
            row, column = np.unravel_index(present.argmin(), present.shape)
            sample, variable = ("column", "row") if self.is_turned else ("line", "column")
            raise FileError(
                f"{sample} {self.lines[row]} has no finite value in {variable} "
                f"{self.columns[column]!r}; {advice}"
            )

    def classes(self) -> Column | None:
        """The label that sorts the rows into the fewest groups, if there is one."""
        groups = {name: len(set(texts)) for name, texts in self.labels.items()}
        useful = [name for name, count in groups.items() if 1 < count < len(self.values)]
        name = min(useful, key=lambda name: groups[name], default=None)
        return None if name is None else Column(name, self.labels[name])


def read_table(
    path: str | PathLike[str],
    *,
    columns: Sequence[str] | None = None,
    like: Sequence[str] = (),
    labels: Sequence[str] | None = None,
    weights: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    keep_summaries: bool | None = None,
    has_classes: bool = False,
    sheet: str | None = None,
    samples: str = "rows",
    extra: Sequence[str] = (),
) -> Table:
    """A column is chosen by its name, its number from 1, or in `columns` a range such as "2-5".

    `like` is a model's variables. They are found by name if both tables have a header.
    `labels` adds to the label columns, and an empty list says that no column of numbers is one.
    `has_classes` says that one column is the class, so one that looks so needs no asking.
    `samples="columns"` turns the table first, and the other options then speak of the turned one.
    `extra` asks for columns in `Table.extra`, whatever their role is.
    """
    check_choice("samples", samples, SAMPLES)
    is_turned = samples == "columns"

    def has_role(name: str, number: int) -> bool:
        if columns is not None or (labels is not None and not labels):
            return True
        named = {str(label).casefold() for label in labels or []}
        return bool(named & {name.casefold(), str(number)})

    with blaming(f"{path}, {_TURNED}" if is_turned else Path(path)):
        source = open_table(
            Path(path),
            encoding=encoding,
            decimal=decimal,
            header=header,
            sheet=sheet,
            is_turned=is_turned,
            has_role=has_role,
        )
        names = unique_names(source.header, source.width)
        stated_labels = find_columns(labels or [], names)
        if labels is None or labels or is_turned:
            stated_labels = list(dict.fromkeys([*source.stated_labels, *stated_labels]))
        weighing = find_columns([weights] if weights else [], names)
        taken = {*stated_labels, *weighing}
        others = [i for i in range(source.width) if i not in taken and not source.is_empty(i)]
        numeric = [i for i in others if source.holds_numbers(i)]

        variables = None if columns is None else find_columns(columns, names)
        if variables is None and like and source.header:
            variables = positions_of(like, names)
        if labels is not None and not labels:
            candidates = numeric
        elif source.header:
            candidates = _without_named_labels(source, source.header, numeric)
        elif variables is None and len(numeric) != len(like):
            candidates = _without_unnamed_labels(source, numeric, stated_labels, has_classes)
        else:
            candidates = numeric
        variables = candidates if variables is None else variables
        if not variables:
            raise FileError("no column is left to analyse")

        values, kept = _values(source, variables, names, keep_summaries)
        label_columns = stated_labels + sorted(set(others) - set(candidates) - set(variables))
        return Table(
            values,
            tuple(names[i] for i in variables),
            {names[i]: source.texts(i)[kept] for i in label_columns},
            _weights(source, weighing[0], names, kept) if weighing else None,
            source.lines[kept],
            [f"{_TURNED}, {note}" for note in source.notes] if is_turned else source.notes,
            tuple(names[i] for i in sorted(set(candidates) - set(variables))),
            {word: _column(source, word, names, kept) for word in extra},
            is_turned,
        )


def write_table(path: str | PathLike[str], columns: Sequence[tuple[str, Array]]) -> None:
    """CSV, or TSV by the name's ending."""
    with written_whole(Path(path)) as file:
        separator = "\t" if Path(path).suffix.lower() == ".tsv" else ","
        write_columns(file, columns, separator, blank_nan=True)


def as_text(columns: Sequence[tuple[str, Array]], separator: str) -> str:
    write_columns(text := io.BytesIO(), columns, separator, blank_nan=True)
    return text.getvalue().decode()


def _without_named_labels(source: Source, header: list[str], numeric: list[int]) -> list[int]:
    """An empty name makes a label only before every other name, where it heads an index."""
    first_named = next((i for i, name in enumerate(header) if name), 0)
    return [
        i
        for i in numeric
        if not (
            (header[i] or i < first_named) and names_a_label(header[i], partial(source.numbers, i))
        )
    ]


def _without_unnamed_labels(
    source: Source, numeric: list[int], stated: list[int], has_classes: bool
) -> list[int]:
    with_stated = sorted([*numeric, *filter(source.holds_numbers, stated)])
    doubtful = [i for i in possible_labels(with_stated, source.numbers) if i not in stated]
    if doubtful and not (has_classes and len(doubtful) == 1):
        label = ",".join(str(i + 1) for i in sorted([*stated, *doubtful]))
        raise FileError(
            f"column {doubtful[0] + 1} has no name, and may hold classes or row numbers rather "
            f"than a variable; say which with --label {label} or --label none, or list the "
            "variables with --columns"
        )
    return [i for i in numeric if i not in doubtful]


def _values(
    source: Source, variables: list[int], names: list[str], keep_summaries: bool | None
) -> tuple[Array, slice]:
    """The samples, and which of the source's rows they are."""
    if isinstance(source, ArrayTable):
        is_whole = variables == list(range(source.width))
        return (source.values if is_whole else source.values[:, variables]), slice(None)
    values = np.empty((len(source.lines), len(variables)), order="F")
    for place, column in enumerate(variables):
        values[:, place] = source.numbers(column)
    kept, notes = samples_among(values, source.lines, source.words_in, keep_summaries)
    source.notes += notes
    for column in variables:
        source.check_cells(column, names[column], kept)
    if source.stored_as_float32.issuperset(variables):  # So that its rounding is not variance.
        values = values.astype(np.float32)
    return values[kept], kept


def _column(source: Source, word: str, names: list[str], kept: slice) -> Column:
    column = find_columns([word], names)[0]
    numbers = source.numbers(column)[kept] if source.holds_numbers(column) else None
    return Column(names[column], source.texts(column)[kept], numbers)


def _weights(source: Source, column: int, names: list[str], kept: slice) -> Array:
    weights = source.numbers(column)[kept]
    if isinstance(source, ColumnTable):
        source.check_cells(column, names[column], kept)
    return weights
