"""Which motions a scan's surfaces hold in place, and which they leave free."""

from dataclasses import replace

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.localizability import Localizability, LocalizabilityOptions
from eigenframe.core import normals
from eigenframe.core.costs import Bill, Rate, gathered
from eigenframe.core.localizability import motions, second_look
from eigenframe.core.localizability.surfaces import FITTING, fitted_surfaces, given_surfaces
from eigenframe.core.normals.planar.detection import is_planar_scan

_POINT = Rate(50, 20)
_GIVEN_NORMAL = Rate(60, 50)
_CONTRIBUTION = Rate(80, reply=Localizability.row_bytes(["contributions"]))


def run(cloud: Cloud, options: LocalizabilityOptions) -> Localizability:
    if options.viewpoint is not None:
        cloud = replace(cloud, viewpoint=options.viewpoint, scan_sizes=None)
    planar = is_planar_scan(cloud)
    if planar:  # Stating it spares the normals from finding it out again.
        cloud = replace(cloud, planar=True)
    if (given := options.normals_of(cloud)) is None:
        surfaces, missing = fitted_surfaces(cloud, planar)
    else:
        surfaces, missing = given_surfaces(cloud, given, planar)
    constraints = motions.constraints_of(surfaces)
    if planar:
        shifts, turns = motions.motions_in_plane(constraints)
    else:
        shifts = motions.shifts_of(constraints)
        turns = motions.turns_of(constraints, shifts)
    pivot = _pivot_of(cloud)
    result = Localizability(
        count=constraints.size,
        missing=missing,
        translation_directions=shifts.directions,
        translation_scores=shifts.scores,
        rotation_directions=turns.directions,
        rotation_scores=turns.scores,
        weak_translations=shifts.directions[shifts.scores < options.threshold],
        weak_rotations=turns.directions[turns.scores < options.threshold],
        information=motions.information_about(pivot, constraints),
        pivot=pivot,
    )
    if "contributions" in options.outputs:
        twists = np.vstack([shifts.twists, turns.twists])
        result.contributions = motions.contributions_to(twists, surfaces, constraints)
    return result


def cost(cloud: Cloud, options: LocalizabilityOptions) -> Bill:
    size = len(cloud)
    bill: Bill = [(size, _POINT), (size if options.outputs else 0, _CONTRIBUTION)]
    if options.stored_normals or options.normals is not None:
        return [*bill, (size, gathered(cloud.points.itemsize)), (size, _GIVEN_NORMAL)]
    return [*bill, *second_look.cost(size), *normals.cost(cloud, replace(FITTING, outputs=()))]


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, LocalizabilityOptions]]:
    return [(sample, LocalizabilityOptions())]


def _pivot_of(cloud: Cloud) -> Array:
    """A place that the points only suggest would move from frame to frame, so it is not used."""
    if cloud.viewpoint is None:
        return np.zeros(3)
    if not cloud.has_many_viewpoints:
        return cloud.viewpoint.copy()
    return np.asarray(np.average(cloud.viewpoint, axis=0, weights=cloud.scan_sizes))
