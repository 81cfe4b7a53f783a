"""Protobuf's encoding, as far as is needed to step over bulk data or to put it in place."""

from collections.abc import Iterator

from google.protobuf.message import DecodeError

VARINT = 0
DELIMITED = 2
GROUP_START = 3
LONGEST_VARINT = 10
CONTINUES = 0x80
"""Set in every byte of a varint but its last."""
_FIXED_BYTES = {1: 8, GROUP_START: 0, 4: 0, 5: 4}
"""By wire type. 3 and 4 only mark where a group starts and ends."""


def fields_in(data: bytes, at: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """The number, wire type, start and end of each value of the message in `data[at:end]`."""
    try:
        while at < end:
            key, at = _varint(data, at)
            number, wire_type = divmod(key, 8)
            if wire_type == VARINT:
                size = _varint(data, at)[1] - at
            elif wire_type == DELIMITED:
                size, at = _varint(data, at)
            else:
                size = _FIXED_BYTES[wire_type]
            if at + size > end:
                raise DecodeError
            yield number, wire_type, at, at + size
            at += size
    except (IndexError, KeyError):
        raise DecodeError from None


def field_prefix(number: int, size: int) -> bytes:
    """The key and the length, each a varint, that precede a field's bytes."""
    prefix = bytearray()
    for value in (number << 3 | DELIMITED, size):
        while value >= CONTINUES:
            prefix.append(value % CONTINUES | CONTINUES)
            value >>= 7
        prefix.append(value)
    return bytes(prefix)


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Its value, and the place after it."""
    if (first := data[at]) < CONTINUES:
        return first, at + 1
    value = 0
    for place in range(LONGEST_VARINT):
        byte = data[at + place]
        value |= (byte % CONTINUES) << (7 * place)
        if byte < CONTINUES:
            return value, at + place + 1
    raise DecodeError
