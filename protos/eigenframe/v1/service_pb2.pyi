from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import matrices_pb2 as _matrices_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

BOX_PCA: Box
BOX_UNSPECIFIED: Box
DESCRIPTOR: _descriptor.FileDescriptor
ORIENT_AUTO: Orient
ORIENT_NONE: Orient
ORIENT_OUTWARD: Orient
ORIENT_UNSPECIFIED: Orient
ORIENT_UP: Orient
ORIENT_VIEWPOINT: Orient
OUTPUT_CURVATURE: Output
OUTPUT_UNSPECIFIED: Output
POINT_STATUS_COINCIDENT: PointStatus
POINT_STATUS_LINE_LIKE: PointStatus
POINT_STATUS_MISSING: PointStatus
POINT_STATUS_TOO_FEW_NEIGHBOURS: PointStatus
POINT_STATUS_UNSPECIFIED: PointStatus

class AxesRequest(_message.Message):
    __slots__ = ["box", "cloud", "ddof", "reference"]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    DDOF_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    box: Box
    cloud: _cloud_pb2.PointCloud
    ddof: int
    reference: _types_pb2.Matrix3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., box: _Optional[_Union[Box, str]] = ..., reference: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., ddof: _Optional[int] = ...) -> None: ...

class AxesResponse(_message.Message):
    __slots__ = ["ambiguous", "center", "centroid", "compute_seconds", "count", "covariance", "eigenvalues", "extents", "header", "missing", "plane", "quaternion", "rank", "rotation"]
    AMBIGUOUS_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    CENTROID_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    EXTENTS_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    PLANE_FIELD_NUMBER: _ClassVar[int]
    QUATERNION_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    ambiguous: bool
    center: _types_pb2.Vector3
    centroid: _types_pb2.Vector3
    compute_seconds: float
    count: int
    covariance: _types_pb2.Matrix3
    eigenvalues: _types_pb2.Vector3
    extents: _types_pb2.Vector3
    header: _cloud_pb2.Header
    missing: int
    plane: _types_pb2.Plane
    quaternion: _types_pb2.Quaternion
    rank: int
    rotation: _types_pb2.Matrix3
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[int] = ..., missing: _Optional[int] = ..., centroid: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., covariance: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., eigenvalues: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., rotation: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., quaternion: _Optional[_Union[_types_pb2.Quaternion, _Mapping]] = ..., center: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., extents: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., plane: _Optional[_Union[_types_pb2.Plane, _Mapping]] = ..., rank: _Optional[int] = ..., ambiguous: bool = ...) -> None: ...

class NormalsRequest(_message.Message):
    __slots__ = ["cloud", "k", "orient", "outputs", "radius", "up", "viewpoint"]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    RADIUS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    cloud: _cloud_pb2.PointCloud
    k: int
    orient: Orient
    outputs: _containers.RepeatedScalarFieldContainer[Output]
    radius: float
    up: _types_pb2.Vector3
    viewpoint: _types_pb2.Vector3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., k: _Optional[int] = ..., radius: _Optional[float] = ..., orient: _Optional[_Union[Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[Output, str]]] = ...) -> None: ...

class NormalsResponse(_message.Message):
    __slots__ = ["compute_seconds", "count", "curvature", "header", "missing", "normals", "orient", "status", "viewpoint"]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    CURVATURE_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    compute_seconds: float
    count: int
    curvature: _types_pb2.Array
    header: _cloud_pb2.Header
    missing: int
    normals: _types_pb2.Array
    orient: Orient
    status: _types_pb2.Array
    viewpoint: _types_pb2.Vector3
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[int] = ..., missing: _Optional[int] = ..., normals: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., status: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., orient: _Optional[_Union[Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., curvature: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class Box(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Orient(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Output(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class PointStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
