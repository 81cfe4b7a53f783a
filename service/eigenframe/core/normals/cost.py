"""What normals cost."""

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.analyses.normals import MAX_K, Normals, NormalsOptions
from eigenframe.contract.options import OrientOptions
from eigenframe.core.costs import Bill, Rate, gathered
from eigenframe.core.normals.organised import uses_pixels
from eigenframe.core.normals.planar.detection import may_be_planar_scan
from eigenframe.core.normals.problem import is_adaptive, starting_k
from eigenframe.core.normals.window.layout import cost_of_tiles
from eigenframe.core.pool import thread_count
from eigenframe.core.simd.lanes import LANES

_TREE_COPIES = 1.75
"""Of the gathered points, with the boxes and the room to sort in."""
_TREE_POINT = Rate(150)
_SEARCH_NANOSECONDS = 120
_SEARCH_NANOSECONDS_PER_K = 7
_SEARCH_NANOSECONDS_PER_K_SQUARED = 0.013
_SEARCH_BYTES_PER_K = 1100
"""On each thread."""
_BALL_NANOSECONDS = 10
"""Times the neighbours to the power 2/3: only the leaves at a ball's surface are opened."""
_EQUIDISTANT_NANOSECONDS = 2
"""For each point that is almost as near to a query as its nearest, so that no box rules it out."""
_POINTS_PER_SAMPLED_PAIR = 32
_SAMPLED_QUERIES = 16
_SAMPLED_POINTS = 256
_CLOSE_BY_CHANCE = 2
"""The nearest point of a sample and its runner-up are about equally near in any cloud."""
_QUERY = Rate(1000, 28)
"""One that is far from its neighbours is searched for twice."""
_FEATURE_INPUTS = Rate(20, 16)
_ADAPTING = Rate(450, 80)
_ADAPTING_PIXELS = Rate(300, 60)
"""Where every pixel votes."""
_LINE = Rate(150, 70)
_CHOICE_OF_LINES = Rate(1500, 90)
"""A planar scan is searched at several scales, and two sets of fits are held at once."""
_OWN_VIEWPOINT = Rate(60, 24)
CONSISTENT_SIGN = Rate(550, 380)
"""For a cloud with no surface and some repeated points. Earlier stages' memory is free by then."""


def cost(cloud: Cloud, options: NormalsOptions) -> Bill:
    """The time and memory of each step of `run`."""
    if uses_pixels(cloud, options):
        return _of_pixels(cloud, options)
    points = cloud.points
    asked = points if options.queries is None else options.queries
    reply = Rate(reply=Normals.row_bytes(options.outputs))
    bill = [*_search(points, asked, options), (len(asked), reply)]
    bill += cost_of_trees([points] if options.queries is None else [points, asked])
    if set(options.outputs) - {"curvature"}:
        bill += [(len(asked), _FEATURE_INPUTS)]
    if options.queries is not None:
        # Each query may also look for the nearest point, to share its viewpoint.
        bill += [(len(asked), _QUERY)] * (2 if cloud.has_many_viewpoints else 1)
    bill += [(len(asked), rate) for rate in own_viewpoints(cloud)]
    if may_be_planar_scan(cloud, options.viewpoint):
        bill += [(len(asked), _LINE), (len(asked) if is_adaptive(options) else 0, _CHOICE_OF_LINES)]
    joins_signs = may_join_signs(cloud, options)
    if is_adaptive(options):
        # Joining signs needs more memory than adapting, and reuses it.
        bill += [(len(asked), _ADAPTING._replace(memory=0) if joins_signs else _ADAPTING)]
    if joins_signs:
        bill += [(len(asked), CONSISTENT_SIGN)]
    return bill


def _of_pixels(cloud: Cloud, options: NormalsOptions) -> Bill:
    """Only signs that the points must settle need a tree."""
    size = len(cloud)
    bill: Bill = [(size, _ADAPTING_PIXELS)]
    if options.window is not None:
        bill = cost_of_tiles(cloud.height, size // cloud.height, options.window)
    bill += [(size, Rate(reply=Normals.row_bytes(options.outputs)))]
    bill += [(size, rate) for rate in own_viewpoints(cloud)]
    if set(options.outputs) - {"curvature"}:
        bill += [(size, _FEATURE_INPUTS)]
    if cloud.depth is None:  # Points that are not side by side are copied.
        bill += [(size, gathered(cloud.points.itemsize))]
    is_stated = any(side is not None for side in (options.viewpoint, options.up, cloud.viewpoint))
    if options.orient == "consistent" or (options.orient == "auto" and not is_stated):
        bill += cost_of_trees([cloud.points])
    if may_join_signs(cloud, options):
        bill += [(size, CONSISTENT_SIGN)]
    return bill


def cost_of_trees(clouds: list[Array]) -> Bill:
    """A tree for each. One in a narrower precision than the others is first copied to widen it."""
    itemsize = max(cloud.itemsize for cloud in clouds)
    bill: Bill = []
    for cloud in clouds:
        copies = _TREE_COPIES + 1 if cloud.itemsize < itemsize else _TREE_COPIES
        bill += [(len(cloud) * copies, gathered(itemsize)), (len(cloud), _TREE_POINT)]
    return bill


def _search(points: Array, asked: Array, options: NormalsOptions) -> Bill:
    k = starting_k(options) or 0
    if k >= len(points) or k > MAX_K:  # Such a k is served as a ball, or else refused.
        k = 0
    return cost_of_search(points, asked, k, options.radius)


def cost_of_search(points: Array, asked: Array, k: int, radius: float | None) -> Bill:
    """A k of 0 takes every point within the radius."""
    each = _SEARCH_NANOSECONDS + k * (
        _SEARCH_NANOSECONDS_PER_K + k * _SEARCH_NANOSECONDS_PER_K_SQUARED
    )
    if len(points) and len(asked):
        with np.errstate(all="ignore"):  # Missing points compare as false.
            if k and asked is not points:
                each += _EQUIDISTANT_NANOSECONDS * _equidistant_points(points, asked)
            elif not k and radius is not None:
                each += _BALL_NANOSECONDS * _ball_points(points, asked, radius) ** (2 / 3)
    return [(len(asked), Rate(each)), (k * thread_count(), Rate(memory=_SEARCH_BYTES_PER_K))]


def _ball_points(points: Array, asked: Array, radius: float) -> float:
    """How many lie in the outer half of a ball, by a sample. A pile or a whole cloud is cheap."""
    rng = np.random.default_rng(0)
    pairs = max(len(points), len(asked)) // _POINTS_PER_SAMPLED_PAIR + 1
    one, other = (array[rng.integers(len(array), size=pairs)] for array in (points, asked))
    radii = np.linalg.norm(np.subtract(one, other, dtype=float), axis=1) / float(radius)
    return len(points) * float(((radii > 0.5) & (radii <= 1)).mean())


def _equidistant_points(points: Array, asked: Array) -> float:
    """How many lie within a leaf's width of a query's nearest, as around the centre of a ball."""
    rng = np.random.default_rng(0)
    some = points[rng.integers(len(points), size=_SAMPLED_POINTS)].astype(float)
    queries = asked[rng.integers(len(asked), size=_SAMPLED_QUERIES)]
    distances = np.linalg.norm(some - queries[:, None], axis=2)
    width = np.median(np.nan_to_num(np.linalg.norm(some[1:] - some[:-1], axis=1)))
    leaf_width = width * np.sqrt(LANES / len(points))
    near = (distances < np.fmin.reduce(distances, axis=1)[:, None] + leaf_width).sum(axis=1)
    return len(points) * float(np.maximum(near - _CLOSE_BY_CHANCE, 0).mean()) / _SAMPLED_POINTS


def own_viewpoints(cloud: Cloud) -> list[Rate]:
    """For each row of a result, if the points were seen from several places."""
    return [_OWN_VIEWPOINT] if cloud.has_many_viewpoints else []


def may_join_signs(cloud: Cloud, options: OrientOptions) -> bool:
    """Whether the rule could turn out to be consistent, which only the cloud's shape settles."""
    sides = (options.viewpoint, options.up, cloud.viewpoint, cloud.up)
    stated = any(side is not None for side in sides)
    return options.orient == "consistent" or (options.orient == "auto" and not stated)
