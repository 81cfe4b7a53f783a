"""Matrices and models as streams of messages, cut into runs of rows."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np

from eigenframe.contract import Array, FitOptions, InvalidInput, Model, Projection
from eigenframe.contract.arrays import float_type, real_array
from eigenframe.contract.matrices import Block, as_rows, as_weights
from eigenframe.v1 import matrices_pb2
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import (
    Bulk,
    describe_array,
    read_array,
    read_fields,
    write_array,
    write_fields,
)

Reserve = Callable[[tuple[int, int], int, int], object]
"""Told a matrix's shape, its item size and the rows so far, before they are kept. It may refuse."""
Opened = tuple[Any, Bulk]
"""A message, and its bulk data."""
_CHUNK_VALUES = 1 << 17
_OPTIONS_BYTES = 1024
"""More than a FitRequest takes beside its arrays."""


def runs(rows: Array, width: int = 0) -> Iterator[slice]:
    """Runs of rows that make messages of a good size, also if the reply's rows are `width` wide."""
    width = max(rows.shape[1], width)
    # Very wide rows still go a few at a time, which BLAS needs; 3 MiB is under gRPC's usual limit.
    height = max(_CHUNK_VALUES // width, min(3 * _CHUNK_VALUES // width, 32), 1)
    return (slice(start, start + height) for start in range(0, len(rows), height))


def fit_requests(
    blocks: Iterable[Block], total_rows: int, options: FitOptions, room: int = 0
) -> Iterator[Parcel]:
    """A whole matrix that fits in `room` bytes goes in one message, so the server joins nothing."""
    request = matrices_pb2.FitRequest(total_rows=total_rows)
    write_fields(request.options, options)
    for rows, weights in blocks:
        itemsize = np.dtype(float_type(rows)).itemsize
        size = rows.size * itemsize + (0 if weights is None else weights.nbytes)
        goes_whole = total_rows and size + request.ByteSize() + _OPTIONS_BYTES <= room
        for run in [slice(None)] if goes_whole else runs(rows):
            arrays = {} if weights is None else {"weights": weights[run]}
            yield with_arrays(request, rows=real_array(rows[run], "X"), **arrays)
            request = matrices_pb2.FitRequest()


def read_fit_requests(requests: Iterator[Opened]) -> tuple[Iterator[Block], int, FitOptions]:
    if (opening := next(requests, None)) is None:
        raise InvalidInput("X is empty: there were no blocks of rows")
    first, _ = opening

    def blocks() -> Iterator[Block]:
        for request, bulk in chain([opening], requests):
            rows = _rows(request.rows, "rows", bulk.get("rows"))
            if rows.shape[1] != first.rows.shape[1]:
                raise InvalidInput(
                    f"rows are {rows.shape[1]} wide, after {first.rows.shape[1]} at first"
                )
            weights = None
            if request.HasField("weights"):
                weights = read_array(request.weights, "weights", bulk.get("weights"))
            yield rows, None if weights is None else as_weights(weights, len(rows))

    return blocks(), first.total_rows, FitOptions(**read_fields(first.options))


def join_blocks(blocks: Iterable[Block], total_rows: int, reserve: Reserve | None = None) -> Block:
    """The blocks as one, filled in as they arrive."""
    whole = None
    all_weights = None
    filled = 0
    for rows, weights in blocks:
        if reserve:
            reserve((total_rows, rows.shape[1]), rows.itemsize, filled + len(rows))
        if whole is None:
            is_all = len(rows) == total_rows and rows.flags.writeable
            whole = rows if is_all else np.empty((total_rows, rows.shape[1]), rows.dtype)
        place = slice(filled, filled + len(rows))
        filled = filled + len(rows)
        if filled > total_rows or rows.dtype != whole.dtype:
            raise InvalidInput(
                f"rows must all be {whole.dtype}, and {total_rows} in all (total_rows)"
            )
        if whole is not rows:
            whole[place] = rows
        if weights is not None:
            all_weights = np.ones(total_rows) if all_weights is None else all_weights
            all_weights[place] = weights
    if whole is None or filled < total_rows:
        raise InvalidInput(f"total_rows is {total_rows}, but only {filled} rows came")
    return whole, all_weights


def model_parts(model: Model, carrier: Any) -> Iterator[Parcel]:
    """Messages of the type `carrier`, each with the next part of the model."""
    for number, run in enumerate(runs(model.components)):
        message = carrier()
        if number == 0:
            write_fields(message.model, model, skip=("components",))
        write_array(message.model.components, model.components[run])
        yield Parcel.of(message)


def read_model(
    messages: Iterator[Opened], reserve: Reserve | None = None
) -> tuple[Model, Iterator[Opened]]:
    """The model that a stream starts with, and the stream from the model's last message on."""
    if (last := next(messages, None)) is None:
        raise InvalidInput("model is required, in the first message")
    fields = read_fields(last[0].model)
    for name in ("mean", "scale", "components", "explained_variance"):
        if name not in fields:
            raise InvalidInput(f"model.{name} is required, in the first message")
    first = as_rows(fields["components"], "rows", "model.components")
    count = fields["explained_variance"].size

    def parts() -> Iterator[Block]:
        nonlocal last
        rows = first
        have = 0
        while True:
            yield rows, None
            if (have := have + len(rows)) >= count:
                return
            last = next(messages, None)
            if last is None or tuple(last[0].model.components.shape[1:]) != first.shape[1:]:
                raise InvalidInput(f"model.components stops after {have} of its {count} rows")
            rows = _rows(last[0].model.components, "model.components")

    fields["components"] = join_blocks(parts(), count, reserve)[0]
    return Model(**fields), chain([last], messages)


def rows_in(messages: Iterable[Opened], field: str) -> Iterator[tuple[Any, Array]]:
    """Each message that has the field, with its rows."""
    for message, bulk in messages:
        if message.HasField(field):
            yield message, _rows(getattr(message, field), field, bulk.get(field))


def project_requests(model: Model, rows: Array, missing: str) -> Iterator[Parcel]:
    yield from model_parts(model, matrices_pb2.ProjectRequest)
    for run in runs(rows):
        request = matrices_pb2.ProjectRequest(missing=f"MISSING_{missing.upper()}")
        yield with_arrays(request, rows=real_array(rows[run], "X"))


def read_projection(responses: Iterable[Opened]) -> Projection:
    parts = [read_fields(response, bulk=bulk) for response, bulk in responses]
    return Projection(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})


def reconstruct_requests(model: Model, scores: Array) -> Iterator[Parcel]:
    yield from model_parts(model, matrices_pb2.ReconstructRequest)
    for run in runs(scores):
        request = matrices_pb2.ReconstructRequest()
        yield with_arrays(request, scores=real_array(scores[run], "scores"))


def with_arrays(message: Any, **arrays: Array) -> Parcel:
    bulk = Bulk({n: describe_array(getattr(message, n), array) for n, array in arrays.items()})
    return Parcel.of(message, bulk)


def _rows(message: Any, name: str, data: Array | None = None) -> Array:
    return as_rows(read_array(message, name, data), "rows", name)
