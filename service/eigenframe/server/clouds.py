"""The calls on one cloud, whole or in chunks."""

from collections.abc import Iterator, Mapping
from typing import Any

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.core.analyses import analyse_each
from eigenframe.server.limits import unprojecting_bytes
from eigenframe.server.ticket import Ticket
from eigenframe.v1 import stream_pb2
from eigenframe.wire import chunked
from eigenframe.wire.calls import Call
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import parse

COPIES = 4
"""Of a message's bytes, between an array and the socket."""
READING_COPIES = 3
"""The bytes that came, protobuf's parse of them, and the array that is read from that."""
SENDING_COPIES = 2
"""Our bytes and gRPC's."""


def reading_bytes(request: Parcel) -> int:
    """Data that came apart from its message is used where it lies."""
    return len(request) + (READING_COPIES - 1) * len(request.encoding)


def whole(call: Call, requests: Iterator[Parcel], ticket: Ticket) -> Parcel:
    if (request := ticket.receive(requests)) is None:
        raise InvalidInput("the call has no message")
    size = len(request)
    ticket.hold(reading_bytes(request))
    cloud, options = call.decode_request(request)
    del request
    # Shared memory needs no chunks. It is rated as they are, so that either way refuses the same.
    copies = 1 if ticket.takes_attachments and chunked.is_large(cloud, options) else COPIES
    result = analysed(cloud, {call.name: options}, ticket, size, copies)[call.name]
    ticket.watch()
    reply = ticket.ready_to_send(call.encode_response(result))
    del cloud, options, result
    ticket.hold_at_most(SENDING_COPIES * len(reply))
    return reply


def in_chunks(parcels: Iterator[Parcel], ticket: Ticket) -> Iterator[Parcel]:
    requests = (parse(stream_pb2.ChunkedRequest, parcel.encoding) for parcel in parcels)
    if (first := next(requests, None)) is None:
        raise InvalidInput("the call has no message")
    size = sum(first.sizes.values())
    ticket.limits.check_cloud_size(first.cloud.height * first.cloud.width, size)

    def arriving() -> Iterator[Any]:
        """All is claimed with the first chunk, or many half-sent clouds could fill the memory."""
        for request in requests:
            ticket.hold(size)
            yield request

    cloud, name, options = chunked.read_request(first, arriving())
    yield from map(Parcel.of, chunked.responses(analysed(cloud, {name: options}, ticket, size, 1)))


def analysed(
    cloud: Cloud,
    analyses: Mapping[str, Any],
    ticket: Ticket,
    size: int,
    copies: int,
    patient: bool = False,
) -> dict[str, Any]:
    ticket.points = len(cloud)
    if cloud.depth is not None:  # Estimating its cost may already unproject it.
        ticket.limits.check_cloud_size(len(cloud), cloud.depth.unprojected_bytes)
        hold = ticket.hold_patiently if patient else ticket.hold
        hold(ticket.working_bytes + unprojecting_bytes(cloud))
    ticket.work(ticket.limits.cloud_cost(cloud, analyses, size, copies), patient=patient)
    return analyse_each(cloud, analyses)
