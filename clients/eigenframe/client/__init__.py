"""`Client`, and every type that a caller of it needs."""

from eigenframe.client.client import Client
from eigenframe.contract import (
    Axes,
    Cloud,
    DeadlineExceeded,
    EigenframeError,
    FileError,
    InvalidInput,
    Localizability,
    MissingExtra,
    Model,
    Normals,
    Projection,
    Segments,
    ServerError,
    Status,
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
    "InvalidInput",
    "Localizability",
    "MissingExtra",
    "Model",
    "Normals",
    "Projection",
    "Segments",
    "ServerError",
    "Status",
    "TransportError",
    "Unavailable",
    "Voxels",
]
