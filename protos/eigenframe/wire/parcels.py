"""A message with the data of its arrays kept apart, because protobuf would copy that four times.

Shared memory carries the parts as they are. For gRPC they are joined, and taken apart again.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from eigenframe.contract import InvalidInput
from eigenframe.v1 import cloud_pb2, types_pb2
from eigenframe.wire.counts import check_counts
from eigenframe.wire.encoding import DELIMITED, GROUP_START, field_prefix, fields_in
from eigenframe.wire.values import Bulk, bytes_of

_WORTH_SPLITTING = 1 << 16
"""Bytes. Protobuf copies fewer sooner than Python finds them."""
_ALIGNMENT = 8
_HOLDERS = (types_pb2.Array.DESCRIPTOR, cloud_pb2.PointCloud.DESCRIPTOR)
"""The messages whose `data` may travel apart."""

_Places = dict[int, "str | _Places"]
"""By field number: a `data` field's name in a Bulk, or else the places in an inner message."""


@dataclass(frozen=True)
class Parcel:
    encoding: bytes
    """The serialised message, without the data that is in `bulk`."""
    bulk: Bulk = field(default_factory=Bulk)
    """By each field's path, as "cloud" or "results.normals.status"."""
    kind: Any = None
    """The message's class, which `joined` needs if there is bulk."""

    @classmethod
    def of(cls, message: Any, bulk: Bulk | None = None) -> "Parcel":
        return cls(message.SerializeToString(), bulk or Bulk(), type(message))

    def __len__(self) -> int:
        return len(self.encoding) + sum(array.nbytes for array in self.bulk.values())

    def joined(self) -> bytes:
        """The whole message, with its bulk data copied once."""
        if not self.bulk:
            return self.encoding
        return b"".join(_pieces(self.kind.FromString(self.encoding), self.bulk))

    def reply(self, kind: Any) -> tuple[Any, Bulk]:
        """The message of this class, and its bulk data as aligned bytes."""
        encoding = self.encoding
        bulk = Bulk(self.bulk)
        if len(encoding) > _WORTH_SPLITTING:
            encoding = _without_data(encoding, 0, len(encoding), _places(kind.DESCRIPTOR), bulk)
            for name, data in bulk.items():
                if data.ctypes.data % _ALIGNMENT:
                    bulk[name] = data.copy()
        return kind.FromString(encoding), bulk

    def request(self, kind: Any) -> tuple[Any, Bulk]:
        """As `reply`, of a parcel that may hold anything."""
        try:
            check_counts(kind.DESCRIPTOR, self.encoding)
            return self.reply(kind)
        except DecodeError:
            raise InvalidInput(f"the message is not a valid {kind.__name__}") from None


def _pieces(message: Any, bulk: Bulk) -> list[Any]:
    """No field occurs twice in them, since some languages' parsers would not merge it."""
    fields = message.DESCRIPTOR.fields_by_name
    pieces: list[Any] = []
    for name in dict.fromkeys(path.partition(".")[0] for path in bulk):
        inner = getattr(message, name)
        if name in bulk:
            prefix = field_prefix(inner.DATA_FIELD_NUMBER, bulk[name].nbytes)
            parts = [inner.SerializeToString(), prefix, bytes_of(bulk[name])]
        else:
            parts = _pieces(inner, bulk.within(name))
        pieces += [field_prefix(fields[name].number, sum(map(len, parts))), *parts]
        message.ClearField(name)
    return [message.SerializeToString(), *pieces]


@cache
def _places(descriptor: Any, path: str = "") -> _Places:
    """A message's own arrays and cloud, and the arrays of its results. Options stay in place."""
    places: _Places = {}
    for inner in descriptor.fields:
        name = path + inner.name
        if inner.message_type in _HOLDERS:
            places[inner.number] = {inner.message_type.fields_by_name["data"].number: name}
        elif name == "results" or path == "results.":
            places[inner.number] = _places(inner.message_type, f"{name}.")
    return places


def _without_data(data: bytes, at: int, end: int, places: _Places, bulk: Bulk) -> bytes:
    """The message in `data[at:end]`, whose bulk data is moved to `bulk` as views."""
    kept: list[bytes] = []
    for number, wire_type, start, stop in fields_in(data, at, end):
        if wire_type == GROUP_START:  # Proto3 has none, and numbers mean other fields within one.
            raise DecodeError
        place = places.get(number) if wire_type == DELIMITED else None
        if place is None:
            kept.append(data[at:stop])
        elif isinstance(place, str):
            bulk[place] = np.frombuffer(data, np.uint8, stop - start, start)
        else:
            inner = _without_data(data, start, stop, place, bulk)
            kept += [field_prefix(number, len(inner)), inner]
        at = stop
    return b"".join(kept)
