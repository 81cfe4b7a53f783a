"""The one door to the analyses of a cloud, for the server and the embedded client alike."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from eigenframe.contract import (
    AxesOptions,
    Cloud,
    CloudResult,
    LocalizabilityOptions,
    NormalsOptions,
    SegmentsOptions,
    VoxelsOptions,
)
from eigenframe.core.localizability import localizability
from eigenframe.core.normals import normals
from eigenframe.core.poses import axes, segments
from eigenframe.core.voxels import voxels

_ANALYSES: dict[type, Callable[[Cloud, Any], CloudResult]] = {
    AxesOptions: axes,
    SegmentsOptions: segments,
    NormalsOptions: normals,
    VoxelsOptions: voxels,
    LocalizabilityOptions: localizability,
}


def analyse(cloud: Cloud, options: Any) -> Any:
    """Run the analysis that `options` belongs to, echoing the cloud's header and timing it."""
    started = time.perf_counter()
    result = _ANALYSES[type(options)](cloud, options)
    result.frame_id, result.stamp, result.sequence = cloud.frame_id, cloud.stamp, cloud.sequence
    result.compute_seconds = time.perf_counter() - started
    return result


def analyse_each(cloud: Cloud, analyses: Mapping[str, Any]) -> dict[str, Any]:
    return {name: analyse(cloud, options) for name, options in analyses.items()}
