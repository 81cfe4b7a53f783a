"""The principal axes, pose, box and plane of a whole cloud."""

import numpy as np

from eigenframe.contract import Cloud
from eigenframe.contract.analyses.axes import Axes, AxesOptions
from eigenframe.contract.options import BOXES
from eigenframe.core.costs import Bill
from eigenframe.core.normals.planar.detection import is_planar_scan
from eigenframe.core.points import usable_points
from eigenframe.core.poses.batch import Batch, RunsInMemory, find_poses
from eigenframe.core.poses.cost import of_boxes
from eigenframe.core.poses.result import empty_poses
from eigenframe.core.solver.moments import moments_of_runs
from eigenframe.core.solver.packed import COUNT
from eigenframe.core.solver.settle import require_finite


def run(cloud: Cloud, options: AxesOptions) -> Axes:
    points = usable_points(cloud)
    runs = RunsInMemory(points.coordinates, np.array([0, points.used]))
    packed = moments_of_runs(runs.coordinates, runs.bounds)
    batch = Batch(runs, packed, points.rounding, is_planar_scan(cloud))
    return axes_of_run(batch, len(cloud), options)


def axes_of_run(batch: Batch, size: int, options: AxesOptions) -> Axes:
    """Of a batch with one run, which holds the usable points of a cloud of `size`."""
    references = None if options.reference is None else options.reference.T[None].copy()
    poses = empty_poses(1)
    find_poses(batch, options, references, poses)
    require_finite(poses.eigenvalues)
    used = int(batch.packed[0, COUNT])
    fields = {
        name: values[0] if values.ndim > 1 else values.item()
        for name, values in poses._asdict().items()
    }
    return Axes(count=used, missing=size - used, **fields)


def cost(cloud: Cloud, options: AxesOptions) -> Bill:
    return of_boxes(cloud, options, 1)


def warm_up_calls(sample: Cloud) -> list[tuple[Cloud, AxesOptions]]:
    calls = [(sample, AxesOptions(box=box, reference=np.eye(3))) for box in BOXES]
    return [*calls, (sample, AxesOptions(trim=0.1)), (Cloud(sample.points[:, :2]), AxesOptions())]
