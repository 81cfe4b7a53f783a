"""Limits on the repeated fields and strings of a request, checked before it is parsed.

Protobuf makes dozens of bytes of objects from two bytes of an empty entry, and cannot be stopped
meanwhile. So the encoding is walked first, stepping over bulk data. The walk follows the message's
descriptor, so a new field needs nothing here.
"""

from collections import Counter
from functools import cache
from typing import Any, NamedTuple

from eigenframe.contract import TooLarge
from eigenframe.wire.encoding import CONTINUES, DELIMITED, LONGEST_VARINT, fields_in

MAX_ENTRIES = 1024
"""Of any one field in a message."""
MAX_STRING_BYTES = 1024
MAX_VALUES = 16_384
"""Of all fields together, known or not."""


class _Field(NamedTuple):
    name: str
    message_type: Any
    is_string: bool
    holds_numbers: bool


def check_counts(descriptor: Any, data: bytes) -> None:
    """Raises TooLarge past a limit, and may raise DecodeError if the bytes are no message."""
    if len(data) > min(MAX_ENTRIES, MAX_STRING_BYTES):  # A shorter message can pass no limit.
        _Walk(data).message(descriptor, 0, len(data))


class _Walk:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._values = 0
        self._entries: Counter[str] = Counter()

    def message(self, descriptor: Any, at: int, end: int) -> None:
        fields = _fields(descriptor)
        for number, wire_type, start, stop in fields_in(self._data, at, end):
            self._values += 1
            if self._values > MAX_VALUES:
                raise TooLarge(f"the message has over {MAX_VALUES:,} values, which is the limit")
            if field := fields.get(number):
                self._check(field, start, stop - start, is_delimited=wire_type == DELIMITED)

    def _check(self, field: _Field, at: int, size: int, *, is_delimited: bool) -> None:
        is_packed = is_delimited and field.holds_numbers
        self._count(field.name, self._packed_count(at, size) if is_packed else 1)
        if is_delimited and field.message_type:
            self.message(field.message_type, at, at + size)
        elif field.is_string and size > MAX_STRING_BYTES:
            raise TooLarge(
                f"{field.name} has {size:,} bytes, and the limit is {MAX_STRING_BYTES:,}"
            )

    def _packed_count(self, at: int, size: int) -> int:
        """Each varint has one last byte. A run that must be past the limit is not read."""
        if (fewest := size // LONGEST_VARINT) > MAX_ENTRIES:
            return fewest
        return max(sum(byte < CONTINUES for byte in self._data[at : at + size]), fewest)

    def _count(self, name: str, entries: int) -> None:
        self._entries[name] += entries
        if self._entries[name] > MAX_ENTRIES:
            raise TooLarge(f"{name} has over {MAX_ENTRIES:,} entries, which is the limit")


@cache
def _fields(descriptor: Any) -> dict[int, _Field]:
    return {
        field.number: _Field(
            name=f"{descriptor.name}.{field.name}",
            message_type=field.message_type,
            is_string=field.type == field.TYPE_STRING,
            holds_numbers=field.cpp_type not in (field.CPPTYPE_MESSAGE, field.CPPTYPE_STRING),
        )
        for field in descriptor.fields
    }
