from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
EVIDENCE_GUESSED: Evidence
EVIDENCE_MEASURED: Evidence
EVIDENCE_STATED: Evidence
EVIDENCE_UNSPECIFIED: Evidence
ORIENT_AUTO: Orient
ORIENT_CONSISTENT: Orient
ORIENT_NONE: Orient
ORIENT_UNSPECIFIED: Orient
ORIENT_UP: Orient
ORIENT_VIEWPOINT: Orient
OUTPUT_ANISOTROPY: Output
OUTPUT_COVARIANCES: Output
OUTPUT_CURVATURE: Output
OUTPUT_DIP: Output
OUTPUT_DIP_DIRECTION: Output
OUTPUT_DIRECTION: Output
OUTPUT_EIGENVALUES: Output
OUTPUT_ENTROPY: Output
OUTPUT_GICP_COVARIANCES: Output
OUTPUT_LINEARITY: Output
OUTPUT_NEIGHBOUR_COUNT: Output
OUTPUT_NORMALS: Output
OUTPUT_OMNIVARIANCE: Output
OUTPUT_PLANARITY: Output
OUTPUT_SLOPE: Output
OUTPUT_SPHERICITY: Output
OUTPUT_SURFACE_VARIATION: Output
OUTPUT_UNCERTAINTY: Output
OUTPUT_UNSPECIFIED: Output
OUTPUT_VERTICALITY: Output
POINT_STATUS_COINCIDENT: PointStatus
POINT_STATUS_LINE_LIKE: PointStatus
POINT_STATUS_MISSING: PointStatus
POINT_STATUS_SCATTERED: PointStatus
POINT_STATUS_TOO_FEW_NEIGHBOURS: PointStatus
POINT_STATUS_UNSPECIFIED: PointStatus

class NormalsRequest(_message.Message):
    __slots__ = ["cloud", "k", "keep_zeros", "orient", "outputs", "queries", "radius", "up", "viewpoint", "window"]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    QUERIES_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    WINDOW_FIELD_NUMBER: _ClassVar[int]
    cloud: _cloud_pb2.PointCloud
    k: int
    keep_zeros: bool
    orient: Orient
    outputs: _containers.RepeatedScalarFieldContainer[Output]
    queries: _types_pb2.Array
    radius: float
    up: _types_pb2.Vector3
    viewpoint: _types_pb2.Vector3
    window: int
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., k: _Optional[int] = ..., radius: _Optional[float] = ..., orient: _Optional[_Union[Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[Output, str]]] = ..., queries: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., keep_zeros: bool = ..., window: _Optional[int] = ...) -> None: ...

class NormalsResponse(_message.Message):
    __slots__ = ["anisotropy", "compute_seconds", "count", "covariances", "curvature", "dip", "dip_direction", "direction", "eigenvalues", "entropy", "gicp_covariances", "header", "linearity", "missing", "neighbour_count", "normals", "omnivariance", "orient", "orient_evidence", "planarity", "slope", "sphericity", "status", "surface_variation", "uncertainty", "verticality", "viewpoint"]
    ANISOTROPY_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COVARIANCES_FIELD_NUMBER: _ClassVar[int]
    CURVATURE_FIELD_NUMBER: _ClassVar[int]
    DIP_DIRECTION_FIELD_NUMBER: _ClassVar[int]
    DIP_FIELD_NUMBER: _ClassVar[int]
    DIRECTION_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    ENTROPY_FIELD_NUMBER: _ClassVar[int]
    GICP_COVARIANCES_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    LINEARITY_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NEIGHBOUR_COUNT_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    OMNIVARIANCE_FIELD_NUMBER: _ClassVar[int]
    ORIENT_EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    PLANARITY_FIELD_NUMBER: _ClassVar[int]
    SLOPE_FIELD_NUMBER: _ClassVar[int]
    SPHERICITY_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    SURFACE_VARIATION_FIELD_NUMBER: _ClassVar[int]
    UNCERTAINTY_FIELD_NUMBER: _ClassVar[int]
    VERTICALITY_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    anisotropy: _types_pb2.Array
    compute_seconds: float
    count: int
    covariances: _types_pb2.Array
    curvature: _types_pb2.Array
    dip: _types_pb2.Array
    dip_direction: _types_pb2.Array
    direction: _types_pb2.Array
    eigenvalues: _types_pb2.Array
    entropy: _types_pb2.Array
    gicp_covariances: _types_pb2.Array
    header: _cloud_pb2.Header
    linearity: _types_pb2.Array
    missing: int
    neighbour_count: _types_pb2.Array
    normals: _types_pb2.Array
    omnivariance: _types_pb2.Array
    orient: Orient
    orient_evidence: Evidence
    planarity: _types_pb2.Array
    slope: _types_pb2.Array
    sphericity: _types_pb2.Array
    status: _types_pb2.Array
    surface_variation: _types_pb2.Array
    uncertainty: _types_pb2.Array
    verticality: _types_pb2.Array
    viewpoint: _types_pb2.Vector3
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[int] = ..., missing: _Optional[int] = ..., normals: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., status: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., orient: _Optional[_Union[Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., curvature: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., uncertainty: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., eigenvalues: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., direction: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., neighbour_count: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., covariances: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., gicp_covariances: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., linearity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., planarity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., sphericity: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., anisotropy: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., omnivariance: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., entropy: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., surface_variation: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., verticality: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., orient_evidence: _Optional[_Union[Evidence, str]] = ..., dip: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., dip_direction: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., slope: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class Orient(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Evidence(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Output(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PointStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
