"""Named columns, in a file, a DataFrame or an Arrow table, and how they are matched."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from eigenframe.contract.arrays import Array, numeric_array
from eigenframe.contract.errors import InvalidInput

NORMAL_FIELDS = ("normal_x", "normal_y", "normal_z")
_MOST_SHOWN = 20


def unique_names(header: Sequence[str] | None, width: int) -> list[str]:
    """A column with no name is "column 3", and a repeat is "mass (3)"."""
    names: dict[str, None] = {}
    for number, name in enumerate(header or [""] * width, start=1):
        name = " ".join(name.split()) or f"column {number}"
        names[f"{name} ({number})" if name in names else name] = None
    return list(names)


def are_placeholders(names: Sequence[str]) -> bool:
    """Whether they only count the columns, as ours and those of pandas do where there are none."""
    counted = [str(number) for number in range(len(names))]
    return list(names) == counted or all(re.fullmatch(r"column \d+", name) for name in names)


def positions_of(wanted: Sequence[str], names: Sequence[str]) -> list[int] | None:
    """Where a model's variables are among `names`, or None if either side has no real names."""
    by_name = {name.casefold(): position for position, name in enumerate(names)}
    exact = {name: position for position, name in enumerate(names)}
    positions = [exact.get(name, by_name.get(name.casefold())) for name in wanted]
    known = [position for position in positions if position is not None]
    if len(set(known)) == len(wanted):
        return known
    if are_placeholders(wanted) or are_placeholders(names):
        return None
    absent = wanted[positions.index(None)] if None in positions else wanted[-1]
    raise no_such_column(absent, names)


def no_such_column(name: str, names: Sequence[str]) -> InvalidInput:
    shown = ", ".join(map(repr, names[:_MOST_SHOWN])) + (", ..." if names[_MOST_SHOWN:] else "")
    return InvalidInput(f"there is no column {name!r}; the {len(names)} columns are {shown}")


def column_names(table: Any) -> list[str] | None:
    """Of a DataFrame or an Arrow table. Anything else has none."""
    keys = _keys(table)
    return None if keys is None else unique_names([str(key) for key in keys], len(keys))


def matched_columns(table: Any, wanted: Sequence[str], name: str) -> Array:
    """The `wanted` columns, in that order."""
    return table_values(table, name, positions_of(wanted, column_names(table) or []))


def table_values(table: Any, name: str, positions: list[int] | None = None) -> Array:
    """The columns at these positions, or all. One that is not of numbers is refused by name."""
    names = column_names(table) or []
    everything = list(range(len(names)))
    positions = everything if positions is None else positions
    if hasattr(table, "to_numpy") and positions == everything:
        try:
            return numeric_array(table, name)  # As one block, which needs no copy.
        except InvalidInput:
            pass  # One column at a time finds which is at fault.
    columns = [
        numeric_array(_column(table, i), f"column {names[i]!r} of {name}") for i in positions
    ]
    return np.stack(columns).T if columns else np.empty((0, 0))


def _keys(table: Any) -> list[Any] | None:
    if hasattr(table, "column_names"):
        # Arrow stores the index of a DataFrame as further columns, at the end.
        index = (getattr(table.schema, "pandas_metadata", None) or {}).get("index_columns", ())
        keys = list(table.column_names)
        while keys and keys[-1] in index:
            keys.pop()
        return keys
    return list(table.columns) if hasattr(table, "columns") else None


def _column(table: Any, position: int) -> Any:
    if hasattr(table, "iloc"):
        return table.iloc[:, position]
    return table.column(position) if hasattr(table, "column_names") else table[:, position]
