"""`Client`, and every type that a caller of it needs."""

from eigenframe.client.client import Client
from eigenframe.client.stream import Stream
from eigenframe.client.tls import Tls
from eigenframe.contract import (
    Axes,
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    FileError,
    Frame,
    InvalidInput,
    Localizability,
    MissingExtra,
    Model,
    Normals,
    Overloaded,
    Projection,
    Segments,
    ServerError,
    Status,
    TooLarge,
    TransportError,
    Unavailable,
    Voxels,
)

__all__ = [
    "Axes",
    "Client",
    "Cloud",
    "DeadlineExceeded",
    "EigenframeError",
    "FileError",
    "Frame",
    "InvalidInput",
    "Localizability",
    "MissingExtra",
    "Model",
    "Normals",
    "Overloaded",
    "Projection",
    "Segments",
    "ServerError",
    "Status",
    "Stream",
    "Tls",
    "TooLarge",
    "TransportError",
    "Unavailable",
    "Voxels",
]
