"""The one door to the analyses of a cloud, for the server and the embedded client alike."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from eigenframe.contract import (
    AxesOptions,
    Cloud,
    CloudResult,
    FitOptions,
    LocalizabilityOptions,
    NormalsOptions,
    SegmentsOptions,
    VoxelsOptions,
)
from eigenframe.contract.options import BOXES, OUTPUTS, VOXEL_OUTPUTS
from eigenframe.core.localizability import localizability
from eigenframe.core.matrices import fit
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


def warm_up() -> None:
    """Load or compile every kernel, so that no later call waits for one."""
    # A steep sheet, which takes every test that orient="auto" has.
    sheet = np.random.default_rng(0).random((256, 2)) @ [[1, 0, 1], [0, 1, 0]]
    for precision in (np.float32, np.float64):
        cloud = Cloud(sheet.astype(precision))
        for options in (
            NormalsOptions(outputs=OUTPUTS),
            *(AxesOptions(box=box, reference=np.eye(3)) for box in BOXES),
            SegmentsOptions(labels=np.zeros(len(sheet))),
            VoxelsOptions(outputs=VOXEL_OUTPUTS),
        ):
            analyse(cloud, options)
        fit(cloud.points, None, FitOptions(center=False))
