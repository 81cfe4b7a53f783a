"""A sensor feed: the analyses that run on each frame, and what becomes of a frame."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from eigenframe.contract.errors import EigenframeError
from eigenframe.contract.results import Axes, Localizability, Normals, Segments, Voxels


@dataclass(eq=False, kw_only=True)
class Frame:
    """Every frame of a stream gives one, in order: with results, dropped, or with an error."""

    index: int = 0
    """Its place in the stream, from 0."""
    frame_id: str = ""
    stamp: int = 0
    sequence: int = 0
    source: Any = None
    """What the caller passed as the frame. None if it was dropped."""
    dropped: bool = False
    error: EigenframeError | None = None
    axes: Axes | None = None
    segments: Segments | None = None
    normals: Normals | None = None
    voxels: Voxels | None = None
    localizability: Localizability | None = None

    @property
    def ok(self) -> bool:
        return not self.dropped and self.error is None


def segment_references(last: Segments) -> dict[str, Any]:
    posed = np.isfinite(last.rotation[:, 0, 0])
    return {"reference": last.rotation[posed], "reference_labels": last.labels[posed]}


def following(analyses: Mapping[str, Any], results: Mapping[str, Any]) -> dict[str, Any]:
    """The options for the next frame, whose poses continue these results'."""
    options = dict(analyses)
    if "axes" in results:
        options["axes"] = replace(options["axes"], reference=results["axes"].rotation.copy())
    if "segments" in results:
        options["segments"] = replace(
            options["segments"], **segment_references(results["segments"])
        )
    return options
