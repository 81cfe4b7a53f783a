"""`Client`, and every type that a caller of it needs."""

from eigenframe.client.client import Client
from eigenframe.contract import (
    Axes,
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    FileError,
    InvalidInput,
    MissingExtra,
    Model,
    Normals,
    Projection,
    ServerError,
    Status,
    TransportError,
    Unavailable,
)

__all__ = [
    "Axes",
    "Client",
    "Cloud",
    "DeadlineExceeded",
    "EigenframeError",
    "FileError",
    "InvalidInput",
    "MissingExtra",
    "Model",
    "Normals",
    "Projection",
    "ServerError",
    "Status",
    "TransportError",
    "Unavailable",
]
