"""The calls on matrices, each from a stream of requests to a stream of responses."""

from collections.abc import Iterator
from typing import Any

from eigenframe.core import matrices as core
from eigenframe.v1 import matrices_pb2
from eigenframe.wire import matrices as wire
from eigenframe.wire.values import read_fields, write_array, write_fields


def fit(requests: Iterator[Any]) -> Iterator[Any]:
    blocks, total_rows, options = wire.read_fit_requests(requests)
    if total_rows:
        model = core.fit(*wire.join_blocks(blocks, total_rows), options)
    else:
        model = core.fit_blocks(blocks, options)
    yield from wire.model_parts(model, matrices_pb2.FitResponse)


def project(requests: Iterator[Any]) -> Iterator[Any]:
    (model, requests), done = wire.read_model(requests), 0
    for request, rows in wire.rows_in(requests, "rows"):
        missing = read_fields(request, skip=("model", "rows")).get("missing", "error")
        response = matrices_pb2.ProjectResponse()
        write_fields(response, core.project(model, rows, missing, done))
        done += len(rows)
        yield response


def reconstruct(requests: Iterator[Any]) -> Iterator[Any]:
    model, requests = wire.read_model(requests)
    for _, scores in wire.rows_in(requests, "scores"):
        for run in wire.runs(scores, len(model.mean)):  # A few scores can make many wide rows.
            response = matrices_pb2.ReconstructResponse()
            write_array(response.rows, core.reconstruct(model, scores[run]))
            yield response


HANDLERS = {
    "Fit": (fit, matrices_pb2.FitRequest),
    "Project": (project, matrices_pb2.ProjectRequest),
    "Reconstruct": (reconstruct, matrices_pb2.ReconstructRequest),
}
