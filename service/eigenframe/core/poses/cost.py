"""What poses and boxes cost."""

from eigenframe.contract import Cloud
from eigenframe.contract.options import BoxOptions
from eigenframe.core.costs import Bill, Rate, gathered
from eigenframe.core.pool import thread_count
from eigenframe.core.poses.hull import MAX_CORNERS
from eigenframe.core.poses.sample import SAMPLE_POINTS

_POINT_OF_BOX = {
    "pca": Rate(2),
    "upright": Rate(40, 24),
    "lshape": Rate(2),
    "faces": Rate(2),
    "tight": Rate(150, 24),
}
_SEARCH_OF_BOX = {"lshape": Rate(10_000), "faces": Rate(30_000)}
"""For each segment of two points or more, beside what each point of its sample adds."""
_SAMPLED_POINT_OF_BOX = {"lshape": Rate(120, 12), "faces": Rate(400, 12)}
_TRIMMED_POINT = Rate(80, 8)
"""With a reference, a box is measured three times."""
_HULL_CORNER = Rate(3000)
"""On a round object every point is one, up to MAX_CORNERS."""
_HULL = Rate(0, 1 << 20)


def of_boxes(cloud: Cloud, options: BoxOptions, count: int) -> Bill:
    size = len(cloud)
    bill: Bill = [(size, gathered(cloud.points.itemsize)), (size, _POINT_OF_BOX[options.box])]
    if options.box == "tight":
        bill += [(min(size, count * MAX_CORNERS), _HULL_CORNER)]
        bill += [(min(size / MAX_CORNERS, count, thread_count()), _HULL)]
    if options.box in _SEARCH_OF_BOX:
        bill += [(min(count, size // 2), _SEARCH_OF_BOX[options.box])]
        bill += [(min(size, count * SAMPLE_POINTS), _SAMPLED_POINT_OF_BOX[options.box])]
    if options.trim:
        bill += [(size, _TRIMMED_POINT)]
    return bill
