"""The planes and signs of an organised cloud, from its rows and columns instead of a tree."""

from functools import cache

from eigenframe.contract import Cloud, InvalidInput
from eigenframe.contract.analyses.normals import NormalsOptions
from eigenframe.core.normals.evidence import choose_orientation
from eigenframe.core.normals.fits import empty_fits
from eigenframe.core.normals.grid.blocks import vote_on_grid
from eigenframe.core.normals.grid.detection import is_grid_of_neighbours
from eigenframe.core.normals.grid.pyramid import build_pyramid
from eigenframe.core.normals.orientation import Facing, Orientation, face_viewpoints
from eigenframe.core.normals.planes import Planes, arrays_needed, empty_uncertainty, settle_signs
from eigenframe.core.normals.problem import is_adaptive, set_up
from eigenframe.core.normals.window.pixels import pixels_of
from eigenframe.core.normals.window.tiles import fit_tiles
from eigenframe.core.points import usable_points


def uses_pixels(cloud: Cloud, options: NormalsOptions) -> bool:
    return options.window is not None or (is_adaptive(options) and is_grid_of_neighbours(cloud))


def fit_organised(cloud: Cloud, options: NormalsOptions) -> tuple[Planes, Orientation, int]:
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
    planes, used = _fit(cloud, options, orientation.facing)
    if orientation.is_per_point:
        face_viewpoints(planes.fits.normals, cloud)
    elif orientation.rule == "consistent":
        orientation = settle_signs(cloud, problem(), orientation, planes)
    return planes, orientation, used


def _fit(cloud: Cloud, options: NormalsOptions, facing: Facing) -> tuple[Planes, int]:
    pixels = pixels_of(cloud)
    size = len(cloud)
    if options.window is not None:
        fits = empty_fits(size, size, arrays_needed(options), listed=0)
        used, beyond = fit_tiles(pixels, options.window, facing, fits)
        if beyond or not used:
            usable_points(cloud)
        return Planes(fits), used
    pyramid, used = build_pyramid(pixels)
    fits = empty_fits(used, size, arrays_needed(options), listed=0)
    uncertainty = empty_uncertainty(options, size)
    vote_on_grid(pyramid, fits, uncertainty, facing)
    return Planes(fits, uncertainty), used
