"""The calls on matrices, each from a stream of requests to a stream of responses."""

from collections.abc import Iterator
from typing import Any

from eigenframe.contract import FitOptions, Model
from eigenframe.contract.matrices import Block
from eigenframe.core import matrices as core
from eigenframe.server.ticket import Ticket
from eigenframe.v1 import matrices_pb2
from eigenframe.wire import matrices as wire
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import Bulk, read_fields, write_fields


def fit(parcels: Iterator[Parcel], ticket: Ticket) -> Iterator[Parcel]:
    requests = (parcel.request(matrices_pb2.FitRequest) for parcel in parcels)
    blocks, total_rows, options = wire.read_fit_requests(requests)

    def reserve(shape: tuple[int, int], itemsize: int, arrived: int) -> None:
        ticket.limits.fit_cost(shape, itemsize, options, streamed=False)
        ticket.hold(arrived * shape[1] * itemsize)

    if total_rows:
        rows, weights = wire.join_blocks(blocks, total_rows, reserve)
        ticket.work(ticket.limits.fit_cost(rows.shape, rows.itemsize, options, streamed=False))
        model = core.fit(rows, weights, options)
    else:
        model = core.fit_blocks(_in_turns(blocks, options, ticket), options)
    yield from wire.model_parts(model, matrices_pb2.FitResponse)


def project(parcels: Iterator[Parcel], ticket: Ticket) -> Iterator[Parcel]:
    model, requests = _read_model(matrices_pb2.ProjectRequest, parcels, ticket)
    done = 0
    for request, rows in wire.rows_in(requests, "rows"):
        missing = read_fields(request, skip=("model", "rows")).get("missing", "error")
        cost = ticket.limits.product_cost(len(rows), model.components.shape)
        ticket.work(cost, patient=done > 0)
        response = matrices_pb2.ProjectResponse()
        bulk = Bulk()
        write_fields(response, core.project(model, rows, missing, done), bulk=bulk)
        done += len(rows)
        yield Parcel.of(response, bulk)


def reconstruct(parcels: Iterator[Parcel], ticket: Ticket) -> Iterator[Parcel]:
    model, requests = _read_model(matrices_pb2.ReconstructRequest, parcels, ticket)
    begun = False
    for _, scores in wire.rows_in(requests, "scores"):
        for run in wire.runs(scores, len(model.mean)):  # A few scores can make many wide rows.
            cost = ticket.limits.product_cost(len(scores[run]), model.components.shape)
            ticket.work(cost, patient=begun)
            response = matrices_pb2.ReconstructResponse()
            begun = True
            yield wire.with_arrays(response, rows=core.reconstruct(model, scores[run]))


def _in_turns(blocks: Iterator[Block], options: FitOptions, ticket: Ticket) -> Iterator[Block]:
    """Takes a turn for each block, and one for the decomposition after the last."""
    seen = 0
    cost = None
    for rows, weights in blocks:
        seen += len(rows)
        cost = ticket.limits.fit_cost((seen, rows.shape[1]), 8, options, streamed=True)
        merging = ticket.limits.product_cost(len(rows), (min(seen, rows.shape[1]), rows.shape[1]))
        ticket.work(cost._replace(seconds=merging.seconds), patient=seen > len(rows))
        yield rows, weights
    if cost:
        ticket.work(cost, patient=True)


def _read_model(
    kind: Any, parcels: Iterator[Parcel], ticket: Ticket
) -> tuple[Model, Iterator[wire.Opened]]:
    def reserve(shape: tuple[int, int], _: int, arrived: int) -> None:
        ticket.limits.product_cost(0, shape)
        ticket.hold(8 * arrived * shape[1])

    return wire.read_model((parcel.request(kind) for parcel in parcels), reserve)
