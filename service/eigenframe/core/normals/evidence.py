"""Choosing the rule for signs: what is stated, else what the points prove, else a guess."""

from collections.abc import Callable

import numpy as np

from eigenframe.contract import Array, Cloud
from eigenframe.contract.options import OrientOptions
from eigenframe.core.neighbours.tree import Tree
from eigenframe.core.normals.camera import find_camera
from eigenframe.core.normals.guesses import guess_orientation
from eigenframe.core.normals.orientation import NO_FACING, UP, Orientation, along, toward
from eigenframe.core.normals.sensor import ORIGIN, Sensor, find_scanner, has_even_rays


def choose_orientation(
    cloud: Cloud,
    options: OrientOptions,
    tree: Callable[[], Tree],
    unthinned: Callable[[], Tree] | None = None,
) -> Orientation:
    """Settle the rule. The trees are asked for only if the points must decide.

    Args:
        cloud: With what it states of its sensor and its vertical.
        options: They overrule the cloud.
        tree: Gives a tree of the points, or of a sample of them all.
        unthinned: If that is a sample, this gives a tree of some part with all its points.
    """
    if stated := stated_orientation(cloud, options):
        return stated
    if (camera := find_camera(cloud)) is not None:
        return _facing_sensor(Sensor(camera, "measured"))
    if has_even_rays((unthinned or tree)()):
        return _facing_sensor(Sensor(ORIGIN, "measured"))

    # A sensor settles walls too, so one that is proven is preferred to a stated vertical.
    points = tree()
    sensor = find_scanner(points, may_guess=cloud.up is None)
    if sensor:
        return _facing_sensor(sensor)
    if cloud.up is not None:
        return Orientation("up", "stated", along(cloud.up))
    return guess_orientation(points)


def stated_orientation(cloud: Cloud, options: OrientOptions) -> Orientation | None:
    """The rule that the caller names, or that a stated viewpoint implies."""
    rule = options.orient
    viewpoint = cloud.viewpoint if options.viewpoint is None else options.viewpoint
    up: Array = next(given for given in (options.up, cloud.up, UP) if given is not None)
    if rule == "none":
        return Orientation(rule, "stated", NO_FACING)
    if rule == "consistent":
        # The rule is stated, but which side of each part is its outside is not.
        if viewpoint is None or options.up is not None:
            return Orientation(rule, "guessed", along(up))
        return Orientation(rule, "guessed", toward(np.atleast_2d(viewpoint).mean(axis=0)))
    if rule == "up" or options.up is not None:
        return Orientation("up", "stated", along(up))
    if viewpoint is None:
        return _facing_sensor(Sensor(ORIGIN, "stated")) if rule == "viewpoint" else None
    if viewpoint.ndim == 2:
        return Orientation("viewpoint", "stated", NO_FACING)
    return _facing_sensor(Sensor(viewpoint, "stated"))


def _facing_sensor(sensor: Sensor) -> Orientation:
    position, evidence = sensor
    return Orientation("viewpoint", evidence, toward(position), viewpoint=position.copy())
