from eigenframe.v1 import types_pb2 as _types_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class DepthCamera(_message.Message):
    __slots__ = ["intrinsics", "scale"]
    INTRINSICS_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    intrinsics: _types_pb2.Matrix3
    scale: float
    def __init__(self, intrinsics: _Optional[_Union[_types_pb2.Matrix3, _Mapping]] = ..., scale: _Optional[float] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ["frame_id", "seq", "stamp"]
    FRAME_ID_FIELD_NUMBER: _ClassVar[int]
    SEQ_FIELD_NUMBER: _ClassVar[int]
    STAMP_FIELD_NUMBER: _ClassVar[int]
    frame_id: str
    seq: int
    stamp: Time
    def __init__(self, seq: _Optional[int] = ..., stamp: _Optional[_Union[Time, _Mapping]] = ..., frame_id: _Optional[str] = ...) -> None: ...

class PointCloud(_message.Message):
    __slots__ = ["camera", "data", "fields", "header", "height", "is_bigendian", "is_dense", "keep_zeros", "planar", "point_step", "row_step", "scan_sizes", "scan_viewpoints", "up", "viewpoint", "width"]
    CAMERA_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    HEIGHT_FIELD_NUMBER: _ClassVar[int]
    IS_BIGENDIAN_FIELD_NUMBER: _ClassVar[int]
    IS_DENSE_FIELD_NUMBER: _ClassVar[int]
    KEEP_ZEROS_FIELD_NUMBER: _ClassVar[int]
    PLANAR_FIELD_NUMBER: _ClassVar[int]
    POINT_STEP_FIELD_NUMBER: _ClassVar[int]
    ROW_STEP_FIELD_NUMBER: _ClassVar[int]
    SCAN_SIZES_FIELD_NUMBER: _ClassVar[int]
    SCAN_VIEWPOINTS_FIELD_NUMBER: _ClassVar[int]
    UP_FIELD_NUMBER: _ClassVar[int]
    VIEWPOINT_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    camera: DepthCamera
    data: bytes
    fields: _containers.RepeatedCompositeFieldContainer[PointField]
    header: Header
    height: int
    is_bigendian: bool
    is_dense: bool
    keep_zeros: bool
    planar: bool
    point_step: int
    row_step: int
    scan_sizes: _types_pb2.Array
    scan_viewpoints: _types_pb2.Array
    up: _types_pb2.Vector3
    viewpoint: _types_pb2.Vector3
    width: int
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., height: _Optional[int] = ..., width: _Optional[int] = ..., fields: _Optional[_Iterable[_Union[PointField, _Mapping]]] = ..., is_bigendian: bool = ..., point_step: _Optional[int] = ..., row_step: _Optional[int] = ..., data: _Optional[bytes] = ..., is_dense: bool = ..., viewpoint: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., keep_zeros: bool = ..., scan_viewpoints: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., scan_sizes: _Optional[_Union[_types_pb2.Array, _Mapping]] = ..., up: _Optional[_Union[_types_pb2.Vector3, _Mapping]] = ..., camera: _Optional[_Union[DepthCamera, _Mapping]] = ..., planar: bool = ...) -> None: ...

class PointField(_message.Message):
    __slots__ = ["count", "datatype", "name", "offset"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DATATYPE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    count: int
    datatype: int
    name: str
    offset: int
    def __init__(self, name: _Optional[str] = ..., offset: _Optional[int] = ..., datatype: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class Time(_message.Message):
    __slots__ = ["nanosec", "sec"]
    NANOSEC_FIELD_NUMBER: _ClassVar[int]
    SEC_FIELD_NUMBER: _ClassVar[int]
    nanosec: int
    sec: int
    def __init__(self, sec: _Optional[int] = ..., nanosec: _Optional[int] = ...) -> None: ...
