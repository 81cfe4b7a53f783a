"""The planes and signs of a call with a `window`."""

from functools import cache

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.normals import features
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.fits import _empty_fits
from eigenframe.core.normals.orientation import Orientation, face_viewpoints
from eigenframe.core.normals.planes import Planes, settle_signs
from eigenframe.core.normals.problem import set_up
from eigenframe.core.normals.window.pixels import pixels_of
from eigenframe.core.normals.window.tiles import fit_tiles
from eigenframe.core.points import usable_points


def fit_windows(
    cloud: Cloud, options: NormalsOptions, window: int
) -> tuple[Planes, Orientation, int]:
    """With the rule for their signs, and the count of usable points."""
    if cloud.height == 1:
        raise InvalidInput(
            "window needs rows of pixels: a depth image, an (H, W, 3) array, or a cloud whose "
            "height is over 1. For any other cloud, give k or radius"
        )
    if not len(cloud):
        usable_points(cloud)  # It gives the error that every analysis gives.
    # A tree is built only if the signs need one.
    problem = cache(lambda: set_up(cloud, NormalsOptions()))
    orientation = choose_orientation(cloud, options, lambda: problem().tree)
    outputs = {*options.outputs, *features.needs(options.outputs)}
    planes = Planes(_empty_fits(len(cloud), len(cloud), outputs, listed=0))
    used, beyond = fit_tiles(pixels_of(cloud), window, orientation.facing, planes.fits)
    if beyond or not used:
        usable_points(cloud)
    if orientation.is_per_point:
        face_viewpoints(planes.fits.normals, cloud)
    elif orientation.rule == "consistent":
        orientation = settle_signs(cloud, problem(), orientation, planes)
    return planes, orientation, used
