"""Dataclass attributes to message fields of the same name, converted by the field's type.

A new option or result therefore needs its attribute and its .proto field, and nothing here.
"""

from collections.abc import Callable, Collection
from functools import cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message import DecodeError

from eigenframe.contract import Array, InvalidInput
from eigenframe.v1 import types_pb2
from eigenframe.wire.counts import check_counts

_DTYPES = {
    number: np.dtype(name.removeprefix("DTYPE_").lower())
    for name, number in types_pb2.Dtype.items()
    if number
}
_DTYPE_NUMBERS = {dtype: number for number, dtype in _DTYPES.items()}
_FEW_COLUMNS = 4
"""NumPy copies this many much faster a column at a time than a row at a time."""


class Bulk(dict[str, Array]):
    """The data of arrays that travel apart from their message, by field name."""

    def within(self, name: str) -> "Bulk":
        """That of the inner message of this name."""
        prefix = f"{name}."
        return Bulk({n.removeprefix(prefix): a for n, a in self.items() if n.startswith(prefix)})


class _Codec(NamedTuple):
    write: Callable[[Any, str, Any], None]
    read: Callable[[Any], Any]
    present: Callable[[Any, Any], bool]


def write_fields(
    message: Any, source: Any, *, skip: Collection[str] = (), bulk: Bulk | None = None
) -> None:
    message.SetInParent()
    for name, codec in _codecs(message.DESCRIPTOR).items():
        if name in skip or (value := getattr(source, name)) is None:
            continue
        if bulk is not None and codec.write is _write_array_field:
            bulk[name] = describe_array(getattr(message, name), value)
        else:
            codec.write(message, name, value)


def read_fields(
    message: Any, *, skip: Collection[str] = (), bulk: Bulk | None = None
) -> dict[str, Any]:
    """Keyword arguments for the dataclass. An unset field is left to the dataclass's default."""
    values = {}
    for name, codec in _codecs(message.DESCRIPTOR).items():
        if name in skip or not codec.present(message, name):
            continue
        if bulk and name in bulk and codec.write is _write_array_field:
            array = read_array(getattr(message, name), name, bulk[name])
            values[name] = array if array.flags.writeable else array.copy()
        else:
            values[name] = codec.read(getattr(message, name))
    return values


@cache
def _codecs(descriptor: Any) -> dict[str, _Codec]:
    return {field.name: _codec(field) for field in descriptor.fields}


def parse(kind: Any, data: bytes) -> Any:
    """A request, which may be anything."""
    try:
        check_counts(kind.DESCRIPTOR, data)
        return kind.FromString(data)
    except DecodeError:
        raise InvalidInput(f"the message is not a valid {kind.__name__}") from None


def _codec(field: Any) -> _Codec:
    def has_field(message: Any, name: str) -> bool:
        return bool(message.HasField(name))

    if field.enum_type is not None:
        return _enum_codec(field)
    if field.message_type is None and field.default_value == []:  # It is repeated.
        return _Codec(
            lambda message, name, values: getattr(message, name).extend(values),
            tuple,
            lambda message, name: len(getattr(message, name)) > 0,
        )
    if field.message_type is None:
        return _Codec(setattr, lambda value: value, has_field if field.has_presence else hasattr)
    if field.message_type is types_pb2.Array.DESCRIPTOR:
        return _Codec(
            _write_array_field,
            lambda array: read_array(array, field.name).copy(),  # Writable, as embedded ones are.
            has_field,
        )
    entries = [entry.name for entry in field.message_type.fields]
    shape = (3, 3) if field.message_type is types_pb2.Matrix3.DESCRIPTOR else (-1,)

    def write(message: Any, name: str, array: Array) -> None:
        doubles = getattr(message, name)
        for entry, number in zip(entries, array.ravel().tolist(), strict=True):
            setattr(doubles, entry, number)

    def read(doubles: Any) -> Array:
        return np.array([getattr(doubles, entry) for entry in entries]).reshape(shape)

    return _Codec(write, read, has_field)


def _enum_codec(field: Any) -> _Codec:
    """ORIENT_UP is "up"."""
    prefix = len(field.enum_type.name) + 1
    numbers = {value.name[prefix:].lower(): value.number for value in field.enum_type.values}
    names = {number: name for name, number in numbers.items()}

    def write(message: Any, name: str, value: Any) -> None:
        if isinstance(value, str):
            setattr(message, name, numbers[value])
        else:
            getattr(message, name).extend(numbers[item] for item in value)

    def read(value: Any) -> Any:
        if not isinstance(value, int):
            return [read(item) for item in value]
        if not value or value not in names:  # Some clients send 0 for a name that they lack.
            known = ", ".join(option.name for option in field.enum_type.values[1:])
            raise InvalidInput(f"{field.name} is {value}, which is none of {known}")
        return names[value]

    def is_present(message: Any, name: str) -> bool:
        """An empty list asks for nothing, whatever Python's default is."""
        return bool(getattr(message, name) != 0)

    return _Codec(write, read, is_present)


def write_array(message: Any, array: Array) -> None:
    message.data = packed(describe_array(message, array))


def _write_array_field(message: Any, name: str, array: Array) -> None:
    write_array(getattr(message, name), array)


def describe_array(message: Any, array: Array) -> Array:
    """Sets all but the data, and returns the array in the wire's byte order."""
    message.dtype = _DTYPE_NUMBERS[array.dtype]
    message.shape.extend(array.shape)
    return array.astype(array.dtype.newbyteorder("<"), copy=False)


def packed(array: Array) -> bytes:
    return bytes(bytes_of(array))


def bytes_of(array: Array) -> memoryview:
    """Its elements, last dimension fastest. Only an array that is not contiguous is copied."""
    if not array.flags.c_contiguous and array.ndim == 2 and array.shape[1] <= _FEW_COLUMNS:
        array = np.stack(list(array.T), axis=1)
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def read_array(message: Any, name: str, data: Any = None) -> Array:
    """A view of `data`, or of the message's own read-only bytes."""
    dtype = _DTYPES.get(message.dtype)
    shape = tuple(message.shape)
    data = message.data if data is None else data
    if dtype is None:
        raise InvalidInput(f"{name}.dtype is {message.dtype}; it must be a Dtype other than 0")
    if len(shape) > 4 or max(shape, default=0) >> 40 or prod(shape) * dtype.itemsize != len(data):
        raise InvalidInput(
            f"{name} has {len(data)} bytes, which is not shape {shape[:5]} of {dtype}"
        )
    if prod(filter(None, shape)) >> 50:
        raise InvalidInput(f"{name} is empty, with the impossible shape {shape}")
    values = np.frombuffer(data, dtype.newbyteorder("<")).reshape(shape)
    # The view drops the stated byte order, which Open3D refuses even where it is the native one.
    return values.astype(dtype, copy=False).view(dtype)
