"""Conditions on a cloud's fields, which choose the points that count."""

import operator
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from eigenframe.contract.arrays import Array
from eigenframe.contract.errors import InvalidInput

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_CONDITION = re.compile(r"([^=!<>]+)(!=|<=|>=|==|=|<|>)([^=<>]+)")
_FORMS = "FIELD=A,B, or FIELD!=A,B, or a comparison with one number, as z<120"


class Condition(NamedTuple):
    field: str
    relation: str
    """One of `_ORDERINGS`, or "=" or "!=" for being among the values or not."""
    values: tuple[str, ...]
    """As they were typed, since only the field tells whether 007 is a number."""

    def __str__(self) -> str:
        return f"{self.field}{self.relation}{','.join(self.values)}"


def as_conditions(given: Any) -> tuple[Condition, ...]:
    """From text, from a mapping of fields to their allowed values, or from a list of either."""
    if given is None:
        return ()
    if isinstance(given, Condition):
        return (given,)
    if isinstance(given, str):
        return (_parsed(given),)
    if isinstance(given, Mapping):
        return tuple(_allowing(str(name), values) for name, values in given.items())
    if isinstance(given, list | tuple):
        return tuple(condition for item in given for condition in as_conditions(item))
    raise InvalidInput(f"keep must be {_FORMS}; got {given!r}")


def rows_meeting(
    conditions: Sequence[Condition], points: Array, fields: Mapping[str, Array]
) -> Array:
    """(N,) booleans: which points meet them all. x, y and z count as fields."""
    columns = {**dict(zip("xyz", points.T, strict=True)), **fields}
    meeting = np.ones(len(points), bool)
    for condition in conditions:
        meeting &= _meets(condition, _column(condition.field, columns))
    return meeting


def number_or_word(text: str) -> int | float | str:
    """An integer keeps all its digits, as a time stamp needs."""
    with suppress(ValueError):
        return int(text)
    with suppress(ValueError):
        return float(text)
    return text


def _parsed(text: str) -> Condition:
    if match := _CONDITION.fullmatch(text):
        field, relation, listed = match.groups()
        values = tuple(value.strip() for value in listed.split(","))
        if all(values) and (len(values) == 1 or relation not in _ORDERINGS):
            return Condition(field.strip(), relation.replace("==", "="), values)
    raise InvalidInput(f"keep must be {_FORMS}; got {text!r}")


def _allowing(field: str, given: Any) -> Condition:
    values = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not values or not all(isinstance(value, Real | np.bool_ | str) for value in values):
        raise InvalidInput(f"keep needs a value or a list of values for {field!r}; got {given!r}")
    # Adding 0 turns True into 1, and a member of an enumeration into its number.
    return Condition(field, "=", tuple(v if isinstance(v, str) else str(v + 0) for v in values))


def _column(field: str, columns: Mapping[str, Array]) -> Array:
    """Programs spell one field as return_number and as ReturnNumber, so either finds it."""
    alike = [name for name in columns if _spelling(name) == _spelling(field)]
    if field not in columns and len(alike) != 1:
        raise InvalidInput(f"keep names a field {field!r}, but the cloud has {list(columns)}")
    column = columns[field if field in columns else alike[0]]
    if column.ndim > 1:
        raise InvalidInput(f"keep needs one value a point, and {field!r} has {column.shape[1:]}")
    return column


def _spelling(name: str) -> str:
    return re.sub("[_ ]", "", name).lower()


def _meets(condition: Condition, column: Array) -> Array:
    _, relation, values = condition
    if column.dtype.kind in "biuf":
        wanted: Sequence[Any] = [_number(value, column, condition) for value in values]
    elif relation in _ORDERINGS:
        raise InvalidInput(f"keep {condition}: the field is text, so it takes only = and !=")
    else:
        column = column.astype(str)
        wanted = values
    if relation in _ORDERINGS:
        return np.asarray(_ORDERINGS[relation](column, wanted[0]))
    is_among = np.zeros(len(column), bool)
    for value in wanted:
        is_among |= column == value
    return is_among if relation == "=" else ~is_among


def _number(text: str, column: Array, condition: Condition) -> Any:
    """In the precision of a `column` of floats, so that 0.1 finds its float32."""
    number = number_or_word(text)
    if isinstance(number, str) or np.isnan(float(text)):
        raise InvalidInput(f"keep {condition}: the field holds numbers, and {text!r} is not one")
    with np.errstate(over="ignore"):
        return column.dtype.type(float(text)) if column.dtype.kind == "f" else number
