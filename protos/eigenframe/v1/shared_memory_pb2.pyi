from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Attachment(_message.Message):
    __slots__ = ["field", "size"]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    field: str
    size: int
    def __init__(self, field: _Optional[str] = ..., size: _Optional[int] = ...) -> None: ...

class ConfirmRegionRequest(_message.Message):
    __slots__ = ["port", "token"]
    PORT_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    port: int
    token: bytes
    def __init__(self, token: _Optional[bytes] = ..., port: _Optional[int] = ...) -> None: ...

class ConfirmRegionResponse(_message.Message):
    __slots__ = ["confirmed"]
    CONFIRMED_FIELD_NUMBER: _ClassVar[int]
    confirmed: bool
    def __init__(self, confirmed: bool = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ["attachments", "last", "message_bytes", "method", "takes_attachments"]
    ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    METHOD_FIELD_NUMBER: _ClassVar[int]
    TAKES_ATTACHMENTS_FIELD_NUMBER: _ClassVar[int]
    attachments: _containers.RepeatedCompositeFieldContainer[Attachment]
    last: bool
    message_bytes: int
    method: str
    takes_attachments: bool
    def __init__(self, method: _Optional[str] = ..., takes_attachments: bool = ..., message_bytes: _Optional[int] = ..., attachments: _Optional[_Iterable[_Union[Attachment, _Mapping]]] = ..., last: bool = ...) -> None: ...

class Greeting(_message.Message):
    __slots__ = ["max_message_bytes", "slot_bytes", "token"]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    SLOT_BYTES_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    max_message_bytes: int
    slot_bytes: int
    token: bytes
    def __init__(self, token: _Optional[bytes] = ..., slot_bytes: _Optional[int] = ..., max_message_bytes: _Optional[int] = ...) -> None: ...
