"""Where the sensor stood, for a cloud that does not say.

Three things are true of a scan as seen from its sensor, in any axes and any unit. There is one
surface in each direction. Neighbouring rays are evenly spaced, though the points on them are not.
And the spacing of the points grows with their range. Thinning can erase the last two.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from eigenframe.contract import Array
from eigenframe.core.neighbours.tree import HIGH, LOW, Tree
from eigenframe.core.normals.orientation import UP, along, toward
from eigenframe.core.normals.rays import RAYS, View, spread_sample, view_from
from eigenframe.core.points import MAX_COORDINATE
from eigenframe.core.pool import checkpoint
from eigenframe.core.simd.lanes import LANES

ORIGIN = np.zeros(3)
AT_ORIGIN = toward(ORIGIN)
OVERHEAD = along(UP)
_FEW_RAYS = 64
_RASTER_RAYS = 32
_LEAVES = 256

_EVEN_SHARE = 0.4
_UNGRIDDED_SHARE = 0.2
"""Rays are evenly spaced if so many are even, and so many more are even than gridded."""
_HIDDEN_PER_EVEN = 0.25
"""Distant rays stay even from a little way off, but then the near ones hide each other."""
_MOST_FLAWS = 0.5
_CHANCE_FLAWS = 0.02
"""Shares of the rays that are not exactly even."""
_NOTHING_HIDDEN = 0.025
_LITTLE_HIDDEN = 0.1
"""Up to this, too few signs are at stake to pay for a search."""
_MOST_HIDDEN = 0.35
"""Foliage seems to hide up to so much from a real sensor. A closed surface hides half of itself."""

_FULL_GROWTH = 0.6
_SOME_GROWTH = 0.25
"""Powers of the range. The spacing of a raw scan grows with the first, and a voxel grid's less."""
_LEAST_SPREAD = 0.3
"""Of the logarithm of the range. Over less, a slope of the surface could explain the growth."""
_STANDARD_ERRORS = 4.0
_STRETCHED = 10.0
"""A leaf so many times as large as its range is one that a stray point has stretched."""
_DENSEST_SHARE = 0.25

_STEPS = (0.1, 0.2, 0.4, 0.2, 0.1, 0.05)
"""Of the search, in median ranges."""
_PROBE_STEP = 0.2
_MOVES = np.array([(0, 0, 1), (1, 0, 0), (-1, 0, 0), (0, 1, 0), (0, -1, 0), (0, 0, -1)], float)
_CHANCE_GAIN = 0.04
_CLEAR_GAIN = 0.12
"""In `_merit`: what a step must gain, and what the first must gain to leave the origin."""


class Sensor(NamedTuple):
    position: Array
    evidence: str


class _Leaves(NamedTuple):
    """A sample of the tree's leaves, each of which holds equally many points."""

    centres: Array
    sizes: Array

    def ranges_from(self, place: Array) -> Array:
        offsets = self.centres - place
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", offsets, offsets)))

    def middle_of_densest(self) -> Array:
        """The densest parts of a scan lie around its sensor."""
        densest = self.sizes.argsort()[: int(_DENSEST_SHARE * len(self.sizes))]
        return np.asarray(self.centres[densest].mean(axis=0))


def has_even_rays(tree: Tree) -> bool:
    """Whether a glance proves that the cloud is a raw scan from the origin, as it does for most."""
    for rays in (_FEW_RAYS, RAYS):
        view = view_from(tree, AT_ORIGIN, rays)
        if not _is_even(view):
            return False
        if view.hidden <= _HIDDEN_PER_EVEN * view.even:
            # A rough raster of heights looks even from far beneath it, and hides nothing.
            return view.hidden > 0 or not is_more_exact(
                view_from(tree, OVERHEAD, _RASTER_RAYS), view
            )
    return False


def is_more_exact(view: View, other: View) -> bool:
    """Whether the points are a lattice in this view, with clearly fewer flaws than in the other."""
    flaws = 1 - view.exact
    return flaws < _MOST_FLAWS and 2 * flaws + _CHANCE_FLAWS < 1 - other.exact


def find_scanner(tree: Tree, *, may_guess: bool) -> Sensor | None:
    """The place from which the cloud is one scan, at the origin or elsewhere, if there is one."""
    leaves = _sample_leaves(tree)
    if len(leaves.sizes) < LANES:
        return None
    growth = _growth_with_range(leaves, ORIGIN)
    sensor = _near_origin(tree, leaves, growth) if growth >= _SOME_GROWTH else None
    if not may_guess:
        return sensor if sensor and sensor.evidence == "measured" else None
    return sensor or _away_from_origin(tree, leaves)


def _near_origin(tree: Tree, leaves: _Leaves, growth: float) -> Sensor | None:
    """A vehicle's frame has its origin in the road, which no sensor there could have seen."""
    view = view_from(tree, AT_ORIGIN)
    if growth >= _FULL_GROWTH and view.hidden <= _NOTHING_HIDDEN:
        return Sensor(ORIGIN, "measured")
    if view.hidden > _LITTLE_HIDDEN and (better := _better_than(view, tree, leaves)):
        return better
    if view.hidden > _MOST_HIDDEN:
        return None
    return Sensor(ORIGIN, "measured" if _is_even(view) else "guessed")


def _is_even(view: View) -> bool:
    return view.even >= _EVEN_SHARE and view.even - view.gridded >= _UNGRIDDED_SHARE


def _merit(view: View) -> float:
    """Evenness peaks at the sensor. Little is hidden there, but nor is it from somewhat higher."""
    return view.even - view.hidden


def _away_from_origin(tree: Tree, leaves: _Leaves) -> Sensor | None:
    """For a scan in a map's frame."""
    start = leaves.middle_of_densest()
    if _growth_with_range(leaves, start) < _FULL_GROWTH:
        return None
    place, view = _climb(tree, leaves, start, view_from(tree, toward(start)))
    if view.hidden > _MOST_HIDDEN or _growth_with_range(leaves, place) < _FULL_GROWTH:
        return None
    return Sensor(place, "guessed")


def _better_than(origin: View, tree: Tree, leaves: _Leaves) -> Sensor | None:
    """A place near the origin with a clearly better view. A cheap look spares most the search."""
    step = _PROBE_STEP * np.median(leaves.ranges_from(ORIGIN))
    places = [*(step * _MOVES), leaves.middle_of_densest()]
    start, _ = _best_of(tree, _FEW_RAYS, ORIGIN, view_from(tree, AT_ORIGIN, _FEW_RAYS), places)
    if start is ORIGIN:
        return None
    view = view_from(tree, toward(start))
    if _merit(view) <= _merit(origin) + _CLEAR_GAIN:
        return None
    place, view = _climb(tree, leaves, start, view)
    return Sensor(place, "guessed") if view.hidden <= _MOST_HIDDEN else None


def _climb(tree: Tree, leaves: _Leaves, place: Array, view: View) -> tuple[Array, View]:
    """A compass search for the greatest merit."""
    typical_range = np.median(leaves.ranges_from(place))
    for step in _STEPS:
        checkpoint()
        place, view = _best_of(tree, RAYS, place, view, place + step * typical_range * _MOVES)
    return place, view


def _best_of(
    tree: Tree, rays: int, place: Array, view: View, others: Iterable[Array]
) -> tuple[Array, View]:
    """Each of the `others` must clearly beat the best so far.

    Bare ground looks the same from below, which is why the move up comes before the move down.
    """
    for other in others:
        other_view = view_from(tree, toward(other), rays)
        if _merit(other_view) > _merit(view) + _CHANCE_GAIN:
            place = other
            view = other_view
    return place, view


def _sample_leaves(tree: Tree) -> _Leaves:
    groups, slots = np.divmod(spread_sample(tree.used // LANES, _LEAVES), LANES)
    boxes = tree.boxes[groups, :, slots].astype(float)
    boxes = boxes[(np.abs(boxes) < MAX_COORDINATE).all(axis=1)]
    low = boxes[:, LOW:HIGH]
    high = boxes[:, HIGH:]
    sizes = np.linalg.norm(high - low, axis=1)
    has_size = sizes > 0
    return _Leaves(centres=((low + high) / 2)[has_size], sizes=sizes[has_size])


def _growth_with_range(leaves: _Leaves, place: Array) -> float:
    """The power of the range with which the spacing grows, or 0 if the points do not show it."""
    ranges = leaves.ranges_from(place)
    usable = leaves.sizes < _STRETCHED * ranges
    if (count := int(usable.sum())) < LANES:
        return 0.0
    logarithms = np.log([ranges[usable], leaves.sizes[usable]])
    logarithms -= logarithms.mean(axis=1, keepdims=True)
    (of_range, of_both), (_, of_size) = (logarithms @ logarithms.T / count).tolist()
    if of_range < _LEAST_SPREAD**2:
        return 0.0
    power: float = of_both / of_range
    squared_error = (of_size / of_range - power**2) / (count - 2)
    return power if power**2 > _STANDARD_ERRORS**2 * squared_error else 0.0
