from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import normals_pb2 as _normals_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class FeaturesRequest(_message.Message):
    __slots__ = ["cloud", "k", "keep_zeros", "optimal", "outputs", "radius"]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    OPTIMAL_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    cloud: _cloud_pb2.PointCloud
    k: _containers.RepeatedScalarFieldContainer[int]
    keep_zeros: bool
    optimal: bool
    outputs: _containers.RepeatedScalarFieldContainer[_normals_pb2.Output]
    radius: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., k: _Optional[_Iterable[int]] = ..., radius: _Optional[_Iterable[float]] = ..., optimal: bool = ..., outputs: _Optional[_Iterable[_Union[_normals_pb2.Output, str]]] = ..., keep_zeros: bool = ...) -> None: ...

class FeaturesResponse(_message.Message):
    __slots__ = ["anisotropy", "compute_seconds", "count", "dip", "dip_direction", "eigenvalues", "entropy", "header", "linearity", "missing", "neighbour_count", "omnivariance", "planarity", "scales", "slope", "sphericity", "status", "surface_variation", "verticality"]
    ANISOTROPY_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DIP_DIRECTION_FIELD_NUMBER: _ClassVar[int]
    DIP_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    LINEARITY_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_COUNT_FIELD_NUMBER: _ClassVar[int]
    OMNIVARIANCE_FIELD_NUMBER: _ClassVar[int]
    PLANARITY_FIELD_NUMBER: _ClassVar[int]
    SCALES_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    SPHERICITY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SURFACE_VARIATION_FIELD_NUMBER: _ClassVar[int]
    VERTICALITY_FIELD_NUMBER: _ClassVar[int]
    anisotropy: _types_pb2.Array
    compute_seconds: float
    count: int
    dip: _types_pb2.Array
    dip_direction: _types_pb2.Array
    eigenvalues: _types_pb2.Array
    entropy: _types_pb2.Array
    header: _cloud_pb2.Header
    linearity: _types_pb2.Array
    missing: int
    neighbour_count: _types_pb2.Array
    omnivariance: _types_pb2.Array
    planarity: _types_pb2.Array
    scales: _containers.RepeatedScalarFieldContainer[str]
    slope: _types_pb2.Array
    sphericity: _types_pb2.Array
    status: _types_pb2.Array
    surface_variation: _types_pb2.Array
    verticality: _types_pb2.Array
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[int] = ..., missing: _Optional[int] = ..., scales: _Optional[_Iterable[str]] = ..., status: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., neighbour_count: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., eigenvalues: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., linearity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., planarity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., sphericity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., anisotropy: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., omnivariance: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., entropy: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., surface_variation: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., verticality: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., dip: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., dip_direction: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., slope: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...
