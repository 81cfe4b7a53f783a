"""A large call as a stream of small messages.

One huge message costs three times as much per byte, and stalls every other call while it is copied.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.v1 import stream_pb2
from eigenframe.wire.calls import read_analyses, read_results, write_analyses, write_results
from eigenframe.wire.clouds import read_cloud, write_cloud
from eigenframe.wire.values import Bulk, packed

_CHUNK_BYTES = 2 << 20
_MOST_POINTS_WHOLE = 400_000


def is_large(cloud: Cloud, options: Any) -> bool:
    """Whether gRPC carries it faster in chunks."""
    return bool(len(cloud) + options.further_points() > _MOST_POINTS_WHOLE)


def requests(cloud: Cloud, analyses: Mapping[str, Any]) -> Iterator[Any]:
    first = stream_pb2.ChunkedRequest()
    bulk = Bulk()
    write_cloud(first.cloud, cloud, bulk=bulk)
    write_analyses(first.analyses, analyses, bulk)
    return _with_chunks(first, bulk)


def read_request(first: Any, rest: Iterator[Any]) -> tuple[Cloud, str, Any]:
    """The cloud, and the analysis with its options."""
    bulk = _joined(first, rest)
    (name, options), *others = read_analyses(first.analyses, bulk).items()
    if others:
        raise InvalidInput(f"analyses must set one analysis, not {1 + len(others)}")
    return read_cloud(first, bulk.get("cloud")), name, options


def responses(results: Mapping[str, Any]) -> Iterator[Any]:
    first = stream_pb2.ChunkedResponse()
    bulk = Bulk()
    write_results(first.results, results, bulk)
    return _with_chunks(first, bulk)


def read_response(messages: Iterator[Any]) -> Any:
    first = next(messages)
    (result,) = read_results(first.results, _joined(first, messages)).values()
    return result


def _with_chunks(first: Any, bulk: Bulk) -> Iterator[Any]:
    first.sizes.update({name: array.nbytes for name, array in bulk.items()})
    yield first
    for name, array in bulk.items():
        rows = max(_CHUNK_BYTES * len(array) // max(array.nbytes, 1), 1)
        for start in range(0, len(array), rows):
            message = type(first)()
            message.chunk.field = name
            message.chunk.data = packed(array[start : start + rows])
            yield message


def _joined(first: Any, rest: Iterator[Any]) -> Bulk:
    bulk = Bulk({name: np.empty(size, np.uint8) for name, size in first.sizes.items()})
    filled = dict.fromkeys(bulk, 0)
    for message in rest:
        name = message.chunk.field
        data = np.frombuffer(message.chunk.data, np.uint8)
        if name not in bulk or filled[name] + len(data) > len(bulk[name]):
            raise InvalidInput(f"there are more bytes of {name!r} than sizes states")
        bulk[name][filled[name] : filled[name] + len(data)] = data
        filled[name] += len(data)
    for name, size in filled.items():
        if size < len(bulk[name]):
            raise InvalidInput(f"{name!r} stops after {size} of its {len(bulk[name])} bytes")
    return bulk
