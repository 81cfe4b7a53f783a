"""The types that every part of eigenframe shares: plain dataclasses on NumPy."""

from eigenframe.contract.arrays import Array
from eigenframe.contract.cloud import Cloud, as_cloud
from eigenframe.contract.errors import (
    DeadlineExceeded,
    EigenframeError,
    FileError,
    InvalidInput,
    MissingExtra,
    Overloaded,
    ServerError,
    TooLarge,
    TransportError,
    Unavailable,
    needs_extra,
)
from eigenframe.contract.feed import Frame
from eigenframe.contract.matrices import FitOptions, Model, Projection
from eigenframe.contract.options import (
    AxesOptions,
    LocalizabilityOptions,
    NormalsOptions,
    SegmentsOptions,
    VoxelsOptions,
)
from eigenframe.contract.results import (
    Axes,
    CloudResult,
    Localizability,
    Normals,
    Segments,
    Status,
    Voxels,
)

__all__ = [
    "Array",
    "Axes",
    "AxesOptions",
    "Cloud",
    "CloudResult",
    "DeadlineExceeded",
    "EigenframeError",
    "FileError",
    "FitOptions",
    "Frame",
    "InvalidInput",
    "Localizability",
    "LocalizabilityOptions",
    "MissingExtra",
    "Model",
    "Normals",
    "NormalsOptions",
    "Overloaded",
    "Projection",
    "Segments",
    "SegmentsOptions",
    "ServerError",
    "Status",
    "TooLarge",
    "TransportError",
    "Unavailable",
    "Voxels",
    "VoxelsOptions",
    "as_cloud",
    "needs_extra",
]
