from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
DETAIL_CONTRIBUTIONS: Detail
DETAIL_UNSPECIFIED: Detail

class LocalizabilityRequest(_message.Message):
    __slots__ = ["cloud", "keep_zeros", "normals", "outputs", "stored_normals", "threshold", "viewpoint"]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    STORED_NORMALS_FIELD_NUMBER: _ClassVar[int]
    THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    cloud: _cloud_pb2.PointCloud
    keep_zeros: bool
    normals: _types_pb2.Array
    outputs: _containers.RepeatedScalarFieldContainer[Detail]
    stored_normals: bool
    threshold: float
    viewpoint: _types_pb2.Vector3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., threshold: _Optional[float] = ..., keep_zeros: bool = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., normals: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., stored_normals: bool = ..., outputs: _Optional[_Iterable[_Union[Detail, str]]] = ...) -> None: ...

class LocalizabilityResponse(_message.Message):
    __slots__ = ["compute_seconds", "contributions", "count", "header", "information", "missing", "pivot", "rotation_directions", "rotation_scores", "translation_directions", "translation_scores", "weak_rotations", "weak_translations"]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CONTRIBUTIONS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    INFORMATION_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    PIVOT_FIELD_NUMBER: _ClassVar[int]
    ROTATION_DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    ROTATION_SCORES_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_DIRECTIONS_FIELD_NUMBER: _ClassVar[int]
    TRANSLATION_SCORES_FIELD_NUMBER: _ClassVar[int]
    WEAK_ROTATIONS_FIELD_NUMBER: _ClassVar[int]
    WEAK_TRANSLATIONS_FIELD_NUMBER: _ClassVar[int]
    compute_seconds: float
    contributions: _types_pb2.Array
    count: int
    header: _cloud_pb2.Header
    information: _types_pb2.Array
    missing: int
    pivot: _types_pb2.Vector3
    rotation_directions: _types_pb2.Matrix3
    rotation_scores: _types_pb2.Vector3
    translation_directions: _types_pb2.Matrix3
    translation_scores: _types_pb2.Vector3
    weak_rotations: _types_pb2.Array
    weak_translations: _types_pb2.Array
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[int] = ..., missing: _Optional[int] = ..., translation_directions: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., translation_scores: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., rotation_directions: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., rotation_scores: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., weak_translations: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., weak_rotations: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., information: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., pivot: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., contributions: _Optional[_Union[_types_pb2.Array, _Mapping]] = ...) -> None: ...

class Detail(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
