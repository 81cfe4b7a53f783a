"""A normal and a status for every point, and whatever else its neighbourhood tells."""

from dataclasses import replace
from typing import Any

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.normals import (
    DEFAULT_K,
    OUTPUTS,
    Normals,
    NormalsOptions,
    require_z_up,
)
from eigenframe.core.normals import features
from eigenframe.core.normals.consistent import GRAPH_NEIGHBOURS
from eigenframe.core.normals.cost import cost as cost
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.organised import fit_organised, uses_pixels
from eigenframe.core.normals.orientation import Orientation
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.normals.planar.lines import fit_lines, orient_scan
from eigenframe.core.normals.planes import Planes, fit_planes, settle_signs
from eigenframe.core.normals.problem import set_up


def run(cloud: Cloud, options: NormalsOptions) -> Normals:
    """Each normal is the axis of least variance of the points around it, as in Hoppe et al."""
    require_z_up(options.outputs, cloud.up if options.up is None else options.up)
    if uses_pixels(cloud, options):
        planes, orientation, used = fit_organised(cloud, options)
        return _result(cloud, used, orientation, _derive_outputs(options, planes))
    problem = set_up(cloud, options)
    if is_planar_scan(cloud, options.viewpoint):
        orientation = orient_scan(cloud, options)
        planes = fit_lines(problem, options, orientation)
    else:
        orientation = choose_orientation(cloud, options, lambda: problem.tree)
        planes = fit_planes(problem, options, orientation)
    orientation = settle_signs(cloud, problem, orientation, planes)
    outputs = _derive_outputs(options, planes)
    return _result(cloud, problem.tree.used, orientation, outputs)


def normals_and_reach(cloud: Cloud, options: NormalsOptions) -> tuple[Normals, Array]:
    """`run` for part of a larger cloud, with the (N,) squared distance that each search needed."""
    problem = set_up(cloud, options)
    orientation = choose_orientation(cloud, options, lambda: problem.tree)
    planes = fit_planes(problem, options, orientation, with_reach=True)
    orientation = settle_signs(cloud, problem, orientation, planes)
    outputs = _derive_outputs(options, planes)
    return _result(cloud, problem.tree.used, orientation, outputs), planes.fits.reach


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, NormalsOptions]]:
    """Calls that between them reach every kernel, in the precision of `sample`."""
    # This is large enough to be shared out, and its signs take several rounds to settle.
    volume = Cloud(np.random.default_rng(0).random((9000, 3), sample.points.dtype))
    return [
        (sample, NormalsOptions(k=DEFAULT_K, orient="none")),
        (sample, NormalsOptions(outputs=OUTPUTS)),
        (replace(sample, viewpoint=-sample.points), NormalsOptions(k=DEFAULT_K)),
        (sample, NormalsOptions(queries=sample.points[:1].astype(np.float32))),
        (replace(sample, height=2), NormalsOptions(window=3, orient="none")),
        (Cloud.from_depth(np.ones((32, 32), np.uint16), np.eye(3)), NormalsOptions()),
        (Cloud(sample.points[:, :2]), NormalsOptions()),
        (volume, NormalsOptions(k=GRAPH_NEIGHBOURS, orient="consistent")),
    ]


def _derive_outputs(options: NormalsOptions, planes: Planes) -> dict[str, Array]:
    """The result's per-point arrays: from the fitting where it gave them, else by formula."""
    fits = planes.fits
    outputs = fits._asdict()
    if planes.uncertainty is not None:
        outputs["uncertainty"] = planes.uncertainty
    by_formula = [name for name in options.outputs if name not in outputs]
    outputs |= features.derive(by_formula, fits.normals, fits.eigenvalues, fits.neighbour_count)
    return {name: outputs[name] for name in ("normals", "status", *options.outputs)}


def _result(cloud: Cloud, used: int, orientation: Orientation, outputs: dict[str, Any]) -> Normals:
    return Normals(
        count=used,
        missing=len(cloud) - used,
        orient=orientation.rule,
        orient_evidence=orientation.evidence,
        viewpoint=orientation.viewpoint,
        **outputs,
    )
