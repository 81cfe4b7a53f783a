from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Optional as _Optional

DESCRIPTOR: _descriptor.FileDescriptor

class InfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class InfoResponse(_message.Message):
    __slots__ = ["max_calls", "max_k", "max_memory_mib", "max_message_mib", "max_points", "max_queue", "max_seconds", "max_width", "threads", "version"]
    MAX_CALLS_FIELD_NUMBER: _ClassVar[int]
    MAX_K_FIELD_NUMBER: _ClassVar[int]
    MAX_MEMORY_MIB_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_MIB_FIELD_NUMBER: _ClassVar[int]
    MAX_POINTS_FIELD_NUMBER: _ClassVar[int]
    MAX_QUEUE_FIELD_NUMBER: _ClassVar[int]
    MAX_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_WIDTH_FIELD_NUMBER: _ClassVar[int]
    THREADS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    max_calls: int
    max_k: int
    max_memory_mib: int
    max_message_mib: int
    max_points: int
    max_queue: int
    max_seconds: float
    max_width: int
    threads: int
    version: str
    def __init__(self, version: _Optional[str] = ..., threads: _Optional[int] = ..., max_message_mib: _Optional[int] = ..., max_points: _Optional[int] = ..., max_k: _Optional[int] = ..., max_width: _Optional[int] = ..., max_memory_mib: _Optional[int] = ..., max_seconds: _Optional[float] = ..., max_calls: _Optional[int] = ..., max_queue: _Optional[int] = ...) -> None: ...
