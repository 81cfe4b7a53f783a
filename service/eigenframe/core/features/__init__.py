"""Eigen-features at several scales, from one search at the largest.

`scales` is the loop over the cloud. From the candidates that a search leaves, `narrowing` sums each
smaller scale, and `optimal` the k of least entropy.
"""

from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.features import Features, FeaturesOptions
from eigenframe.contract.analyses.normals import require_z_up
from eigenframe.core.features.cost import cost as cost
from eigenframe.core.features.scales import fit_scales
from eigenframe.core.normals.features import derive_into, needs
from eigenframe.core.normals.fits import Fits
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.normals.planar.lines import set_across_lines
from eigenframe.core.points import aligned_empty, usable_points
from eigenframe.core.pool import steps


def run(cloud: Cloud, options: FeaturesOptions) -> Features:
    """At each scale, what `normals` gives with that k or radius."""
    require_z_up(options.outputs, cloud.up)
    points = usable_points(cloud)
    is_planar = is_planar_scan(cloud)
    arrays = _arrays_needed(options) | ({"direction"} if is_planar else set())
    fits = fit_scales(points, len(cloud), options, arrays)
    if is_planar:
        for some in steps(len(fits.status)):
            set_across_lines(fits.normals[some], fits.status[some], fits.direction[some])
    return _result(fits, len(cloud), points.used, options)


def features_and_reach(cloud: Cloud, options: FeaturesOptions) -> tuple[Features, Array]:
    """`run` for part of a larger cloud, with the (N,) squared distance that each search needed."""
    points = usable_points(cloud)
    fits = fit_scales(points, len(cloud), options, _arrays_needed(options) | {"reach"})
    reach = fits.reach.reshape(len(cloud), -1).max(axis=1)
    return _result(fits, len(cloud), points.used, options), reach


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, FeaturesOptions]]:
    """One kernel serves every kind of scale."""
    return [(sample, FeaturesOptions())]


def _arrays_needed(options: FeaturesOptions) -> set[str]:
    return {"neighbour_count", *options.outputs, *needs(options.outputs)}


def _result(fits: Fits, size: int, used: int, options: FeaturesOptions) -> Features:
    """`fits` has a row for each scale of each point."""
    by_formula = [name for name in options.outputs if name not in fits._fields]
    # One large block gets huge pages, and so is far quicker to touch than an array for each.
    block = aligned_empty((len(by_formula), len(fits.status)), np.dtype(np.float32))
    derived = dict(zip(by_formula, block, strict=True))
    derive_into(derived, fits.normals, fits.eigenvalues, fits.neighbour_count)
    arrays = fits._asdict() | derived
    outputs: dict[str, Any] = {
        name: np.reshape(arrays[name], (size, -1, *Features.declared()[name].shape))
        for name in ("status", "neighbour_count", *options.outputs)
    }
    return Features(count=used, missing=size - used, scales=options.scales, **outputs)
