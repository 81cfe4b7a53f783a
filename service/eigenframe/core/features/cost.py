"""What features cost."""

from eigenframe.contract import Cloud
from eigenframe.contract.analyses.features import Features, FeaturesOptions
from eigenframe.core.costs import Bill, Rate
from eigenframe.core.normals.cost import cost_of_search, cost_of_trees
from eigenframe.core.normals.planar.detection import may_be_planar_scan
from eigenframe.core.pool import thread_count

_SCALE = Rate(80, 24)
"""A point's fit and formulas at one scale, with the normal and eigenvalues that they read."""
_LINE = Rate(50, 12)
_SUMMED_NEIGHBOUR = Rate(3)
_TRIED_NEIGHBOUR = Rate(30)
"""For the optimal k, each is sorted into place, and may be followed by a decomposition."""
_SORTING_BYTES_PER_K = 9000
"""On each thread."""


def cost(cloud: Cloud, options: FeaturesOptions) -> Bill:
    """The time and memory of each step of `run`."""
    points = cloud.points
    fits = len(points) * len(options.scales)
    bill = cost_of_trees([points])
    bill += [(fits, _SCALE), (fits, Rate(reply=Features.row_bytes(options.outputs)))]
    if may_be_planar_scan(cloud):
        bill += [(fits, _LINE)]
    if options.k is None:
        # A large ball leaves no candidates for the next, which then has a search of its own.
        for radius in options.radius or ():
            bill += cost_of_search(points, points, 0, radius)
        return bill
    k = options.largest_k
    bill += cost_of_search(points, points, k, None)
    if options.optimal:
        sorting = Rate(memory=_SORTING_BYTES_PER_K)
        return [*bill, (len(points) * k, _TRIED_NEIGHBOUR), (k * thread_count(), sorting)]
    return [*bill, (len(points) * sum(options.k), _SUMMED_NEIGHBOUR)]
