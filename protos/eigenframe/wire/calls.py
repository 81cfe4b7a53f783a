"""Requests and responses of the calls that analyse one cloud."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from eigenframe.contract import Cloud, CloudResult, InvalidInput
from eigenframe.contract.analyses import declared_analyses
from eigenframe.contract.cloud import header_of
from eigenframe.v1 import service_pb2, stream_pb2
from eigenframe.wire.clouds import read_cloud, write_cloud, write_header
from eigenframe.wire.parcels import Parcel
from eigenframe.wire.values import Bulk, read_fields, write_fields

SERVICE_NAME = service_pb2.DESCRIPTOR.services_by_name["EigenframeService"].full_name


class Call(NamedTuple):
    """An analysis, its call, its messages and its result all go by one name."""

    name: str
    options: type
    result: type
    request: Any
    response: Any

    @property
    def method(self) -> str:
        return self.name.title()

    def encode_request(self, cloud: Cloud, options: Any) -> Parcel:
        request = self.request()
        bulk = Bulk()
        write_cloud(request.cloud, cloud, bulk=bulk)
        write_fields(request, options, skip=("cloud",), bulk=bulk)
        return Parcel.of(request, bulk)

    def decode_request(self, parcel: Parcel) -> tuple[Cloud, Any]:
        request, bulk = parcel.request(self.request)
        cloud = read_cloud(request, bulk.get("cloud"))
        return cloud, self.options(**read_fields(request, skip=("cloud",), bulk=bulk))

    def encode_response(self, result: CloudResult) -> Parcel:
        response = self.response()
        bulk = Bulk()
        _write_result(response, result, bulk)
        return Parcel.of(response, bulk)

    def decode_response(self, parcel: Parcel) -> Any:
        return self.read_result(*parcel.reply(self.response))

    def read_result(self, response: Any, bulk: Bulk | None) -> Any:
        fields = read_fields(response, skip=("header",), bulk=bulk)
        if response.HasField("header"):
            fields |= header_of(response)._asdict()
        return self.result(**fields)


CALLS = {
    name: Call(
        name,
        options,
        options.result,
        type(getattr(stream_pb2.Analyses(), name)),
        type(getattr(stream_pb2.Results(), name)),
    )
    for name, options in declared_analyses().items()
}


def write_analyses(message: Any, analyses: Mapping[str, Any], bulk: Bulk | None = None) -> None:
    for name, options in analyses.items():
        write_fields(getattr(message, name), options, skip=("cloud",), bulk=bulk)


def read_analyses(message: Any, bulk: Bulk | None = None) -> dict[str, Any]:
    analyses = {
        field.name: CALLS[field.name].options(**read_fields(value, skip=("cloud",), bulk=bulk))
        for field, value in message.ListFields()
    }
    if not analyses:
        raise InvalidInput(f"analyses is empty: the first message must set one of {list(CALLS)}")
    return analyses


def write_results(message: Any, results: Mapping[str, Any], bulk: Bulk | None = None) -> None:
    for name, result in results.items():
        _write_result(getattr(message, name), result, bulk)


def with_results(response: Any, results: Mapping[str, Any]) -> Parcel:
    """A StreamResponse with these results."""
    bulk = Bulk()
    for name, result in results.items():
        arrays = Bulk()
        _write_result(getattr(response.results, name), result, arrays)
        bulk.update({f"results.{name}.{field}": array for field, array in arrays.items()})
    return Parcel.of(response, bulk)


def results_in(response: Any, bulk: Bulk) -> dict[str, Any]:
    """Of a StreamResponse."""
    return {
        field.name: CALLS[field.name].read_result(value, bulk.within(f"results.{field.name}"))
        for field, value in response.results.ListFields()
    }


def read_results(message: Any, bulk: Bulk | None = None) -> dict[str, Any]:
    return {f.name: CALLS[f.name].read_result(value, bulk) for f, value in message.ListFields()}


def _write_result(response: Any, result: CloudResult, bulk: Bulk | None) -> None:
    write_header(response.header, result)
    write_fields(response, result, skip=("header",), bulk=bulk)
