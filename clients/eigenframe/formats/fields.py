"""A cloud's fields in the names and shapes that files can hold."""

import logging
import re
from collections.abc import Mapping

import numpy as np

from eigenframe.contract import Array, Cloud, FileError
from eigenframe.formats.delimited import identifiers

_log = logging.getLogger(__name__)
_CACHED_RECORDS = 1 << 13


def storable(fields: Mapping[str, Array]) -> dict[str, Array]:
    """The fields as little-endian numbers, under names of one word."""
    stored = {}
    for name, values in fields.items():
        if values.dtype == object:
            numbers = identifiers.as_numbers(values)
            fate = "left out" if numbers is None else "written as numbers, with no leading zeros"
            _log.warning("Field %r is text, which only CSV can hold, so it is %s", name, fate)
            if numbers is None:
                continue
            values = numbers
        if name in ("x", "y", "z") or not re.fullmatch(r"[^\s\x00-\x1f]+", name):
            raise FileError(f"a field cannot be named {name!r}: use one word other than x, y or z")
        if values.dtype.kind not in "biuf" or values.itemsize > 8 or values.ndim > 2:
            raise FileError(f"field {name!r} must be a row of numbers a point, got {values.dtype}")
        code = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype.str[1:])
        stored[name] = values.astype("<" + code, copy=False)
    return stored


def with_coordinates(cloud: Cloud, fields: Mapping[str, Array]) -> dict[str, Array]:
    return {**dict(zip("xyz", cloud.points.T, strict=True)), **fields}


def flattened(fields: Mapping[str, Array]) -> dict[str, Array]:
    """A field of several values becomes name_0, name_1 and so on."""
    columns: dict[str, Array] = {}
    for name, values in fields.items():
        parts = {name: values}
        if values.ndim > 1:
            parts = {f"{name}_{index}": part for index, part in enumerate(values.T)}
        if clash := parts.keys() & columns:
            raise FileError(f"two fields would both be written as {clash.pop()!r}")
        columns.update(parts)
    return columns


def renamed(fields: Mapping[str, Array], names: Mapping[str, str]) -> dict[str, Array]:
    """A field keeps its name if the new one is taken."""
    free = {old: new for old, new in names.items() if new not in fields}
    return {free.get(name, name): values for name, values in fields.items()}


def inverted(names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}


def interleaved(columns: Mapping[str, Array]) -> Array:
    """Packed records with a field for each column."""
    record = np.dtype([(name, values.dtype, values.shape[1:]) for name, values in columns.items()])
    records = np.empty(len(next(iter(columns.values()))), record)
    fill(records, columns)
    return records


def fill(records: Array, columns: Mapping[str, Array]) -> None:
    """A run at a time, so that the records stay in the cache from one column to the next."""
    pairs = [(records[name], values) for name, values in columns.items()]
    for start in range(0, len(records), _CACHED_RECORDS):
        for target, values in pairs:
            target[start : start + _CACHED_RECORDS] = values[start : start + _CACHED_RECORDS]
