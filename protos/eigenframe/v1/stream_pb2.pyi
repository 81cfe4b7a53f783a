from eigenframe.v1 import cloud_pb2 as _cloud_pb2
from eigenframe.v1 import features_pb2 as _features_pb2
from eigenframe.v1 import localizability_pb2 as _localizability_pb2
from eigenframe.v1 import normals_pb2 as _normals_pb2
from eigenframe.v1 import poses_pb2 as _poses_pb2
from eigenframe.v1 import voxels_pb2 as _voxels_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Analyses(_message.Message):
    __slots__ = ["axes", "features", "localizability", "normals", "segments", "voxels"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    LOCALIZABILITY_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    VOXELS_FIELD_NUMBER: _ClassVar[int]
    axes: _poses_pb2.AxesRequest
    features: _features_pb2.FeaturesRequest
    localizability: _localizability_pb2.LocalizabilityRequest
    normals: _normals_pb2.NormalsRequest
    segments: _poses_pb2.SegmentsRequest
    voxels: _voxels_pb2.VoxelsRequest
    def __init__(self, axes: _Optional[_Union[_poses_pb2.AxesRequest, _Mapping]] = ..., segments: _Optional[_Union[_poses_pb2.SegmentsRequest, _Mapping]] = ..., normals: _Optional[_Union[_normals_pb2.NormalsRequest, _Mapping]] = ..., voxels: _Optional[_Union[_voxels_pb2.VoxelsRequest, _Mapping]] = ..., localizability: _Optional[_Union[_localizability_pb2.LocalizabilityRequest, _Mapping]] = ..., features: _Optional[_Union[_features_pb2.FeaturesRequest, _Mapping]] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ["data", "field"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    field: str
    def __init__(self, field: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class ChunkedRequest(_message.Message):
    __slots__ = ["analyses", "chunk", "cloud", "sizes"]
    class SizesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    ANALYSES_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    analyses: Analyses
    chunk: Chunk
    cloud: _cloud_pb2.PointCloud
    sizes: _containers.ScalarMap[str, int]
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., analyses: _Optional[_Union[Analyses, _Mapping]] = ..., sizes: _Optional[_Mapping[str, int]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class ChunkedResponse(_message.Message):
    __slots__ = ["chunk", "results", "sizes"]
    class SizesEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    chunk: Chunk
    results: Results
    sizes: _containers.ScalarMap[str, int]
    def __init__(self, results: _Optional[_Union[Results, _Mapping]] = ..., sizes: _Optional[_Mapping[str, int]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class FrameError(_message.Message):
    __slots__ = ["code", "message"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ...) -> None: ...

class Results(_message.Message):
    __slots__ = ["axes", "features", "localizability", "normals", "segments", "voxels"]
    AXES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    LOCALIZABILITY_FIELD_NUMBER: _ClassVar[int]
    NORMALS_FIELD_NUMBER: _ClassVar[int]
    SEGMENTS_FIELD_NUMBER: _ClassVar[int]
    VOXELS_FIELD_NUMBER: _ClassVar[int]
    axes: _poses_pb2.AxesResponse
    features: _features_pb2.FeaturesResponse
    localizability: _localizability_pb2.LocalizabilityResponse
    normals: _normals_pb2.NormalsResponse
    segments: _poses_pb2.SegmentsResponse
    voxels: _voxels_pb2.VoxelsResponse
    def __init__(self, axes: _Optional[_Union[_poses_pb2.AxesResponse, _Mapping]] = ..., segments: _Optional[_Union[_poses_pb2.SegmentsResponse, _Mapping]] = ..., normals: _Optional[_Union[_normals_pb2.NormalsResponse, _Mapping]] = ..., voxels: _Optional[_Union[_voxels_pb2.VoxelsResponse, _Mapping]] = ..., localizability: _Optional[_Union[_localizability_pb2.LocalizabilityResponse, _Mapping]] = ..., features: _Optional[_Union[_features_pb2.FeaturesResponse, _Mapping]] = ...) -> None: ...

class StreamRequest(_message.Message):
    __slots__ = ["analyses", "cloud", "live"]
    ANALYSES_FIELD_NUMBER: _ClassVar[int]
    CLOUD_FIELD_NUMBER: _ClassVar[int]
    LIVE_FIELD_NUMBER: _ClassVar[int]
    analyses: Analyses
    cloud: _cloud_pb2.PointCloud
    live: bool
    def __init__(self, cloud: _Optional[_Union[_cloud_pb2.PointCloud, _Mapping]] = ..., analyses: _Optional[_Union[Analyses, _Mapping]] = ..., live: bool = ...) -> None: ...

class StreamResponse(_message.Message):
    __slots__ = ["dropped", "error", "header", "results"]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    HEADER_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    dropped: bool
    error: FrameError
    header: _cloud_pb2.Header
    results: Results
    def __init__(self, header: _Optional[_Union[_cloud_pb2.Header, _Mapping]] = ..., results: _Optional[_Union[Results, _Mapping]] = ..., error: _Optional[_Union[FrameError, _Mapping]] = ..., dropped: bool = ...) -> None: ...
