from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

BOX_FACES: Box
BOX_LSHAPE: Box
BOX_PCA: Box
BOX_TIGHT: Box
BOX_UNSPECIFIED: Box
BOX_UPRIGHT: Box
DESCRIPTOR: _descriptor.FileDescriptor

class AxesRequest(_message.Message):
    __slots__ = ["box", "cloud", "ddof", "keep_zeros", "reference", "trim", "up"]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    DDOF_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    TRIM_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    box: Box
    cloud: _cloud_pb2.PointCloud
    ddof: int
    keep_zeros: bool
    reference: _types_pb2.Matrix3
    trim: float
    up: _types_pb2.Vector3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., box: _Optional[_Union[Box, str]] = ..., reference: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., ddof: _Optional[int] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., keep_zeros: bool = ..., trim: _Optional[float] = ...) -> None: ...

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

class SegmentsRequest(_message.Message):
    __slots__ = ["box", "cloud", "ddof", "keep_zeros", "label_field", "labels", "reference", "reference_labels", "trim", "up"]
    BOX_FIELD_NUMBER: _ClassVar[int]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    DDOF_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_LABELS_FIELD_NUMBER: _ClassVar[int]
    TRIM_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    box: Box
    cloud: _cloud_pb2.PointCloud
    ddof: int
    keep_zeros: bool
    label_field: str
    labels: _types_pb2.Array
    reference: _types_pb2.Array
    reference_labels: _types_pb2.Array
    trim: float
    up: _types_pb2.Vector3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., labels: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., label_field: _Optional[str] = ..., box: _Optional[_Union[Box, str]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., reference: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., reference_labels: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., ddof: _Optional[int] = ..., keep_zeros: bool = ..., trim: _Optional[float] = ...) -> None: ...

class SegmentsResponse(_message.Message):
    __slots__ = ["ambiguous", "center", "centroid", "compute_seconds", "count", "covariance", "eigenvalues", "extents", "header", "labels", "missing", "plane", "quaternion", "rank", "rotation"]
    AMBIGUOUS_FIELD_NUMBER: _ClassVar[int]
    CENTER_FIELD_NUMBER: _ClassVar[int]
    CENTROID_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COVARIANCE_FIELD_NUMBER: _ClassVar[int]
    EIGENVALUES_FIELD_NUMBER: _ClassVar[int]
    EXTENTS_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    PLANE_FIELD_NUMBER: _ClassVar[int]
    QUATERNION_FIELD_NUMBER: _ClassVar[int]
    RANK_FIELD_NUMBER: _ClassVar[int]
    ROTATION_FIELD_NUMBER: _ClassVar[int]
    ambiguous: _types_pb2.Array
    center: _types_pb2.Array
    centroid: _types_pb2.Array
    compute_seconds: float
    count: _types_pb2.Array
    covariance: _types_pb2.Array
    eigenvalues: _types_pb2.Array
    extents: _types_pb2.Array
    header: _cloud_pb2.Header
    labels: _types_pb2.Array
    missing: int
    plane: _types_pb2.Array
    quaternion: _types_pb2.Array
    rank: _types_pb2.Array
    rotation: _types_pb2.Array
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., missing: _Optional[int] = ..., centroid: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., covariance: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., eigenvalues: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., rotation: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., quaternion: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., center: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., extents: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., plane: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., rank: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., ambiguous: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., labels: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class Box(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
