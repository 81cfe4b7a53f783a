from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import normals_pb2 as _normals_pb2
from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
FORM_NDT: Form
FORM_SAMPLE: Form
FORM_UNSPECIFIED: Form
FORM_VGICP: Form

class VoxelsRequest(_message.Message):
    __slots__ = ["cloud", "form", "keep_zeros", "orient", "outputs", "size", "up", "viewpoint"]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    FORM_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    cloud: _cloud_pb2.PointCloud
    form: Form
    keep_zeros: bool
    orient: _normals_pb2.Orient
    outputs: _containers.RepeatedScalarFieldContainer[_normals_pb2.Output]
    size: float
    up: _types_pb2.Vector3
    viewpoint: _types_pb2.Vector3
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., size: _Optional[float] = ..., form: _Optional[_Union[Form, str]] = ..., orient: _Optional[_Union[_normals_pb2.Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[_normals_pb2.Output, str]]] = ..., keep_zeros: bool = ...) -> None: ...

class VoxelsResponse(_message.Message):
    __slots__ = ["compute_seconds", "count", "covariances", "header", "means", "missing", "normals", "orient", "orient_evidence", "seen_from", "status", "up", "viewpoint"]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COVARIANCES_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    MEANS_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    ORIENT_EVIDENCE_FIELD_NUMBER: _ClassVar[int]
    ORIENT_FIELD_NUMBER: _ClassVar[int]
    SEEN_FROM_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    compute_seconds: float
    count: _types_pb2.Array
    covariances: _types_pb2.Array
    header: _cloud_pb2.Header
    means: _types_pb2.Array
    missing: int
    normals: _types_pb2.Array
    orient: _normals_pb2.Orient
    orient_evidence: _normals_pb2.Evidence
    seen_from: _types_pb2.Array
    status: _types_pb2.Array
    up: _types_pb2.Vector3
    viewpoint: _types_pb2.Vector3
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., compute_seconds: _Optional[float] = ..., count: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., missing: _Optional[int] = ..., means: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., covariances: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., normals: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., status: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., orient: _Optional[_Union[_normals_pb2.Orient, str]] = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., orient_evidence: _Optional[_Union[_normals_pb2.Evidence, str]] = ..., seen_from: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ...) -> None: ...

class Form(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
